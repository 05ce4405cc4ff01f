package rollout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

type report struct {
	Object string `json:"object"`
	Paused bool   `json:"paused,omitempty"`
	// Behind is true while the status describes an earlier version of the object.
	Behind bool `json:"behind,omitempty"`
	// Unready names the members that are not healthy yet, for a revision that went to all members at once.
	Unready []string `json:"unready,omitempty"`
	rollout.Status
}

func (r *report) finished() bool {
	return r != nil && !r.Behind && len(r.Unready) == 0 && r.Phase != v1alpha1.RolloutProgressing
}

type watcher struct {
	format  command.Format
	watch   bool
	timeout time.Duration
	errOut  func() io.Writer
}

func statusCommand(flags command.Flags) *cobra.Command {
	c := &cobra.Command{
		Use:     "status KIND/NAME",
		Short:   "Show a rollout stage by stage, until it ends",
		Long:    "Show a rollout stage by stage, until it ends. The exit code is 0 if it is complete, and 1 if it failed, was undone, or the timeout came first.",
		Example: "  navarch rollout status deployment/web -n shop --timeout 1h",
	}
	w := &watcher{errOut: c.ErrOrStderr}
	w.format.Add(c)
	c.Flags().BoolVarP(&w.watch, "watch", "w", true, "Wait for the rollout to end. With false, show the status once, and exit with code 1 only if the rollout has failed or was undone")
	c.Flags().DurationVar(&w.timeout, "timeout", 0, "How long to wait. Default: no limit")
	return withSubject(flags, c, w.run)
}

func (w *watcher) run(ctx context.Context, s subject) error {
	var r *report
	var err error
	switch {
	case w.timeout < 0:
		return errors.New("--timeout is negative: give a duration such as 30m, or 0 for no limit")
	case w.watch:
		r, err = w.follow(ctx, s)
	default:
		if r, err = s.report(ctx); err == nil && w.format == "" {
			_, err = io.WriteString(s.out, r.text())
		}
	}
	if r != nil && w.format != "" {
		err = errors.Join(err, w.format.Print(s.out, r))
	}
	if err == nil && r.finished() && r.Phase != v1alpha1.RolloutComplete {
		return fmt.Errorf("%s: %s", s, printer.Plain(rollout.Summary(&r.Status)))
	}
	return err
}

// follow returns the last report, if there was one. It retries after errors, because a rollout can take hours and the hub may restart.
func (w *watcher) follow(ctx context.Context, s subject) (last *report, err error) {
	if w.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, w.timeout)
		defer cancel()
	}
	before, after := "", "\n"
	if printer.IsTerminal(s.out) {
		before, after = printer.ClearScreen, ""
	}
	var shown string
	for {
		r, err := s.report(ctx)
		to, text := s.out, shown
		switch {
		case ctx.Err() != nil:
		case errors.As(err, &permanentError{}) || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err):
			return nil, err
		case err != nil:
			to, text = w.errOut(), fmt.Sprintln("Waiting:", printer.Plain(s.api.Explain(err).Error()))
		default:
			last = r
			if w.format == "" {
				text = before + r.text() + after
			}
		}
		if text != shown {
			if _, err := io.WriteString(to, text); err != nil {
				return nil, err
			}
			shown = text
		}
		if last.finished() {
			return last, nil
		}
		select {
		case <-ctx.Done():
			return last, w.timeoutError(ctx, s, last)
		case <-time.After(500 * time.Millisecond):
		}
	}
}

func (w *watcher) timeoutError(ctx context.Context, s subject, last *report) error {
	if !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return ctx.Err()
	}
	state := "the manager has not seen this version"
	if last != nil && !last.Behind {
		state = printer.Plain(last.summary())
	}
	return fmt.Errorf("the rollout of %s did not end within %s: %s", s, w.timeout, state)
}

// report also compares the rollout with the object. Just after a change, the finished previous rollout must not be mistaken for the new
// one.
func (s subject) report(ctx context.Context) (*report, error) {
	staged, err := s.rollout(ctx)
	if err != nil {
		return nil, err
	}
	r := &report{Object: s.String(), Paused: staged.Spec.Paused, Behind: staged.Status.ObservedGeneration != staged.Generation, Status: staged.Status}
	if r.Behind || r.Phase == v1alpha1.RolloutProgressing {
		return r, nil
	}
	r.Behind, err = s.behind(ctx, &r.Status)
	if err == nil && !r.Behind && r.Phase == v1alpha1.RolloutComplete {
		r.Unready, err = s.unready(ctx, &r.Status)
	}
	return r, err
}

// unready names the members that are not healthy with a revision that went to all of them at once, as the first revision does. No stage has
// checked their health.
func (s subject) unready(ctx context.Context, status *rollout.Status) (members []string, err error) {
	if slices.ContainsFunc(status.Members, func(m v1alpha1.MemberProgress) bool { return m.State != v1alpha1.ProgressUnchanged }) {
		return nil, nil
	}
	binding, _, err := hub.FindBinding(ctx, s.api, s.Ref)
	if apierrors.IsForbidden(err) {
		return nil, nil
	} else if binding == nil {
		return nil, err
	}
	applied := meta.FindStatusCondition(binding.Status.Conditions, workv1alpha2.FullyApplied)
	for _, member := range status.Members {
		if applied == nil || applied.ObservedGeneration != binding.Generation || !slices.ContainsFunc(binding.Status.AggregatedStatus, func(item workv1alpha2.AggregatedStatusItem) bool {
			return item.ClusterName == member.Name && item.Applied && item.Health == workv1alpha2.ResourceHealthy
		}) {
			members = append(members, member.Name)
		}
	}
	return members, nil
}

func (r *report) summary() string {
	if len(r.Unready) > 0 {
		return fmt.Sprintf("revision %d has gone to every member at once, and is not yet healthy in %s", r.Revision, strings.Join(r.Unready, ", "))
	}
	return rollout.Summary(&r.Status)
}

func (r *report) text() string {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintln(&text, printer.Plain(fmt.Sprintf(format, args...))) }
	if r.Behind {
		line("%s: waiting for the manager to process its latest version; if that lasts, see `navarch status`", r.Object)
		return text.String()
	}
	line("%s: %s", r.Object, r.summary())
	line("Policy: %s", r.Policy)
	if len(r.Overruled) > 0 {
		line("Also selected by, but not in force: %s", strings.Join(r.Overruled, ", "))
	}
	if r.Paused {
		line("Paused: no more members get the change until you run `navarch rollout resume`")
	}
	rows := [][]string{{"STAGE", "MEMBER", "REVISION", "STATE", "NOTE"}}
	for _, stage := range r.Stages {
		var note string
		if stage.ApprovedBy != "" {
			note = "approved by " + stage.ApprovedBy
		} else if stage.Manual && r.Phase == v1alpha1.RolloutProgressing && stage.State != v1alpha1.ProgressPassed {
			note = "needs `navarch rollout approve`"
		}
		rows = append(rows, []string{stage.Name, "", "", string(stage.State), note})
		for _, member := range r.Members {
			if member.Stage != stage.Name {
				continue
			}
			note = member.Message
			if note == "" && member.SoakingSince != nil {
				note = "healthy since " + member.SoakingSince.Local().Format(time.TimeOnly)
			}
			revision := member.Revision
			// The state is about the revision that the member has left, and not about the good one that it has returned to.
			if revision != r.Revision && (member.State == v1alpha1.ProgressFailed || member.State == v1alpha1.ProgressRolledBack) {
				revision, note = r.Revision, strings.TrimSuffix(fmt.Sprintf("back at revision %d; %s", revision, note), "; ")
			}
			rows = append(rows, []string{"", member.Name, fmt.Sprint(revision), string(member.State), note})
		}
	}
	return text.String() + "\n" + table(rows)
}
