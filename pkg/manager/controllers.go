package manager

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"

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
	"github.com/navarch-io/navarch/pkg/internal/controller/withdrawal"
	"github.com/navarch-io/navarch/pkg/internal/controller/works"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/templates"
)

// runControllers returns what the manager runs while it is the leader.
func runControllers(connection *hub.Connection, o options) manager.RunnableFunc {
	return func(ctx context.Context) error {
		if _, err := connection.Kinds.Refresh(ctx, 0); err != nil {
			return err
		}
		return loop.RunAll(ctx, hubControllers(connection, o)...)
	}
}

func hubControllers(connection *hub.Connection, o options) []loop.Controller {
	view, recorder, kinds, all := connection.View, connection.Events, connection.Kinds, connection.Templates
	outcomes, marker := &hub.Outcomes{}, &autoscaler.Marker{Hub: view, Events: recorder, Templates: all}
	// Members that fail together are found to within a period, and the two seconds of a last probe. Times on the hub are cut to seconds.
	settle := o.members.health.Period + 3*time.Second
	return []loop.Controller{
		&customization.Controller{Hub: view, Events: recorder, Kinds: kinds},

		// From a binding to its Works, and back.
		&status.Controller{Hub: view, Events: recorder, Templates: all, Outcomes: outcomes},
		&works.Controller{Hub: view, Events: recorder, Templates: all, Outcomes: outcomes, Autoscaled: marker.Autoscaled, Brake: o.brake},
		&withdrawal.Controller{Hub: view, Events: recorder, Templates: all},
		&dependency.Controller{Hub: view, Events: recorder, Templates: all},
		&staging.Policies{Hub: view, Events: recorder},
		&staging.Sweeper{Hub: view},
		marker,
		&autoscaler.Syncer{Hub: view, Events: recorder, Templates: all},

		// From a template to its binding.
		&binding.Controller{Hub: view, Events: recorder, Templates: all, Outcomes: outcomes, EvictionRate: o.evictionRate, EvictionSettlePeriod: settle, FailureThreshold: o.members.health.FailureThreshold},
		&rebalancer.Controller{Hub: view, Events: recorder},
		&taint.Controller{Hub: view, Events: recorder},
		&policy.Controller{Hub: view, Events: recorder, Templates: all},
		&namespace.Controller{Hub: view, Events: recorder},
		&quota.Controller{Hub: view, Kinds: kinds, Metadata: connection.Metadata},
		&policystatus.Controller{Hub: view, Events: recorder},

		// Members.
		&cluster.Controller{Hub: view, Events: recorder, Brake: o.brake},
		&projection.Controller{Hub: view},
		&fleet.Controller{Hub: view, Events: recorder, Templates: all, Controllers: o.members.controllers()},
		&agents.Controller{Hub: view, Events: recorder},
		&profile.Controller{Hub: view},

		&templates.Follower{Templates: all, Informers: view.Cache},
	}
}
