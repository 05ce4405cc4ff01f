package works

import (
	"cmp"
	"context"
	"errors"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/templates"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

// budgets has the selectors of the PodDisruptionBudgets that have bindings, so that a change of a workload can queue
// those that count its Pods. It fills again after a restart. The zero value is ready.
type budgets struct {
	byNamespace syncmap.Index[client.ObjectKey, string]
	selectors   syncmap.Map[client.ObjectKey, labels.Selector]
}

func (b *budgets) remember(binding client.ObjectKey, selector labels.Selector) {
	b.selectors.Set(binding, selector)
	b.byNamespace.Add(binding, binding.Namespace)
}

func (b *budgets) forget(binding client.ObjectKey) {
	b.byNamespace.Remove(binding)
	b.selectors.Delete(binding)
}

// counting returns the bindings of the budgets that select the Pods of an object, which may be nil.
func (b *budgets) counting(object *dynamiccache.Object) (bindings []client.ObjectKey) {
	if object == nil || !interpreter.MayHaveReplicas(object.Ref.GroupKind()) {
		return nil
	}
	near := b.byNamespace.Find(object.Namespace)
	if len(near) == 0 {
		return nil
	}
	podLabels := interpreter.PodLabels(object.UnpackFor(interpreter.BuiltIn(object.Ref.GroupKind())))
	for _, binding := range near {
		if selector, known := b.selectors.Get(binding); known && selector.Matches(podLabels) {
			bindings = append(bindings, binding)
		}
	}
	return bindings
}

// watchBudgets queues a budget when one of its workloads gets other shares, replicas or labels.
func (c *Controller) watchBudgets(ctx context.Context, queue *loop.Loop[client.ObjectKey]) error {
	c.Templates.Listen(func(change dynamiccache.Change) {
		// A new workload counts too, because its binding may have reached its own cache first.
		if templates.Edited(change) {
			queue.Recheck(c.budgets.counting(change.Old)...)
			queue.Recheck(c.budgets.counting(change.New)...)
		}
	})
	return errors.Join(
		c.Hub.Bindings.Watch(ctx, func(e loop.Event[*hub.Binding]) {
			if e.Edited() {
				queue.EnqueueEvent(e.Initial, c.budgetsOf(names.TemplateOf(e.Object.Spec.Resource))...)
			}
		}),
		loop.Watch(ctx, c.Hub.Cache, &workv1alpha1.Work{}, func(e loop.Event[*workv1alpha1.Work]) {
			overridden := func(work *workv1alpha1.Work) string {
				return cmp.Or(work, &workv1alpha1.Work{}).Annotations[v1alpha1.OverriddenReplicasAnnotation]
			}
			if overridden(e.Old) != overridden(e.New) {
				queue.EnqueueEvent(e.Initial, c.budgetsOf(hub.SoleManifest(e.Object))...)
			}
		}))
}

// budgetsOf returns the bindings of the budgets that may count a workload's Pods. Without its template, that is all in its namespace.
func (c *Controller) budgetsOf(workload names.Ref) []client.ObjectKey {
	near := c.budgets.byNamespace.Find(workload.Namespace)
	if len(near) == 0 || !interpreter.MayHaveReplicas(workload.GroupKind()) {
		return nil
	}
	if kind, err := c.Templates.Kind(workload.GroupKind()); err == nil {
		if found := kind.Select(workload.Namespace, workload.Name); len(found) > 0 {
			return c.budgets.counting(found[0])
		}
	}
	return near
}

// loadWorkloads adds to the input of a budget the workloads whose Pods it may count, or says why they are not known.
func (l *lookups) loadWorkloads() *names.Blocked {
	in := l.in
	if in.Ref().GroupKind() != interpreter.DisruptionBudget {
		return nil
	}
	selector := interpreter.BudgetSelector(in.Template)
	// This comes before the reads, so that a change in between is not missed.
	l.c.budgets.remember(client.ObjectKeyFromObject(in.Binding), selector)
	neighbours, err := l.Neighbours()
	if err == nil {
		in.Workloads, err = render.WorkloadReader{Template: l.get, Works: func(binding *hub.Binding) (map[string]*workv1alpha1.Work, error) {
			return hub.WorksOf(l.ctx, l.c.Hub.Cache, client.ObjectKeyFromObject(binding))
		}}.Selected(selector, neighbours)
	}
	if err != nil {
		return blockedBy(render.ReasonFailed, err)
	}
	return nil
}
