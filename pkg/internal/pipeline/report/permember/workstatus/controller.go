// Package workstatus writes what a member runs into the status of its Works. It is the only writer of that status.
// It reads the member itself, so status keeps flowing whatever happens to delivery.
package workstatus

import (
	"context"
	"fmt"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/metrics"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

const (
	// workers is twice the number that deliver. On a saturated hub the controller with more requests
	// in flight gets more done, so deliveries slow down before status falls behind.
	workers = 16
	// rereadAfter is how soon an object that could not be read is tried again.
	rereadAfter = 10 * time.Second
)

type controller struct {
	member    *member.Member
	queue     *loop.Loop[string]
	debouncer *loop.Debouncer[string]
	// syncing times how long each Work has waited for a cache, and lag how long for the report of a change.
	syncing, lag syncmap.Stopwatch[string]
	// claimUsers has the namespace of each Work whose workload may have claims.
	claimUsers syncmap.Map[string, string]
	diagnoser  *diagnoser
}

// Run is a member.Controller.
func Run(ctx context.Context, m *member.Member) error {
	queue := loop.New[string]("reflect", workers, m.Clock).ByNamespace(m.TenantOf).UrgentIf(m.Urgent).CountIn(m.Hub.Reports)
	c := &controller{member: m, queue: queue, debouncer: loop.NewDebouncer[string](m.Clock, m.Debounce)}
	diagnoser, err := newDiagnoser(ctx, m, func(name string) { queue.Enqueue(name) })
	if err != nil {
		return err
	}
	c.diagnoser = diagnoser
	m.Objects.Listen(func(change dynamiccache.Change) {
		for _, object := range []*dynamiccache.Object{change.Old, change.New} {
			if object != nil && member.WorkName(object) != "" {
				c.lag.Start(member.WorkName(object), m.Clock.Now())
				c.debouncer.Start(member.WorkName(object))
				queue.EnqueueEvent(change.Initial, member.WorkName(object))
			}
		}
	})
	m.Claims.Listen(c.onClaim)
	m.Outcomes.Listen(func(name string) { queue.Enqueue(name) })
	m.Pending.Listen(func(name string) { queue.Enqueue(name) })
	m.Rules.Listen(func(schema.GroupKind) { m.RecheckWorks(ctx, queue) })
	m.Follow(ctx, queue, c.needsReconcile)
	return loop.Together(queue.Runner(c.reconcile), c.diagnoser.queue.Runner(c.diagnoser.reconcile))(ctx)
}

// needsReconcile is false for our own status write. If somebody else has replaced that version first, reconcile enqueues the Work again.
func (c *controller) needsReconcile(e member.WorkEvent) bool {
	version, reporting := c.member.Hub.Reporting.Get(e.Object.UID)
	replaced := reporting && e.Old != nil && e.Old.ResourceVersion == version
	if replaced || e.Deleted {
		c.member.Hub.Reporting.Delete(e.Object.UID)
	}
	return !replaced || e.Edited()
}

func (c *controller) reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	m := c.member
	work, err := m.Work(ctx, name)
	if err != nil {
		return reconcile.Result{}, err
	}
	if work == nil {
		m.Pending.Delete(name)
		c.claimUsers.Delete(name)
		c.syncing.Stop(name, m.Clock.Now())
		c.done(name)
		return reconcile.Result{}, nil
	}
	// The outcome is read first, so that the objects are at least as new as the apply that it describes.
	outcome, _ := m.Outcomes.Get(name)
	// While the member is offline or cut off, the last report stays. The Cluster's Ready condition says how far to trust it.
	if !m.Online() || m.CutOff() || !work.DeletionTimestamp.IsZero() && !outcome.Of(work) {
		m.Hub.Reporting.Delete(work.UID)
		c.syncing.Stop(name, m.Clock.Now())
		c.done(name)
		return reconcile.Result{}, nil
	}
	version := work.ResourceVersion
	m.Hub.Reporting.Set(work.UID, version)
	if wait := c.delay(work, outcome); wait > 0 {
		return loop.RequeueAfter(wait), nil
	}

	result, err := c.report(ctx, work, outcome)
	if work.ResourceVersion == version {
		m.Hub.Reporting.Delete(work.UID)
		// We wrote nothing, so needsReconcile may have taken somebody else's write for ours.
		if latest, _ := m.Work(ctx, name); latest != nil && latest.ResourceVersion != version {
			c.queue.Enqueue(name)
		}
	}
	return result, client.IgnoreNotFound(err)
}

// delay returns how long a Work's status waits before it is read and written, or zero.
func (c *controller) delay(work *workv1alpha1.Work, outcome member.Outcome) time.Duration {
	m, namespace := c.member, c.member.TenantOf(work.Name)
	applied := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.WorkApplied)
	switch {
	case applied != nil && applied.ObservedGeneration == work.Generation:
		// This report corrects an earlier one that the hub may be acting on, so it does not wait for deliveries.
		return c.debouncer.Delay(work.Name, false)
	case outcome.Of(work):
		return c.debouncer.Delay(work.Name, m.Hub.Deliveries.Queued(namespace) > 0 && !c.queue.IsUrgent(work.Name))
	case applied == nil && m.Deliveries.Queued(namespace) > 0:
		// A new Work that is still in the queue has nothing to report. Its outcome will enqueue it.
		c.debouncer.Done(work.Name)
		return m.Debounce.Max
	}
	// The Work's own delivery is under way. Waiting for its outcome saves a write.
	return c.debouncer.Delay(work.Name, true)
}

// report reads the member, and writes the Work's status if that has changed.
func (c *controller) report(ctx context.Context, work *workv1alpha1.Work, outcome member.Outcome) (reconcile.Result, error) {
	m := c.member
	before := new(work.Status)
	work.Status = *before.DeepCopy()
	setDeliveryConditions(work, outcome)
	c.setTaintsTolerated(work)
	seen := c.observe(ctx, work)
	if seen.syncing {
		return loop.RequeueAfter(time.Second), nil
	}
	work.Status.ManifestStatuses = seen.entries
	claimsSyncing := c.setVolumesBound(ctx, work)
	if !render.Same(before, &work.Status) {
		if err := m.Hub.Client.Status().Update(ctx, work); err != nil {
			if !loop.IsConflict(err) && !apierrors.IsNotFound(err) && ctx.Err() == nil && !m.CutOff() {
				m.Hub.Events.Warning("ReflectStatusFailed", "Writing its status: "+err.Error(), work)
			}
			return reconcile.Result{}, err
		}
		if lag, ok := c.lag.Stop(work.Name, m.Clock.Now()); ok {
			metrics.StatusLag.WithLabelValues(m.Name).Observe(lag.Seconds())
		}
		c.recordEvents(ctx, work, before)
	}
	c.done(work.Name)
	if seen.reread || claimsSyncing {
		// No watch event may come when the object can be read again.
		return loop.RequeueAfter(rereadAfter), nil
	}
	return reconcile.Result{}, nil
}

func (c *controller) done(name string) {
	c.debouncer.Done(name)
	c.lag.Stop(name, c.member.Clock.Now())
}

func (c *controller) recordEvents(ctx context.Context, work *workv1alpha1.Work, before *workv1alpha1.WorkStatus) {
	m := c.member
	now := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.WorkDispatching)
	if now != nil && !meta.IsStatusConditionPresentAndEqual(before.Conditions, now.Type, now.Status) {
		m.Hub.Events.Success("WorkDispatching", now.Reason+": "+now.Message, work)
	}
	for _, entry := range work.Status.ManifestStatuses {
		if entry.Health == workv1alpha1.ResourceUnknown {
			continue
		}
		ref, kind := member.Identified(entry.Identifier)
		m.Hub.Events.Success("ReflectStatusSucceed", fmt.Sprintf("Read the status of %s in %s", ref, m.Name), work)
		if rule, err := m.Rules.For(ctx, kind); err == nil && rule.JudgesHealth() {
			m.Hub.Events.Success("InterpretHealthSucceed", fmt.Sprintf("%s is %s in %s", ref, entry.Health, m.Name), work)
		}
	}
}
