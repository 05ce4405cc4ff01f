package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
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
			spec.Undo = &v1alpha1.Undo{From: status.Revision, To: to}
			if to == 0 {
				return "each member returns to its last good revision; the template stays as it is", nil
			}
			return fmt.Sprintf("every member returns to revision %d; the template stays as it is", to), nil
		})
	})
}

func approveCommand(flags command.Flags) *cobra.Command {
	var stage string
	var number int64
	c := &cobra.Command{
		Use:   "approve KIND/NAME",
		Short: "Approve the current revision for a stage that needs approval",
		Long: "Approve the current revision for a stage that needs approval. The approval applies only to that revision and that stage. " +
			"You need the right to create rolloutapprovals.navarch.io, which the role navarch:approver gives.",
		Example: "  navarch rollout approve deployment/web -n shop --revision 4",
	}
	c.Flags().StringVar(&stage, "stage", "", "The stage. Default: the next stage that needs approval")
	c.Flags().Int64Var(&number, "revision", 0, "Approve only if this is the current revision")
	return withSubject(flags, c, func(ctx context.Context, s subject) error {
		staged, err := s.rollout(ctx)
		if err == nil {
			err = s.checkCurrent(ctx, &staged.Status)
		}
		if err != nil {
			return err
		}
		gate, err := stageToApprove(&staged.Status, stage, number)
		if err != nil {
			return fmt.Errorf("%s: %w", s, err)
		}
		record := rollout.Record(&staged.Status, staged.Status.Revision)
		if gate.ApprovedBy != "" {
			return s.say("%s: %s has approved revision %d for stage %s already", s, gate.ApprovedBy, record.Number, gate.Name)
		}
		self, err := s.api.Typed.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		err = s.api.Create(ctx, &v1alpha1.RolloutApproval{
			ObjectMeta: metav1.ObjectMeta{Namespace: staged.Namespace, Name: record.Name + "-" + gate.Name},
			Spec:       v1alpha1.RolloutApprovalSpec{Rollout: staged.Name, Revision: record.Name, Stage: gate.Name, Approver: self.Status.UserInfo.Username},
		})
		switch {
		case apierrors.IsForbidden(err):
			return fmt.Errorf("approving needs a separate right, which the role navarch:approver gives: %w", err)
		case err != nil && !apierrors.IsAlreadyExists(err):
			return err
		}
		return s.say("%s: approved revision %d (%s) for stage %s", s, record.Number, record.Cause, gate.Name)
	})
}

// stageToApprove finds the stage to approve. name and number are what the user gave, if anything.
func stageToApprove(status *rollout.Status, name string, number int64) (gate v1alpha1.StageProgress, err error) {
	i := slices.IndexFunc(status.Stages, func(stage v1alpha1.StageProgress) bool {
		return stage.Name == name || name == "" && stage.Manual && stage.ApprovedBy == "" && stage.State != v1alpha1.ProgressPassed
	})
	switch {
	case number != 0 && number != status.Revision:
		return gate, fmt.Errorf("its latest revision is %d, not %d: see `navarch rollout history`", status.Revision, number)
	case status.Phase != v1alpha1.RolloutProgressing || rollout.OnHold(status):
		return gate, fmt.Errorf("there is nothing to approve, because %s", printer.Plain(rollout.Summary(status)))
	case i < 0 && name == "":
		return gate, errors.New("no stage is waiting for approval")
	case i < 0:
		return gate, fmt.Errorf("it has no stage %q: see `navarch rollout status`", name)
	case !status.Stages[i].Manual:
		return gate, fmt.Errorf("stage %s needs no approval", name)
	}
	return status.Stages[i], nil
}
