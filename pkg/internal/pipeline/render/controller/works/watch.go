package works

import (
	"context"
	"errors"
	"maps"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/templates"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/controller/stagedrollout"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/controller/workwriter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/override"
)

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (loop.Runner, error) {
	queue := loop.New[client.ObjectKey]("works", 8, c.Hub.Clock).ByNamespace(hub.TenantOf).CountIn(&c.Hub.Deliveries).UrgentIf(c.Hub.Bindings.Urgent(ctx))
	c.removals = newReviewer(c, queue)
	c.crdHashes = lru.New(4096)
	c.rollouts = &stagedrollout.Stepper{Hub: c.Hub, Events: c.Events}
	writer, err := workwriter.New(ctx, c.Hub, c.Events, func(namespace string) {
		inside, _ := hub.ListBindings(ctx, c.Hub.Cache, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
		own, _ := c.Hub.Bindings.OfTemplate(ctx, names.NewRef(interpreter.Namespace, "", namespace))
		queue.Recheck(keysOf(slices.Concat(inside, own))...)
	})
	c.writer = writer
	err = errors.Join(err, c.watchInputs(ctx, queue), c.watchWorks(ctx, queue), c.watchAwaited(ctx, queue), c.watchBudgets(ctx, queue),
		c.rollouts.Watch(ctx, queue), c.removals.watch(ctx))
	return loop.Together(queue.Runner(c.reconcile), c.removals.members.Runner(c.removals.review)), err
}

// watchInputs queues a binding when it changes, or anything else that its Works are made from.
func (c *Controller) watchInputs(ctx context.Context, queue *loop.Loop[client.ObjectKey]) error {
	c.Templates.Listen(func(change dynamiccache.Change) {
		c.Outcomes.Applies.ObserveTemplate(c.Hub.Clock.Now(), change)
		if changesDependencies(change) {
			queue.EnqueueEvent(change.Initial, c.dependencies.of(change.Object().Ref)...)
		}
		// An apply that only spells out a default changes nothing but who owns the field.
		if change.New == nil || !templates.Edited(change) && change.Old.Authored == change.New.Authored {
			return
		}
		if !change.Initial {
			queue.Enqueue(c.steerableBeside(ctx, change.New.Ref)...)
		}
		bindings, _ := c.Hub.Bindings.OfTemplate(ctx, change.New.Ref)
		for _, binding := range bindings {
			// If a policy claims the template, an edit for the members arrives again as a change of the binding.
			if key := client.ObjectKeyFromObject(binding); claim.MarkOn(binding).Held() {
				queue.Recheck(key)
			} else {
				queue.EnqueueEvent(change.Initial, key)
			}
		}
	})
	c.Hub.Rules.Listen(func(kind schema.GroupKind) {
		bindings, _ := c.Hub.Bindings.OfKind(ctx, kind)
		queue.Recheck(keysOf(bindings)...)
		for _, binding := range bindings {
			queue.Recheck(c.steerableBeside(ctx, names.TemplateOf(binding.Spec.Resource))...)
		}
	})
	enqueueClaimed := func(policy *claim.Policy) {
		bindings, _ := c.Hub.Bindings.ClaimedBy(ctx, client.ObjectKeyFromObject(policy))
		queue.Enqueue(keysOf(bindings)...)
	}
	return errors.Join(
		c.Hub.Overrides.Watch(ctx, func(e loop.Event[*override.Policy]) {
			if !e.Initial && e.Edited() {
				c.Outcomes.Applies.Prolong(c.Hub.Clock.Now(), e.Object.Namespace)
			}
		}),
		c.Hub.Overrides.WatchAffected(ctx, func(binding client.ObjectKey) { queue.Enqueue(binding) }),
		c.Hub.Policies.WatchAwaitedOverrides(ctx, enqueueClaimed),
		c.Hub.Policies.Watch(ctx, func(e loop.Event[*claim.Policy]) {
			if e.Old != nil && e.New != nil && !slices.Equal(e.Old.Spec.DependentOverrides, e.New.Spec.DependentOverrides) {
				enqueueClaimed(e.Object)
			}
		}),
		c.Hub.Bindings.Watch(ctx, func(e loop.Event[*hub.Binding]) {
			if e.Edited() {
				queue.EnqueueEvent(e.Initial, client.ObjectKeyFromObject(e.Object))
				queue.Enqueue(c.awaited.of(names.TemplateOf(e.Object.Spec.Resource))...)
			}
			if e.Edited() && !e.Initial {
				queue.Enqueue(c.steerableBeside(ctx, names.TemplateOf(e.Object.Spec.Resource))...)
			}
		}))
}

// changesDependencies reports whether a change of an object may add it, or what it needs itself, to the dependencies of a workload, or remove it from them.
func changesDependencies(change dynamiccache.Change) bool {
	before, after := change.Old, change.New
	return before == nil || after == nil || before == after || before.Generation != after.Generation || !maps.Equal(before.Labels, after.Labels) ||
		!before.DeletionTimestamp.Equal(after.DeletionTimestamp) || len(before.OwnerReferences) != len(after.OwnerReferences)
}

// watchWorks queues a binding when one of its Works changes in a way that matters to the plan.
func (c *Controller) watchWorks(ctx context.Context, queue *loop.Loop[client.ObjectKey]) error {
	return loop.Watch(ctx, c.Hub.Cache, &workv1alpha1.Work{}, func(e loop.Event[*workv1alpha1.Work]) {
		work := e.Object
		queue.Enqueue(c.awaited.of(workRef(work.Namespace, work.Name))...)
		binding, bound := names.BindingOf(work)
		if !bound {
			return
		}
		queue.Enqueue(c.awaited.of(progressOf(binding))...)
		hasNeeds := work.Annotations[v1alpha1.NeedsAnnotation]+work.Annotations[v1alpha1.NeededAnnotation] != ""
		switch {
		case e.Deleted:
			queue.Enqueue(binding)
		case render.DeletionWaits(work):
			queue.Enqueue(binding)
			// A staged workload may still list the object as a need, although its rollout is over.
			queue.Recheck(c.dependencies.of(hub.SoleManifest(work))...)
		case e.Created && work.Annotations[v1alpha1.UnboundAnnotation] != "", !e.Created && volume.NothingKept(work):
			queue.Enqueue(binding)
		case e.Created:
		case e.Edited(), hasNeeds && dependency.Switched(e.New) && !dependency.Switched(e.Old):
			// Most edits are this controller's own. Once a member has switched to new content, the needs of the old can be dropped.
			queue.Recheck(binding)
		}
	})
}

// watchAwaited queues the bindings that wait for another object. watchInputs and watchWorks do so for bindings and Works.
func (c *Controller) watchAwaited(ctx context.Context, queue *loop.Loop[client.ObjectKey]) error {
	c.Templates.Listen(func(change dynamiccache.Change) {
		if templates.Edited(change) {
			queue.Enqueue(c.awaited.of(change.Object().Ref)...)
		}
	})
	c.Outcomes.Unwritten.Listen(func(binding client.ObjectKey) { queue.Enqueue(c.awaited.of(progressOf(binding))...) })
	return errors.Join(
		loop.Watch(ctx, c.Hub.Cache, &v1alpha1.StagedRollout{}, func(e loop.Event[*v1alpha1.StagedRollout]) {
			queue.Enqueue(c.awaited.of(progressOf(hub.RolloutBinding(client.ObjectKeyFromObject(e.Object))))...)
		}),
		loop.Watch(ctx, c.Hub.Cache, &clusterv1alpha1.Cluster{}, func(e loop.Event[*clusterv1alpha1.Cluster]) {
			if stagedrollout.AvailabilityChanged(e) {
				queue.Enqueue(c.awaited.of(clusterRef(e.Object.Name))...)
			}
		}))
}

func keysOf(bindings []*hub.Binding) []client.ObjectKey {
	keys := make([]client.ObjectKey, len(bindings))
	for i, binding := range bindings {
		keys[i] = client.ObjectKeyFromObject(binding)
	}
	return keys
}

// interests records which objects each binding has looked at, so that a change of one can queue the binding.
// A Ref with no name stands for all objects of a kind in a namespace.
// It fills again after a restart, because every binding is then reconciled. The zero value is ready.
type interests struct {
	syncmap.Index[client.ObjectKey, names.Ref]
}

// of returns the bindings that have an interest in an object.
func (i *interests) of(ref names.Ref) []client.ObjectKey {
	return i.Find(ref, names.NewRef(ref.GroupKind(), ref.Namespace, ""))
}

// progressOf stands for the Works of a binding, its rollout, and the reasons why its Works were not written.
func progressOf(binding client.ObjectKey) names.Ref {
	return names.Ref{Group: workv1alpha2.GroupName, Kind: workv1alpha2.ResourceKindResourceBinding, Namespace: binding.Namespace, Name: binding.Name}
}

func workRef(namespace, name string) names.Ref {
	return names.Ref{Group: workv1alpha1.GroupName, Kind: workv1alpha1.ResourceKindWork, Namespace: namespace, Name: name}
}

func clusterRef(member string) names.Ref {
	return names.Ref{Group: clusterv1alpha1.GroupName, Kind: clusterv1alpha1.ResourceKindCluster, Name: member}
}
