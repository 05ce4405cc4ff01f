package dependency

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/internal/depend"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/removal"
	"github.com/navarch-io/navarch/pkg/internal/schedule"
)

// attach brings one dependency's binding in line with the workloads that need it.
func (c *Controller) attach(ctx context.Context, ref names.Ref) (reconcile.Result, error) {
	stored, freeName, err := hub.FindBinding(ctx, c.Hub.Client, ref)
	if err != nil || stored != nil && !stored.DeletionTimestamp.IsZero() {
		return reconcile.Result{}, err // Its going queues the dependency again.
	}
	// One that cannot be read is queued once it can. Meanwhile workloads can still let go of it.
	_, template, _ := c.Templates.Get(ctx, ref)
	parents, err := c.parents(ctx, ref, template, stored)
	if err != nil {
		return reconcile.Result{}, err
	}
	if template != nil && !depend.Sendable(ref, template, c.Hub.RunsWorkloads()) {
		// It keeps the members that it has, and gains none.
		template, parents = nil, depend.Confined(stored, parents)
	}
	if stored == nil && template == nil || len(parents) == 0 && (stored == nil || !depend.Attached(stored)) {
		return reconcile.Result{}, nil
	}
	var object *unstructured.Unstructured
	if template != nil {
		object = template.Unpack()
	}
	want := depend.Attach(stored, freeName, object, parents)
	if err := c.recordDropped(ctx, stored, want); err != nil {
		return reconcile.Result{}, err
	}
	written, err := c.store(ctx, stored, want)
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return reconcile.Result{}, nil
	}
	if !loop.IsConflict(err) {
		c.announce(ref, want, parents, written, err)
	}
	return reconcile.Result{}, err
}

// parents finds the workloads that need a dependency, and those on their way out that did. template and stored may be nil.
func (c *Controller) parents(ctx context.Context, ref names.Ref, template *mirror.Object, stored *hub.Binding) ([]depend.Parent, error) {
	found, err := c.seekersOf(ctx, ref)
	if err != nil {
		return nil, err
	}
	before := requiring(stored)
	selecting := slices.DeleteFunc(found.selecting, func(binding *hub.Binding) bool {
		if template == nil {
			return !before.Has(client.ObjectKeyFromObject(binding))
		}
		return !slices.ContainsFunc(depend.Declared(binding), func(r depend.Reference) bool { return depend.Selects(r, ref, template.Labels) })
	})
	fleet, err := c.Hub.Clusters.List(ctx)
	if err != nil {
		return nil, err
	}
	parents := map[client.ObjectKey]depend.Parent{}
	for _, binding := range slices.Concat(found.naming, selecting) {
		if binding.DeletionTimestamp.IsZero() {
			parents[client.ObjectKeyFromObject(binding)] = depend.Parent{Binding: binding, Members: schedule.Remaining(fleet, depend.Members(&binding.Spec))}
		}
	}
	// A Work needs what its own content names: that may be older than the template's, or changed by an override.
	for _, work := range found.works {
		key, bound := names.BindingOf(work)
		member, _ := names.ClusterOf(work.Namespace)
		parent := parents[key]
		if parent.Binding == nil && bound {
			if parent.Binding, err = hub.GetBinding(ctx, c.Hub.Cache, key); err != nil {
				return nil, err
			}
		}
		listed := slices.ContainsFunc(parent.Members, func(s schedule.Share) bool { return s.Name == member })
		if binding := parent.Binding; !listed && binding != nil && binding.Spec.PropagateDeps && binding.DeletionTimestamp.IsZero() {
			parent.Members = append(parent.Members, schedule.Share{Name: member, Replicas: binding.Spec.AssignedReplicasForCluster(member)})
			parents[key] = parent
		}
	}
	if stored == nil {
		return slices.Collect(maps.Values(parents)), nil
	}
	for _, entry := range stored.Spec.RequiredBy {
		if key := depend.KeyOf(entry); parents[key].Binding == nil {
			binding, err := hub.GetBinding(ctx, c.Hub.Cache, key)
			if err != nil {
				return nil, err
			}
			if binding != nil && !binding.DeletionTimestamp.IsZero() {
				parents[key] = depend.Parent{Binding: binding, Members: entry.Clusters}
			}
		}
	}
	return slices.Collect(maps.Values(parents)), nil
}

// recordDropped notes for the brake the members that a dependency leaves because a policy has turned propagateDeps off.
func (c *Controller) recordDropped(ctx context.Context, stored, want *hub.Binding) error {
	if stored == nil {
		return nil
	}
	var dropped []string
	for _, entry := range stored.Spec.RequiredBy {
		left := slices.DeleteFunc(slices.Clone(entry.Clusters), func(share schedule.Share) bool { return names.IsTarget(&want.Spec, share.Name) })
		if len(left) == 0 {
			continue
		}
		workload, err := hub.GetBinding(ctx, c.Hub.Cache, depend.KeyOf(entry))
		if err != nil {
			return err
		}
		for _, share := range left {
			if workload != nil && workload.DeletionTimestamp.IsZero() && !workload.Spec.PropagateDeps {
				dropped = append(dropped, share.Name)
			}
		}
	}
	removal.Drop(stored, want, dropped, time.Now())
	return nil
}

// store writes with a version check, since a policy's controller may be writing the same binding. One that is left vacant is deleted after its Works.
func (c *Controller) store(ctx context.Context, stored, want *hub.Binding) (written bool, err error) {
	switch {
	case stored == nil && depend.Vacant(want):
		return false, nil
	case stored == nil && want.Name == "":
		return false, fmt.Errorf("other bindings have taken each of the names %v", names.Binding(names.TemplateOf(want.Spec.Resource)))
	case stored == nil:
		names.Label(want, names.BindingIDLabel(want), string(uuid.NewUUID()))
		err = c.Hub.Client.Create(ctx, hub.BindingObject(want))
	case equality.Semantic.DeepEqual(stored.ObjectMeta, want.ObjectMeta) && equality.Semantic.DeepEqual(stored.Spec, want.Spec):
		return false, nil
	default:
		err = c.Hub.Client.Update(ctx, hub.BindingObject(want))
	}
	if err != nil {
		return false, fmt.Errorf("writing the binding: %w", err)
	}
	return true, nil
}

func (c *Controller) announce(ref names.Ref, binding *hub.Binding, parents []depend.Parent, written bool, err error) {
	for _, parent := range parents {
		if err != nil {
			c.Events.Warning("SyncScheduleResultToDependenciesFailed", fmt.Sprintf("For %s: %v", ref, err), hub.BindingObject(parent.Binding))
		} else if written && parent.Binding.DeletionTimestamp.IsZero() {
			c.Events.Success("SyncScheduleResultToDependenciesSucceed", ref.String()+" follows it", hub.BindingObject(parent.Binding))
		}
	}
	if disagreement := depend.Disagreement(binding, parents); err == nil && disagreement != "" {
		c.Events.Warning("DependencyPolicyConflict", disagreement, hub.BindingObject(binding))
	}
}
