// Package withdrawal judges the Works that were deleted with no reason recorded. It either allows the deletion to reach
// the member, or undoes it: the Work is deleted, its objects stay in the member, and the Work is created again.
package withdrawal

import (
	"context"
	"errors"
	"maps"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/templates"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
)

// Controller reconciles deleted Works.
type Controller struct {
	Hub       *hub.View
	Events    *events.Recorder
	Templates *templates.Templates

	// undone has the Works that are to be created again. That may have to wait until their namespace and CRD are back.
	undone syncmap.Map[client.ObjectKey, *workv1alpha1.Work]
}

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (loop.Runner, error) {
	queue := loop.New[client.ObjectKey]("withdrawal", 4, c.Hub.Clock)
	retryUndone := func() { queue.Enqueue(c.undone.Keys(func(*workv1alpha1.Work) bool { return true })...) }
	return queue.Runner(c.reconcile), errors.Join(
		loop.Watch(ctx, c.Hub.Cache, &corev1.Namespace{}, func(e loop.Event[*corev1.Namespace]) {
			if _, execution := names.ClusterOf(e.Object.Name); execution && e.Created {
				retryUndone()
			}
		}),
		loop.Watch(ctx, c.Hub.Cache, &apiextensionsv1.CustomResourceDefinition{}, func(e loop.Event[*apiextensionsv1.CustomResourceDefinition]) {
			if e.Object.Name == hub.WorkCRD {
				retryUndone()
			}
		}),
		loop.Watch(ctx, c.Hub.Cache, &workv1alpha1.Work{}, func(e loop.Event[*workv1alpha1.Work]) {
			key := client.ObjectKeyFromObject(e.Object)
			if _, undone := c.undone.Get(key); e.Deleted && undone || !e.Deleted && e.Edited() && unjudged(e.Object) {
				queue.Enqueue(key)
			}
		}),
		// In pull mode the reason for a deletion must be recorded on the Work. In push mode it may have been left out.
		loop.Watch(ctx, c.Hub.Cache, &clusterv1alpha1.Cluster{}, func(e loop.Event[*clusterv1alpha1.Cluster]) {
			if e.Old == nil || e.New == nil || e.Old.Spec.SyncMode == e.New.Spec.SyncMode {
				return
			}
			works, _ := c.Hub.Works.InCluster(ctx, e.Object.Name)
			for _, work := range works {
				if unjudged(work) {
					queue.Enqueue(client.ObjectKeyFromObject(work))
				}
			}
		}))
}

func unjudged(work *workv1alpha1.Work) bool {
	return !work.DeletionTimestamp.IsZero() && controllerutil.ContainsFinalizer(work, names.WorkFinalizer) && order.Withdrawal(work, nil) == ""
}

func (c *Controller) reconcile(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
	member, _ := names.ClusterOf(key.Namespace)
	cluster, err := c.Hub.Clusters.Get(ctx, member)
	if err != nil {
		return reconcile.Result{}, err
	}
	if cluster != nil && order.Dismissed(cluster) {
		c.undone.Delete(key)
		return reconcile.Result{}, nil
	}
	work := &workv1alpha1.Work{}
	if err := c.Hub.Client.Get(ctx, key, work, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	if unjudged(work) {
		if err := c.judge(ctx, work, cluster); errors.Is(err, dynamiccache.ErrNotSynced) {
			return loop.RequeueAfter(time.Second), nil
		} else if client.IgnoreNotFound(err) != nil {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{}, c.restore(ctx, key, cluster)
}

func (c *Controller) judge(ctx context.Context, work *workv1alpha1.Work, cluster *clusterv1alpha1.Cluster) error {
	deleted, err := c.Templates.DeletedFor(ctx, work)
	// In push mode the member's controllers can see that the template is gone, so no reason has to be written.
	if err != nil || deleted && cluster != nil && !bootstrap.Pulls(cluster) {
		return err
	}
	why := v1alpha1.WithdrawDeleted
	if !deleted {
		if why, err = c.intent(ctx, work); err != nil {
			return err
		}
	} else if space := (&corev1.Namespace{}); c.Hub.Cache.Get(ctx, client.ObjectKey{Name: work.Namespace}, space) == nil && space.DeletionTimestamp != nil {
		why = "" // The agent's role is deleted with the namespace, so it can remove the objects only once both are back.
	}
	_, err = hub.PutWork(ctx, c.Hub.Client, work, func(work *workv1alpha1.Work) error {
		names.Annotate(work, v1alpha1.WithdrawAnnotation, why)
		if why == "" {
			controllerutil.RemoveFinalizer(work, names.WorkFinalizer)
		}
		return nil
	})
	if err == nil && why == "" {
		c.undone.Set(client.ObjectKeyFromObject(work), work)
	}
	return err
}

// intent says why someone wants a Work's objects removed although no template was deleted. It is empty if nobody does.
func (c *Controller) intent(ctx context.Context, work *workv1alpha1.Work) (why string, err error) {
	why = v1alpha1.WithdrawDeleted
	if work.Annotations[v1alpha1.RevisionAnnotation] != "" {
		if placed, err := c.placed(ctx, work); placed || err != nil {
			return "", err
		}
		why = v1alpha1.WithdrawMoved
	}
	withCRD, crdErr := hub.CRDDeleted(ctx, c.Hub.Live, hub.WorkCRD)
	withNamespace, namespaceErr := hub.NamespaceDeleted(ctx, c.Hub.Live, work.Namespace)
	if err := errors.Join(crdErr, namespaceErr); withCRD || withNamespace || err != nil {
		return "", err
	}
	return why, nil
}

// placed reports whether a controller still decides if a generated Work should exist.
func (c *Controller) placed(ctx context.Context, work *workv1alpha1.Work) (bool, error) {
	if key, bound := names.BindingOf(work); bound {
		binding, err := hub.GetBinding(ctx, c.Hub.Client, key)
		return binding != nil || work.Annotations[v1alpha1.UnboundAnnotation] != "", err
	}
	var namespace corev1.Namespace
	err := c.Hub.Cache.Get(ctx, client.ObjectKey{Name: hub.SoleManifest(work).Name}, &namespace)
	return err == nil && claim.AutoPropagated(&namespace, c.Hub.RunsWorkloads()), client.IgnoreNotFound(err)
}

// restore creates a Work again as it was. The controller that wrote it could do that only if the object is still placed and can be rendered.
func (c *Controller) restore(ctx context.Context, key client.ObjectKey, cluster *clusterv1alpha1.Cluster) error {
	old, undone := c.undone.Get(key)
	if !undone {
		return nil
	}
	work := &workv1alpha1.Work{Spec: old.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: key.Namespace, Name: key.Name, Labels: maps.Clone(old.Labels), Annotations: maps.Clone(old.Annotations),
		OwnerReferences: old.OwnerReferences, Finalizers: []string{names.WorkFinalizer},
	}}
	if _, bound := names.BindingOf(work); bound {
		// Its binding may be deleted before the Work is back. If the binding stays, it removes this mark.
		names.Annotate(work, v1alpha1.UnboundAnnotation, "true")
	}
	err := c.Hub.Client.Create(ctx, work.DeepCopy())
	if apierrors.IsAlreadyExists(err) {
		if err = c.Hub.Live.Get(ctx, key, work); err == nil && work.UID == old.UID {
			return nil // Another finalizer keeps the old Work. Its deletion queues this key.
		}
	}
	if err != nil && cluster != nil {
		return err
	}
	c.undone.Delete(key)
	if cluster != nil {
		c.Events.Warning("DeletionUndone", "A Work was deleted while its objects were still wanted. They were left in the member, and the Work was made again", cluster)
	}
	return nil
}
