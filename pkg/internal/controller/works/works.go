// Package works writes one Work for each member of a binding, and deletes the others.
package works

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/claim"
	"github.com/navarch-io/navarch/pkg/internal/depend"
	"github.com/navarch-io/navarch/pkg/internal/events"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/removal"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/rulebook"
	"github.com/navarch-io/navarch/pkg/internal/schedule"
	"github.com/navarch-io/navarch/pkg/internal/templates"
	"github.com/navarch-io/navarch/pkg/internal/volume"
)

// parallelWrites bounds the Works of one binding that are written at once.
const parallelWrites = 4

// Controller reconciles both kinds of binding.
type Controller struct {
	Hub       *hub.View
	Events    *events.Recorder
	Templates *templates.Templates
	Outcomes  *hub.Outcomes
	// Autoscaled reports whether a propagated autoscaler aims at a template.
	Autoscaled func(context.Context, names.Ref) (bool, error)
	Brake      removal.Brake
	Clock      clock.PassiveClock

	gate   removalGate
	queue  *loop.Loop[client.ObjectKey]
	sought interests
	unseen unseen
	// started is when it began to watch rollouts.
	started time.Time
}

// ownWriteDelay lets a change reach its members before the controller checks its own write.
const ownWriteDelay = 60 * time.Millisecond

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (loop.Runner, error) {
	queue := loop.New[client.ObjectKey]("works", 8, c.Hub.Clock).ByNamespace(hub.TenantOf).CountIn(&c.Hub.Deliveries).UrgentIf(c.Hub.Bindings.Urgent(ctx))
	c.queue, c.gate.Controller = queue, c
	c.Templates.Listen(func(change mirror.Change) {
		queue.EnqueueEvent(change.Initial, c.sought.in(change)...)
		if change.New == nil || !templates.Edited(change) {
			return
		}
		bindings, _ := c.Hub.Bindings.OfTemplate(ctx, change.New.Ref)
		for _, binding := range bindings {
			if key := client.ObjectKeyFromObject(binding); followsEdit(binding, change) {
				queue.RecheckAfter(ownWriteDelay, 0, key)
			} else {
				queue.EnqueueEvent(change.Initial, key)
			}
		}
	})
	c.Hub.Rules.Listen(func(kind schema.GroupKind) {
		bindings, _ := c.Hub.Bindings.OfKind(ctx, kind)
		for _, binding := range bindings {
			queue.Recheck(client.ObjectKeyFromObject(binding))
		}
	})
	claimedBy := func(policy *claim.Policy) {
		bindings, _ := c.Hub.Bindings.ClaimedBy(ctx, client.ObjectKeyFromObject(policy))
		for _, binding := range bindings {
			queue.Enqueue(client.ObjectKeyFromObject(binding))
		}
	}
	err := errors.Join(
		c.gate.watch(ctx),
		c.watchOrder(ctx, queue),
		c.watchRollouts(ctx, queue),
		c.Hub.Overrides.WatchAffected(ctx, func(binding client.ObjectKey) { queue.Enqueue(binding) }),
		c.Hub.Policies.WatchAwaitedOverrides(ctx, claimedBy),
		c.Hub.Policies.Watch(ctx, func(e loop.Event[*claim.Policy]) {
			if e.Old != nil && e.New != nil && !slices.Equal(e.Old.Spec.DependentOverrides, e.New.Spec.DependentOverrides) {
				claimedBy(e.Object)
			}
		}),
		c.Hub.Bindings.Watch(ctx, func(e loop.Event[*hub.Binding]) {
			if e.Edited() {
				queue.EnqueueEvent(e.Initial, client.ObjectKeyFromObject(e.Object))
			}
		}),
		loop.Watch(ctx, c.Hub.Cache, &workv1alpha1.Work{}, func(e loop.Event[*workv1alpha1.Work]) {
			switch binding, ok := names.BindingOf(e.Object); {
			case !ok:
			case e.Created:
				c.unseen.forget(binding, client.ObjectKeyFromObject(e.Object))
				if e.Object.Annotations[v1alpha1.UnboundAnnotation] != "" {
					queue.Enqueue(binding)
				}
			case e.Deleted, volume.NothingKept(e.New):
				queue.Enqueue(binding)
			case e.Edited():
				// Most are our own writes.
				queue.RecheckAfter(ownWriteDelay, 0, binding)
			case e.New.Annotations[v1alpha1.NeedsAnnotation]+e.New.Annotations[v1alpha1.NeededAnnotation] != "" && depend.Switched(e.New) && !depend.Switched(e.Old):
				queue.Recheck(binding)
			}
		}))
	return func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return queue.Run(ctx, withRequeue(c.reconcile)) })
		group.Go(func() error { return c.gate.members.Run(ctx, withRequeue(c.gate.review)) })
		return group.Wait()
	}, err
}

// followsEdit reports whether an edit of a template will come again, as one of its binding. One of only its metadata may not.
func followsEdit(binding *hub.Binding, edit mirror.Change) bool {
	mark := claim.MarkOn(binding)
	return edit.Old != nil && maps.Equal(edit.Old.Labels, edit.New.Labels) &&
		maps.Equal(withoutLastApplied(edit.Old.Annotations), withoutLastApplied(edit.New.Annotations)) &&
		binding.DeletionTimestamp.IsZero() && binding.Spec.Resource.UID == edit.New.UID && mark.Held() && mark == claim.MarkOn(edit.New)
}

func withoutLastApplied(annotations map[string]string) map[string]string {
	rest := maps.Clone(annotations)
	delete(rest, corev1.LastAppliedConfigAnnotation)
	return rest
}

func (c *Controller) reconcile(ctx context.Context, key client.ObjectKey) error {
	binding, err := hub.GetBinding(ctx, c.Hub.Client, key)
	if err != nil {
		return err
	}
	existing, err := c.worksOf(ctx, key)
	if err != nil {
		return err
	}
	if binding == nil {
		c.sought.forget(key)
		return c.collect(ctx, key, existing)
	}
	if !binding.DeletionTimestamp.IsZero() {
		return c.finalize(ctx, binding, existing)
	}
	if err := c.admit(ctx, binding); err != nil {
		return err
	}

	batch := &batch{Controller: c, binding: binding, ref: names.TemplateOf(binding.Spec.Resource)}
	batch.load(ctx)
	if err := batch.declare(ctx); err != nil {
		return err
	}
	if batch.unavailable == nil {
		// With no word from its rollout, no member can be given anything.
		if batch.unavailable = batch.stage(ctx, existing); loop.IsConflict(batch.unavailable) {
			return batch.unavailable
		}
		batch.refused = batch.unavailable != nil
	}
	if err := batch.purge(ctx, existing); err != nil {
		return err
	}

	// New Works come before old ones go: whatever fails in between, the workload runs in too many members, not too few.
	reasons := map[string]string{}
	complete, writeErr := c.write(ctx, batch, existing, reasons)
	err = batch.removeSurplus(ctx, existing, complete, reasons)
	if ctx.Err() == nil && !passing(batch.unavailable) {
		c.Outcomes.Unwritten.Set(key, hub.Unwritten{UID: binding.UID, Reasons: reasons})
	}
	if err != nil && !loop.IsConflict(err) {
		c.Events.Warning("CleanupWorkFailed", err.Error(), hub.BindingObject(binding))
	}
	return cmp.Or(err, writeErr, c.deleteIfVacated(ctx, binding, existing))
}

// admit gives a hand-written binding its ID and finalizer.
func (c *Controller) admit(ctx context.Context, binding *hub.Binding) error {
	changed := controllerutil.AddFinalizer(binding, names.FinalizerOf(binding))
	if label := names.BindingIDLabel(binding); binding.Labels[label] == "" {
		names.Label(binding, label, string(binding.UID))
		changed = true
	}
	if !changed {
		return nil
	}
	return c.Hub.Client.Update(ctx, hub.BindingObject(binding))
}

// write reports whether every target has its Work. It adds to reasons why any has not.
func (c *Controller) write(ctx context.Context, batch *batch, existing map[string]*workv1alpha1.Work, reasons map[string]string) (complete bool, err error) {
	binding := batch.binding
	var mu sync.Mutex
	var failures []error
	var written bool
	complete = true
	group := errgroup.Group{}
	group.SetLimit(parallelWrites)
	for _, share := range names.Targets(&binding.Spec) {
		group.Go(func() error {
			wrote, err := batch.put(ctx, share, existing[share.Name])
			mu.Lock()
			defer mu.Unlock()
			written = written || wrote
			if err != nil && !loop.IsConflict(err) && !passing(err) {
				reasons[share.Name] = events.Clip(batch.redact(err))
			}
			if err != nil {
				failures = append(failures, err)
				// A member that has it only as a dependency replaces no other.
				complete = complete && (!binding.Spec.TargetContains(share.Name) || overrideFailed(err) && runsShare(existing[share.Name], share))
			}
			return nil
		})
	}
	_ = group.Wait()
	if ctx.Err() != nil {
		return false, ctx.Err()
	}

	for _, failure := range failures {
		switch {
		case loop.IsConflict(failure):
			err = cmp.Or(err, failure)
		case rulebook.IsTransient(failure):
			err = cmp.Or[error](err, requeue(time.Second))
		case !errors.As(failure, new(waiting)) && !overrideFailed(failure):
			err = errors.New(batch.redact(failure))
			c.Events.Warning("SyncWorkFailed", err.Error(), hub.BindingObject(binding), hub.TemplateSubject(binding))
		}
	}
	if rulebook.IsTransient(batch.unavailable) {
		err = cmp.Or[error](err, requeue(time.Second))
	}
	if written && len(failures) == 0 {
		c.Events.Success("SyncWorkSucceed", "Wrote its Works", hub.BindingObject(binding), hub.TemplateSubject(binding))
	}
	return complete, err
}

// runsShare reports whether a Work, however old its content, has no replicas to take over from another member.
func runsShare(work *workv1alpha1.Work, share schedule.Share) bool {
	if work == nil || !work.DeletionTimestamp.IsZero() {
		return false
	}
	replicas, err := strconv.Atoi(work.Annotations[v1alpha1.ReplicasAnnotation])
	return err == nil && replicas >= int(share.Replicas)
}

// hasRun reports whether a Work's member has been seen to have its object.
func hasRun(work *workv1alpha1.Work) bool {
	return work != nil && slices.ContainsFunc(work.Status.ManifestStatuses, func(s workv1alpha1.ManifestStatus) bool {
		return s.Health != workv1alpha1.ResourceUnknown
	})
}

func (c *Controller) control(ctx context.Context, binding *hub.Binding, work *workv1alpha1.Work, cluster string) (written bool, err error) {
	return hub.PutWork(ctx, c.Hub.Client, work, func(work *workv1alpha1.Work) error {
		render.Control(work, binding, cluster)
		return render.StopRuns(work, binding, cluster)
	})
}
