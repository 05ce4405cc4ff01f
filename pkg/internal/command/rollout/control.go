package rollout

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

// patchSpec stores a request in the rollout's spec, so that it works even if the manager starts later. decide edits the spec, and returns the
// message for the user.
func (s subject) patchSpec(ctx context.Context, decide func(*v1alpha1.StagedRolloutSpec, *rollout.Status) (string, error)) error {
	staged, err := s.rollout(ctx)
	if err != nil {
		return err
	}
	want := staged.DeepCopy()
	outcome, err := decide(&want.Spec, &staged.Status)
	if err == nil {
		err = s.api.Patch(ctx, want, client.MergeFrom(staged))
	}
	if err != nil {
		return err
	}
	return s.say("%s: %s", s, outcome)
}

func pauseCommand(flags command.Flags) *cobra.Command {
	return withSubject(flags, &cobra.Command{
		Use:     "pause KIND/NAME",
		Short:   "Stop sending this change and later ones to more members",
		Long:    "Stop sending this change and later ones to more members. The health of members that already have the change is still checked, and a failure is still rolled back. Scaling and failover continue.",
		Example: "  navarch rollout pause deployment/web -n shop",
	}, func(ctx context.Context, s subject) error {
		return s.patchSpec(ctx, func(spec *v1alpha1.StagedRolloutSpec, _ *rollout.Status) (string, error) {
			spec.Paused = true
			return "paused", nil
		})
	})
}

func resumeCommand(flags command.Flags) *cobra.Command {
	return withSubject(flags, &cobra.Command{
		Use:   "resume KIND/NAME",
		Short: "End a pause, or retry a rollout that failed or was undone",
		Long: "End a pause. If the rollout is not paused but has failed or was undone, start it again from the first stage, as a new revision that needs its own approvals. " +
			"If it is on hold because no policy selects the object any more, send the template to every member at once.",
		Example: "  navarch rollout resume deployment/web -n shop",
	}, func(ctx context.Context, s subject) error {
		return s.patchSpec(ctx, func(spec *v1alpha1.StagedRolloutSpec, status *rollout.Status) (string, error) {
			paused := spec.Paused
			spec.Paused = false
			switch {
			// Ending a pause must not retry a revision that is known to be broken.
			case paused && (rollout.Stopped(status) || rollout.OnHold(status)):
				return fmt.Sprintf("resumed, but revision %d stays stopped: resume once more to try it again", status.Revision), nil
			case paused:
				return "resumed", nil
			case rollout.OnHold(status):
				spec.Retry = status.Revision
				return fmt.Sprintf("no rollout policy selects it, so revision %d goes to every member at once", status.Revision), s.checkCurrent(ctx, status)
			case rollout.Stopped(status):
				spec.Retry = status.Revision
				return fmt.Sprintf("revision %d starts again, as revision %d", status.Revision, rollout.Next(status)), s.checkCurrent(ctx, status)
			}
			return "it is not paused", nil
		})
	})
}

func undoCommand(flags command.Flags) *cobra.Command {
	var to int64
	c := &cobra.Command{
		Use:   "undo KIND/NAME",
		Short: "Return every member to an earlier revision at once",
		Long: "Return every member to an earlier revision at once. By default that is the last good revision or, after a complete rollout, the revision before it. After a rollback, you must choose one with --to-revision. " +
			"The template stays as it is, and its next change is rolled out as usual.",
		Example: "  navarch rollout undo deployment/web -n shop\n  navarch rollout undo deployment/web -n shop --to-revision 3",
	}
	c.Flags().Int64Var(&to, "to-revision", 0, "A revision that the history shows as Complete")
	return withSubject(flags, c, func(ctx context.Context, s subject) error {
		return s.patchSpec(ctx, func(spec *v1alpha1.StagedRolloutSpec, status *rollout.Status) (string, error) {
			var ok bool
			switch err := s.checkCurrent(ctx, status); {
			case err != nil:
				return "", err
			case to == 0 && rollout.Returning(status):
				return "nothing to do, because " + rollout.Summary(status) + ". To go further back, give --to-revision", nil
			case to == status.Revision:
				return "", fmt.Errorf("revision %d is the template's current revision: choose an earlier one, or if it was undone, use `navarch rollout resume`", to)
			case to != 0 && !rollout.CanReturnTo(status, to):
				return "", fmt.Errorf("%s cannot return to revision %d: choose one that `navarch rollout history` shows as Complete", s, to)
			case to == 0:
				if to, ok = rollout.Previous(status); !ok {
					return "", fmt.Errorf("%s has no earlier good revision to return to: see `navarch rollout history`", s)
				}
			}
			spec.Undo = (&v1alpha1.Undo{From: status.Revision, To: to})
			if to == 0 {
				return "each member returns to its last good revision; the template stays as it is", nil
			}
			return fmt.Sprintf("every member returns to revision %d; the template stays as it is", to), nil
		})
	})
}
