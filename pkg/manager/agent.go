package manager

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/pprof"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/navarch-io/navarch/pkg/internal/cluster/agent"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/kubeconfig"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/kube/version"
)

func agentCommand() *cobra.Command {
	var process processOptions
	var members memberOptions
	var path, contextName string
	a := &agent.Agent{Clock: clock.RealClock{}}

	command := &cobra.Command{
		Use:   "agent --cluster-name NAME --hub-kubeconfig FILE",
		Short: "Run one member's controllers in that member, dialling out to the hub",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if a.Cluster == "" || a.HubKubeconfig == "" {
				return errors.New("give --cluster-name and --hub-kubeconfig: the name and the file from `navarch join NAME --mode pull --enrolment-out FILE`")
			}
			for flag, value := range map[string]string{"name": a.Cluster, "namespace": a.Namespace} {
				if len(validation.IsDNS1123Label(value)) > 0 {
					return fmt.Errorf("--cluster-%s %q is not valid: use lower-case letters, digits and hyphens", flag, value)
				}
			}
			if err := members.check(); err != nil {
				return err
			}
			ctx := process.start(command.Context())
			a.Member, err = kubeconfig.Load(path, contextName)
			if err != nil {
				return fmt.Errorf("reading the member's kubeconfig: %w; name one with --kubeconfig", err)
			}
			a.LeaderElect, a.Controllers, a.RenewAfter = process.leaderElect, members.controllers(), members.token.RenewAfter
			a.Debounce = members.debounce
			a.Period, a.LeaseDuration = members.health.Period, members.health.Period+max(members.health.FailureThreshold, members.health.Period)
			log.FromContext(ctx).Info("Starting", "version", version.String(), "cluster", a.Cluster)
			return runAgent(ctx, a, process)
		},
	}
	flags := command.Flags()
	flags.StringVar(&a.Cluster, "cluster-name", "", "The name under which the member was joined")
	flags.StringVar(&a.HubKubeconfig, "hub-kubeconfig", "", "The enrolment that join wrote, or the kubeconfig that it was given as --agent-kubeconfig")
	flags.StringVar(&a.Namespace, "cluster-namespace", names.DefaultClusterNamespace, "The member's namespace in which the agent keeps its certificate and its Lease")
	flags.StringVar(&path, "kubeconfig", "", "The member's kubeconfig. Default: $KUBECONFIG, ~/.kube/config, then the Pod's service account")
	flags.StringVar(&contextName, "context", "", "The member's context in the kubeconfig")
	process.addFlags(flags, "navarch-agent-NAME in the member")
	members.addFlags(flags)
	return command
}

// runAgent does not use controller-runtime's manager, because the agent replaces its cache when it connects again.
func runAgent(ctx context.Context, a *agent.Agent, o processOptions) error {
	probes, series, profiles := http.NewServeMux(), http.NewServeMux(), http.NewServeMux()
	// Liveness must not depend on the hub, because a restart would lose the agent's last known state.
	probes.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") })
	probes.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !a.Ready() {
			http.Error(w, "the agent is not serving its member: read its log", http.StatusInternalServerError)
			return
		}
		fmt.Fprint(w, "ok")
	})
	series.Handle("/metrics", promhttp.HandlerFor(metrics.Registry, promhttp.HandlerOpts{}))
	profiles.HandleFunc("/debug/pprof/", pprof.Index)
	profiles.HandleFunc("/debug/pprof/profile", pprof.Profile)

	return loop.Together(serve("health-probe", o.probeAddress, probes), serve("metrics", o.metricsAddress, series), serve("pprof", o.pprofAddress, profiles), a.Run)(ctx)
}
