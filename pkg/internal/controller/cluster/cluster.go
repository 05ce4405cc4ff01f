// Package cluster gives each Cluster its execution namespace, its health taints and any agent's rights, and sees it out of the fleet.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/enrol"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/ledger"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/order"
	"github.com/navarch-io/navarch/pkg/internal/removal"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/schedule"
)

// Controller reconciles Clusters by name.
type Controller struct {
	Hub *hub.View
	// Brake may hold a Cluster's deletion. Its agent gets that period on top of its notice.
	Brake removal.Brake
	// rights has, by Cluster, what its agent's rights were last made from.
	rights sync.Map
	// notices has the version of each leaving Cluster for which its agent was last given the rights to withdraw.
	notices ledger.Map[string, string]
}

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (loop.Runner, error) {
	queue := loop.New[string]("cluster", 4, c.Hub.Clock)
	err := errors.Join(
		loop.Watch(ctx, c.Hub.Cache, &clusterv1alpha1.Cluster{}, func(e loop.Event[*clusterv1alpha1.Cluster]) { queue.Enqueue(e.Object.Name) }),
		loop.Watch(ctx, c.Hub.Cache, &corev1.Namespace{}, func(e loop.Event[*corev1.Namespace]) {
			if name, ok := names.ClusterOf(e.Object.Name); ok {
				queue.Enqueue(name)
			}
		}))
	return queue.Runner(c.reconcile), err
}

func (c *Controller) reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	space := &corev1.Namespace{}
	if err := c.Hub.Client.Get(ctx, client.ObjectKey{Name: names.ExecutionNamespace(name)}, space); apierrors.IsNotFound(err) {
		space = nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	var cluster clusterv1alpha1.Cluster
	if err := c.Hub.Client.Get(ctx, client.ObjectKey{Name: name}, &cluster); err != nil {
		if !apierrors.IsNotFound(err) {
			return reconcile.Result{}, err
		}
		c.rights.Delete(name)
		if err := c.revoke(ctx, name); err != nil || space == nil || space.DeletionTimestamp.IsZero() {
			return reconcile.Result{}, err
		}
		// The Cluster was forced out, and nobody is left to withdraw its Works.
		return reconcile.Result{}, c.abandonWorks(ctx, name)
	}
	if !cluster.DeletionTimestamp.IsZero() {
		return c.remove(ctx, &cluster, space)
	}
	err := c.settleSpec(ctx, &cluster)
	if space != nil {
		// Rights do not wait for a write that a member's own reports could keep from succeeding.
		result, rightsErr := c.settleRights(ctx, &cluster, space)
		return result, errors.Join(err, rightsErr)
	} else if err != nil {
		return reconcile.Result{}, err
	}
	space = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: names.ExecutionNamespace(name), Labels: map[string]string{names.SystemLabel: "true"}}}
	if err := client.IgnoreAlreadyExists(c.Hub.Client.Create(ctx, space)); err != nil {
		c.Hub.Events.Warning("CreateExecutionSpaceFailed", err.Error(), &cluster)
		return reconcile.Result{}, err
	}
	c.Hub.Events.Success("CreateExecutionSpaceSucceed", "Created the namespace "+space.Name, &cluster)
	return reconcile.Result{}, nil
}

func (c *Controller) settleSpec(ctx context.Context, cluster *clusterv1alpha1.Cluster) error {
	taints := schedule.Taints(cluster)
	for i, taint := range taints {
		isHealth := taint.Key == clusterv1alpha1.TaintClusterNotReady || taint.Key == clusterv1alpha1.TaintClusterUnreachable
		if taint.TimeAdded == nil && (isHealth || taint.Effect == corev1.TaintEffectNoExecute) {
			taints[i].TimeAdded = new(metav1.Now())
		}
	}
	retainted := !equality.Semantic.DeepEqual(taints, cluster.Spec.Taints)
	if !controllerutil.AddFinalizer(cluster, names.ClusterFinalizer) && !retainted {
		return nil
	}
	cluster.Spec.Taints = taints
	err := c.Hub.Client.Update(ctx, cluster)
	switch {
	case !retainted || loop.IsConflict(err):
	case err != nil:
		c.Hub.Events.Warning("TaintClusterFailed", err.Error(), cluster)
	default:
		listed := make([]string, len(taints))
		for i, taint := range taints {
			listed[i] = taint.ToString()
		}
		c.Hub.Events.Success("TaintClusterSucceed", fmt.Sprintf("The taints are now %v", listed), cluster)
	}
	return err
}

// remove lets a Cluster go once its execution namespace has gone and no binding lists it.
func (c *Controller) remove(ctx context.Context, cluster *clusterv1alpha1.Cluster, space *corev1.Namespace) (reconcile.Result, error) {
	if !controllerutil.ContainsFinalizer(cluster, names.ClusterFinalizer) {
		return reconcile.Result{}, nil
	}
	if !order.Dismissed(cluster) {
		// If the Cluster goes with its CRD, nobody has asked the member to leave. Its Works stay for when it is joined again.
		if deleted, err := c.Hub.CRDDeleted(ctx, hub.ClusterCRD); err != nil {
			return reconcile.Result{}, err
		} else if deleted {
			return reconcile.Result{}, c.letGo(ctx, cluster)
		}
	}
	placed, err := c.stillPlaced(ctx, cluster, space)
	if err != nil {
		return reconcile.Result{}, err
	}
	if !placed && space != nil && mayWithdraw(cluster) && !order.Dismissed(cluster) {
		render.Annotate(cluster, v1alpha1.WithdrawAnnotation, "true")
		return reconcile.Result{}, c.Hub.Client.Update(ctx, cluster)
	}
	if enrol.Pulls(cluster) {
		if result, err := c.dismissAgent(ctx, cluster, space, placed); err != nil || !result.IsZero() {
			return result, err
		}
	} else if placed {
		return loop.RequeueAfter(250 * time.Millisecond), nil
	}
	if space != nil {
		if err := c.empty(ctx, cluster, space); err != nil {
			if !loop.IsConflict(err) {
				c.Hub.Events.Warning("RemoveExecutionSpaceFailed", err.Error(), cluster)
			}
			return reconcile.Result{}, err
		}
		return loop.RequeueAfter(time.Second), nil
	}
	bindings, err := c.Hub.Bindings(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	for _, binding := range bindings {
		if binding.DeletionTimestamp.IsZero() && binding.Spec.TargetContains(cluster.Name) {
			return loop.RequeueAfter(200 * time.Millisecond), nil
		}
	}
	c.Hub.Events.Success("RemoveExecutionSpaceSucceed", "Removed the namespace "+names.ExecutionNamespace(cluster.Name), cluster)
	return reconcile.Result{}, c.letGo(ctx, cluster)
}

func (c *Controller) letGo(ctx context.Context, cluster *clusterv1alpha1.Cluster) error {
	controllerutil.RemoveFinalizer(cluster, names.ClusterFinalizer)
	return client.IgnoreNotFound(c.Hub.Client.Update(ctx, cluster))
}

// stillPlaced reports whether bindings have copies in a leaving member that they have yet to remove. They do that
// in their order, after any replacement is healthy, and when the brake allows. Everything else goes after them.
func (c *Controller) stillPlaced(ctx context.Context, cluster *clusterv1alpha1.Cluster, space *corev1.Namespace) (bool, error) {
	if space == nil || !space.DeletionTimestamp.IsZero() || !mayWithdraw(cluster) || cluster.Annotations[v1alpha1.UnjoinAnnotation] == v1alpha1.UnjoinKeep {
		return false, nil
	}
	works, worksErr := c.Hub.WorksFor(ctx, cluster.Name)
	bindings, err := c.Hub.Bindings(ctx)
	copies, now := removal.CopiesOf(works, bindings), time.Now()
	for _, placed := range copies {
		if removal.ByBinding(placed, cluster.Name) {
			return true, nil
		}
	}
	return len(c.Brake.Holds(removal.Pending(cluster, works, copies, now), cluster, now)) > 0, errors.Join(worksErr, err)
}

func (c *Controller) empty(ctx context.Context, cluster *clusterv1alpha1.Cluster, space *corev1.Namespace) error {
	if space.DeletionTimestamp.IsZero() {
		// The namespace first, so that no Work is added. Kubernetes would take five seconds to start on the Works.
		if err := hub.DeleteExecutionNamespace(ctx, c.Hub.Client, cluster.Name); err != nil {
			return err
		}
		if err := c.Hub.Live.DeleteAllOf(ctx, &workv1alpha1.Work{}, client.InNamespace(space.Name)); err != nil {
			return err
		}
	}
	if mayWithdraw(cluster) {
		return nil
	}
	return c.abandonWorks(ctx, cluster.Name)
}

// mayWithdraw reports whether a leaving member's Works are waited for.
// `navarch unjoin` asks before it leaves objects behind; a plain delete has nobody to ask.
func mayWithdraw(cluster *clusterv1alpha1.Cluster) bool {
	return meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady) || cluster.Annotations[v1alpha1.UnjoinAnnotation] != ""
}

func (c *Controller) abandonWorks(ctx context.Context, cluster string) error {
	works, err := c.Hub.WorksFor(ctx, cluster)
	if err != nil {
		return err
	}
	return hub.AbandonWorks(ctx, c.Hub.Client, works)
}
