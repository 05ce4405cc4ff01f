package binding

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/bind"
	"github.com/navarch-io/navarch/pkg/internal/claim"
	"github.com/navarch-io/navarch/pkg/internal/failover"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/schedule"
	"github.com/navarch-io/navarch/pkg/internal/templates"
)

const (
	workers = 8
	// ownWriteDelay lets a change reach its members before the controller checks its own write.
	ownWriteDelay = 60 * time.Millisecond
	// roundEvery is the least time between two tries of all that waits for room, however often the members report.
	roundEvery = 250 * time.Millisecond
)

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (runner loop.Runner, err error) {
	c.queue, c.rounds, c.grouped = loop.New[names.Ref]("binding", workers, c.Hub.Clock), loop.New[struct{}]("room", 1, c.Hub.Clock), keymutex.NewHashed(4*workers)
	c.turns, c.overlooked = newTurns(c.EvictionRate), newOverlooked()
	c.queue.ByNamespace(func(template names.Ref) string { return template.Namespace }).CountIn(&c.Hub.Deliveries).
		UrgentIf(func(template names.Ref) bool { return c.urgent(ctx, template) })
	if c.book, err = hub.Book(ctx, c.Hub.Cache); err != nil {
		return nil, err
	}
	c.book.Listen(func(string) {
		if c.line.grow() {
			c.rounds.EnqueueAfter(roundEvery, struct{}{})
		}
	})
	c.book.ListenStuck(func(key client.ObjectKey) {
		if binding, _ := hub.GetBinding(ctx, c.Hub.Cache, key); binding != nil && usesRoom(binding) {
			c.noticeBindings(ctx, true, binding)
		}
	})
	c.Templates.Listen(func(change mirror.Change) {
		if change.New == nil {
			c.deleted.Set(change.Old.Ref, change.Old.UID)
		}
		if templates.Edited(change) {
			c.notice(ctx, change.Initial, change.Object())
		}
	})
	c.Hub.Rules.Listen(func(kind schema.GroupKind) {
		bindings, _ := c.Hub.Bindings.OfKind(ctx, kind)
		c.noticeBindings(ctx, true, bindings...)
	})
	err = errors.Join(
		loop.Watch(ctx, c.Hub.Cache, &schedulingv1.PriorityClass{}, func(e loop.Event[*schedulingv1.PriorityClass]) {
			if !e.Initial {
				c.onPriorityClass(ctx, e.Object.Name)
			}
		}),
		c.Hub.Policies.Watch(ctx, func(e loop.Event[*claim.Policy]) { c.onPolicy(ctx, e) }),
		c.Hub.Policies.WatchAwaitedOverrides(ctx, func(policy *claim.Policy) { c.noticeSelected(ctx, false, policy) }),
		c.Hub.Bindings.Watch(ctx, func(e loop.Event[*hub.Binding]) { c.onBinding(ctx, e) }),
		loop.Watch(ctx, c.Hub.Cache, &clusterv1alpha1.Cluster{}, func(e loop.Event[*clusterv1alpha1.Cluster]) {
			if !e.Initial && affectsPlacement(e) {
				c.onCluster(ctx)
			}
		}))
	return func(ctx context.Context) error {
		c.started = time.Now()
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return c.turns.run(ctx, func(ref names.Ref) { c.queue.EnqueueUrgent(ref) }) })
		group.Go(func() error { return c.queue.Run(ctx, withRequeue(c.reconcile)) })
		group.Go(func() error { return c.rounds.Run(ctx, withRequeue(c.round)) })
		return group.Wait()
	}, err
}

// round queues all that waits for room.
func (c *Controller) round(context.Context, struct{}) error {
	waiting, ok := c.line.call()
	if !ok {
		return requeue(roundEvery)
	}
	for ref, priority := range waiting {
		c.enqueue(ref, priority, true)
	}
	return nil
}

func (c *Controller) onPolicy(ctx context.Context, e loop.Event[*claim.Policy]) {
	if e.Object.Spec.SchedulePriority != nil {
		c.prioritised.Store(true)
	}
	claimed, _ := c.Hub.Bindings.ClaimedBy(ctx, client.ObjectKeyFromObject(e.Object))
	c.expectReplans(claimed)
	for _, policy := range []*claim.Policy{e.Old, e.New} {
		if policy != nil {
			c.noticeSelected(ctx, e.Initial, policy)
		}
	}
	c.noticeBindings(ctx, e.Initial, claimed...)
}

func (c *Controller) onPriorityClass(ctx context.Context, name string) {
	policies, _ := hub.ListPolicies(ctx, c.Hub.Cache, client.UnsafeDisableDeepCopy)
	for _, policy := range policies {
		if named := policy.Spec.SchedulePriority; named != nil && named.PriorityClassName == name {
			c.noticeSelected(ctx, false, policy)
		}
	}
}

func (c *Controller) onBinding(ctx context.Context, e loop.Event[*hub.Binding]) {
	if e.Deleted {
		c.turns.leave(evictionOf(e.Object))
	}
	if !e.Edited() && !bind.ReadsStatus(e.Object) {
		return
	}
	// Most are our own writes.
	if e.Deleted || e.Initial {
		c.noticeBindings(ctx, !e.Deleted, e.Object)
	} else {
		c.queue.RecheckAfter(ownWriteDelay, c.priorityOf(ctx, e.Object), names.TemplateOf(e.Object.Spec.Resource))
	}
	for _, binding := range []*hub.Binding{e.Old, e.New} {
		if binding != nil && binding.Spec.WorkloadAffinityGroups != nil && !e.Initial && e.Edited() {
			peers, _ := hub.PeersOf(ctx, c.Hub.Cache, binding)
			c.noticeBindings(ctx, true, peers...)
		}
	}
}

func (c *Controller) onCluster(ctx context.Context) {
	all, _ := c.Hub.Bindings.List(ctx)
	c.expectReplans(all)
	// A member that has just become usable goes to the highest priority first.
	for _, binding := range all {
		if usesRoom(binding) {
			c.line.expect(names.TemplateOf(binding.Spec.Resource), c.priorityOf(ctx, binding))
		}
	}
	// Workloads are queued first, or another object could take the eviction that the rate allows at once.
	c.noticeBindings(ctx, true, slices.DeleteFunc(slices.Clone(all), func(binding *hub.Binding) bool { return !runsPods(binding) })...)
	c.noticeBindings(ctx, true, slices.DeleteFunc(all, runsPods)...)
}

// expectReplans comes before the bindings are queued, so that none is removed from a member before the brake has seen them all.
func (c *Controller) expectReplans(bindings []*hub.Binding) {
	now := time.Now()
	for _, binding := range bindings {
		c.Outcomes.Replans.Expect(now, names.TemplateOf(binding.Spec.Resource))
	}
}

func affectsPlacement(e loop.Event[*clusterv1alpha1.Cluster]) bool {
	return e.Created || e.Deleted || e.Old.Generation != e.New.Generation || !maps.Equal(e.Old.Labels, e.New.Labels) ||
		e.Old.Annotations[v1alpha1.TaintHistoryAnnotation] != e.New.Annotations[v1alpha1.TaintHistoryAnnotation] ||
		!slices.EqualFunc(schedule.Taints(e.Old), schedule.Taints(e.New), func(a, b corev1.Taint) bool { return a.MatchTaint(&b) }) ||
		failover.RejectsCredential(e.Old) != failover.RejectsCredential(e.New) ||
		!equality.Semantic.DeepEqual(e.Old.Status.APIEnablements, e.New.Status.APIEnablements)
}

func (c *Controller) noticeBindings(ctx context.Context, initial bool, bindings ...*hub.Binding) {
	for _, binding := range bindings {
		c.enqueue(names.TemplateOf(binding.Spec.Resource), c.priorityOf(ctx, binding), initial)
	}
}

func (c *Controller) noticeSelected(ctx context.Context, initial bool, policy *claim.Policy) {
	for _, template := range c.Templates.SelectedBy(policy) {
		c.overlooked.seen(policy, template)
		if claim.MarkOn(template).Held() {
			c.Outcomes.Replans.Expect(time.Now(), template.Ref) // The policy may take it from another.
		}
		c.notice(ctx, initial, template)
	}
}

// notice queues a template, by the priority of the policy that will have it.
func (c *Controller) notice(ctx context.Context, initial bool, template *mirror.Object) {
	if initial && !claim.MarkOn(template).Held() {
		// What was applied while no manager ran is no recheck.
		policy, _ := c.decide(ctx, template, claim.Mark{})
		initial = policy == nil
	}
	var priority int32
	if c.prioritised.Load() {
		if policy, _ := c.decide(ctx, template, claim.MarkOn(template)); policy != nil {
			priority, _ = hub.Priority(ctx, c.Hub.Cache, policy)
		}
		c.line.expect(template.Ref, int64(priority))
	}
	c.enqueue(template.Ref, int64(priority), initial)
}

func (c *Controller) enqueue(ref names.Ref, priority int64, recheck bool) {
	if recheck {
		c.queue.RecheckAfter(0, priority, ref)
	} else {
		c.queue.EnqueueWithPriority(priority, ref)
	}
}
