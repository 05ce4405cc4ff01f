// Package attachedbinding keeps the bindings by which a workload's dependencies follow it.
package attachedbinding

import (
	"context"
	"errors"
	"slices"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/templates"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
)

// Controller reconciles each dependency from all the workloads that need it, so that the order of events does not matter.
type Controller struct {
	Hub       *hub.View
	Events    *events.Recorder
	Templates *templates.Templates
}

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (loop.Runner, error) {
	if err := c.index(ctx); err != nil {
		return nil, err
	}
	urgent := c.Hub.Bindings.Urgent(ctx)
	dependencies := loop.New[names.Ref]("dependency", 8, c.Hub.Clock).ByNamespace(func(ref names.Ref) string { return ref.Namespace }).
		UrgentIf(func(ref names.Ref) bool {
			bindings, _ := c.Hub.Bindings.OfTemplate(ctx, ref)
			return len(bindings) > 0 && urgent(client.ObjectKeyFromObject(bindings[0]))
		})
	workloads := loop.New[client.ObjectKey]("dependent", 4, c.Hub.Clock).ByNamespace(hub.TenantOf).UrgentIf(urgent)
	c.Templates.Listen(func(change dynamiccache.Change) {
		if ref := change.Object().Ref; templates.Edited(change) && c.mayBeNeeded(ctx, ref) {
			dependencies.EnqueueEvent(change.Initial, ref)
		}
	})
	err := errors.Join(
		c.Hub.Bindings.Watch(ctx, func(e loop.Event[*hub.Binding]) {
			if !e.Edited() {
				return
			}
			if propagatesDeps(e.Old) || propagatesDeps(e.New) {
				workloads.EnqueueEvent(e.Initial, client.ObjectKeyFromObject(e.Object))
			}
			if ref := names.TemplateOf(e.Object.Spec.Resource); dependency.Attached(e.Object) || c.mayBeNeeded(ctx, ref) {
				dependencies.EnqueueEvent(e.Initial, ref)
			}
			if !e.Initial {
				workloads.Recheck(requiring(e.Old).SymmetricDifference(requiring(e.New)).UnsortedList()...)
			}
		}),
		loop.WatchEdits(ctx, c.Hub.Cache, &workv1alpha1.Work{}, func(e loop.Event[*workv1alpha1.Work]) {
			dependencies.EnqueueEvent(e.Initial, needs(e.Old).SymmetricDifference(needs(e.New)).UnsortedList()...)
			if key, bound := names.BindingOf(e.Object); bound && e.Created && !e.Initial {
				// Dependencies that stayed while the Work was missing may now be able to leave.
				serving, _ := c.bindings(ctx, byWorkload, key.String())
				for _, binding := range serving {
					dependencies.Enqueue(names.TemplateOf(binding.Spec.Resource))
				}
			}
		}))
	reconcileWorkload := func(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
		return reconcile.Result{}, c.reconcileWorkload(ctx, key, dependencies)
	}
	return loop.Together(dependencies.Runner(c.attach), workloads.Runner(reconcileWorkload)), err
}

// propagatesDeps reports whether a binding, which may be nil, has or had propagateDeps.
func propagatesDeps(binding *hub.Binding) bool {
	return binding != nil && (binding.Spec.PropagateDeps || slices.Contains(binding.Finalizers, names.DependenciesFinalizer))
}

// requiring names the workloads that a binding, which may be nil, serves.
func requiring(binding *hub.Binding) sets.Set[client.ObjectKey] {
	keys := sets.New[client.ObjectKey]()
	if binding != nil && binding.DeletionTimestamp.IsZero() {
		for _, entry := range binding.Spec.RequiredBy {
			if dependency.Serves(binding, entry) {
				keys.Insert(dependency.KeyOf(entry))
			}
		}
	}
	return keys
}

// needs lists the dependencies that a Work names. It is empty for a Work that is nil or being deleted,
// because the member's own controllers then take care of the order of removal.
func needs(work *workv1alpha1.Work) sets.Set[names.Ref] {
	if work == nil || !work.DeletionTimestamp.IsZero() {
		return nil
	}
	return sets.New(order.Needs(work)...)
}

// reconcileWorkload enqueues the dependencies that a workload has or had. A finalizer keeps the workload's binding
// until each dependency has recorded whether the workload was preserved.
func (c *Controller) reconcileWorkload(ctx context.Context, key client.ObjectKey, dependencies *loop.Loop[names.Ref]) error {
	serving, err := c.bindings(ctx, byWorkload, key.String())
	if err != nil {
		return err
	}
	var attached bool
	for _, binding := range serving {
		// A binding that was written by hand is not reconciled, so it would never drop the workload.
		own, err := c.Hub.Bindings.IsPrimary(ctx, binding)
		if err != nil {
			return err
		}
		if own {
			attached = true
			dependencies.Enqueue(names.TemplateOf(binding.Spec.Resource))
		}
	}
	binding, err := hub.GetBinding(ctx, c.Hub.Client, key)
	if binding == nil {
		return err
	}

	deleted := !binding.DeletionTimestamp.IsZero()
	var declared []dependency.Reference
	if !deleted {
		declared = dependency.Declared(binding)
	}
	found, resolveErr := dependency.Resolve(names.TemplateOf(binding.Spec.Resource), declared, c.Hub.RunsWorkloads(), func(where names.Ref) ([]metav1.Object, error) {
		return c.Templates.Find(ctx, where)
	})
	dependencies.Enqueue(found...)

	var changed bool
	if len(declared) == 0 && !attached {
		changed = controllerutil.RemoveFinalizer(binding, names.DependenciesFinalizer)
	} else if !deleted && binding.Spec.PropagateDeps {
		changed = controllerutil.AddFinalizer(binding, names.DependenciesFinalizer)
	}
	if changed {
		err = client.IgnoreNotFound(c.Hub.Client.Update(ctx, hub.BindingObject(binding)))
	}
	return errors.Join(err, resolveErr)
}

const (
	// byDependency indexes the bindings and Works of workloads by dependency.Where of each of their dependencies.
	byDependency = "dependency"
	// byWorkload indexes the bindings of dependencies by the workloads that they serve.
	byWorkload = "workload"
)

func (c *Controller) index(ctx context.Context) error {
	return errors.Join(
		c.Hub.Bindings.Index(ctx, byDependency, func(binding *hub.Binding) (keys []string) {
			for _, reference := range dependency.Declared(binding) {
				keys = append(keys, dependency.Where(reference).Key())
			}
			return keys
		}),
		c.Hub.Bindings.Index(ctx, byWorkload, func(binding *hub.Binding) (keys []string) {
			for workload := range requiring(binding) {
				keys = append(keys, workload.String())
			}
			return keys
		}),
		c.Hub.Cache.IndexField(ctx, &workv1alpha1.Work{}, byDependency, func(object client.Object) (keys []string) {
			for ref := range needs(object.(*workv1alpha1.Work)) {
				keys = append(keys, ref.Key())
			}
			return keys
		}))
}

func (c *Controller) bindings(ctx context.Context, index, key string) ([]*hub.Binding, error) {
	return hub.ListBindings(ctx, c.Hub.Cache, client.MatchingFields{index: key}, client.UnsafeDisableDeepCopy)
}

// dependentsOf returns the bindings that may declare an object as a dependency, and the Works that name it.
func (c *Controller) dependentsOf(ctx context.Context, ref names.Ref) (declaring []*hub.Binding, _ []*workv1alpha1.Work, _ error) {
	for _, place := range dependency.Places(ref) {
		found, err := c.bindings(ctx, byDependency, place.Key())
		if err != nil {
			return nil, nil, err
		}
		declaring = append(declaring, found...)
	}
	var works workv1alpha1.WorkList
	err := c.Hub.Cache.List(ctx, &works, client.MatchingFields{byDependency: ref.Key()}, client.UnsafeDisableDeepCopy)
	return declaring, hub.Pointers(works.Items), err
}

// mayBeNeeded reports whether any workload may depend on an object.
func (c *Controller) mayBeNeeded(ctx context.Context, ref names.Ref) bool {
	declaring, works, err := c.dependentsOf(ctx, ref)
	return err != nil || len(declaring)+len(works) > 0
}
