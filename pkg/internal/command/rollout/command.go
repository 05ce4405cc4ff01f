// Package rollout is `navarch rollout`. It uses only the hub, and the rights of a tenant or an approver are enough.
package rollout

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/override"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

// NewCommand returns the command.
func NewCommand(flags command.Flags) *cobra.Command {
	c := &cobra.Command{
		Use:   "rollout",
		Short: "Follow and control the staged rollout of an object",
		Long:  "Follow and control the staged rollout of an object that a RolloutPolicy or ClusterRolloutPolicy selects. None of these commands changes the template.",
		// Without these, a mistyped subcommand would print the help and succeed.
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return c.Help() },
	}
	c.AddCommand(statusCommand(flags), historyCommand(flags), pauseCommand(flags), resumeCommand(flags), approveCommand(flags), undoCommand(flags))
	return c
}

// subject is the object that a subcommand is about.
type subject struct {
	command.Target
	api *server.Server
	out io.Writer
}

// withSubject makes c a subcommand that takes KIND/NAME.
func withSubject(flags command.Flags, c *cobra.Command, run func(context.Context, subject) error) *cobra.Command {
	c.RunE = func(c *cobra.Command, args []string) error {
		api, target, err := flags.Object(c.Context(), args)
		if err != nil {
			return err
		}
		return api.Explain(run(c.Context(), subject{Target: target, api: api, out: c.OutOrStdout()}))
	}
	return c
}

func (s subject) say(format string, args ...any) error {
	_, err := fmt.Fprintln(s.out, printer.Plain(fmt.Sprintf(format, args...)))
	return err
}

// permanentError is an error that will not go away by waiting.
type permanentError struct{ error }

// rollout returns the object's rollout, or says why it has none.
func (s subject) rollout(ctx context.Context) (*v1alpha1.StagedRollout, error) {
	staged, err := hub.FindRollout(ctx, s.api, s.Ref)
	if err != nil || staged != nil && rollout.Record(&staged.Status, staged.Status.Revision) != nil {
		return staged, err
	}
	template, err := s.template(ctx)
	if err != nil {
		return nil, err
	}
	selected := staged != nil
	if template != nil && !selected {
		policies, err := hub.RolloutPoliciesFor(ctx, s.api, s.Namespace)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		selected = len(rollout.Select(s.Ref, template.Labels, policies)) > 0
	}
	if selected {
		return nil, fmt.Errorf("%s has no rollout yet: check that a propagation policy claims it, and that the manager is running", s)
	}
	return nil, permanentError{fmt.Errorf("%s is not staged: write a RolloutPolicy that selects it, or follow it with `navarch status`", s)}
}

// behind reports whether the object has changed since a status was written, as far as the user may see.
func (s subject) behind(ctx context.Context, status *rollout.Status) (bool, error) {
	template, err := s.template(ctx)
	if template == nil {
		return false, err
	}
	policies, err := hub.OverridesFor(ctx, s.api, s.Namespace)
	policies = override.Select(s.Ref, template.Labels, policies)
	if apierrors.IsForbidden(err) {
		return !rollout.Covers(status, template, policies), nil
	}
	return status.ObservedTemplate != rollout.Version(template, policies), err
}

// checkCurrent fails if the object has changed since the status was written, because a request about that revision would have no effect.
func (s subject) checkCurrent(ctx context.Context, status *rollout.Status) error {
	if behind, err := s.behind(ctx, status); err != nil || !behind {
		return err
	}
	return fmt.Errorf("%s has changed, and the manager has not processed the change yet: try again in a moment, or see `navarch status`", s)
}

// template is nil if the user may not read it.
func (s subject) template(ctx context.Context) (*metav1.PartialObjectMetadata, error) {
	template := &metav1.PartialObjectMetadata{}
	template.SetGroupVersionKind(s.GroupKind().WithVersion(s.Version))
	switch err := s.api.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: s.Name}, template); {
	case apierrors.IsForbidden(err):
		return nil, nil
	case apierrors.IsNotFound(err):
		return nil, permanentError{view.NoObjectError(s.Ref)}
	case err != nil:
		return nil, err
	}
	return template, nil
}
