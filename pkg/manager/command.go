// Package manager wires up navarch-manager, the program that holds every controller.
package manager

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/navarch-io/navarch/pkg/internal/kube/kubeconfig"
	"github.com/navarch-io/navarch/pkg/internal/kube/version"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/removal"
)

type options struct {
	processOptions
	members      memberOptions
	evictionRate float64
	brake        removal.Brake
}

func (o *options) check() (err error) {
	if valid := o.evictionRate >= 0.001 && o.evictionRate <= 1000; !valid {
		err = errors.New("--resource-eviction-rate must be from 0.001 to 1000")
	}
	if o.brake.Threshold < 0 || o.brake.Period < 0 {
		err = errors.Join(err, errors.New("--brake-threshold and --brake-period cannot be negative"))
	}
	return errors.Join(o.members.check(), err)
}

// NewCommand returns navarch-manager. It runs until its context ends.
func NewCommand() *cobra.Command {
	var o options
	var path, contextName string

	command := &cobra.Command{
		Use:           "navarch-manager",
		Short:         "Run Navarch's controllers against a hub",
		Version:       version.String(),
		Args:          cobra.NoArgs,
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := o.check(); err != nil {
				return err
			}
			ctx := o.start(command.Context())
			config, err := kubeconfig.Load(path, contextName)
			if err != nil {
				return fmt.Errorf("reading the hub's kubeconfig: %w; name one with --kubeconfig", err)
			}
			return run(ctx, config, o)
		},
	}
	flags := command.Flags()
	flags.StringVar(&path, "kubeconfig", "", "The hub's kubeconfig. Default: $KUBECONFIG, ~/.kube/config, then the Pod's service account")
	flags.StringVar(&contextName, "context", "", "The hub's context in the kubeconfig")
	o.addFlags(flags, "navarch-system/navarch-manager")
	o.members.addFlags(flags)
	flags.Float64Var(&o.evictionRate, "resource-eviction-rate", 0.5, "How many objects failover and failback may move in a second")
	flags.IntVar(&o.brake.Threshold, "brake-threshold", removal.DefaultBrake.Threshold, "How many objects one edit of a Cluster or a policy may remove from a member at once")
	flags.DurationVar(&o.brake.Period, "brake-period", removal.DefaultBrake.Period, "How long the removals of a larger edit are held; 0 switches the brake off")
	command.AddCommand(hostingCommands()...)
	command.AddCommand(agentCommand())
	return command
}
