package manager

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/install"
	"github.com/navarch-io/navarch/pkg/internal/kube/version"
)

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
