package binding

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/removal"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// placer places bindings and writes them.
type placer struct {
	Hub      *hub.View
	Events   *events.Recorder
	Outcomes *hub.Outcomes
	// world has the fields that are the same for every decision.
	world         place.World
	unschedulable *unschedulableQueue
	evictions     *evictionLimiter
	// groupLocks has a lock for the workload affinity groups of each namespace.
	groupLocks keymutex.KeyMutex
}

// placement is what the place step tells the rest of the reconcile.
type placement struct {
	// binding is the one on the hub afterwards, or nil.
	binding  *hub.Binding
	priority int64
	// waitsForCapacity is set if more capacity in some member may change the decision.
	waitsForCapacity bool
	// yieldFor is set if nothing was written because a binding of higher priority goes first. It is the longest wait.
	yieldFor time.Duration
	// awaitsApply is claimed.awaitsApply.
	awaitsApply bool
	// again is when time alone can change the decision or its events, or zero.
	again time.Time
}

// earliest returns the earlier of two times. The zero time stands for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// merge adds the result for another binding of the same template.
func (p *placement) merge(other placement) {
	p.waitsForCapacity = p.waitsForCapacity || other.waitsForCapacity
	p.yieldFor = max(p.yieldFor, other.yieldFor)
	p.again = earliest(p.again, other.again)
}

func usesCapacity(binding *hub.Binding) bool {
	return binding.Spec.Placement != nil && scheduler.UsesCapacity(*binding.Spec.Placement)
}

// place schedules want, writes it if it differs from stored, and reports the outcome. Both bindings may be nil.
func (p *placer) place(ctx context.Context, stored, want *hub.Binding, subject place.Subject) (placement, error) {
	result := placement{binding: stored}
	if want == nil || !want.DeletionTimestamp.IsZero() {
		return result, nil
	}
	if err := hub.ReleaseIfPolicyGone(ctx, p.Hub.Cache, want); err != nil {
		return result, err
	}
	ref, world := names.TemplateOf(want.Spec.Resource), p.world
	world.Now = p.Hub.Clock.Now()
	result.priority = priorityOf(ctx, p.Hub, want)
	if usesCapacity(want) {
		result.yieldFor = p.unschedulable.yield(ref, result.priority, world.Now)
		if result.yieldFor > 0 {
			return result, nil
		}
	}

	var waitsToEvict bool
	var err error
	world.Reflected = func(member string) []byte { return hub.LastStatus(ctx, p.Hub.Cache, ref, member) }
	world.AllowEviction = func(failback bool) bool {
		waitsToEvict = !p.evictions.allow(evictionOf(want), result.priority, failback, p.Hub.Clock.Now())
		return !waitsToEvict
	}
	world.Clusters, err = p.Hub.Clusters.List(ctx)
	if err != nil {
		return result, err
	}
	subject.Rule, err = p.Hub.Rules.For(ctx, schema.FromAPIVersionAndKind(want.Spec.Resource.APIVersion, want.Spec.Resource.Kind))
	if err != nil {
		return result, err
	}
	if want.Spec.WorkloadAffinityGroups != nil {
		// The lock is held until the binding is written, so that the next workload of its group sees where it went.
		p.groupLocks.LockKey(want.Namespace)
		defer func() { _ = p.groupLocks.UnlockKey(want.Namespace) }()
		world.Bindings, err = hub.PeersOf(ctx, p.Hub.Client, want)
		if err != nil {
			return result, err
		}
	}

	outcome, err := p.decideAndWrite(ctx, stored, want, subject, world)
	if err != nil {
		return result, err
	}
	if !waitsToEvict {
		p.evictions.forget(evictionOf(want))
	}
	p.report(stored, want, subject, outcome)
	result.binding, result.waitsForCapacity = want, outcome.WaitsForCapacity
	result.again = earliest(outcome.Again, p.reportEvictions(want, outcome, world.Now))
	return result, nil
}

func (p *placer) decideAndWrite(ctx context.Context, stored, want *hub.Binding, subject place.Subject, world place.World) (place.Outcome, error) {
	before, err := p.resumeFromWorks(ctx, stored, want, world)
	if err != nil {
		return place.Outcome{}, err
	}
	outcome := place.Place(want, subject, world)
	if before != nil {
		removal.Drop(before, want, removal.Edited(before, want, outcome, world.Clusters), world.Now)
	}
	if !claim.Changed(stored, want) {
		// With no write, no watch event would end the decision's reservation.
		outcome.Done(false)
		return outcome, nil
	}
	err = p.write(ctx, stored, want)
	outcome.Done(err == nil)
	if stored == nil && apierrors.IsForbidden(err) && p.unplaceIfSuspended(ctx, want) {
		return place.Outcome{Skipped: "its scheduling was suspended as it was created"}, p.write(ctx, nil, want)
	}
	return outcome, err
}

// unplaceIfSuspended is for a new binding that the hub has refused. A webhook, such as that of a batch queue, can suspend
// a binding's scheduling as it is created, and our admission policy then refuses it for being placed already.
// A dry run without the placement shows whether that has happened. If so, the placement is removed from want.
func (p *placer) unplaceIfSuspended(ctx context.Context, want *hub.Binding) bool {
	if len(want.Spec.Clusters) == 0 {
		return false
	}
	unplaced := want.DeepCopy()
	unplaced.Spec.Clusters = nil
	delete(unplaced.Annotations, names.AppliedPlacementAnnotation)
	delete(unplaced.Annotations, v1alpha1.AffinityGroupAnnotation)
	admitted := unplaced.DeepCopy()
	if p.Hub.Live.Create(ctx, hub.BindingObject(admitted), client.DryRunAll) != nil || !admitted.Spec.SchedulingSuspended() {
		return false
	}
	*want = *unplaced
	return true
}

// resumeFromWorks is for a binding that is created again after the template's earlier binding was deleted. It starts the
// new one from what the members still run, with their volumes. It returns the binding as it is before this placement,
// or nil if nothing runs yet.
func (p *placer) resumeFromWorks(ctx context.Context, stored, want *hub.Binding, world place.World) (*hub.Binding, error) {
	if len(want.Status.Conditions) > 0 {
		return stored, nil
	}
	works, err := hub.WorksOf(ctx, p.Hub.Cache, client.ObjectKeyFromObject(want))
	// Until the binding has a status, only its Works show that it has volumes.
	if bound := volume.BindingCondition(want, works); bound != nil {
		want.Status.Conditions = []metav1.Condition{*bound}
	}
	if stored != nil || len(works) == 0 {
		return stored, err
	}
	var shares []scheduler.Share
	for _, member := range slices.Sorted(maps.Keys(works)) {
		work := works[member]
		replicas, err := strconv.ParseInt(work.Annotations[v1alpha1.ReplicasAnnotation], 10, 32)
		if err == nil && work.Annotations[v1alpha1.UnboundAnnotation] != "" && work.DeletionTimestamp.IsZero() && !volume.Kept(work) {
			shares = append(shares, scheduler.Share{Name: member, Replicas: int32(replicas)})
		}
	}
	place.Resume(want, shares, world.Clusters)
	return want.DeepCopy(), nil
}

func (p *placer) write(ctx context.Context, stored, want *hub.Binding) error {
	if err := hub.StoreBinding(ctx, p.Hub.Client, stored, want); err != nil {
		return err
	}
	if mark := claim.MarkOn(want); mark.Held() {
		p.Events.Success("ApplyPolicySucceed", "Applied "+mark.String(), hub.TemplateSubject(want))
	}
	return nil
}
