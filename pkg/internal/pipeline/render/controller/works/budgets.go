package works

import (
	"context"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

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

// watchBudgets queues a budget when one of its workloads gets other shares or other labels.
func (c *Controller) watchBudgets(ctx context.Context, queue *loop.Loop[client.ObjectKey]) error {
	c.Templates.Listen(func(change dynamiccache.Change) {
		// A new workload counts too, because its binding may have reached its own cache first.
		if templates.Edited(change) {
			queue.Recheck(c.budgets.counting(change.Old)...)
			queue.Recheck(c.budgets.counting(change.New)...)
		}
	})
	return c.Hub.Bindings.Watch(ctx, func(e loop.Event[*hub.Binding]) {
		ref := names.TemplateOf(e.Object.Spec.Resource)
		if !e.Edited() || len(c.budgets.byNamespace.Find(ref.Namespace)) == 0 {
			return
		}
		// A budget that has failed to read this kind tries again by itself.
		if kind, err := c.Templates.Kind(ref.GroupKind()); err == nil {
			for _, workload := range kind.Select(ref.Namespace, ref.Name) {
				queue.EnqueueEvent(e.Initial, c.budgets.counting(workload)...)
			}
		}
	})
}

// loadWorkloads adds to the input of a budget the workloads whose Pods it may count, or says why they are not known.
func (l *lookups) loadWorkloads() *names.Blocked {
	in := l.in
	if in.Ref().GroupKind() != interpreter.DisruptionBudget {
		return nil
	}
	// This comes before the reads, so that a change in between is not missed.
	l.c.budgets.remember(client.ObjectKeyFromObject(in.Binding), interpreter.BudgetSelector(in.Template))
	neighbours, err := l.Neighbours()
	if err == nil {
		in.Workloads, err = render.Workloads(neighbours, l.get)
	}
	if err != nil {
		return blockedBy(render.ReasonFailed, err)
	}
	return nil
}
