// Package lifecycle gives each Cluster its execution namespace, its health taints and any agent's rights, and sees it out of the fleet.
package lifecycle

import (
	"context"
	"errors"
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
	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/removal"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// Controller reconciles Clusters by name.
type Controller struct {
	Hub    *hub.View
	Events *events.Recorder
	// Brake may delay a Cluster's deletion. Its period is added to the time that an agent gets to withdraw its Works.
	Brake removal.Brake
	// rights has, by Cluster, the inputs from which its agent's rights were last written.
	rights syncmap.Map[string, string]
	// notices has the version of each leaving Cluster for which its agent was last given the rights to withdraw.
	notices syncmap.Map[string, string]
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
	namespace, err := loop.Peek[corev1.Namespace](ctx, c.Hub.Client, client.ObjectKey{Name: names.ExecutionNamespace(name)})
	if err != nil {
		return reconcile.Result{}, err
	}
	var cluster clusterv1alpha1.Cluster
	if err := c.Hub.Client.Get(ctx, client.ObjectKey{Name: name}, &cluster); err != nil {
		if !apierrors.IsNotFound(err) {
			return reconcile.Result{}, err
		}
		c.rights.Delete(name)
		if err := c.revoke(ctx, name); err != nil || namespace == nil || namespace.DeletionTimestamp.IsZero() {
			return reconcile.Result{}, err
		}
		// The Cluster was removed by force, so no controller is left to withdraw its Works.
		return reconcile.Result{}, c.abandonWorks(ctx, name)
	}
	if !cluster.DeletionTimestamp.IsZero() {
		return c.remove(ctx, &cluster, namespace)
	}
	err = c.reconcileSpec(ctx, &cluster)
	if namespace != nil {
		// The rights are written even if the update failed, because a member's own status writes could make it conflict for ever.
		result, rightsErr := c.reconcileRights(ctx, &cluster, namespace)
		return result, errors.Join(err, rightsErr)
	} else if err != nil {
		return reconcile.Result{}, err
	}
	namespace = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: names.ExecutionNamespace(name), Labels: map[string]string{names.SystemLabel: "true"}}}
	if err := client.IgnoreAlreadyExists(c.Hub.Client.Create(ctx, namespace)); err != nil {
		c.Events.Warning("CreateExecutionSpaceFailed", err.Error(), &cluster)
		return reconcile.Result{}, err
	}
	c.Events.Success("CreateExecutionSpaceSucceed", "Created the namespace "+namespace.Name, &cluster)
	return reconcile.Result{}, nil
}

func (c *Controller) reconcileSpec(ctx context.Context, cluster *clusterv1alpha1.Cluster) error {
	taints := scheduler.Taints(cluster)
	for i, taint := range taints {
		isHealth := taint.Key == clusterv1alpha1.TaintClusterNotReady || taint.Key == clusterv1alpha1.TaintClusterUnreachable
		if taint.TimeAdded == nil && (isHealth || taint.Effect == corev1.TaintEffectNoExecute) {
			taints[i].TimeAdded = new(metav1.NewTime(c.Hub.Clock.Now()))
		}
	}
	before := cluster.Spec.Taints
	cluster.Spec.Taints = taints
	if !controllerutil.AddFinalizer(cluster, names.ClusterFinalizer) && equality.Semantic.DeepEqual(before, taints) {
		return nil
	}
	return hub.UpdateTaints(ctx, c.Hub.Client, c.Events, cluster, before, "The taints are now")
}

// remove takes the finalizer off a Cluster once its execution namespace is gone and no binding lists it.
func (c *Controller) remove(ctx context.Context, cluster *clusterv1alpha1.Cluster, namespace *corev1.Namespace) (reconcile.Result, error) {
	if !controllerutil.ContainsFinalizer(cluster, names.ClusterFinalizer) {
		return reconcile.Result{}, nil
	}
	if !order.Dismissed(cluster) {
		// If the Cluster is deleted along with its CRD, nobody has asked the member to leave. Its Works stay, for when it is joined again.
		if deleted, err := hub.CRDDeleted(ctx, c.Hub.Live, hub.ClusterCRD); err != nil {
			return reconcile.Result{}, err
		} else if deleted {
			return reconcile.Result{}, c.removeFinalizer(ctx, cluster)
		}
	}
	placed, err := c.stillPlaced(ctx, cluster, namespace)
	if err != nil {
		return reconcile.Result{}, err
	}
	if !placed && namespace != nil && mayWithdraw(cluster) && !order.Dismissed(cluster) {
		names.Annotate(cluster, v1alpha1.WithdrawAnnotation, "true")
		return reconcile.Result{}, c.Hub.Client.Update(ctx, cluster)
	}
	if bootstrap.Pulls(cluster) {
		if result, err := c.dismissAgent(ctx, cluster, namespace, placed); err != nil || !result.IsZero() {
			return result, err
		}
	} else if placed {
		return loop.RequeueAfter(250 * time.Millisecond), nil
	}
	if namespace != nil {
		if err := c.deleteNamespace(ctx, cluster, namespace); err != nil {
			return reconcile.Result{}, c.warn("RemoveExecutionSpaceFailed", err, cluster)
		}
		return loop.RequeueAfter(time.Second), nil
	}
	bindings, err := c.Hub.Bindings.List(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	for _, binding := range bindings {
		if binding.DeletionTimestamp.IsZero() && binding.Spec.TargetContains(cluster.Name) {
			return loop.RequeueAfter(200 * time.Millisecond), nil
		}
	}
	c.Events.Success("RemoveExecutionSpaceSucceed", "Removed the namespace "+names.ExecutionNamespace(cluster.Name), cluster)
	return reconcile.Result{}, c.removeFinalizer(ctx, cluster)
}

// warn returns err, and records it as an event unless it is nil or a conflict.
func (c *Controller) warn(reason string, err error, cluster *clusterv1alpha1.Cluster) error {
	if err != nil && !loop.IsConflict(err) {
		c.Events.Warning(reason, err.Error(), cluster)
	}
	return err
}

func (c *Controller) removeFinalizer(ctx context.Context, cluster *clusterv1alpha1.Cluster) error {
	controllerutil.RemoveFinalizer(cluster, names.ClusterFinalizer)
	return client.IgnoreNotFound(c.Hub.Client.Update(ctx, cluster))
}

// stillPlaced reports whether bindings have copies in a leaving member that they have yet to remove. They do that
// in dependency order, after any replacement is healthy, and when the brake allows. All other Works are removed after those.
func (c *Controller) stillPlaced(ctx context.Context, cluster *clusterv1alpha1.Cluster, namespace *corev1.Namespace) (bool, error) {
	if namespace == nil || !namespace.DeletionTimestamp.IsZero() || !mayWithdraw(cluster) || cluster.Annotations[v1alpha1.UnjoinAnnotation] == v1alpha1.UnjoinKeep {
		return false, nil
	}
	works, worksErr := c.Hub.Works.InCluster(ctx, cluster.Name)
	bindings, err := c.Hub.Bindings.List(ctx)
	copies, now := removal.CopiesOf(works, bindings), c.Hub.Clock.Now()
	for _, placed := range copies {
		if removal.ByBinding(placed, cluster.Name) {
			return true, nil
		}
	}
	return len(c.Brake.Holds(removal.Pending(cluster, works, copies, now), cluster, now)) > 0, errors.Join(worksErr, err)
}

func (c *Controller) deleteNamespace(ctx context.Context, cluster *clusterv1alpha1.Cluster, namespace *corev1.Namespace) error {
	if namespace.DeletionTimestamp.IsZero() {
		// The namespace is deleted first, so that no Work can be added. The Works are deleted here, as Kubernetes would wait five seconds.
		if err := hub.DeleteExecutionNamespace(ctx, c.Hub.Client, cluster.Name); err != nil {
			return err
		}
		if err := c.Hub.Live.DeleteAllOf(ctx, &workv1alpha1.Work{}, client.InNamespace(namespace.Name)); err != nil {
			return err
		}
	}
	if mayWithdraw(cluster) {
		return nil
	}
	return c.abandonWorks(ctx, cluster.Name)
}

// mayWithdraw reports whether to wait for a leaving member's Works to be withdrawn.
// `navarch unjoin` asks the user before it leaves objects behind. A plain delete cannot ask, so it waits only for a member that is ready.
func mayWithdraw(cluster *clusterv1alpha1.Cluster) bool {
	return meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady) || cluster.Annotations[v1alpha1.UnjoinAnnotation] != ""
}

func (c *Controller) abandonWorks(ctx context.Context, cluster string) error {
	works, err := c.Hub.Works.InCluster(ctx, cluster)
	if err != nil {
		return err
	}
	return hub.AbandonWorks(ctx, c.Hub.Client, works)
}
