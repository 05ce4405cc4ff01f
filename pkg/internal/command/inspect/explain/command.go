// Package explain is `navarch explain`. It reads only the hub, and a tenant's rights are enough.
package explain

import (
	"github.com/spf13/cobra"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

// NewCommand returns the command.
func NewCommand(flags command.Flags) *cobra.Command {
	var format command.Format
	c := &cobra.Command{
		Use:     "explain KIND/NAME",
		Short:   "Show which policy claims an object, and why each member does or does not get it",
		Example: "  navarch explain deployment/web -n shop",
		RunE: func(c *cobra.Command, args []string) error {
			api, target, err := flags.Object(c.Context(), args)
			if err != nil {
				return err
			}
			found, err := view.Explain(c.Context(), api, target.Ref)
			if err != nil {
				return api.Explain(err)
			}
			return command.Show(format, c.OutOrStdout(), found, printExplanation)
		},
	}
	format.Add(c)
	return c
}
