// Package bindingstatus adds up the status of a binding's Works, and writes the result on the binding (binding.go) and on its template (template.go).
// It is the only writer of both. It keeps working if the controllers that deliver fail or hang.
package bindingstatus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/templates"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/aggregate"
)

// workers is high because each makes two writes in a row, while a worker that writes Works makes its writes in parallel. On a
// saturated hub the controller with more requests in flight gets more done, so deliveries slow down before status falls behind.
const workers = 32

// Controller reconciles both kinds of binding.
type Controller struct {
	Hub       *hub.View
	Events    *events.Recorder
	Templates *templates.Templates
	Outcomes  *hub.Outcomes

	queue *loop.Loop[client.ObjectKey]
	// debouncer times every write. reportDebouncer times the longer wait for reports that are on their way.
	debouncer, reportDebouncer *loop.Debouncer[client.ObjectKey]
	// scripted has the last write of each template whose kind has scripts or a schema of its own.
	scripted syncmap.Map[client.ObjectKey, templateWrite]
}

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (loop.Runner, error) {
	queue := loop.New[client.ObjectKey]("status", workers, c.Hub.Clock).ByNamespace(hub.TenantOf).UrgentIf(c.Hub.Bindings.Urgent(ctx))
	c.queue, c.debouncer = queue, loop.NewDebouncer[client.ObjectKey](c.Hub.Clock, c.Hub.Debounce)
	c.reportDebouncer = loop.NewDebouncer[client.ObjectKey](c.Hub.Clock, reportDebounce(c.Hub.Debounce))
	unbound := loop.New[workv1alpha2.ObjectReference]("unbound", 2, c.Hub.Clock)
	c.Outcomes.Scheduled.Listen(func(key client.ObjectKey) { queue.Enqueue(key) })
	c.Outcomes.Unwritten.Listen(func(key client.ObjectKey) { queue.Enqueue(key) })
	c.Templates.Listen(func(change dynamiccache.Change) {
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
			if e.Initial || !e.Edited() && availability.Unreachable(e.Old) == availability.Unreachable(e.New) {
				return
			}
			bindings, _ := c.Hub.Bindings.List(ctx)
			for _, binding := range bindings {
				if mentions(binding, e.Object.Name) {
					queue.Enqueue(client.ObjectKeyFromObject(binding))
				}
			}
		}))
	return loop.Together(queue.Runner(c.reconcile), unbound.Runner(c.clearTemplate)), err
}

func mentions(binding *hub.Binding, cluster string) bool {
	return names.IsTarget(&binding.Spec, cluster) ||
		slices.ContainsFunc(binding.Status.AggregatedStatus, func(item workv1alpha2.AggregatedStatusItem) bool { return item.ClusterName == cluster })
}

func (c *Controller) reconcile(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
	binding, err := hub.GetBinding(ctx, c.Hub.Client, key)
	if err != nil {
		return reconcile.Result{}, err
	}
	if binding == nil || !binding.DeletionTimestamp.IsZero() {
		c.endWait(key)
		c.scripted.Delete(key)
		c.Outcomes.Scheduled.Delete(key)
		c.Outcomes.Unwritten.Delete(key)
		return reconcile.Result{}, nil
	}
	fleet, err := c.fleet(ctx, binding)
	if err != nil {
		return reconcile.Result{}, err
	}
	items, reports := aggregate.Binding(binding, fleet)
	if wait := c.delay(binding, fleet, reports); wait > 0 {
		return loop.RequeueAfter(wait), nil
	}

	// Each of the two is written even if the other fails.
	bindingErr := c.writeBinding(ctx, binding, c.statusOf(binding, fleet, items))
	result, templateErr := retryIfTransient(c.writeTemplate(ctx, binding, fleet.Rollout, reports))
	if err := errors.Join(bindingErr, templateErr); err != nil {
		return reconcile.Result{}, err
	}
	c.endWait(key)
	return result, nil
}

// recordWrite sends the event for a status write, and returns its error.
func (c *Controller) recordWrite(object client.Object, err error) error {
	switch {
	case err == nil:
		c.Events.Success("AggregateStatusSucceed", "Wrote the members' status", object)
		return nil
	case !loop.IsConflict(err):
		c.Events.Warning("AggregateStatusFailed", err.Error(), object)
	}
	return fmt.Errorf("writing status: %w", err)
}

// reportDebounce is the wait for reports that are on their way. While nothing is queued it is ten idle periods, which is one second by default.
func reportDebounce(options loop.DebounceOptions) loop.DebounceOptions {
	return loop.DebounceOptions{Idle: min(10*options.Idle, options.Max), Max: options.Max}
}

// delay returns how long the status of a binding and its template waits, or zero. The aim is one write, when all members have reported.
func (c *Controller) delay(binding *hub.Binding, fleet aggregate.Fleet, reports []aggregate.Report) time.Duration {
	key := client.ObjectKeyFromObject(binding)
	mayWait := !c.queue.IsUrgent(key)
	reportsQueued := mayWait && c.Hub.Reports.Queued(key.Namespace) > 0
	queued := reportsQueued || mayWait && c.Hub.Deliveries.Queued(key.Namespace) > 0
	awaited := slices.ContainsFunc(reports, func(r aggregate.Report) bool { return r.Awaited })
	heard := slices.ContainsFunc(reports, func(r aggregate.Report) bool { return !r.Awaited || r.Status != nil })
	isNew := len(binding.Status.AggregatedStatus) == 0
	if isNew && queued && awaited && !heard {
		// A new binding that is still in the queues has nothing to show, so its wait has not begun. The first report will enqueue it.
		c.endWait(key)
		return 2 * c.Hub.Debounce.Max
	}
	// A Work's first report that waits for deliveries is in no queue, and members notice at different times that the queues are empty.
	// So a new binding treats such a report as queued. An older binding does not, as under steady edits it would always have one.
	reporting := mayWait && c.reporting(fleet)
	wait, waitForReports := c.debouncer.Delay(key, false), c.reportDebouncer.Delay(key, queued || isNew && awaited && reporting)
	if awaited || reportsQueued || reporting {
		return waitForReports
	}
	return wait
}

// reporting reports whether the status of any of the Works is about to be replaced. It cannot see what agents are about to write.
func (c *Controller) reporting(fleet aggregate.Fleet) bool {
	for _, work := range fleet.Works {
		if version, _ := c.Hub.Reporting.Get(work.UID); version == work.ResourceVersion {
			return true
		}
	}
	return false
}

func (c *Controller) endWait(key client.ObjectKey) {
	c.debouncer.Done(key)
	c.reportDebouncer.Done(key)
}
