// Package render decides what each member's copy of a template is, and what to do with the Works that carry the copies.
// Plan is its entry point.
package render

import (
	"bytes"
	"cmp"
	"errors"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/override"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

// Action is what to do with a member's Work.
type Action int

// The actions of a Step.
const (
	// Leave does nothing.
	Leave Action = iota
	// Write stores Step.Work, unless it equals the stored Work.
	Write
	// Remove stores Step.Work, which records the reason for the removal, and then deletes it.
	Remove
	// Abandon lets a deleted Work go and leaves its object in the member, for the next Work to take over.
	Abandon
)

// Step is the plan for one member.
type Step struct {
	Member string
	Action Action
	// Stored is the Work that the action starts from, and Work is what it becomes.
	Stored, Work *workv1alpha1.Work
	// Copy is set if Work has been rendered. Otherwise Work keeps the content that it had.
	Copy *Copy
	// Blocked says why the member does not get what the binding asks for. Err is set instead if something has failed.
	// The action must be carried out in both cases, because the binding's settings do not wait for its content.
	Blocked *names.Blocked
	Err     error
	// NeedsTargets means that the action must be skipped if a write to a member of the placement has failed.
	NeedsTargets bool
	// NeedsReview means that package removal must agree to the action, because it depends on what else leaves the member.
	NeedsReview bool
}

// Steps is the plan for one binding, in the order in which it must be carried out. New Works are written before old
// ones are removed, so that after a failure in between, a workload runs in too many members and not in too few.
type Steps struct {
	// Purges are for the old copies that, by their policy, must go before their replacements start.
	Purges []Step
	// Targets are for the members that are to have the object.
	Targets []Step
	// Leftovers are for the other members that have a Work.
	Leftovers []Step
}

// Plan decides what to do with each Work of a binding. It changes nothing.
func Plan(in *Input) (steps Steps) {
	why := in.Blocked
	if why == nil && !in.AfterPurges {
		steps.Purges, why = in.planPurges()
	}
	for _, share := range names.Targets(&in.Binding.Spec) {
		steps.Targets = append(steps.Targets, in.planTarget(share, why))
	}
	steps.Leftovers = in.planLeftovers(steps)
	return steps
}

// planTarget plans for a member that is to have the object. why is the reason, if any, that applies to all members.
func (in *Input) planTarget(share scheduler.Share, why *names.Blocked) Step {
	member, work := share.Name, in.Members[share.Name].Work
	source, err := in.stagedSource(member)
	switch {
	case errors.Is(err, ErrLost) && live(work):
		step := in.rescale(share, work)
		step.Err = cmp.Or(step.Err, err)
		return step
	case err != nil:
		return Step{Member: member, Err: err}
	case why != nil && live(work):
		step := in.Settings(member, work)
		if !harmlessIfCurrent(why) || !in.current(work, source, share) {
			step.Blocked = why
		}
		return step
	case why != nil:
		return Step{Member: member, Blocked: why}
	case live(work) && in.released() && in.current(work, source, share) && !in.changesWithoutPolicy(member, work):
		return in.Settings(member, work)
	case work == nil:
		if work, err = in.Lookups.NewWork(member); err != nil {
			return Step{Member: member, Err: err}
		}
	case !live(work):
		return in.replaceDeleted(member, work)
	}
	return in.renderOrKeep(source, share, work)
}

// current reports whether a Work has all that the binding is known to want of it.
func (in *Input) current(work *workv1alpha1.Work, source Source, share scheduler.Share) bool {
	return source.Lacks(work, in.Binding.Annotations[v1alpha1.TemplateHashAnnotation], share) == ""
}

// changesWithoutPolicy reports whether a Work may have to change although its template has lost its policy:
// its dependencies can come and go, its rollout can move on, a budget follows its workloads, and a CronJob that a move has suspended must be resumed.
func (in *Input) changesWithoutPolicy(member string, work *workv1alpha1.Work) bool {
	number, _ := in.stagedRevision(member)
	kind := in.Ref().GroupKind()
	return in.Binding.Spec.PropagateDeps || number != 0 || rollout.NumberOf(work) != 0 || kind == interpreter.DisruptionBudget || kind == interpreter.CronJob && runsStopped(work)
}

// renderOrKeep gives a Work new content. If it cannot, a Work of this binding still gets the binding's settings.
func (in *Input) renderOrKeep(source Source, share scheduler.Share, work *workv1alpha1.Work) Step {
	step := in.render(source, share, work)
	if _, failed := errors.AsType[*override.Error](step.Err); failed {
		step.Blocked, step.Err = blocked(ReasonOverrideFailed, "%v", step.Err), nil
	}
	if _, bound := names.BindingOf(work); step.Action == Write || !bound {
		return step
	}
	kept := in.Settings(share.Name, work)
	if step.Blocked.Is(ReasonPrerequisiteRollout) {
		kept = in.rescale(share, work)
	}
	kept.Blocked, kept.Err = step.Blocked, cmp.Or(kept.Err, step.Err)
	return kept
}

func (in *Input) render(source Source, share scheduler.Share, work *workv1alpha1.Work) Step {
	member := share.Name
	made, err := source.Copy(share)
	if err != nil {
		return Step{Member: member, Err: err}
	}
	if why, err := in.awaitsAutoscalerLabel(work, made); why != nil || err != nil {
		return Step{Member: member, Blocked: why, Err: err}
	}
	want := work.DeepCopy()
	// The Work of a Namespace passes from automatic propagation to the binding.
	want.OwnerReferences = nil
	if err := wrap(want, source, made); err != nil {
		return Step{Member: member, Err: err}
	}
	number, heldBack := in.stagedRevision(member)
	rollout.Mark(want, number, heldBack)
	markUrgent(want, work, in.FailingOver)
	if why, err := in.Lookups.Prerequisites(member, work, want, made); why != nil || err != nil {
		return Step{Member: member, Blocked: why, Err: err}
	}
	return Step{Member: member, Action: Write, Stored: work, Work: want, Copy: &made}
}

// awaitsAutoscalerLabel keeps back a template that has lost the label for an autoscaler that it still has, as happens
// with `kubectl replace`. A manifest without the label would reset the member's replicas to its share.
func (in *Input) awaitsAutoscalerLabel(stored *workv1alpha1.Work, made Copy) (*names.Blocked, error) {
	manifests := stored.Spec.Workload.Manifests
	if in.Template.GetLabels()[names.RetainReplicasLabel] != "" || made.Manifest.GetLabels()[names.RetainReplicasLabel] != "" ||
		len(manifests) != 1 || !bytes.Contains(manifests[0].Raw, []byte(names.RetainReplicasLabel)) {
		return nil, nil
	}
	if autoscaled, err := in.Lookups.Autoscaled(); !autoscaled {
		return nil, err
	}
	return blocked(ReasonAutoscaler, "waiting for its template to be labelled %s again, for its autoscaler", names.RetainReplicasLabel), nil
}

// replaceDeleted plans for a member that is to have the object again while its old Work is still being deleted.
func (in *Input) replaceDeleted(member string, work *workv1alpha1.Work) Step {
	step := Step{Member: member, Stored: work, Blocked: blocked(ReasonPreviousCopy, "the previous copy is still being removed from the member")}
	if !DeletionWaits(work) {
		return step
	}
	// The deletion waits for the object's dependents, which will now stay. The same template keeps its copy, and a new one gets a new copy.
	if manifest, err := soleManifest(work); err == nil && manifest.GetAnnotations()[workv1alpha2.ResourceTemplateUIDAnnotation] == string(in.Template.GetUID()) {
		step.Action = Abandon
		return step
	}
	step.Action, step.Work = Write, work.DeepCopy()
	names.Annotate(step.Work, v1alpha1.RemoveNowAnnotation, "true")
	return step
}

// DeletionWaits reports whether a member keeps the object of a deleted Work until the objects that depend on it have gone.
func DeletionWaits(work *workv1alpha1.Work) bool {
	applied := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.WorkApplied)
	return !work.DeletionTimestamp.IsZero() && applied != nil && applied.Reason == names.ReasonDeleteWaiting
}

// Settings is the step that leaves a Work's content as it is, and updates only how it is delivered, such as its suspension.
// It takes the place of a step that cannot be carried out.
func (in *Input) Settings(member string, work *workv1alpha1.Work) Step {
	want := work.DeepCopy()
	copySettings(want, in.Binding, member)
	if err := stopRuns(want, in.Binding, member); err != nil {
		return Step{Member: member, Err: err}
	}
	return Step{Member: member, Action: Write, Stored: work, Work: want}
}

// rescale is the step for a Work whose content has to wait for a rollout. Its share and its settings must not wait that long.
func (in *Input) rescale(share scheduler.Share, work *workv1alpha1.Work) Step {
	want := work.DeepCopy()
	copySettings(want, in.Binding, share.Name)
	if err := setShare(want, in.Rule, share); err != nil {
		return Step{Member: share.Name, Err: err}
	}
	markUrgent(want, work, in.FailingOver)
	return Step{Member: share.Name, Action: Write, Stored: work, Work: want}
}

// live reports whether a Work exists and is not being deleted.
func live(work *workv1alpha1.Work) bool { return work != nil && work.DeletionTimestamp.IsZero() }
