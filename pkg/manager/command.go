// Package manager wires up navarch-manager, the program that holds every controller.
package manager

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/install"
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

func run(ctx context.Context, config *rest.Config, o options) error {
	api, err := server.Connect(ctx, config, server.Hub)
	if err != nil {
		return err
	}
	identity, err := install.Verify(ctx, api)
	if err != nil {
		return err
	}
	connection, err := hub.Connect(ctx, config, identity, clock.RealClock{})
	if err != nil {
		return err
	}
	connection.View.Debounce = o.members.debounce
	if err := watchCRDs(ctx, connection.GetCache()); err != nil {
		return err
	}
	mgr, err := manager.New(connection.GetConfig(), manager.Options{
		Metrics:                       metricsserver.Options{BindAddress: o.metricsAddress},
		HealthProbeBindAddress:        o.probeAddress,
		PprofBindAddress:              o.pprofAddress,
		LeaderElection:                o.leaderElect,
		LeaderElectionID:              "navarch-manager",
		LeaderElectionNamespace:       v1alpha1.SystemNamespace,
		LeaderElectionReleaseOnCancel: true,
	})
	if err != nil {
		return fmt.Errorf("setting up: %w", err)
	}
	if err := errors.Join(mgr.Add(connection), mgr.Add(runControllers(connection, o))); err != nil {
		return err
	}
	// Readiness depends only on the hub, so that a hanging member cannot make the manager unready.
	cachesSynced := func(request *http.Request) error {
		ctx, cancel := context.WithTimeout(request.Context(), 200*time.Millisecond)
		defer cancel()
		if !connection.GetCache().WaitForCacheSync(ctx) {
			return errors.New("the hub's caches have not synced")
		}
		return nil
	}
	if err := errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("caches", cachesSynced)); err != nil {
		return err
	}
	log.FromContext(ctx).Info("Starting", "version", version.String(), "hub", identity.ID, "mode", identity.Mode)
	return mgr.Start(ctx)
}

// watchCRDs makes the watches of all installed kinds start together. An API server answers the first watch of a custom kind with
// "retry in a second", and the controllers would wait for one kind after another.
func watchCRDs(ctx context.Context, informers cache.Informers) error {
	all, err := install.CRDs()
	for _, crd := range all {
		// The CRD of ClusterProfiles may be another program's, in a version that we do not know.
		if _, err := informers.GetInformerForKind(ctx, crd.Kind, cache.BlockUntilSynced(false)); err != nil && !meta.IsNoMatchError(err) {
			return fmt.Errorf("watching %s: %w", crd.Name, err)
		}
	}
	return err
}
