// Package tenancy marks the Works whose depends-on leaves a namespace that may have a tenant. A member cannot tell who wrote it.
package tenancy

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/ledger"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/order"
)

// Controller reconciles Works. It never takes a mark off: a tenant may have gone, or have edited the annotation, while their copy stays.
type Controller struct {
	Hub *hub.View

	// shared has each namespace in which a RoleBinding has been seen. Without one, only users with rights everywhere can write there.
	shared sync.Map
	// reaching has the namespace of each Work that has been seen to depend on something outside it.
	reaching ledger.Map[client.ObjectKey, string]
}

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (loop.Runner, error) {
	queue := loop.New[client.ObjectKey]("tenancy", 2, c.Hub.Clock)
	roleBindings := &metav1.PartialObjectMetadata{}
	roleBindings.SetGroupVersionKind(rbacv1.SchemeGroupVersion.WithKind("RoleBinding"))
	return queue.Runner(c.reconcile), errors.Join(
		loop.Watch(ctx, c.Hub.Cache, roleBindings, func(e loop.Event[*metav1.PartialObjectMetadata]) {
			if _, known := c.shared.LoadOrStore(e.Object.Namespace, true); !known {
				queue.Enqueue(c.reaching.Keys(func(namespace string) bool { return namespace == e.Object.Namespace })...)
			}
		}),
		loop.Watch(ctx, c.Hub.Cache, &workv1alpha1.Work{}, func(e loop.Event[*workv1alpha1.Work]) {
			key := client.ObjectKeyFromObject(e.Object)
			if e.Deleted {
				c.reaching.Delete(key)
			} else if namespace := reachesOutOf(e); namespace != "" {
				c.reaching.Set(key, namespace)
				queue.Enqueue(key)
			}
		}))
}

// reachesOutOf names the namespace that an unmarked Work's depends-on leaves, if it does. One written by hand is an administrator's.
func reachesOutOf(e loop.Event[*workv1alpha1.Work]) string {
	work := e.New
	depends := func(m workv1alpha1.Manifest) bool { return bytes.Contains(m.Raw, []byte(v1alpha1.DependsOnAnnotation)) }
	if !e.Edited() || work.Annotations[v1alpha1.RevisionAnnotation] == "" || work.Annotations[v1alpha1.TenantAnnotation] != "" ||
		!slices.ContainsFunc(work.Spec.Workload.Manifests, depends) {
		return ""
	}
	for _, node := range order.Nodes(work) {
		for _, prerequisite := range node.After {
			if !order.MayHold(node.Ref, prerequisite, nil) {
				return order.Home(node.Ref)
			}
		}
	}
	return ""
}

func (c *Controller) reconcile(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
	namespace, reaching := c.reaching.Get(key)
	if _, shared := c.shared.Load(namespace); !reaching || !shared {
		return reconcile.Result{}, nil
	}
	var work workv1alpha1.Work
	err := c.Hub.Client.Get(ctx, key, &work)
	if err == nil {
		_, err = hub.PutWork(ctx, c.Hub.Client, &work, func(work *workv1alpha1.Work) error {
			names.Annotate(work, v1alpha1.TenantAnnotation, "true")
			return nil
		})
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}
