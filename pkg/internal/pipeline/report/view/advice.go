package view

import (
	"fmt"
	"regexp"
	"strings"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

// adviser words the next steps for one user.
type adviser struct {
	// limited is set for a user who may not read Works, such as a tenant or a viewer.
	limited bool
}

// run advises a command that needs an administrator's rights.
func (a adviser) run(command string) string {
	if a.limited {
		return "ask an administrator to run `" + command + "`"
	}
	return "run `" + command + "`"
}

// forCondition is the next step for a condition of a binding that shows a problem.
func (a adviser) forCondition(ref names.Ref, conditionType string) string {
	switch conditionType {
	case workv1alpha2.Scheduled:
		return "run `navarch explain " + arguments(ref) + "` for each member's verdict"
	case v1alpha1.ConditionDrifted:
		return a.run("navarch diff "+arguments(ref)) + " to see the edit"
	case "":
		return a.forDelay()
	}
	return forMessage(ref)
}

func (a adviser) forDelay() string { return "wait; if this lasts, " + a.run("navarch doctor") }

func forMessage(ref names.Ref) string {
	return "correct what the message names, and follow the result with `navarch status " + arguments(ref) + "`"
}

// forCopy is the next step for a copy that is not OK, in a member that is ready.
func (a adviser) forCopy(ref names.Ref, c Copy) string {
	inMember := func(verb string) string { return a.run("navarch " + verb + " " + arguments(ref) + " -C " + c.Name) }
	switch {
	case !c.Applied && c.Paused:
		return a.run("navarch resume " + c.Name)
	case !c.Applied && c.failed:
		return forMessage(ref)
	case !c.Applied:
		return a.forDelay()
	}
	switch c.reason {
	case "Unschedulable":
		return "change what the Pods ask for, or add Nodes to the member; `navarch explain " + arguments(ref) + "` shows the placement"
	case "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull":
		return "correct the image's name, or give the Pods a Secret that can pull it"
	case "CreateContainerConfigError", "FailedMount":
		return "send what the Pods need to the member too, for example with `propagateDeps: true` in the policy"
	case "CrashLoopBackOff", "ContainersNotReady", "PodInitializing", "BackoffLimitExceeded":
		return inMember("logs")
	}
	return inMember("describe")
}

// forRollout is the next step for a rollout that does not move on by itself. It is empty for any other.
func forRollout(ref names.Ref, status *rollout.Status) string {
	command := func(verb string) string { return "`navarch rollout " + verb + " " + arguments(ref) + "`" }
	switch {
	case rollout.OnHold(status):
		return "select it with a rollout policy again, or run " + command("resume") + " to send it to every member at once"
	case rollout.Returning(status):
		return "correct the template, or run " + command("resume") + " to try it again"
	case rollout.Stopped(status):
		return "correct the template, or run " + command("undo") + " to go back, or " + command("resume") + " to try it again"
	case status.Reason == rollout.ReasonAwaitingApproval:
		return fmt.Sprintf("an approver runs `navarch rollout approve %s --revision %d`", arguments(ref), status.Revision)
	case status.Reason == rollout.ReasonPaused:
		return "run " + command("resume")
	}
	return ""
}

var shellSafe = regexp.MustCompile(`^[\w./:@-]+$`)

// arguments names an object for navarch or kubectl. People paste the result into a shell, and a name may hold any character.
func arguments(ref names.Ref) string {
	quote := func(text string) string {
		if shellSafe.MatchString(text) {
			return text
		}
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	kind := strings.ToLower(ref.Kind)
	if interpreter.IsCustom(ref.GroupKind()) {
		kind += "." + ref.Group
	}
	if ref.Namespace == "" {
		return quote(kind + "/" + ref.Name)
	}
	return quote(kind+"/"+ref.Name) + " -n " + quote(ref.Namespace)
}
