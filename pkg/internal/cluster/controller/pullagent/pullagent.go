// Package pullagent is the hub's side of pull members. It approves their certificate requests, watches their Leases and records their events.
package pullagent

import (
	"context"
	"errors"
	"sync"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

// Controller does nothing until the hub has a pull member.
type Controller struct {
	Hub    *hub.View
	Events *events.Recorder
}

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (loop.Runner, error) {
	needed := make(chan struct{})
	need := sync.OnceFunc(func() { close(needed) })
	events := &relay{hub: c.Hub, recorder: c.Events, budgets: map[string]eventBudget{}, departed: departed{cache.NewExpiring()}}
	err := errors.Join(
		loop.Watch(ctx, c.Hub.Cache, &clusterv1alpha1.Cluster{}, func(e loop.Event[*clusterv1alpha1.Cluster]) {
			if bootstrap.Pulls(e.Object) {
				need()
			}
		}),
		loop.Watch(ctx, c.Hub.Cache, &workv1alpha1.Work{}, func(e loop.Event[*workv1alpha1.Work]) { events.onWork(ctx, e) }),
		loop.Watch(ctx, c.Hub.Cache, &v1alpha1.Member{}, func(e loop.Event[*v1alpha1.Member]) { events.onMember(ctx, e) }))
	return func(ctx context.Context) error {
		select {
		case <-ctx.Done():
			return nil
		case <-needed:
		}
		approve := func(ctx context.Context) error { return loop.RunAll(ctx, approver{c.Hub, c.Events}) }
		return loop.Together((&monitor{hub: c.Hub}).run, approve)(ctx)
	}, err
}
