// Package status adds up Works' status on their binding and its template. It is the only writer of both,
// and needs nothing from the controllers that deliver but what they choose to post.
package status

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/aggregate"
	"github.com/navarch-io/navarch/pkg/internal/events"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/ledger"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/templates"
	"github.com/navarch-io/navarch/pkg/internal/volume"
)

// whileAwaited is how long a status write waits for the reports that members still owe.
const whileAwaited = time.Second

// Controller reconciles both kinds of binding.
type Controller struct {
	Hub       *hub.View
	Events    *events.Recorder
	Templates *templates.Templates
	Outcomes  *hub.Outcomes
	queue     *loop.Loop[client.ObjectKey]
	debouncer *loop.Debouncer[client.ObjectKey]
	awaiting  ledger.Stopwatch[client.ObjectKey]
	settled   ledger.Map[client.ObjectKey, settled]
}

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (loop.Runner, error) {
	queue := loop.New[client.ObjectKey]("status", 8, c.Hub.Clock).ByNamespace(hub.TenantOf).UrgentIf(c.Hub.Bindings.Urgent(ctx))
	c.queue, c.debouncer = queue, loop.NewDebouncer[client.ObjectKey](c.Hub.Clock, c.Hub.Debounce)
	unbound := loop.New[workv1alpha2.ObjectReference]("unbound", 2, c.Hub.Clock)
	c.Outcomes.Scheduled.Listen(func(key client.ObjectKey) { queue.Enqueue(key) })
	c.Outcomes.Unwritten.Listen(func(key client.ObjectKey) { queue.Enqueue(key) })
	c.Templates.Listen(func(change mirror.Change) {
		bindings, _ := c.Hub.Bindings.OfTemplate(ctx, change.Object().Ref)
		for _, binding := range bindings {
			queue.EnqueueEvent(change.Initial, client.ObjectKeyFromObject(binding))
		}
	})
	c.Hub.Rules.Listen(func(kind schema.GroupKind) {
		bindings, _ := c.Hub.Bindings.OfKind(ctx, kind)
		for _, binding := range bindings {
			queue.Recheck(client.ObjectKeyFromObject(binding))
		}
	})
	err := errors.Join(
		c.watchOverrides(ctx, queue),
		loop.Watch(ctx, c.Hub.Cache, &v1alpha1.StagedRollout{}, func(e loop.Event[*v1alpha1.StagedRollout]) {
			queue.EnqueueEvent(e.Initial, hub.RolloutBinding(client.ObjectKeyFromObject(e.Object)))
		}),
		c.Hub.Bindings.Watch(ctx, func(e loop.Event[*hub.Binding]) {
			queue.EnqueueEvent(e.Initial, client.ObjectKeyFromObject(e.Object))
			if e.Deleted {
				unbound.Enqueue(e.Object.Spec.Resource)
			}
		}),
		loop.Watch(ctx, c.Hub.Cache, &workv1alpha1.Work{}, func(e loop.Event[*workv1alpha1.Work]) {
			if binding, ok := names.BindingOf(e.Object); ok {
				queue.EnqueueEvent(e.Initial, binding)
			}
		}),
		loop.Watch(ctx, c.Hub.Cache, &clusterv1alpha1.Cluster{}, func(e loop.Event[*clusterv1alpha1.Cluster]) {
			if e.Initial || !e.Edited() && aggregate.Unreachable(e.Old) == aggregate.Unreachable(e.New) {
				return
			}
			bindings, _ := c.Hub.Bindings.List(ctx)
			for _, binding := range bindings {
				if mentions(binding, e.Object.Name) {
					queue.Enqueue(client.ObjectKeyFromObject(binding))
				}
			}
		}))
	return func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return queue.Run(ctx, withRequeue(c.reconcile)) })
		group.Go(func() error { return unbound.Run(ctx, withRequeue(c.clearTemplate)) })
		return group.Wait()
	}, err
}

func mentions(binding *hub.Binding, cluster string) bool {
	return names.IsTarget(&binding.Spec, cluster) ||
		slices.ContainsFunc(binding.Status.AggregatedStatus, func(item workv1alpha2.AggregatedStatusItem) bool { return item.ClusterName == cluster })
}

func (c *Controller) reconcile(ctx context.Context, key client.ObjectKey) error {
	if wait := c.debouncer.Delay(key, c.Hub.Deliveries.Queued(hub.TenantOf(key)) > 0 && !c.queue.IsUrgent(key)); wait > 0 {
		return requeue(wait)
	}
	binding, err := hub.GetBinding(ctx, c.Hub.Client, key)
	if err != nil {
		return err
	}
	if binding == nil || !binding.DeletionTimestamp.IsZero() {
		c.debouncer.Done(key)
		c.awaiting.Stop(key, c.Hub.Clock.Now())
		c.settled.Delete(key)
		c.Outcomes.Scheduled.Delete(key)
		c.Outcomes.Unwritten.Delete(key)
		return nil
	}
	fleet, err := c.fleet(ctx, binding)
	if err != nil {
		return err
	}
	items, reports := aggregate.Binding(binding, fleet)

	if slices.ContainsFunc(reports, func(r aggregate.Report) bool { return r.Awaited }) {
		if left := whileAwaited - c.awaiting.Start(key, c.Hub.Clock.Now()); left > 0 {
			return requeue(left)
		}
	}
	// Neither write waits for the other to succeed.
	if err := errors.Join(c.writeBinding(ctx, binding, c.statusOf(binding, fleet, items)), c.writeTemplate(ctx, binding, fleet.Rollout, reports)); err != nil {
		return err
	}
	c.debouncer.Done(key)
	c.awaiting.Stop(key, c.Hub.Clock.Now())
	return nil
}

func (c *Controller) fleet(ctx context.Context, binding *hub.Binding) (fleet aggregate.Fleet, err error) {
	key := client.ObjectKeyFromObject(binding)
	if unwritten, _ := c.Outcomes.Unwritten.Get(key); unwritten.UID == binding.UID {
		fleet.Unwritten = unwritten.Reasons
	}
	if fleet.Works, err = hub.WorksOf(ctx, c.Hub.Cache, key); err != nil {
		return fleet, err
	}
	if staged, err := hub.GetRollout(ctx, c.Hub.Cache, key); err != nil {
		return fleet, err
	} else if staged != nil && staged.Status.Phase != "" && metav1.IsControlledBy(staged, binding) {
		fleet.Rollout = &staged.Status
	}
	members := slices.Collect(maps.Keys(fleet.Works))
	for _, target := range names.Targets(&binding.Spec) {
		if fleet.Works[target.Name] == nil {
			members = append(members, target.Name)
		}
	}
	fleet.Clusters = make(map[string]*clusterv1alpha1.Cluster, len(members))
	for _, name := range members {
		if fleet.Clusters[name], err = c.Hub.Clusters.Get(ctx, name); err != nil {
			return fleet, err
		}
	}
	fleet.Outdated, err = c.outdated(ctx, binding, fleet)
	return fleet, err
}

func (c *Controller) statusOf(binding *hub.Binding, fleet aggregate.Fleet, items []workv1alpha2.AggregatedStatusItem) workv1alpha2.ResourceBindingStatus {
	status := binding.Status
	status.AggregatedStatus, status.Conditions = items, slices.Clone(status.Conditions)
	if verdict, _ := c.Outcomes.Scheduled.Get(client.ObjectKeyFromObject(binding)); verdict.UID == binding.UID {
		meta.SetStatusCondition(&status.Conditions, verdict.Condition)
		if generation := verdict.Condition.ObservedGeneration; verdict.Condition.Status == metav1.ConditionTrue && status.SchedulerObservedGeneration != generation {
			status.SchedulerObservedGeneration, status.LastScheduledTime = generation, new(metav1.Now())
			status.SchedulerObservedAffinityName = verdict.Affinity
		}
	}
	applied := aggregate.FullyApplied(binding, items)
	applied.Message = events.Clip(applied.Message)
	meta.SetStatusCondition(&status.Conditions, applied)
	setOrRemove(&status.Conditions, v1alpha1.ConditionTaintsTolerated, aggregate.Pending(fleet))
	setOrRemove(&status.Conditions, v1alpha1.ConditionRolledOut, aggregate.RolledOut(fleet))
	setOrRemove(&status.Conditions, v1alpha1.ConditionDrifted, aggregate.Drifted(fleet))
	setOrRemove(&status.Conditions, v1alpha1.ConditionVolumesBound, volume.BindingCondition(binding, fleet.Works))
	return status
}

func (c *Controller) writeBinding(ctx context.Context, binding *hub.Binding, status workv1alpha2.ResourceBindingStatus) (err error) {
	if !render.Same(binding.Status, status) {
		want := *binding
		want.Status = status
		err = c.announce(hub.BindingObject(binding), client.IgnoreNotFound(c.Hub.Client.Status().Update(ctx, hub.BindingObject(&want))))
	}
	return err
}

func setOrRemove(conditions *[]metav1.Condition, kind string, condition *metav1.Condition) {
	if condition == nil {
		meta.RemoveStatusCondition(conditions, kind)
		return
	}
	// The list of members is read back, so it must be whole.
	if kind != v1alpha1.ConditionVolumesBound {
		condition.Message = events.Clip(condition.Message)
	}
	meta.SetStatusCondition(conditions, *condition)
}

func (c *Controller) announce(object client.Object, err error) error {
	switch {
	case err == nil:
		c.Events.Success("AggregateStatusSucceed", "Wrote the members' status", object)
		return nil
	case !loop.IsConflict(err):
		c.Events.Warning("AggregateStatusFailed", err.Error(), object)
	}
	return fmt.Errorf("writing status: %w", err)
}
