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
			kind, name, err := command.KindAndName(args)
			if err != nil && len(args) > 0 {
				return err
			}
			api, err := flags.Installed(c.Context())
			if err != nil {
				return err
			}
			namespace, chosen, err := flags.ToRawKubeConfigLoader().Namespace()
			if err != nil {
				return err
			}
			if name == "" {
				read := func(ctx context.Context) (*view.Fleet, error) { return view.ReadFleet(ctx, api, namespace, chosen) }
				return screen[*view.Fleet]{api: api, read: read, print: printFleet, format: format, out: c.OutOrStdout()}.show(c, watch)
			}
			target, err := flags.Resolve(api, kind, name)
			if err != nil {
				return err
			}
			read := func(ctx context.Context) (*view.Object, error) {
				return view.ReadObject(ctx, api, target.Ref, target.Version)
			}
			return screen[*view.Object]{api: api, read: read, print: printObject, format: format, out: c.OutOrStdout()}.show(c, watch)
		},
	}
	format.Add(c)
	c.Flags().BoolVarP(&watch, "watch", "w", false, "Keep running, and print the status again whenever it changes")
	return c
}
