// Package deliver makes a member hold what its Works say.
package deliver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/events"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/ledger"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/member"
	"github.com/navarch-io/navarch/pkg/internal/metrics"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/order"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/volume"
)

const (
	// workers bounds the requests in flight to one member.
	workers = 8
	// requestTimeout bounds the work on one object.
	requestTimeout = 45 * time.Second
)

var errSuspended = errors.New("dispatching is suspended, and the member does not have this version")

type deliverer struct {
	*member.Member
	queue *loop.Loop[string]
	// emptied has the deleted Works whose objects are gone, and withdrawn those that have been let go, until the cache shows it.
	emptied, withdrawn *ledger.Map[string, types.UID]
	lag                *ledger.Stopwatch[string]
	drifts             *drifts
	waiters            *waiters
	copies             *copies
	interlock          *interlock
	sightings          *ledger.Map[string, sighting]
	// paused is read once for each step, so that one which began by only looking does not end by writing.
	paused bool
}

// Run is a member.Controller.
func Run(ctx context.Context, m *member.Member) error {
	queue := loop.New[string]("deliver", workers, m.Clock).ByNamespace(m.TenantOf).UrgentIf(m.Urgent).CountIn(&m.Deliveries, m.Hub.Deliveries)
	lag := &ledger.Stopwatch[string]{}
	waiting, delivered := newWaiters(), newCopies()
	drifted := &drifts{metrics: metrics.Drift{Member: m.Name}}
	defer drifted.metrics.Forget()
	wake := func(keys ...order.Key) {
		if works := waiting.on(keys...); len(works) > 0 {
			queue.Enqueue(works...)
		}
	}
	m.Outcomes.Listen(func(name string) { wake(outcomeOf(name)) })
	m.OnWork(func(e member.WorkEvent) {
		if !e.Initial && !e.Deleted && (e.Created || e.Old.Generation != e.New.Generation) {
			lag.Start(e.Object.Name, m.Clock.Now())
		}
		for _, work := range []*workv1alpha1.Work{e.Old, e.New} {
			if work != nil && e.Edited() {
				for _, node := range member.NodesOf(work) {
					wake(node.Keys()...)
				}
			}
		}
	})
	m.Objects.Listen(func(change mirror.Change) {
		delivered.note(change)
		wake(order.Is(change.Object().Ref))
		// The edit may have been to the mark that names the Work.
		for _, object := range []*mirror.Object{change.Old, change.New} {
			if object != nil && member.WorkName(object) != "" && mayHaveDrifted(change) {
				queue.EnqueueEvent(change.Initial, member.WorkName(object))
			}
		}
		// What failed for want of a Namespace or a CRD need not wait out its back-off.
		if interpret.HoldsOthers(change.Object().Ref.GroupKind()) && change.New != nil && !change.Initial {
			queue.Enqueue(m.Outcomes.Keys(func(o member.Outcome) bool { return !o.Applied && !o.Waits })...)
		}
	})
	m.Offers.Listen(func(string) { m.RecheckWorks(ctx, queue) })
	m.Rules.Listen(func(schema.GroupKind) { m.RecheckWorks(ctx, queue) })
	m.OnPause(func() { m.RecheckWorks(ctx, queue) })
	m.Follow(ctx, queue, member.WorkEvent.Edited)
	return queue.Run(ctx, withRequeue(deliverer{
		Member: m, queue: queue, lag: lag,
		emptied: &ledger.Map[string, types.UID]{}, withdrawn: &ledger.Map[string, types.UID]{}, drifts: drifted,
		waiters: waiting, copies: delivered, interlock: newInterlock(), sightings: &ledger.Map[string, sighting]{},
	}.reconcile))
}

func mayHaveDrifted(change mirror.Change) bool {
	if change.Old == nil {
		return change.Initial
	}
	if change.New == nil || change.Old == change.New {
		return true
	}
	// A field that has passed to another manager can be edited with no change in what we own.
	edited := change.New.Generation == 0 || change.New.Generation != change.Old.Generation
	return edited || change.Old.Owned != change.New.Owned || !loop.SameMetadata(change.Old, change.New)
}

func (d deliverer) reconcile(ctx context.Context, name string) error {
	d.waiters.forget(name)
	d.paused = d.Paused()
	work, err := d.Work(ctx, name)
	if err != nil {
		return err
	}
	if work == nil {
		d.Outcomes.Delete(name)
		d.emptied.Delete(name)
		d.withdrawn.Delete(name)
		d.lag.Stop(name, d.Clock.Now())
		d.sightings.Delete(name)
		d.drifts.forget(name)
		return nil
	}
	if !d.Online() {
		return nil // Coming online queues every Work.
	}
	cluster, err := d.Cluster(ctx, client.UnsafeDisableDeepCopy)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	if !work.DeletionTimestamp.IsZero() {
		d.drifts.forget(name)
		return d.withdraw(ctx, work, cluster)
	}
	if !cluster.DeletionTimestamp.IsZero() {
		return nil
	}
	if err := d.admit(ctx, work); err != nil {
		return err
	}
	if volume.Kept(work) {
		return d.reportKept(ctx, work)
	}

	var problems []error
	var recreated bool
	wanted := sets.New[names.Ref]()
	for i, raw := range work.Spec.Workload.Manifests {
		manifest, err := render.Parse(raw)
		if err != nil {
			problems = append(problems, fmt.Errorf("manifest %d: %w", i, err))
			continue
		}
		created, err := d.deliver(ctx, work, manifest, wanted)
		recreated = recreated || created && wasApplied(work)
		if err != nil {
			problems = append(problems, err)
		}
	}
	// A manifest that fails may be a typo for one whose object is still wanted.
	if len(problems) == len(sortOut(problems).held) && !suspended(work) {
		problems = append(problems, d.removeAll(ctx, withdrawal{work, cluster, v1alpha1.WithdrawDeleted}, d.dropped(work, wanted))...)
	}
	if errors.Join(problems...) == nil {
		if lag, ok := d.lag.Stop(name, d.Clock.Now()); ok {
			metrics.PropagationLag.WithLabelValues(d.Name).Observe(lag.Seconds())
		}
	} else if d.paused || suspended(work) {
		d.lag.Stop(name, d.Clock.Now()) // Waiting for a person is no lag.
	}
	return d.report(ctx, work, wanted, recreated, problems)
}

// admit gives a hand-written Work its ID and finalizer, before anything is done for it.
func (d deliverer) admit(ctx context.Context, work *workv1alpha1.Work) error {
	id := work.Labels[workv1alpha2.WorkPermanentIDLabel]
	if id != "" && controllerutil.ContainsFinalizer(work, names.WorkFinalizer) {
		return nil
	}
	work.ObjectMeta = *work.ObjectMeta.DeepCopy()
	controllerutil.AddFinalizer(work, names.WorkFinalizer)
	names.Label(work, workv1alpha2.WorkPermanentIDLabel, cmp.Or(id, string(work.UID)))
	return d.Hub.Client.Update(ctx, work)
}

// redact takes out of a member's answer the values of a Secret, as it is wanted and as it is. live may be nil.
// Our own messages quote no content, and a short value would garble them.
func redact(err error, wanted *unstructured.Unstructured, live *mirror.Object) error {
	var answer apierrors.APIStatus
	if !errors.As(err, &answer) {
		return err
	}
	var versions []*unstructured.Unstructured
	if wanted != nil {
		versions = append(versions, wanted)
	}
	if live != nil {
		versions = append(versions, live.Unpack())
	}
	return errors.New(interpret.Redact(err.Error(), versions...))
}

func oneLine(err error) string { return events.Clip(strings.ReplaceAll(err.Error(), "\n", "; ")) }

func suspended(work *workv1alpha1.Work) bool { return ptr.Deref(work.Spec.SuspendDispatching, false) }

// wasApplied reports whether this generation has been in the member before.
func wasApplied(work *workv1alpha1.Work) bool {
	applied := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.WorkApplied)
	return applied != nil && applied.ObservedGeneration == work.Generation &&
		(applied.Status == metav1.ConditionTrue || applied.Reason == "ReCreateFailed")
}
