package place

import (
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// FailingOver reports whether a failover or a drain is moving a binding. A move for an edit, a rebalance or a failback does not count.
func FailingOver(binding *Binding) bool {
	return slices.ContainsFunc(binding.Spec.GracefulEvictionTasks, func(t task) bool { return t.Producer != v1alpha1.EvictionProducer })
}

// AboutToFailOver reports whether a taint or an unhealthy copy is going to move a binding. cluster returns nil for a member that is not joined.
func AboutToFailOver(binding *Binding, cluster func(name string) *clusterv1alpha1.Cluster, now time.Time) bool {
	for _, share := range binding.Spec.Clusters {
		if member := cluster(share.Name); member != nil {
			if _, _, ever := EvictingTaint(binding, member, now); ever {
				return true
			}
		}
	}
	return len(loadState(binding).Unhealthy) > 0
}
