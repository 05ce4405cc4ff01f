// Package taint writes to each Cluster what its conditions lead to: the taints of ClusterTaintPolicies, the actions of Remedies,
// and whether failover from it is stopped.
package taint

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	remedyv1alpha1 "github.com/karmada-io/api/remedy/v1alpha1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/metrics"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

// wholeFleet is the key under which the outage is measured. No Cluster has that name.
const wholeFleet = ""

// Controller reconciles Clusters by name.
type Controller struct {
	Hub    *hub.View
	Events *events.Recorder

	queue *loop.Loop[string]
	// failback is set once any policy asks for failback. Until then the history of a Cluster's taints is not written.
	failback atomic.Bool
	// outage is the latest measurement. Only the reconcile of wholeFleet uses it.
	outage availability.Outage
}

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (loop.Runner, error) {
	c.queue = loop.New[string]("taint", 4, c.Hub.Clock)
	err := errors.Join(
		loop.Watch(ctx, c.Hub.Cache, &clusterv1alpha1.Cluster{}, func(e loop.Event[*clusterv1alpha1.Cluster]) {
			if e.Edited() || !slices.Equal(e.Old.Status.RemedyActions, e.New.Status.RemedyActions) || !equality.Semantic.DeepEqual(e.Old.Status.Conditions, e.New.Status.Conditions) {
				c.queue.Enqueue(e.Object.Name, wholeFleet)
			}
		}),
		loop.Watch(ctx, c.Hub.Cache, &policyv1alpha1.ClusterTaintPolicy{}, func(loop.Event[*policyv1alpha1.ClusterTaintPolicy]) { c.enqueueAll(ctx) }),
		loop.Watch(ctx, c.Hub.Cache, &remedyv1alpha1.Remedy{}, func(loop.Event[*remedyv1alpha1.Remedy]) { c.enqueueAll(ctx) }),
		c.Hub.Policies.Watch(ctx, func(e loop.Event[*claim.Policy]) {
			if e.Object.Annotations[v1alpha1.FailbackAfterAnnotation] != "" && !c.failback.Swap(true) {
				c.enqueueAll(ctx)
			}
		}))
	return c.queue.Runner(c.reconcile), err
}

func (c *Controller) enqueueAll(ctx context.Context) {
	c.queue.Enqueue(c.Hub.Clusters.Names(ctx)...)
}

func (c *Controller) reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	if name == wholeFleet {
		return c.measure(ctx)
	}
	var cluster clusterv1alpha1.Cluster
	if err := c.Hub.Client.Get(ctx, client.ObjectKey{Name: name}, &cluster); err != nil || !cluster.DeletionTimestamp.IsZero() {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return reconcile.Result{}, client.IgnoreNotFound(errors.Join(c.writeTaints(ctx, &cluster), c.writeStatus(ctx, &cluster)))
}

// measure updates the outage, and reports when failover stops and resumes.
func (c *Controller) measure(ctx context.Context) (reconcile.Result, error) {
	fleet, err := c.Hub.Clusters.List(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	was := c.outage
	c.outage = availability.OutageOf(fleet, c.Hub.Clock.Now())
	switch {
	case c.outage.Suspect() && !was.Suspect():
		metrics.FailoverStopped.Set(1)
		log.FromContext(ctx).Info("Stopping evictions, as most members look down at once", "down", c.outage.Down, "of", c.outage.Of)
	case !c.outage.Suspect() && was.Suspect():
		metrics.FailoverStopped.Set(0)
		log.FromContext(ctx).Info("Resuming evictions")
	}
	if c.outage != was && (was.Suspect() || c.outage.Suspect()) {
		c.enqueueAll(ctx)
	}
	if !c.outage.Until.IsZero() {
		return loop.RequeueAfter(c.outage.Until.Sub(c.Hub.Clock.Now())), nil
	}
	return reconcile.Result{}, nil
}

// writeTaints applies the ClusterTaintPolicies, and updates cluster to the stored result.
func (c *Controller) writeTaints(ctx context.Context, cluster *clusterv1alpha1.Cluster) error {
	var policies policyv1alpha1.ClusterTaintPolicyList
	if err := c.Hub.Cache.List(ctx, &policies, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	want := cluster.DeepCopy()
	availability.ApplyTaints(want, policies.Items, c.Hub.Clock.Now())
	if c.failback.Load() || want.Annotations[v1alpha1.TaintHistoryAnnotation] != "" {
		availability.RecordHistory(want, c.Hub.Clock.Now())
	}
	if equality.Semantic.DeepEqual(want.Spec.Taints, cluster.Spec.Taints) && loop.SameMetadata(want, cluster) {
		return nil
	}
	if err := hub.UpdateTaints(ctx, c.Hub.Client, c.Events, want, cluster.Spec.Taints, "By the ClusterTaintPolicies, the taints are now"); err != nil {
		return err
	}
	*cluster = *want
	return nil
}

func (c *Controller) writeStatus(ctx context.Context, cluster *clusterv1alpha1.Cluster) error {
	var remedies remedyv1alpha1.RemedyList
	if err := c.Hub.Cache.List(ctx, &remedies, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	var outage availability.Outage
	if availability.Evicts(cluster) {
		fleet, err := c.Hub.Clusters.List(ctx)
		if err != nil {
			return err
		}
		outage = availability.OutageOf(fleet, c.Hub.Clock.Now())
	}
	status, before := &cluster.Status, cluster.Status.DeepCopy()
	status.RemedyActions = availability.RemedyActions(cluster, remedies.Items)
	message := fmt.Sprintf("%s. If this member is really lost, run `navarch drain %s`", outage, cluster.Name)
	if !outage.Shields(cluster) {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionFailoverStopped)
	} else if meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: v1alpha1.ConditionFailoverStopped, Status: metav1.ConditionTrue, Reason: "MostMembersDown", Message: message,
	}) {
		c.Events.Warning("FailoverStopped", message, cluster)
	}
	if equality.Semantic.DeepEqual(before, status) {
		return nil
	}
	return c.Hub.Client.Status().Update(ctx, cluster)
}
