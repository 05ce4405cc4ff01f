// Package initialize is `navarch init`.
package initialize

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/install"
)

// NewCommand returns the command.
func NewCommand(flags command.Flags) *cobra.Command {
	var wanted hub.Identity
	c := &cobra.Command{
		Use:   "init",
		Short: "Install or upgrade the CRDs and admission rules on the hub",
		Args:  cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			if wanted.Mode != "" && wanted.Mode != hub.Dedicated && wanted.Mode != hub.Shared {
				return fmt.Errorf("--hub-mode is %q: use dedicated or shared", wanted.Mode)
			}
			if len(validation.IsValidLabelValue(wanted.ID)) > 0 {
				return fmt.Errorf(`--hub-id is %q: use at most 63 letters, digits, "-", "_" and "."`, wanted.ID)
			}
			api, err := flags.Hub(c.Context())
			if err != nil {
				return err
			}
			identity, err := install.Install(c.Context(), api, wanted)
			if err != nil {
				return api.Explain(err)
			}
			out := c.OutOrStdout()
			fmt.Fprintf(out, "Navarch is installed on %s (hub ID %s, %s).\n", api.Config.Host, identity.ID, identity.Mode)
			if identity.RunsWorkloads() {
				fmt.Fprintln(out, "This hub runs workloads: templates run here too, and members' status stays on their bindings.")
			}
			fmt.Fprintln(out, "Next: run navarch-manager, and `navarch join NAME --cluster-kubeconfig FILE`.")
			return nil
		},
	}
	c.Flags().StringVar(&wanted.ID, "hub-id", "", "The ID that members' objects will carry. The first install chooses a random one by default")
	c.Flags().StringVar((*string)(&wanted.Mode), "hub-mode", "", "dedicated, or shared if the hub runs workloads itself. The first install detects it by default")
	return c
}
