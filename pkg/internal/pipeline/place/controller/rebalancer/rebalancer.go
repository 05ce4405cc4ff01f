// Package rebalancer carries out WorkloadRebalancers, by having the bindings that they list placed afresh.
package rebalancer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1alpha1 "github.com/karmada-io/api/apps/v1alpha1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

type (
	rebalancer = appsv1alpha1.WorkloadRebalancer
	workload   = appsv1alpha1.ObjectReference
	observed   = appsv1alpha1.ObservedWorkload
)

// Controller reconciles WorkloadRebalancers.
type Controller struct {
	Hub    *hub.View
	Events *events.Recorder
}

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (loop.Runner, error) {
	queue := loop.New[string]("rebalancer", 1, c.Hub.Clock)
	return queue.Runner(c.reconcile), loop.WatchEdits(ctx, c.Hub.Cache, &rebalancer{}, func(e loop.Event[*rebalancer]) {
		queue.EnqueueEvent(e.Initial, e.Object.Name)
	})
}

func (c *Controller) reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	r := &rebalancer{}
	if err := c.Hub.Client.Get(ctx, client.ObjectKey{Name: name}, r); err != nil || !r.DeletionTimestamp.IsZero() {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	before := r.Status.DeepCopy()
	r.Status.ObservedWorkloads = entries(r)
	var failures []error
	for i, entry := range r.Status.ObservedWorkloads {
		if entry.Result == "" {
			result, err := c.trigger(ctx, r, entry.Workload)
			r.Status.ObservedWorkloads[i], failures = result, append(failures, err)
		}
	}
	failure := errors.Join(failures...)
	switch {
	case failure != nil:
		r.Status.FinishTime = nil
		if !loop.IsConflict(failure) {
			c.Events.Warning("RebalanceFailed", failure.Error(), r)
		}
	case r.Status.FinishTime == nil || !slices.Equal(before.ObservedWorkloads, r.Status.ObservedWorkloads):
		r.Status.FinishTime = new(metav1.NewTime(c.Hub.Clock.Now()))
		fallthrough
	default:
		r.Status.ObservedGeneration = r.Generation
	}
	if !equality.Semantic.DeepEqual(before, &r.Status) {
		if err := c.Hub.Client.Status().Update(ctx, r); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
	}
	if failure != nil {
		return reconcile.Result{}, failure
	}
	return c.expire(ctx, r)
}

// entries returns a status entry for each listed workload, and for each that was triggered before it left the list.
func entries(r *rebalancer) []observed {
	all := map[workload]observed{}
	for _, w := range r.Spec.Workloads {
		all[w] = observed{Workload: w}
	}
	for _, entry := range r.Status.ObservedWorkloads {
		if _, listed := all[entry.Workload]; listed || entry.Result == appsv1alpha1.RebalanceSuccessful {
			all[entry.Workload] = entry
		}
	}
	return slices.SortedFunc(maps.Values(all), func(x, y observed) int {
		a, b := x.Workload, y.Workload
		return cmp.Or(cmp.Compare(a.APIVersion, b.APIVersion), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

// trigger raises a binding's rescheduleTriggeredAt, once for each rebalancer.
func (c *Controller) trigger(ctx context.Context, r *rebalancer, w workload) (observed, error) {
	ref := names.NewRef(schema.FromAPIVersionAndKind(w.APIVersion, w.Kind).GroupKind(), w.Namespace, w.Name)
	binding, _, err := hub.FindBinding(ctx, c.Hub.Client, ref)
	switch {
	case err != nil:
	case binding == nil || !binding.DeletionTimestamp.IsZero():
		return observed{Workload: w, Result: appsv1alpha1.RebalanceFailed, Reason: appsv1alpha1.RebalanceObjectNotFound}, nil
	case binding.Annotations[v1alpha1.RebalancerAnnotation] != string(r.UID):
		patch, at := client.MergeFrom(hub.BindingObject(binding.DeepCopy())), r.CreationTimestamp
		// Only a new value triggers a placement, and times are in whole seconds.
		if last := binding.Spec.RescheduleTriggeredAt; last != nil && !last.Before(&at) {
			at = metav1.NewTime(last.Add(time.Second))
		}
		binding.Spec.RescheduleTriggeredAt = &at
		names.Annotate(binding, v1alpha1.RebalancerAnnotation, string(r.UID))
		err = c.Hub.Client.Patch(ctx, hub.BindingObject(binding), patch)
	}
	if err != nil {
		return observed{Workload: w}, fmt.Errorf("triggering %s: %w", ref, err)
	}
	return observed{Workload: w, Result: appsv1alpha1.RebalanceSuccessful}, nil
}

// expire deletes a finished rebalancer when its time is up, unless it has been edited meanwhile.
func (c *Controller) expire(ctx context.Context, r *rebalancer) (reconcile.Result, error) {
	if r.Spec.TTLSecondsAfterFinished == nil {
		return reconcile.Result{}, nil
	}
	if left := time.Duration(*r.Spec.TTLSecondsAfterFinished)*time.Second - c.Hub.Clock.Since(r.Status.FinishTime.Time); left > 0 {
		return loop.RequeueAfter(left), nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(c.Hub.Client.Delete(ctx, r, client.Preconditions{UID: &r.UID, ResourceVersion: &r.ResourceVersion}))
}
