package works

import (
	"context"
	"fmt"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/depend"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/schedule"
	"github.com/navarch-io/navarch/pkg/internal/volume"
)

// removeSurplus takes the object out of the members that it is no longer placed on, once every target has its own Work.
// It adds to reasons why a copy that could go is held.
func (b *batch) removeSurplus(ctx context.Context, existing map[string]*workv1alpha1.Work, complete bool, reasons map[string]string) error {
	spec := &b.binding.Spec
	// A suspended or paused target that has never had the object cannot take over from anyone.
	for _, target := range spec.Clusters {
		if work := existing[target.Name]; b.withheld(ctx, b.binding, target.Name, existing) {
			complete = complete && hasRun(work)
		}
	}
	for member, work := range existing {
		if names.IsTarget(spec, member) || !work.DeletionTimestamp.IsZero() {
			continue
		}
		cluster, err := b.Hub.Clusters.Get(ctx, member)
		if err != nil {
			return err
		}
		goes := !spec.ClusterInGracefulEvictionTasks(member) && (leaves(cluster) || complete && !names.Suspended(spec, member))
		if volume.Kept(work) {
			// In a member that leaves, it goes with the execution namespace.
			goes = goes && !leaves(cluster)
		} else if goes {
			var why string
			if goes, why = b.gate.ask(b.binding, work, member, cluster); why != "" {
				reasons[member] = why
			}
		}
		if goes {
			err = b.moveOut(ctx, work, member, cluster)
		} else {
			_, err = b.control(ctx, b.binding, work, member)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// leaves reports whether a member is leaving the fleet, or has left.
func leaves(cluster *clusterv1alpha1.Cluster) bool {
	return cluster == nil || !cluster.DeletionTimestamp.IsZero()
}

// moveOut removes a copy whose template stands. It is preserved only if it is the member that leaves: one that the
// placement has left would run beside its replacement.
func (b *batch) moveOut(ctx context.Context, work *workv1alpha1.Work, member string, cluster *clusterv1alpha1.Cluster) error {
	switch {
	case depend.Preserved(b.binding, member):
		return b.withdraw(ctx, work, v1alpha1.WithdrawMoved, new(true))
	case leaves(cluster):
		return b.withdraw(ctx, work, v1alpha1.WithdrawMoved, b.binding.Spec.PreserveResourcesOnDeletion)
	}
	disposable, err := b.disposable(ctx, work)
	switch {
	case err != nil:
		return err
	case disposable && !slices.ContainsFunc(cluster.Spec.Taints, schedule.Unjoins):
		return b.withdraw(ctx, work, v1alpha1.WithdrawDisposed, nil)
	case volume.Stores(b.ref.GroupKind()) && !volume.NothingKept(work):
		_, err := hub.PutWork(ctx, b.Hub.Client, work, func(work *workv1alpha1.Work) error {
			render.Control(work, b.binding, member)
			names.Annotate(work, v1alpha1.KeptAnnotation, "true")
			return nil
		})
		return err
	}
	return b.withdraw(ctx, work, v1alpha1.WithdrawMoved, nil)
}

// disposable reports whether the owner has given up the data that goes with a copy.
func (b *batch) disposable(ctx context.Context, work *workv1alpha1.Work) (bool, error) {
	if !volume.Stores(b.ref.GroupKind()) {
		return volume.Mode(b.binding) == v1alpha1.VolumesDisposable, nil
	}
	if b.template == nil {
		return false, nil
	}
	var neighbours workv1alpha2.ResourceBindingList
	err := b.Hub.Cache.List(ctx, &neighbours, client.InNamespace(b.ref.Namespace), client.UnsafeDisableDeepCopy)
	return err == nil && volume.Disposable(b.binding, b.template.GetAnnotations(), work, hub.Pointers(neighbours.Items)), err
}

// withdraw deletes a Work, having recorded why. That its template was deleted needs no record, as the hub shows it.
func (c *Controller) withdraw(ctx context.Context, work *workv1alpha1.Work, why string, preserve *bool) error {
	if !work.DeletionTimestamp.IsZero() {
		return nil
	}
	if why == v1alpha1.WithdrawDeleted {
		why = ""
	}
	if why != work.Annotations[v1alpha1.WithdrawAnnotation] || ptr.Deref(preserve, false) != ptr.Deref(work.Spec.PreserveResourcesOnDeletion, false) {
		_, err := hub.PutWork(ctx, c.Hub.Client, work, func(work *workv1alpha1.Work) error {
			names.Annotate(work, v1alpha1.WithdrawAnnotation, why)
			work.Spec.PreserveResourcesOnDeletion = preserve
			return nil
		})
		if err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	if why != "" {
		// A placement that came back before the mark was written may already count on this copy. One that comes later sees the mark.
		if back, err := c.placedAgain(ctx, work); back || err != nil {
			return err
		}
	}
	if err := client.IgnoreNotFound(c.Hub.Client.Delete(ctx, work, client.Preconditions{UID: &work.UID})); err != nil {
		return fmt.Errorf("deleting the Work %s/%s: %w", work.Namespace, work.Name, err)
	}
	return nil
}

// placedAgain reports whether a Work's binding, as it is now, has the Work's member.
func (c *Controller) placedAgain(ctx context.Context, work *workv1alpha1.Work) (bool, error) {
	key, _ := names.BindingOf(work)
	member, _ := names.ClusterOf(work.Namespace)
	binding, err := hub.GetBinding(ctx, c.Hub.Client, key)
	return binding != nil && binding.DeletionTimestamp.IsZero() && names.IsTarget(&binding.Spec, member), err
}

// deleteIfVacated deletes the binding of a dependency that nothing needs, once no member has a copy left to remove or to keep.
func (c *Controller) deleteIfVacated(ctx context.Context, binding *hub.Binding, existing map[string]*workv1alpha1.Work) error {
	if binding.Annotations[v1alpha1.VacatedAnnotation] == "" || !depend.Vacant(binding) {
		return nil
	}
	for _, work := range existing {
		if work.DeletionTimestamp.IsZero() || work.Annotations[v1alpha1.WithdrawAnnotation] == "" {
			return nil // Its change queues the binding.
		}
	}
	return client.IgnoreNotFound(c.Hub.Client.Delete(ctx, hub.BindingObject(binding), client.Preconditions{UID: &binding.UID, ResourceVersion: &binding.ResourceVersion}))
}
