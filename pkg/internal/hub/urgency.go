package hub

import (
	"context"
	"slices"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/bind"
	"github.com/navarch-io/navarch/pkg/internal/failover"
)

// FailingOver reports whether a failover or a drain is moving a binding, or a workload that requires it.
func (v *View) FailingOver(ctx context.Context, binding *Binding) bool {
	return bind.FailingOver(binding) || slices.ContainsFunc(binding.Spec.RequiredBy, func(entry workv1alpha2.BindingSnapshot) bool {
		workload := v.peekBinding(ctx, client.ObjectKey{Namespace: entry.Namespace, Name: entry.Name})
		return workload != nil && bind.FailingOver(workload)
	})
}

// Urgent returns the test, for loop.Loop.UrgentIf, of whether a binding is failing over or still has the old copy of a failover to remove.
func (v *View) Urgent(ctx context.Context) func(client.ObjectKey) bool {
	return func(key client.ObjectKey) bool {
		binding := v.peekBinding(ctx, key)
		return binding != nil && (v.FailingOver(ctx, binding) || v.hasEvictedCopy(ctx, binding))
	}
}

// hasEvictedCopy reports whether a binding has a Work outside its own placement, and a failover or a drain may be the cause.
func (v *View) hasEvictedCopy(ctx context.Context, binding *Binding) bool {
	works, _ := WorksOf(ctx, v.Cache, client.ObjectKeyFromObject(binding))
	for member := range works {
		if binding.Spec.TargetContains(member) {
			continue
		}
		if cluster, _ := v.Cluster(ctx, member); binding.Spec.Failover != nil || cluster != nil && failover.Evicts(cluster) {
			return true
		}
	}
	return false
}

// peekBinding returns a binding that must not be changed, or nil.
func (v *View) peekBinding(ctx context.Context, key client.ObjectKey) *Binding {
	if key.Namespace == "" {
		binding, _ := Peek[workv1alpha2.ClusterResourceBinding](ctx, v.Cache, key)
		return (*Binding)(binding)
	}
	binding, _ := Peek[Binding](ctx, v.Cache, key)
	return binding
}
