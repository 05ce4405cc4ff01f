package hub

import (
	"context"
	"slices"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
)

// FailingOver reports whether a failover or a drain is moving a binding, or a workload that requires it.
func (l BindingLister) FailingOver(ctx context.Context, binding *Binding) bool {
	return place.FailingOver(binding) || slices.ContainsFunc(binding.Spec.RequiredBy, func(entry workv1alpha2.BindingSnapshot) bool {
		workload := l.peek(ctx, client.ObjectKey{Namespace: entry.Namespace, Name: entry.Name})
		return workload != nil && place.FailingOver(workload)
	})
}

// Urgent returns a test for loop.Loop.UrgentIf. It is true for a binding that is failing over, or whose old copy is yet to be removed.
func (l BindingLister) Urgent(ctx context.Context) func(client.ObjectKey) bool {
	return func(key client.ObjectKey) bool {
		binding := l.peek(ctx, key)
		return binding != nil && (l.FailingOver(ctx, binding) || l.hasEvictedCopy(ctx, binding))
	}
}

// hasEvictedCopy reports whether a binding has a Work outside its own placement, and a failover or a drain may be the cause.
func (l BindingLister) hasEvictedCopy(ctx context.Context, binding *Binding) bool {
	works, _ := WorksOf(ctx, l.cache, client.ObjectKeyFromObject(binding))
	for member := range works {
		if binding.Spec.TargetContains(member) {
			continue
		}
		if cluster, _ := ClusterLister(l).Get(ctx, member); binding.Spec.Failover != nil || cluster != nil && availability.Evicts(cluster) {
			return true
		}
	}
	return false
}

// peek returns nil for a binding that does not exist or cannot be read.
func (l BindingLister) peek(ctx context.Context, key client.ObjectKey) *Binding {
	binding, _ := bindingKinds.get(ctx, l.cache, key, client.UnsafeDisableDeepCopy)
	return binding
}
