package manager

import (
	"context"
	"errors"
	"net/http"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/navarch-io/navarch/pkg/internal/catalog"
	"github.com/navarch-io/navarch/pkg/internal/controller/agents"
	"github.com/navarch-io/navarch/pkg/internal/controller/autoscaler"
	"github.com/navarch-io/navarch/pkg/internal/controller/binding"
	"github.com/navarch-io/navarch/pkg/internal/controller/cluster"
	"github.com/navarch-io/navarch/pkg/internal/controller/customization"
	"github.com/navarch-io/navarch/pkg/internal/controller/dependency"
	"github.com/navarch-io/navarch/pkg/internal/controller/fleet"
	"github.com/navarch-io/navarch/pkg/internal/controller/namespace"
	"github.com/navarch-io/navarch/pkg/internal/controller/policy"
	"github.com/navarch-io/navarch/pkg/internal/controller/policystatus"
	"github.com/navarch-io/navarch/pkg/internal/controller/profile"
	"github.com/navarch-io/navarch/pkg/internal/controller/projection"
	"github.com/navarch-io/navarch/pkg/internal/controller/quota"
	"github.com/navarch-io/navarch/pkg/internal/controller/rebalancer"
	"github.com/navarch-io/navarch/pkg/internal/controller/staging"
	"github.com/navarch-io/navarch/pkg/internal/controller/status"
	"github.com/navarch-io/navarch/pkg/internal/controller/taint"
	"github.com/navarch-io/navarch/pkg/internal/controller/tenancy"
	"github.com/navarch-io/navarch/pkg/internal/controller/withdrawal"
	"github.com/navarch-io/navarch/pkg/internal/controller/works"
	"github.com/navarch-io/navarch/pkg/internal/events"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/rulebook"
	"github.com/navarch-io/navarch/pkg/internal/templates"
)

func addControllers(ctx context.Context, mgr manager.Manager, httpClient *http.Client, identity hub.Identity, o options) error {
	config := mgr.GetConfig()
	live, liveErr := client.New(config, client.Options{Scheme: hub.Scheme, Mapper: mgr.GetRESTMapper(), HTTPClient: httpClient})
	typed, typedErr := kubernetes.NewForConfigAndClient(config, httpClient)
	untyped, untypedErr := dynamic.NewForConfigAndClient(config, httpClient)
	partial, partialErr := metadata.NewForConfigAndClient(config, httpClient)
	if err := errors.Join(liveErr, typedErr, untypedErr, partialErr); err != nil {
		return err
	}
	kinds := catalog.New(typed.DiscoveryClient)
	view := &hub.View{
		Identity: identity, Client: mgr.GetClient(), Cache: mgr.GetCache(), Live: live,
		Events: events.New(ctx, typed.CoreV1(), hub.Scheme), Rules: rulebook.New(mgr.GetCache()),
		Clock: clock.RealClock{}, Debounce: o.members.debounce,
	}
	if err := view.Index(ctx); err != nil {
		return err
	}
	all := templates.New(kinds, mirror.New(ctx, untyped, ""))
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		if _, err := kinds.Refresh(ctx, 0); err != nil {
			return err
		}
		return loop.RunAll(ctx, hubControllers(view, kinds, all, partial, o)...)
	}))
}

func hubControllers(view *hub.View, kinds *catalog.Catalog, all *templates.Templates, partial metadata.Interface, o options) []loop.Controller {
	outcomes, marker := &hub.Outcomes{}, &autoscaler.Marker{Hub: view, Templates: all}
	// Members that fail together are found to within a period, and the two seconds of a last probe. Times on the hub are cut to seconds.
	doubt := o.members.health.Period + 3*time.Second
	return []loop.Controller{
		&customization.Controller{Hub: view, Kinds: kinds},

		// From a binding to its Works, and back.
		&status.Controller{Hub: view, Templates: all, Outcomes: outcomes},
		&works.Controller{Hub: view, Templates: all, Outcomes: outcomes, Autoscaled: marker.Autoscaled, Brake: o.brake, Clock: clock.RealClock{}},
		&withdrawal.Controller{Hub: view, Templates: all},
		&dependency.Controller{Hub: view, Templates: all},
		&staging.Policies{Hub: view},
		&staging.Sweeper{Hub: view},
		marker,
		&autoscaler.Syncer{Hub: view, Templates: all},

		// From a template to its binding.
		&binding.Controller{Hub: view, Templates: all, Outcomes: outcomes, EvictionRate: o.evictionRate, Doubt: doubt, FailureThreshold: o.members.health.FailureThreshold},
		&rebalancer.Controller{Hub: view},
		&taint.Controller{Hub: view},
		&policy.Controller{Hub: view, Templates: all},
		&namespace.Controller{Hub: view},
		&tenancy.Controller{Hub: view},
		&quota.Controller{Hub: view, Kinds: kinds, Metadata: partial},
		&policystatus.Controller{Hub: view},

		// Members.
		&cluster.Controller{Hub: view, Brake: o.brake},
		&projection.Controller{Hub: view},
		&fleet.Controller{Hub: view, Templates: all, Controllers: o.members.controllers()},
		&agents.Controller{Hub: view},
		&profile.Controller{Hub: view},

		&templates.Follower{Templates: all, Informers: view.Cache},
	}
}
