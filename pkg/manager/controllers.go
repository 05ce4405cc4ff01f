package manager

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/navarch-io/navarch/pkg/internal/cluster/controller/clusterprofile"
	"github.com/navarch-io/navarch/pkg/internal/cluster/controller/lifecycle"
	"github.com/navarch-io/navarch/pkg/internal/cluster/controller/memberconfig"
	"github.com/navarch-io/navarch/pkg/internal/cluster/controller/pullagent"
	"github.com/navarch-io/navarch/pkg/internal/cluster/controller/pushmember"
	"github.com/navarch-io/navarch/pkg/internal/cluster/controller/taint"
	"github.com/navarch-io/navarch/pkg/internal/federation/controller/autoscaler"
	"github.com/navarch-io/navarch/pkg/internal/federation/controller/quota"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/templates"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/controller/customization"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/node/controller/policystatus"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/controller/policy"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/controller/attachedbinding"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/controller/binding"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/controller/rebalancer"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/controller/namespace"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/controller/stagedrollout"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/controller/withdrawal"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/controller/works"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/controller/bindingstatus"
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
		&bindingstatus.Controller{Hub: view, Events: recorder, Templates: all, Outcomes: outcomes},
		&works.Controller{Hub: view, Events: recorder, Templates: all, Outcomes: outcomes, Autoscaled: marker.Autoscaled, Brake: o.brake},
		&withdrawal.Controller{Hub: view, Events: recorder, Templates: all},
		&attachedbinding.Controller{Hub: view, Events: recorder, Templates: all},
		&stagedrollout.Policies{Hub: view, Events: recorder},
		&stagedrollout.Sweeper{Hub: view},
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
		&lifecycle.Controller{Hub: view, Events: recorder, Brake: o.brake},
		&memberconfig.Controller{Hub: view},
		&pushmember.Controller{Hub: view, Events: recorder, Templates: all, Controllers: o.members.controllers()},
		&pullagent.Controller{Hub: view, Events: recorder},
		&clusterprofile.Controller{Hub: view},

		&templates.Follower{Templates: all, Informers: view.Cache},
	}
}
