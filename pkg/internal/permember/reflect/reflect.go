// Package reflect writes what a member runs into its Works' status. It is that status's only writer,
// and reads the member itself, so it goes on whatever becomes of delivery.
package reflect

import (
	"context"
	"fmt"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/ledger"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/member"
	"github.com/navarch-io/navarch/pkg/internal/metrics"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/render"
)

// How long a status write is put off.
const (
	afterWorkEdit = time.Second // unless delivery's outcome comes sooner
	// whileFilling is how long the last report stands for a kind whose first list does not arrive.
	whileFilling = 20 * time.Second
)

// workers is as many as deliver, or in a long burst reports would fall ever further behind.
const workers = 8

// rereadAfter is how soon an object that could not be read is tried again.
const rereadAfter = 10 * time.Second

type reflector struct {
	*member.Member
	queue                   *loop.Loop[string]
	debouncer               *loop.Debouncer[string]
	filling, unapplied, lag ledger.Stopwatch[string]
	// replacing has the version of each Work whose status is being written.
	replacing ledger.Map[string, string]
	// claimants has the namespace of each Work whose workload may have claims.
	claimants ledger.Map[string, string]
}

// Run is a member.Controller.
func Run(ctx context.Context, m *member.Member) error {
	queue := loop.New[string]("reflect", workers, m.Clock).ByNamespace(m.TenantOf).UrgentIf(m.Urgent)
	r := &reflector{Member: m, queue: queue, debouncer: loop.NewDebouncer[string](m.Clock, m.Debounce)}
	m.Objects.Listen(func(change mirror.Change) {
		for _, object := range []*mirror.Object{change.Old, change.New} {
			if object != nil && member.WorkName(object) != "" {
				r.lag.Start(member.WorkName(object), m.Clock.Now())
				if !change.Initial {
					r.debouncer.Start(member.WorkName(object))
				}
				queue.EnqueueEvent(change.Initial, member.WorkName(object))
			}
		}
	})
	m.Claims.Listen(r.onClaim)
	m.Outcomes.Listen(func(name string) { queue.Enqueue(name) })
	m.Pending.Listen(func(name string) { queue.Enqueue(name) })
	m.Rules.Listen(func(schema.GroupKind) { m.RecheckWorks(ctx, queue) })
	m.Follow(ctx, queue, r.isNews)
	return queue.Run(ctx, withRequeue(r.reconcile))
}

// isNews is false for our own write. If another's took its place, ours fails and is tried again.
func (r *reflector) isNews(e member.WorkEvent) bool {
	version, writing := r.replacing.Get(e.Object.Name)
	ours := writing && e.Old != nil && e.Old.ResourceVersion == version
	if ours || e.Deleted {
		r.replacing.Delete(e.Object.Name)
	}
	return !ours || e.Edited()
}

func (r *reflector) reconcile(ctx context.Context, name string) error {
	work, err := r.Work(ctx, name)
	if err != nil {
		return err
	}
	// The outcome is read before the objects, so they are at least as new as the apply that it reports.
	outcome, _ := r.Outcomes.Get(name)
	if work == nil {
		r.Pending.Delete(name)
		r.claimants.Delete(name)
	}
	// While the member is offline or cut off the last report stays, and the Cluster's condition says how far to trust it.
	if work == nil || !r.Online() || r.CutOff() || !work.DeletionTimestamp.IsZero() && !outcome.Of(work) {
		r.debouncer.Done(name)
		r.unapplied.Stop(name, r.Clock.Now())
		r.filling.Stop(name, r.Clock.Now())
		r.lag.Stop(name, r.Clock.Now())
		return nil
	}

	// The hub knows that a first report is due. Any later one corrects what it believes and may be acting on, and so cannot wait.
	applied := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.WorkApplied)
	first := applied == nil || applied.ObservedGeneration != work.Generation
	namespace := r.TenantOf(name)
	busy := first && !r.queue.IsUrgent(name) && r.Hub.Deliveries.Queued(namespace) > 0
	if wait := r.debouncer.Delay(name, busy); wait > 0 {
		return requeue(wait)
	}

	before := new(work.Status)
	work.Status = *before.DeepCopy()
	setConditions(work, outcome)
	r.setPending(work)
	var unread bool
	if work.Status.ManifestStatuses, unread, err = r.observe(ctx, work); err != nil {
		return requeue(time.Second)
	}
	unread = r.setVolumes(ctx, work) || unread
	if !render.Same(before, &work.Status) {
		if err := r.write(ctx, work, before, outcome); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	r.debouncer.Done(name)
	r.unapplied.Stop(name, r.Clock.Now())
	r.lag.Stop(name, r.Clock.Now())
	if unread {
		// Its watch may have nothing to tell when it can be read again.
		return requeue(rereadAfter)
	}
	return nil
}

func (r *reflector) write(ctx context.Context, work *workv1alpha1.Work, before *workv1alpha1.WorkStatus, outcome member.Outcome) error {
	if !outcome.Of(work) {
		if left := afterWorkEdit - r.unapplied.Start(work.Name, r.Clock.Now()); left > 0 {
			return requeue(left)
		}
	}
	r.replacing.Set(work.Name, work.ResourceVersion)
	if err := r.Hub.Client.Status().Update(ctx, work); err != nil {
		r.replacing.Delete(work.Name)
		if !loop.IsConflict(err) && !apierrors.IsNotFound(err) && ctx.Err() == nil && !r.CutOff() {
			r.Hub.Events.Warning("ReflectStatusFailed", "Writing its status: "+err.Error(), work)
		}
		return err
	}
	if lag, ok := r.lag.Stop(work.Name, r.Clock.Now()); ok {
		metrics.StatusLag.WithLabelValues(r.Name).Observe(lag.Seconds())
	}
	r.announce(ctx, work, before)
	return nil
}

func setConditions(work *workv1alpha1.Work, outcome member.Outcome) {
	dispatching := metav1.Condition{Type: workv1alpha1.WorkDispatching, Status: metav1.ConditionTrue, Reason: "Dispatching", Message: "changes go to the member"}
	if ptr.Deref(work.Spec.SuspendDispatching, false) {
		dispatching.Status, dispatching.Reason, dispatching.Message = metav1.ConditionFalse, "SuspendDispatching", "changes are held back from the member"
	}
	meta.SetStatusCondition(&work.Status.Conditions, dispatching)
	if !outcome.Of(work) {
		return
	}
	if outcome.Drifted != nil {
		meta.SetStatusCondition(&work.Status.Conditions, *outcome.Drifted)
	} else {
		meta.RemoveStatusCondition(&work.Status.Conditions, v1alpha1.ConditionDrifted)
	}
	applied := metav1.Condition{
		Type: workv1alpha1.WorkApplied, Status: metav1.ConditionFalse, Reason: outcome.Reason, Message: outcome.Message, ObservedGeneration: work.Generation,
	}
	if outcome.Applied {
		applied.Status = metav1.ConditionTrue
		// Finding all in order is no news after a re-creation.
		if old := meta.FindStatusCondition(work.Status.Conditions, applied.Type); old != nil && old.ObservedGeneration == work.Generation && old.Reason == "ReCreateSuccessful" {
			return
		}
	}
	meta.SetStatusCondition(&work.Status.Conditions, applied)
}

// setPending keeps what the Work says until the member's Pods have been looked at.
func (r *reflector) setPending(work *workv1alpha1.Work) {
	switch advice, known := r.Pending.Get(work.Name); {
	case advice != "":
		meta.SetStatusCondition(&work.Status.Conditions, metav1.Condition{
			Type: v1alpha1.ConditionTaintsTolerated, Status: metav1.ConditionFalse, Reason: "UntoleratedTaint", Message: advice,
		})
	case known:
		meta.RemoveStatusCondition(&work.Status.Conditions, v1alpha1.ConditionTaintsTolerated)
	}
}

func (r *reflector) announce(ctx context.Context, work *workv1alpha1.Work, before *workv1alpha1.WorkStatus) {
	now := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.WorkDispatching)
	if now != nil && !meta.IsStatusConditionPresentAndEqual(before.Conditions, now.Type, now.Status) {
		r.Hub.Events.Success("WorkDispatching", now.Reason+": "+now.Message, work)
	}
	for _, entry := range work.Status.ManifestStatuses {
		if entry.Health == workv1alpha1.ResourceUnknown {
			continue
		}
		ref, kind := member.Identified(entry.Identifier)
		r.Hub.Events.Success("ReflectStatusSucceed", fmt.Sprintf("Read the status of %s in %s", ref, r.Name), work)
		if rule, err := r.Rules.For(ctx, kind); err == nil && rule.JudgesHealth() {
			r.Hub.Events.Success("InterpretHealthSucceed", fmt.Sprintf("%s is %s in %s", ref, entry.Health, r.Name), work)
		}
	}
}
