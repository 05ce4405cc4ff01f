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

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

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
