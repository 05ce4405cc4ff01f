// Package apply applies a member's Works in that member, and removes their objects when the Works are deleted.
//
// The controller (controller.go) hands each Work to the applier (apply.go) or to the remover (remove.go). Both ask
// the dependency ordering (ordering.go) before they write. The result is stored in memory as an outcome (outcome.go),
// which another controller writes into the Work's status.
package apply

import (
	"cmp"
	"context"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/metrics"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
)

const (
	// workers bounds the requests in flight to one member.
	workers = 8
	// requestTimeout bounds the time spent on one object.
	requestTimeout = 45 * time.Second
)

type controller struct {
	member   *member.Member
	ordering *ordering
	drifts   *driftTracker
	applier  *applier
	remover  *remover
	// finalized has the Works whose finalizer we have removed, so that a stale cache does not cause a second write.
	finalized syncmap.Map[string, types.UID]
	// lag times each change of a Work until it is applied.
	lag syncmap.Stopwatch[string]
}

// request is what one reconcile knows from its start.
type request struct {
	work    *workv1alpha1.Work
	cluster *clusterv1alpha1.Cluster
	// paused is read once, so that a reconcile that began as a dry run does not end with a write.
	paused bool
}

// Run is a member.Controller.
func Run(ctx context.Context, m *member.Member) error {
	c := &controller{member: m, ordering: &ordering{member: m}, drifts: &driftTracker{member: m, metrics: metrics.Drift{Member: m.Name}}}
	c.applier = &applier{member: m, ordering: c.ordering, drifts: c.drifts}
	c.remover = &remover{member: m, ordering: c.ordering}
	defer c.drifts.metrics.Forget()
	queue := loop.New[string]("deliver", workers, m.Clock).ByNamespace(m.TenantOf).UrgentIf(m.Urgent).CountIn(&m.Deliveries, m.Hub.Deliveries)
	c.watch(ctx, queue)
	return queue.Run(ctx, c.reconcile)
}

func (c *controller) watch(ctx context.Context, queue *loop.Loop[string]) {
	m := c.member
	enqueueWaiters := func(keys ...order.Key) { queue.Enqueue(c.ordering.waiters.Find(keys...)...) }
	m.Outcomes.Listen(func(name string) { enqueueWaiters(outcomeKey(name)) })
	m.OnWork(func(e member.WorkEvent) {
		if !e.Initial && !e.Deleted && (e.Created || e.Old.Generation != e.New.Generation) {
			c.lag.Start(e.Object.Name, m.Clock.Now())
		}
		for _, work := range []*workv1alpha1.Work{e.Old, e.New} {
			if work != nil && e.Edited() {
				for _, node := range member.NodesOf(work) {
					enqueueWaiters(node.Keys()...)
				}
			}
		}
	})
	m.Objects.Listen(func(change dynamiccache.Change) {
		c.ordering.onObjectChange(change)
		enqueueWaiters(order.Is(change.Object().Ref))
		// Both versions count, because the edit may have changed the annotation that names the Work.
		for _, object := range []*dynamiccache.Object{change.Old, change.New} {
			if object != nil && member.WorkName(object) != "" && mayHaveDrifted(change) {
				queue.EnqueueEvent(change.Initial, member.WorkName(object))
			}
		}
		// A Work that failed because a Namespace or a CRD was missing is retried at once.
		if interpreter.HoldsOthers(change.Object().Ref.GroupKind()) && change.New != nil && !change.Initial {
			queue.Enqueue(m.Outcomes.Keys(func(o member.Outcome) bool { return !o.Applied && !o.Waits })...)
		}
	})
	m.Offers.Listen(func(string) { m.RecheckWorks(ctx, queue) })
	m.Rules.Listen(func(schema.GroupKind) { m.RecheckWorks(ctx, queue) })
	m.OnPause(func() { m.RecheckWorks(ctx, queue) })
	m.Follow(ctx, queue, member.WorkEvent.Edited)
}

func mayHaveDrifted(change dynamiccache.Change) bool {
	if change.Old == nil {
		return change.Initial
	}
	if change.New == nil || change.Old == change.New {
		return true
	}
	// If another manager has taken a field over, an edit of that field does not change the set of fields that we own.
	edited := change.New.Generation == 0 || change.New.Generation != change.Old.Generation
	return edited || change.Old.Owned != change.New.Owned || !loop.SameMetadata(change.Old, change.New)
}

func (c *controller) reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	m := c.member
	c.ordering.waiters.Remove(name)
	paused := m.Paused()
	work, err := m.Work(ctx, name)
	switch {
	case err != nil:
		return reconcile.Result{}, err
	case work == nil:
		c.forget(name)
		return reconcile.Result{}, nil
	case !m.Online():
		// Every Work is enqueued when the member comes online.
		return reconcile.Result{}, nil
	}
	cluster, err := m.Cluster(ctx, client.UnsafeDisableDeepCopy)
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	req := request{work: work, cluster: cluster, paused: paused}
	if !work.DeletionTimestamp.IsZero() {
		return c.finalize(ctx, req)
	}
	if !cluster.DeletionTimestamp.IsZero() {
		return reconcile.Result{}, nil
	}
	if err := c.ensureFinalizer(ctx, work); err != nil {
		return reconcile.Result{}, err
	}
	if volume.Kept(work) {
		return c.recordKept(ctx, work)
	}

	result := c.applier.applyWork(ctx, req)
	// Dropped objects stay while any manifest fails or waits: that manifest may be a typo for an object that is still wanted.
	if result.onlyPaused() && !suspended(work) {
		c.remover.removeAll(ctx, removal{req, v1alpha1.WithdrawDeleted}, c.remover.dropped(work, result.wanted), &result.problems)
	}
	if result.none() {
		if lag, ok := c.lag.Stop(name, m.Clock.Now()); ok {
			metrics.PropagationLag.WithLabelValues(m.Name).Observe(lag.Seconds())
		}
	} else if paused || suspended(work) {
		// Time spent waiting for a person does not count as lag.
		c.lag.Stop(name, m.Clock.Now())
	}
	return c.recordApply(ctx, work, result)
}

func (c *controller) forget(name string) {
	c.member.Outcomes.Delete(name)
	c.finalized.Delete(name)
	c.lag.Stop(name, c.member.Clock.Now())
	c.ordering.firstDue.Delete(name)
	c.drifts.forget(name)
}

// ensureFinalizer gives a hand-written Work its ID and its finalizer before anything is applied for it.
func (c *controller) ensureFinalizer(ctx context.Context, work *workv1alpha1.Work) error {
	id := work.Labels[workv1alpha2.WorkPermanentIDLabel]
	if id != "" && controllerutil.ContainsFinalizer(work, names.WorkFinalizer) {
		return nil
	}
	*work = *work.DeepCopy()
	controllerutil.AddFinalizer(work, names.WorkFinalizer)
	names.Label(work, workv1alpha2.WorkPermanentIDLabel, cmp.Or(id, string(work.UID)))
	return c.member.Hub.Client.Update(ctx, work)
}

// finalize removes a deleted Work's objects from the member, and then the Work's finalizer.
func (c *controller) finalize(ctx context.Context, req request) (reconcile.Result, error) {
	work := req.work
	c.drifts.forget(work.Name)
	if uid, _ := c.finalized.Get(work.Name); uid == work.UID || !controllerutil.ContainsFinalizer(work, names.WorkFinalizer) {
		return reconcile.Result{}, nil
	}
	reason := c.remover.withdrawalReason(ctx, req)
	if reason == "" {
		// The hub will either record a reason, or remove the finalizer and leave the objects in the member.
		return loop.RequeueAfter(time.Second), nil
	}
	var left problems
	c.remover.removeAll(ctx, removal{req, reason}, c.remover.targetsOf(work), &left)
	if !left.none() {
		return c.recordRemoval(ctx, work, left)
	}
	released := work.DeepCopy()
	controllerutil.RemoveFinalizer(released, names.WorkFinalizer)
	if err := c.member.Hub.Client.Update(ctx, released); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	c.finalized.Set(work.Name, work.UID)
	return reconcile.Result{}, nil
}

func suspended(work *workv1alpha1.Work) bool { return ptr.Deref(work.Spec.SuspendDispatching, false) }
