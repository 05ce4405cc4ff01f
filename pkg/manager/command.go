// Package manager wires up navarch-manager, the program that holds every controller.
package manager

import (
	"flag"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap/zapcore"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/navarch-io/navarch/pkg/internal/permember/capacity"
	"github.com/navarch-io/navarch/pkg/internal/permember/health"
	"github.com/navarch-io/navarch/pkg/internal/permember/token"
	"github.com/navarch-io/navarch/pkg/internal/version"
)

type options struct {
	leaderElect                  bool
	metricsAddress, probeAddress string
	health                       health.Options
	token                        token.Options
	stuckAfter                   time.Duration
}

// NewCommand returns navarch-manager. It runs until its context ends.
func NewCommand() *cobra.Command {
	var o options
	var overrides clientcmd.ConfigOverrides
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	logging := zap.Options{TimeEncoder: zapcore.RFC3339NanoTimeEncoder, StacktraceLevel: zapcore.PanicLevel}

	command := &cobra.Command{
		Use:           "navarch-manager",
		Short:         "Run Navarch's controllers against a hub",
		Version:       version.String(),
		Args:          cobra.NoArgs,
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(command *cobra.Command, _ []string) error {
			if o.health.Period <= 0 || o.token.RenewAfter <= 0 || o.stuckAfter <= 0 {
				return fmt.Errorf("--cluster-status-update-frequency, --renew-tokens-after and --move-unschedulable-after must be above zero")
			}
			logger := zap.New(zap.UseFlagOptions(&logging))
			log.SetLogger(logger)
			klog.SetLogger(logger)
			config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &overrides).ClientConfig()
			if err != nil {
				return fmt.Errorf("reading the hub's kubeconfig: %w; name one with --kubeconfig", err)
			}
			return run(log.IntoContext(command.Context(), logger), config, o)
		},
	}
	flags := command.Flags()
	flags.StringVar(&rules.ExplicitPath, "kubeconfig", "", "The hub's kubeconfig. Default: $KUBECONFIG, ~/.kube/config, then the Pod's service account")
	flags.StringVar(&overrides.CurrentContext, "context", "", "The hub's context in the kubeconfig")
	flags.BoolVar(&o.leaderElect, "leader-elect", true, "Run the controllers only while holding the Lease navarch-system/navarch-manager")
	flags.StringVar(&o.metricsAddress, "metrics-bind-address", "127.0.0.1:8080", "Where to serve /metrics; 0 for nowhere")
	flags.StringVar(&o.probeAddress, "health-probe-bind-address", "127.0.0.1:8081", "Where to serve /healthz and /readyz; 0 for nowhere")
	flags.DurationVar(&o.health.Period, "cluster-status-update-frequency", 10*time.Second, "How often each member is probed")
	flags.DurationVar(&o.health.FailureThreshold, "cluster-failure-threshold", 30*time.Second, "How long probes must fail before a member is not Ready")
	flags.DurationVar(&o.health.SuccessThreshold, "cluster-success-threshold", 30*time.Second, "How long probes must succeed before a member is Ready again")
	flags.DurationVar(&o.token.RenewAfter, "renew-tokens-after", 24*time.Hour, "How old a member's token gets before it is renewed")
	flags.DurationVar(&o.stuckAfter, "move-unschedulable-after", capacity.DefaultStuckAfter, "How long replicas stay unschedulable in a member before they are moved")
	logFlags := flag.NewFlagSet("", flag.ContinueOnError)
	logging.BindFlags(logFlags)
	flags.AddGoFlagSet(logFlags)
	command.AddCommand(hostingCommands()...)
	return command
}
