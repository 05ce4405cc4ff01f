package manager

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/install"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/rulebook"
	"github.com/navarch-io/navarch/pkg/internal/server"
	"github.com/navarch-io/navarch/pkg/internal/version"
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
	// Concurrency is bounded by the controllers' workers, and client-go honours the server's 429.
	config.QPS, config.UserAgent = -1, names.FieldManager
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	mgr, err := manager.New(config, manager.Options{
		Scheme: hub.Scheme,
		Cache: cache.Options{
			HTTPClient:       httpClient,
			DefaultTransform: cache.TransformStripManagedFields(),
			SyncPeriod:       new(time.Duration(0)),
			ByObject: map[client.Object]cache.ByObject{
				&corev1.Secret{}: {Label: labels.SelectorFromSet(labels.Set{names.SystemLabel: "true"})},
				&apiextensionsv1.CustomResourceDefinition{}: {Transform: rulebook.SlimCRD},
			},
		},
		Client:                        client.Options{HTTPClient: httpClient},
		NewClient:                     hub.NewClient,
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
	if err := addControllers(ctx, mgr, httpClient, identity, o); err != nil {
		return err
	}
	// Readiness is about the hub alone: a member that hangs must not keep the manager out of service.
	cachesFilled := func(request *http.Request) error {
		ctx, cancel := context.WithTimeout(request.Context(), 200*time.Millisecond)
		defer cancel()
		if !mgr.GetCache().WaitForCacheSync(ctx) {
			return errors.New("the hub's caches are filling")
		}
		return nil
	}
	if err := errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("caches", cachesFilled)); err != nil {
		return err
	}
	log.FromContext(ctx).Info("Starting", "version", version.String(), "hub", identity.ID, "mode", identity.Mode)
	return mgr.Start(ctx)
}
