package binding

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/templates"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

const (
	workers = 8
	// flushDebounce is the least time between two retries of all that waits for capacity, however often the members report.
	flushDebounce = 250 * time.Millisecond
)

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (loop.Runner, error) {
	reservations, err := hub.WatchReservations(ctx, c.Hub.Cache)
	if err != nil {
		return nil, err
	}
	c.queue = loop.New[names.Ref]("binding", workers, c.Hub.Clock).
		ByNamespace(func(template names.Ref) string { return template.Namespace }).CountIn(&c.Hub.Deliveries).
		UrgentIf(func(template names.Ref) bool {
			bindings, _ := c.Hub.Bindings.OfTemplate(ctx, template)
			return slices.ContainsFunc(bindings, func(binding *hub.Binding) bool { return isEvicted(ctx, c.Hub, binding) })
		})
	flushes, grants := loop.New[struct{}]("unschedulable", 1, c.Hub.Clock), loop.New[struct{}]("eviction", 1, c.Hub.Clock)
	c.late = newLatePolicies(c.Hub.Clock)
	c.collector = &collector{Hub: c.Hub}
	c.placer = &placer{
		Hub: c.Hub, Events: c.Events, Outcomes: c.Outcomes, groupLocks: keymutex.NewHashed(4 * workers),
		world:     place.World{Reservations: reservations, EvictionSettlePeriod: c.EvictionSettlePeriod, FailureThreshold: c.FailureThreshold},
		evictions: newEvictionLimiter(c.EvictionRate, func() { grants.Enqueue(struct{}{}) }),
		unschedulable: newUnschedulableQueue(
			func(ref names.Ref, priority int64) { c.queue.RecheckAfter(0, priority, ref) },
			func() { flushes.EnqueueAfter(flushDebounce, struct{}{}) }),
	}

	return func(ctx context.Context) error {
		c.placer.world.Started = c.Hub.Clock.Now()
		return loop.Together(c.queue.Runner(c.reconcile), flushes.Runner(c.flushUnschedulable), grants.Runner(c.grantEvictions))(ctx)
	}, (&handlers{Controller: c}).register(ctx)
}

func (c *Controller) flushUnschedulable(context.Context, struct{}) (reconcile.Result, error) {
	c.placer.unschedulable.flush()
	return reconcile.Result{}, nil
}

func (c *Controller) grantEvictions(context.Context, struct{}) (reconcile.Result, error) {
	granted, wait := c.placer.evictions.grant(c.Hub.Clock.Now())
	c.queue.EnqueueUrgent(granted...)
	return reconcile.Result{RequeueAfter: wait}, nil
}

// handlers turn the events of the watches into templates to reconcile.
type handlers struct {
	*Controller
	// anyPriority is set once a policy has had a schedulePriority. Until then, no template's priority needs looking up.
	anyPriority atomic.Bool
}

func (h *handlers) register(ctx context.Context) error {
	reservations := h.placer.world.Reservations
	reservations.Listen(func(string) { h.placer.unschedulable.capacityGrew() })
	reservations.ListenStuck(func(key client.ObjectKey) {
		if binding, _ := hub.GetBinding(ctx, h.Hub.Cache, key); binding != nil && usesCapacity(binding) {
			h.enqueueBindings(ctx, true, binding)
		}
	})
	h.Templates.Listen(func(change dynamiccache.Change) {
		h.Outcomes.Applies.ObserveTemplate(h.Hub.Clock.Now(), change)
		if change.New == nil {
			h.collector.deleted.Set(change.Old.Ref, change.Old.UID)
		}
		if templates.Edited(change) {
			h.enqueueTemplate(ctx, change.Initial, change.Object())
		}
	})
	h.Hub.Rules.Listen(func(kind schema.GroupKind) {
		bindings, _ := h.Hub.Bindings.OfKind(ctx, kind)
		h.enqueueBindings(ctx, true, bindings...)
	})
	return errors.Join(
		loop.Watch(ctx, h.Hub.Cache, &schedulingv1.PriorityClass{}, func(e loop.Event[*schedulingv1.PriorityClass]) {
			if !e.Initial {
				h.onPriorityClass(ctx, e.Object.Name)
			}
		}),
		h.Hub.Policies.Watch(ctx, func(e loop.Event[*claim.Policy]) { h.onPolicy(ctx, e) }),
		h.Hub.Policies.WatchAwaitedOverrides(ctx, func(policy *claim.Policy) { h.enqueueSelected(ctx, false, policy) }),
		h.Hub.Bindings.Watch(ctx, func(e loop.Event[*hub.Binding]) { h.onBinding(ctx, e) }),
		loop.Watch(ctx, h.Hub.Cache, &clusterv1alpha1.Cluster{}, func(e loop.Event[*clusterv1alpha1.Cluster]) {
			if !e.Initial && affectsPlacement(e) {
				h.onCluster(ctx)
			}
		}))
}

func (h *handlers) onPolicy(ctx context.Context, e loop.Event[*claim.Policy]) {
	h.Outcomes.Applies.ObservePolicy(h.Hub.Clock.Now(), e)
	if e.Object.Spec.SchedulePriority != nil {
		h.anyPriority.Store(true)
	}
	claimed, _ := h.Hub.Bindings.ClaimedBy(ctx, client.ObjectKeyFromObject(e.Object))
	h.expectReplans(claimed)
	for _, policy := range []*claim.Policy{e.Old, e.New} {
		if policy != nil {
			h.enqueueSelected(ctx, e.Initial, policy)
		}
	}
	h.enqueueBindings(ctx, e.Initial, claimed...)
}

func (h *handlers) onPriorityClass(ctx context.Context, name string) {
	policies, _ := hub.ListPolicies(ctx, h.Hub.Cache, client.UnsafeDisableDeepCopy)
	for _, policy := range policies {
		if named := policy.Spec.SchedulePriority; named != nil && named.PriorityClassName == name {
			h.enqueueSelected(ctx, false, policy)
		}
	}
}

func (h *handlers) onBinding(ctx context.Context, e loop.Event[*hub.Binding]) {
	if e.Deleted {
		h.placer.evictions.forget(evictionOf(e.Object))
	}
	if e.Deleted || !e.Object.DeletionTimestamp.IsZero() {
		h.collector.observeDeletion(names.TemplateOf(e.Object.Spec.Resource))
	}
	if !e.Edited() && !place.ReadsStatus(e.Object) {
		return
	}
	// Most other events are for our own writes, so they are only rechecks.
	h.enqueueBindings(ctx, !e.Deleted, e.Object)
	for _, binding := range []*hub.Binding{e.Old, e.New} {
		if binding != nil && binding.Spec.WorkloadAffinityGroups != nil && !e.Initial && e.Edited() {
			peers, _ := hub.PeersOf(ctx, h.Hub.Cache, binding)
			h.enqueueBindings(ctx, true, peers...)
		}
	}
}

func (h *handlers) onCluster(ctx context.Context) {
	all, _ := h.Hub.Bindings.List(ctx)
	h.expectReplans(all)
	// The capacity of a member that has just become usable goes to the highest priority first.
	for _, binding := range all {
		if usesCapacity(binding) {
			h.placer.unschedulable.expect(names.TemplateOf(binding.Spec.Resource), priorityOf(ctx, h.Hub, binding))
		}
	}
	// Workloads are enqueued first, or another object could take the one eviction that the rate allows at once.
	h.enqueueBindings(ctx, true, slices.DeleteFunc(slices.Clone(all), func(binding *hub.Binding) bool { return !runsPods(binding) })...)
	h.enqueueBindings(ctx, true, slices.DeleteFunc(all, runsPods)...)
}

// expectReplans must come before the bindings are enqueued, so that none is removed from a member before the brake has seen them all.
func (h *handlers) expectReplans(bindings []*hub.Binding) {
	now := h.Hub.Clock.Now()
	for _, binding := range bindings {
		h.Outcomes.Replans.Expect(now, names.TemplateOf(binding.Spec.Resource))
	}
}

func affectsPlacement(e loop.Event[*clusterv1alpha1.Cluster]) bool {
	return e.Created || e.Deleted || e.Old.Generation != e.New.Generation || !maps.Equal(e.Old.Labels, e.New.Labels) ||
		e.Old.Annotations[v1alpha1.TaintHistoryAnnotation] != e.New.Annotations[v1alpha1.TaintHistoryAnnotation] ||
		!slices.EqualFunc(scheduler.Taints(e.Old), scheduler.Taints(e.New), func(a, b corev1.Taint) bool { return a.MatchTaint(&b) }) ||
		availability.RejectsCredential(e.Old) != availability.RejectsCredential(e.New) ||
		!equality.Semantic.DeepEqual(e.Old.Status.APIEnablements, e.New.Status.APIEnablements)
}

func (h *handlers) enqueueBindings(ctx context.Context, recheck bool, bindings ...*hub.Binding) {
	for _, binding := range bindings {
		h.enqueue(names.TemplateOf(binding.Spec.Resource), priorityOf(ctx, h.Hub, binding), recheck)
	}
}

func (h *handlers) enqueueSelected(ctx context.Context, initial bool, policy *claim.Policy) {
	for _, template := range h.Templates.SelectedBy(policy) {
		h.late.observe(policy, template)
		if claim.MarkOn(template).Held() {
			h.Outcomes.Replans.Expect(h.Hub.Clock.Now(), template.Ref) // The policy may take it from another.
		}
		h.enqueueTemplate(ctx, initial, template)
	}
}

// enqueueTemplate enqueues a template with the priority of the policy that will claim it.
func (h *handlers) enqueueTemplate(ctx context.Context, initial bool, template *dynamiccache.Object) {
	recheck := initial
	if initial && !claim.MarkOn(template).Held() {
		// A template that was created while no manager ran is a real change.
		policy, _ := h.choosePolicy(ctx, template, claim.Mark{})
		recheck = policy == nil
	}
	var priority int32
	if h.anyPriority.Load() {
		if policy, _ := h.choosePolicy(ctx, template, claim.MarkOn(template)); policy != nil {
			priority, _, _ = hub.Priority(ctx, h.Hub.Cache, policy)
		}
		h.placer.unschedulable.expect(template.Ref, int64(priority))
	}
	h.enqueue(template.Ref, int64(priority), recheck)
}

func (h *handlers) enqueue(ref names.Ref, priority int64, recheck bool) {
	if recheck {
		h.queue.RecheckAfter(0, priority, ref)
	} else {
		h.queue.EnqueueWithPriority(priority, ref)
	}
}
