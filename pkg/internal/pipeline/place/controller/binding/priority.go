package binding

import (
	"context"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
)

// evictionBoost is added to the priority of a workload that a failover or a drain moves. It exceeds every schedulePriority.
const evictionBoost = 1 << 33

// isEvicted reports whether a failover or a drain is moving a binding, or is going to.
func isEvicted(ctx context.Context, view *hub.View, binding *hub.Binding) bool {
	return place.FailingOver(binding) || place.AboutToFailOver(binding, func(name string) *clusterv1alpha1.Cluster {
		cluster, _ := view.Clusters.Get(ctx, name)
		return cluster
	}, view.Clock.Now())
}

// priorityOf orders the bindings of one namespace: evicted workloads first, and then by schedulePriority.
func priorityOf(ctx context.Context, view *hub.View, binding *hub.Binding) int64 {
	priority := int64(binding.Spec.SchedulePriorityValue())
	if runsPods(binding) && isEvicted(ctx, view, binding) {
		priority += evictionBoost
	}
	return priority
}

func runsPods(binding *hub.Binding) bool {
	return binding.Spec.Replicas > 0 || len(binding.Spec.Components) > 0
}
