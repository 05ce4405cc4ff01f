// Package quota enforces object-count quotas on a dedicated hub.
//
// The API server enforces the limits in a ResourceQuota's status. Kubernetes' own controller would fill in the status of
// every quota, including those that are only templates for members, so a dedicated hub does not run it.
package quota

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

const (
	// recountEvery corrects the usage after a creation that the API server charged and that then failed. Kubernetes uses the same period.
	recountEvery = 5 * time.Minute
	// recountAfter lets many deletions share one count.
	recountAfter = 500 * time.Millisecond
)

var quotaKind = schema.GroupKind{Kind: "ResourceQuota"}

// Controller writes the status of the hub's ResourceQuotas. The API server adds each new object to it by itself.
type Controller struct {
	Hub      *hub.View
	Kinds    *discovery.Catalog
	Metadata metadata.Interface

	queue    *loop.Loop[client.ObjectKey]
	lifetime context.Context
	mu       sync.Mutex
	// watches has the function that stops the watch of each kind that a quota counts.
	watches map[discovery.Resource]context.CancelFunc
}

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (loop.Runner, error) {
	c.queue = loop.New[client.ObjectKey]("quota", 2, c.Hub.Clock)
	if c.Hub.RunsWorkloads() {
		// Kubernetes' controller runs there, and templates count like any other object.
		return c.queue.Runner(c.reconcile), nil
	}
	c.lifetime, c.watches = ctx, map[discovery.Resource]context.CancelFunc{}
	return c.queue.Runner(c.reconcile), errors.Join(
		loop.Watch(ctx, c.Hub.Cache, &corev1.ResourceQuota{}, func(e loop.Event[*corev1.ResourceQuota]) {
			// A ResourceQuota has no generation.
			if e.Edited() || !equality.Semantic.DeepEqual(e.Old.Spec, e.New.Spec) {
				c.queue.EnqueueEvent(e.Initial, client.ObjectKeyFromObject(e.Object))
			}
		}),
		c.Hub.Bindings.Watch(ctx, func(e loop.Event[*hub.Binding]) {
			if ref := names.TemplateOf(e.Object.Spec.Resource); ref.GroupKind() == quotaKind && (e.Created || e.Deleted) {
				c.queue.EnqueueEvent(e.Initial, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name})
			}
		}))
}

// recount enqueues a namespace's quotas.
func (c *Controller) recount(ctx context.Context, namespace string) {
	var quotas corev1.ResourceQuotaList
	// The cache has synced, and the periodic count would correct any error.
	_ = c.Hub.Cache.List(ctx, &quotas, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	for i := range quotas.Items {
		c.queue.EnqueueAfter(recountAfter, client.ObjectKeyFromObject(&quotas.Items[i]))
	}
}

func (c *Controller) reconcile(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
	// Read before counting, so that the update fails if the API server has charged an object meanwhile.
	var quota corev1.ResourceQuota
	if err := c.Hub.Live.Get(ctx, key, &quota); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	c.queue.EnqueueAfter(recountEvery, key)
	template, err := c.isTemplate(ctx, &quota)
	if err != nil {
		return reconcile.Result{}, err
	}
	var status corev1.ResourceQuotaStatus
	if !template {
		if status, err = c.count(ctx, &quota); err != nil {
			return reconcile.Result{}, err
		}
	}
	if equality.Semantic.DeepEqual(status, quota.Status) {
		return reconcile.Result{}, nil
	}
	quota.Status = status
	return reconcile.Result{}, client.IgnoreNotFound(c.Hub.Live.Status().Update(ctx, &quota))
}

// isTemplate reports whether a quota is meant for members: it has a binding, or a policy is about to give it one.
func (c *Controller) isTemplate(ctx context.Context, quota *corev1.ResourceQuota) (bool, error) {
	ref := names.NewRef(quotaKind, quota.Namespace, quota.Name)
	if claim.Ineligible(ref, quota, false) != "" {
		return false, nil
	}
	bindings, bindingsErr := c.Hub.Bindings.OfTemplate(ctx, ref)
	policies, policiesErr := c.Hub.Policies.For(ctx, ref)
	policy := claim.Decide(claim.Template{Ref: ref, Versions: []string{"v1"}, Labels: quota.Labels}, claim.MarkOn(quota).Policy, policies)
	return len(bindings) > 0 || policy != nil, errors.Join(bindingsErr, policiesErr)
}
