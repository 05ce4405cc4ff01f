// Package manager wires up navarch-manager, the program that holds every controller.
package manager

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/navarch-io/navarch/pkg/internal/version"
)

type options struct {
	processOptions
	members  memberOptions
	failover failoverOptions
}

// NewCommand returns navarch-manager. It runs until its context ends.
func NewCommand() *cobra.Command {
	var o options
	var overrides clientcmd.ConfigOverrides
	rules := clientcmd.NewDefaultClientConfigLoadingRules()

	command := &cobra.Command{
		Use:           "navarch-manager",
		Short:         "Run Navarch's controllers against a hub",
		Version:       version.String(),
		Args:          cobra.NoArgs,
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := errors.Join(o.members.check(), o.failover.check()); err != nil {
				return err
			}
			ctx := o.startLogging(command.Context())
			config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &overrides).ClientConfig()
			if err != nil {
				return fmt.Errorf("reading the hub's kubeconfig: %w; name one with --kubeconfig", err)
			}
			return run(ctx, config, o)
		},
	}
	flags := command.Flags()
	flags.StringVar(&rules.ExplicitPath, "kubeconfig", "", "The hub's kubeconfig. Default: $KUBECONFIG, ~/.kube/config, then the Pod's service account")
	flags.StringVar(&overrides.CurrentContext, "context", "", "The hub's context in the kubeconfig")
	o.addFlags(flags, "navarch-system/navarch-manager")
	o.members.addFlags(flags)
	o.failover.addFlags(flags)
	command.AddCommand(hostingCommands()...)
	command.AddCommand(agentCommands()...)
	return command
}
