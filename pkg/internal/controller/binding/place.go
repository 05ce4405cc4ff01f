package binding

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/bind"
	"github.com/navarch-io/navarch/pkg/internal/claim"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/removal"
	"github.com/navarch-io/navarch/pkg/internal/schedule"
	"github.com/navarch-io/navarch/pkg/internal/volume"
)

// errNotItsTurn holds a binding back while one of higher priority may want the same room.
var errNotItsTurn = errors.New("a binding of higher priority comes first")

// suspendedAtCreation is in the admission policy's refusal of a new, placed binding that a webhook has suspended.
const suspendedAtCreation = "suspended as it was created"

func usesRoom(binding *hub.Binding) bool {
	return binding.Spec.Placement != nil && schedule.UsesCapacity(*binding.Spec.Placement)
}

// placeAndStore schedules s.want, writes it if it has changed, and reports.
func (c *Controller) placeAndStore(ctx context.Context, s *subject) (err error) {
	want := s.want
	if want == nil || !want.DeletionTimestamp.IsZero() {
		return nil
	}
	s.priority = c.priorityOf(ctx, want)
	if usesRoom(want) && c.line.behind(s.ref, s.priority, time.Now()) {
		return errNotItsTurn
	}
	var inLine bool
	world := bind.World{Reservations: c.book, Now: time.Now(), EvictionSettlePeriod: c.EvictionSettlePeriod, Started: c.started, FailureThreshold: c.FailureThreshold}
	world.Reflected = func(member string) []byte { return hub.LastStatus(ctx, c.Hub.Cache, s.ref, member) }
	world.AllowEviction = func(failback bool) bool {
		inLine = !c.turns.ask(evictionOf(want), s.priority, failback, time.Now())
		return !inLine
	}
	if world.Clusters, err = c.Hub.Clusters.List(ctx); err != nil {
		return err
	}
	if s.Rule, err = c.Hub.Rules.For(ctx, schema.FromAPIVersionAndKind(want.Spec.Resource.APIVersion, want.Spec.Resource.Kind)); err != nil {
		return err
	}
	if want.Spec.WorkloadAffinityGroups != nil {
		// Held until it is written, so that the next of its group sees where it went.
		c.grouped.LockKey(want.Namespace)
		defer func() { _ = c.grouped.UnlockKey(want.Namespace) }()
		if world.Bindings, err = hub.PeersOf(ctx, c.Hub.Client, want); err != nil {
			return err
		}
	}

	before, err := c.takeOverWorks(ctx, s, world)
	if err != nil {
		return err
	}
	outcome := bind.Place(want, s.Subject, world)
	if before != nil {
		removal.Drop(before, want, removal.Edited(before, want, outcome, world.Clusters), world.Now)
	}
	// Only a write is sure to be followed by the watch event that ends its booking.
	written := bind.Changed(s.stored, want)
	if written {
		err = c.store(ctx, s)
	}
	outcome.Done(written && err == nil)
	if apierrors.IsForbidden(err) && strings.Contains(err.Error(), suspendedAtCreation) {
		want.Spec.Clusters, outcome = nil, bind.Outcome{Skipped: suspendedAtCreation}
		delete(want.Annotations, names.AppliedPlacementAnnotation)
		delete(want.Annotations, v1alpha1.AffinityGroupAnnotation)
		err = c.store(ctx, s)
	}
	if err != nil {
		return err
	}
	if !inLine {
		c.turns.leave(evictionOf(want))
	}
	if !outcome.Again.IsZero() {
		c.queue.EnqueueAfter(time.Until(outcome.Again), s.ref)
	}
	c.report(s, outcome)
	s.stored, s.waits = want, s.waits || outcome.WaitsForCapacity
	return nil
}

// takeOverWorks has the successor of a binding that was deleted while its template stood start from what the members
// still run, with their volumes. It returns the binding as it is before it is placed, or nil if it starts from nothing.
func (c *Controller) takeOverWorks(ctx context.Context, s *subject, world bind.World) (*hub.Binding, error) {
	want := s.want
	if len(want.Status.Conditions) > 0 {
		return s.stored, nil
	}
	works, err := hub.WorksOf(ctx, c.Hub.Cache, client.ObjectKeyFromObject(want))
	// Until the binding's status is written, only the Works say so.
	if bound := volume.BindingCondition(want, works); bound != nil {
		want.Status.Conditions = []metav1.Condition{*bound}
	}
	if s.stored != nil || len(works) == 0 {
		return s.stored, err
	}
	var shares []schedule.Share
	for _, member := range slices.Sorted(maps.Keys(works)) {
		work := works[member]
		replicas, unread := strconv.ParseInt(work.Annotations[v1alpha1.ReplicasAnnotation], 10, 32)
		if unread == nil && work.Annotations[v1alpha1.UnboundAnnotation] != "" && work.DeletionTimestamp.IsZero() && !volume.Kept(work) {
			shares = append(shares, schedule.Share{Name: member, Replicas: int32(replicas)})
		}
	}
	bind.Resume(want, shares, world.Clusters)
	return want.DeepCopy(), nil
}

func (c *Controller) store(ctx context.Context, s *subject) (err error) {
	if s.stored == nil {
		err = c.Hub.Client.Create(ctx, hub.BindingObject(s.want))
	} else {
		err = c.Hub.Client.Update(ctx, hub.BindingObject(s.want))
	}
	if err != nil {
		return fmt.Errorf("writing the binding: %w", err)
	}
	if mark := claim.MarkOn(s.want); mark.Held() {
		c.Events.Success("ApplyPolicySucceed", "Applied "+mark.String(), hub.TemplateSubject(s.want))
	}
	return nil
}

// placeHandWritten covers further bindings that someone wrote for the template under other names.
func (c *Controller) placeHandWritten(ctx context.Context, s *subject) error {
	bindings, err := c.Hub.Bindings.OfTemplate(ctx, s.ref)
	for _, binding := range bindings {
		if (s.want == nil || binding.Name != s.want.Name) && binding.Annotations[v1alpha1.TemplateHashAnnotation] == "" {
			other := &subject{Subject: s.Subject, ref: s.ref, stored: binding, want: binding.DeepCopy()}
			err = errors.Join(err, c.dropDeadClaim(ctx, other.want), c.placeAndStore(ctx, other))
			s.waits = s.waits || other.waits
		}
	}
	return err
}
