// Package plan is `navarch plan`. It makes only reads and dry runs.
package plan

import (
	"context"
	"errors"
	"fmt"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/simulate"
)

// Exit codes, as `kubectl diff` has them.
const (
	changesFound = 1
	failed       = 2
)

// maxObjects limits the size of a plan, because each object takes two requests to the hub.
const maxObjects = 5000

type options struct {
	files, without        []string
	recursive, serverSide bool
	fieldManager          string
	diff                  bool
	format                command.Format
}

// NewCommand returns the command.
func NewCommand(flags command.Flags) *cobra.Command {
	var o options
	c := &cobra.Command{
		Use:   "plan [-f FILE] [--without CLUSTER]",
		Short: "Show what applying files, or losing a member, would do in each member",
		Long: "Show what applying files, or losing a member, would create, change, move and remove in each member. Nothing is changed.\n\n" +
			"The exit code is 0 if no member would change, 1 if one would, and 2 on an error.",
		Example: "  navarch plan -f web.yaml\n  helm template shop ./chart | navarch plan -n shop -f -\n  navarch plan --without member2",
		Args:    cobra.ArbitraryArgs,
		RunE: func(c *cobra.Command, args []string) error {
			changes, err := o.run(c, flags, args)
			switch {
			case err != nil:
				return command.Exit{Code: failed, Err: err}
			case changes:
				return command.Exit{Code: changesFound}
			}
			return nil
		},
	}
	command.ExitOnFlagError(c, failed)
	c.Flags().StringSliceVarP(&o.files, "filename", "f", nil, "A file or folder of templates, policies or Clusters; - for standard input")
	c.Flags().BoolVarP(&o.recursive, "recursive", "R", false, "Read the folders' subfolders too")
	c.Flags().StringSliceVar(&o.without, "without", nil, "Show what would happen if this member left the fleet")
	c.Flags().BoolVar(&o.serverSide, "server-side", false, "Merge as `kubectl apply --server-side --force-conflicts` does")
	c.Flags().StringVar(&o.fieldManager, "field-manager", "kubectl", "The field manager for --server-side")
	c.Flags().BoolVar(&o.diff, "diff", true, "Print each copy's diff after the table")
	o.format.Add(c)
	return c
}

func (o options) run(c *cobra.Command, flags command.Flags, args []string) (changes bool, err error) {
	ctx := c.Context()
	switch {
	case len(args) > 0 || len(o.files)+len(o.without) == 0:
		return false, errors.New("name files with -f, or a member with --without")
	case o.fieldManager == "" || c.Flags().Changed("field-manager") && !o.serverSide:
		return false, errors.New("--field-manager needs a name, and works only with --server-side")
	}
	sources, err := command.ReadFiles(o.files, o.recursive, c.InOrStdin(), maxObjects)
	if err != nil {
		return false, err
	}
	api, err := flags.Installed(ctx)
	if err != nil {
		return false, err
	}
	apply := &dryRun{api: api}
	apply.namespace, apply.chosen, err = flags.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return false, err
	}
	if o.serverSide {
		apply.fieldManager = o.fieldManager
	}
	plan, err := o.plan(ctx, api, apply, sources)
	if err != nil {
		return false, api.Explain(err)
	}
	found, err := describe(plan, o.diff)
	if err != nil {
		return false, err
	}
	return len(plan.Changes) > 0, command.Show(o.format, c.OutOrStdout(), found, printReport)
}

func (o options) plan(ctx context.Context, api *server.Server, apply *dryRun, sources []command.Source) (*simulate.Plan, error) {
	for _, member := range o.without {
		if err := api.Get(ctx, client.ObjectKey{Name: member}, &clusterv1alpha1.Cluster{}); apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("--without names %q, which is not a member: see `navarch status`", member)
		} else if err != nil {
			return nil, err
		}
	}
	objects, fresh, err := apply.all(ctx, sources)
	if err != nil {
		return nil, err
	}
	what := simulate.Supposition{Objects: objects, New: fresh, Without: o.without, Namespace: apply.namespace}
	for _, object := range objects {
		if !apply.chosen && object.GetNamespace() != "" {
			what.Namespace = object.GetNamespace()
		}
	}
	return simulate.Suppose(ctx, api, what)
}
