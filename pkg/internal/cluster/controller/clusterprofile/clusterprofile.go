// Package clusterprofile publishes each member as a SIG Multicluster ClusterProfile.
package clusterprofile

import (
	"context"
	"errors"
	"fmt"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	inventory "sigs.k8s.io/cluster-inventory-api/apis/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

func init() { utilruntime.Must(inventory.AddToScheme(hub.Scheme)) }

// Controller reconciles ClusterProfiles by their member's name.
type Controller struct {
	Hub *hub.View
}

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (loop.Runner, error) {
	queue := loop.New[string]("profile", 2, c.Hub.Clock)
	err := loop.Watch(ctx, c.Hub.Cache, &inventory.ClusterProfile{}, func(e loop.Event[*inventory.ClusterProfile]) {
		if e.Object.Namespace == v1alpha1.SystemNamespace {
			queue.EnqueueEvent(e.Initial, e.Object.Name)
		}
	})
	// The CRD may be another program's, in a version that we do not know. That must not stop the manager.
	if meta.IsNoMatchError(err) {
		log.FromContext(ctx).Info("No ClusterProfiles are published, as the hub does not serve " + inventory.GroupVersion.String())
		return queue.Runner(c.reconcile), nil
	}
	return queue.Runner(c.reconcile), errors.Join(err,
		loop.Watch(ctx, c.Hub.Cache, &clusterv1alpha1.Cluster{}, func(e loop.Event[*clusterv1alpha1.Cluster]) {
			if e.Edited() || e.Old.Status.KubernetesVersion != e.New.Status.KubernetesVersion || health(e.Old) != health(e.New) {
				queue.EnqueueEvent(e.Initial, e.Object.Name)
			}
		}),
		c.Hub.Clusters.WatchSecrets(ctx, func(cluster string, initial bool) {
			if !initial {
				queue.Enqueue(cluster)
			}
		}))
}

func (c *Controller) reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	stored := &inventory.ClusterProfile{}
	if err := c.Hub.Client.Get(ctx, client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: name}, stored); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	exists := stored.UID != ""
	if exists && stored.Spec.ClusterManager.Name != manager {
		return reconcile.Result{}, nil
	}
	cluster, err := c.Hub.Clusters.Get(ctx, name)
	switch leaving := cluster == nil || !cluster.DeletionTimestamp.IsZero(); {
	case err != nil || leaving && !exists:
		return reconcile.Result{}, err
	case leaving:
		return reconcile.Result{}, client.IgnoreNotFound(c.Hub.Client.Delete(ctx, stored, client.Preconditions{UID: &stored.UID}))
	}
	secret, err := member.SecretOf(ctx, c.Hub.Live, cluster)
	if err != nil {
		return reconcile.Result{}, fmt.Errorf("reading the member's CA: %w", err)
	}

	wanted := publish(stored, cluster, []byte(member.SettingsOf(cluster, secret).CA))
	status := wanted.Status
	if !exists {
		err = c.Hub.Client.Create(ctx, wanted)
	} else if !equality.Semantic.DeepEqual(stored.ObjectMeta, wanted.ObjectMeta) || stored.Spec != wanted.Spec {
		err = c.Hub.Client.Update(ctx, wanted)
	}
	if err != nil || equality.Semantic.DeepEqual(stored.Status, status) {
		return reconcile.Result{}, err
	}
	wanted.Status = status
	return reconcile.Result{}, c.Hub.Client.Status().Update(ctx, wanted)
}
