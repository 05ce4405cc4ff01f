package manager

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/catalog"
	"github.com/navarch-io/navarch/pkg/internal/controller/customization"
	"github.com/navarch-io/navarch/pkg/internal/controller/namespace"
	"github.com/navarch-io/navarch/pkg/internal/controller/policy"
	"github.com/navarch-io/navarch/pkg/internal/controller/policystatus"
	"github.com/navarch-io/navarch/pkg/internal/controller/tenancy"
	"github.com/navarch-io/navarch/pkg/internal/events"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/install"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/rulebook"
	"github.com/navarch-io/navarch/pkg/internal/server"
	"github.com/navarch-io/navarch/pkg/internal/templates"
	"github.com/navarch-io/navarch/pkg/internal/version"
	"github.com/navarch-io/navarch/pkg/internal/wire"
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
	informers, err := hub.QuickInformers(config, httpClient)
	if err != nil {
		return err
	}
	mgr, err := manager.New(config, manager.Options{
		Scheme: hub.Scheme,
		Cache: cache.Options{
			DefaultTransform: cache.TransformStripManagedFields(),
			NewInformer:      informers,
			SyncPeriod:       new(time.Duration(0)),
			ByObject: map[client.Object]cache.ByObject{
				&corev1.Secret{}: {Label: labels.SelectorFromSet(labels.Set{names.SystemLabel: "true"})},
				&apiextensionsv1.CustomResourceDefinition{}: {Transform: rulebook.SlimCRD},
			},
		},
		Client:                        client.Options{Cache: &client.CacheOptions{EnableReadYourWritesConsistency: new(true)}},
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
	if err := addControllers(ctx, mgr, identity, o); err != nil {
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
	go paceCollections(ctx)
	return mgr.Start(ctx)
}

// wiring is what the hub's controllers share.
type wiring struct {
	view      *hub.View
	templates *templates.Templates
	outcomes  *hub.Outcomes
}

func addControllers(ctx context.Context, mgr manager.Manager, identity hub.Identity, o options) error {
	config, httpClient := mgr.GetConfig(), mgr.GetHTTPClient()
	live, liveErr := client.New(config, client.Options{Scheme: hub.Scheme, Mapper: mgr.GetRESTMapper(), HTTPClient: httpClient})
	typed, typedErr := kubernetes.NewForConfigAndClient(config, httpClient)
	untyped, untypedErr := wire.Dynamic(config, httpClient)
	if err := errors.Join(liveErr, typedErr, untypedErr); err != nil {
		return err
	}
	kinds := catalog.New(typed.DiscoveryClient)
	view := &hub.View{
		Identity: identity, Client: mgr.GetClient(), Cache: mgr.GetCache(), Live: live,
		Events: events.New(ctx, typed.CoreV1(), hub.Scheme), Pace: &loop.Pace{}, Rules: rulebook.New(mgr.GetCache()),
	}
	if err := view.Index(ctx); err != nil {
		return err
	}
	w := wiring{view: view, templates: templates.New(kinds, mirror.New(ctx, untyped, "")), outcomes: &hub.Outcomes{}}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		if _, err := kinds.Refresh(ctx, 0); err != nil {
			return err
		}
		return loop.RunAll(ctx, slices.Concat(
			[]loop.Controller{&customization.Controller{Hub: view, Kinds: kinds}},
			w.rendering(), w.placing(o.failover),
			[]loop.Controller{&policy.Controller{Hub: view, Templates: w.templates}, &namespace.Controller{Hub: view}, &tenancy.Controller{Hub: view}, &policystatus.Controller{Hub: view}},
			w.members(o.members), w.publishing(),
			[]loop.Controller{&templates.Follower{Templates: w.templates, Informers: view.Cache}},
		)...)
	}))
}
