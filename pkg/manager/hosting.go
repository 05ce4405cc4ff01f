package manager

import (
	"context"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/install/chart"
	"github.com/navarch-io/navarch/pkg/internal/kube/kubeconfig"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

// hostingCommands are what the chart runs besides the controllers. They are hidden, because only the chart uses them.
func hostingCommands() []*cobra.Command {
	all := []*cobra.Command{initCommand(), certificatesCommand(), etcdCommand()}
	for _, command := range all {
		command.Hidden = true
		command.PersistentPreRun = func(c *cobra.Command, _ []string) { c.SetContext(startLogging(c.Context(), defaultLogging)) }
	}
	return all
}

func initCommand() *cobra.Command {
	var p chart.Preparation
	var hubKubeconfig string
	command := &cobra.Command{
		Use: "init", Short: "Wait for the hub, and install or upgrade Navarch on it", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			p.Hub = rest.InClusterConfig
			if hubKubeconfig != "" {
				p.Hub = func() (*rest.Config, error) { return kubeconfig.Load(hubKubeconfig, "") }
			}
			if p.Namespace != "" {
				p.Host, err = hostClient()
				if err != nil {
					return err
				}
			}
			return p.Run(command.Context())
		},
	}
	flags := command.Flags()
	flags.StringVar(&hubKubeconfig, "kubeconfig", "", "The hub's kubeconfig. Default: the Pod's service account")
	flags.StringVar(&p.Namespace, "namespace", "", "The release's namespace on the host, if the chart runs the hub")
	flags.StringVar(&p.Identity.ID, "hub-id", "", "As for `navarch init`")
	flags.StringVar((*string)(&p.Identity.Mode), "hub-mode", "", "As for `navarch init`")
	flags.DurationVar(&p.Timeout, "wait", 5*time.Minute, "How long to wait for the hub")
	return command
}

func certificatesCommand() *cobra.Command {
	var namespace, dir, address string
	command := &cobra.Command{
		Use: "certificates", Short: "Make the hub's keys, and keep its certificates fresh", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			host, err := hostClient()
			if err != nil {
				return err
			}
			registry := prometheus.NewRegistry()
			return withMetrics(command.Context(), address, registry, chart.NewKeeper(host, namespace, dir, registry).Run)
		},
	}
	flags := command.Flags()
	flags.StringVar(&namespace, "namespace", "", "The release's namespace on the host")
	flags.StringVar(&dir, "dir", "", "Where to write the manager's kubeconfig")
	flags.StringVar(&address, "metrics-bind-address", "127.0.0.1:8082", "Where to serve /metrics")
	return command
}

func hostClient() (client.Client, error) {
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, fmt.Errorf("this command runs in a Pod of the chart: %w", err)
	}
	config.QPS, config.Timeout = -1, 30*time.Second
	return client.New(config, client.Options{Scheme: hub.Scheme, FieldOwner: names.FieldManager})
}

func withMetrics(ctx context.Context, address string, registry *prometheus.Registry, run loop.Runner) error {
	return loop.Together(serve("metrics", address, promhttp.HandlerFor(registry, promhttp.HandlerOpts{})), run)(ctx)
}
