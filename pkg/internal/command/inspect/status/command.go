// Package status is `navarch status`. It reads only the hub, and a tenant's rights are enough.
package status

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

// NewCommand returns the command.
func NewCommand(flags command.Flags) *cobra.Command {
	var format command.Format
	var watch bool
	c := &cobra.Command{
		Use:     "status [KIND/NAME]",
		Short:   "Show the members and their problems, or the placement and health of one object",
		Example: "  navarch status\n  navarch status deployment/web -n shop --watch",
		Args:    cobra.MaximumNArgs(2),
		RunE: func(c *cobra.Command, args []string) error {
			if len(args) > 0 {
				api, target, err := flags.Object(c.Context(), args)
				if err != nil {
					return err
				}
				return show(c, format, watch, printObject, func(ctx context.Context) (*view.Object, error) {
					object, err := view.ReadObject(ctx, api, target.Ref, target.Version)
					return object, api.Explain(err)
				})
			}
			api, err := flags.Installed(c.Context())
			if err != nil {
				return err
			}
			namespace, chosen, err := flags.ToRawKubeConfigLoader().Namespace()
			if err != nil {
				return err
			}
			return show(c, format, watch, printFleet, func(ctx context.Context) (*view.Fleet, error) {
				fleet, err := view.ReadFleet(ctx, api, namespace, chosen)
				return fleet, api.Explain(err)
			})
		},
	}
	format.Add(c)
	c.Flags().BoolVarP(&watch, "watch", "w", false, "Keep running, and print the status again whenever it changes")
	return c
}
