package binding

import (
	"context"
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"

	"github.com/navarch-io/navarch/pkg/internal/bind"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/names"
)

// evictedFirst is added to the priority of a workload that a failover or a drain moves. It exceeds every schedulePriority.
const evictedFirst = 1 << 33

// urgent reports whether a failover or a drain is moving a template, or is going to.
func (c *Controller) urgent(ctx context.Context, ref names.Ref) bool {
	bindings, _ := c.Hub.Bindings.OfTemplate(ctx, ref)
	return slices.ContainsFunc(bindings, func(binding *hub.Binding) bool { return c.evicted(ctx, binding) })
}

func (c *Controller) evicted(ctx context.Context, binding *hub.Binding) bool {
	return bind.FailingOver(binding) || bind.AboutToFailOver(binding, func(name string) *clusterv1alpha1.Cluster {
		cluster, _ := c.Hub.Clusters.Get(ctx, name)
		return cluster
	}, time.Now())
}

// priorityOf orders the bindings of one namespace: evicted workloads first, and then by schedulePriority.
func (c *Controller) priorityOf(ctx context.Context, binding *hub.Binding) int64 {
	priority := int64(binding.Spec.SchedulePriorityValue())
	if runsPods(binding) && c.evicted(ctx, binding) {
		priority += evictedFirst
	}
	return priority
}

func runsPods(binding *hub.Binding) bool {
	return binding.Spec.Replicas > 0 || len(binding.Spec.Components) > 0
}
