package binding

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
)

// gcGracePeriod lets Kubernetes' garbage collector go first, so that a binding is not deleted twice.
// It starts again whenever the garbage collector deletes a binding of the same kind, because it will then get to the others too.
const gcGracePeriod = 2 * time.Second

// collector deletes the bindings of templates that are gone. The garbage collector does that too, but it takes up
// to 30 s to learn of a new kind, and it never collects for a kind that is removed before then.
type collector struct {
	Hub *hub.View
	// deleted has the UID of each template whose deletion the watch has shown, until its binding is gone too.
	deleted syncmap.Map[names.Ref, types.UID]
	waiting syncmap.Stopwatch[names.Ref]
	// lastCollected is when the garbage collector last deleted a waiting binding, by the kind of its template.
	lastCollected syncmap.Map[schema.GroupKind, time.Time]
}

// observeDeletion is called when the watch shows that a template's binding is deleted.
func (c *collector) observeDeletion(ref names.Ref) {
	now := c.Hub.Clock.Now()
	if _, wasWaiting := c.waiting.Stop(ref, now); wasWaiting {
		c.lastCollected.Set(ref.GroupKind(), now)
	}
}

// collect deletes a template's binding, which may be nil, if its owner is gone.
func (c *collector) collect(ctx context.Context, t *template, binding *hub.Binding) (reconcile.Result, error) {
	now := c.Hub.Clock.Now()
	var owner *metav1.OwnerReference
	if binding != nil && binding.DeletionTimestamp.IsZero() {
		owner = metav1.GetControllerOfNoCopy(binding)
	}
	// A binding with no owner was orphaned on purpose.
	if owner == nil || owner.UID != binding.Spec.Resource.UID || t.cached != nil && t.cached.UID == owner.UID {
		c.deleted.Delete(t.ref)
		c.waiting.Stop(t.ref, now)
		return reconcile.Result{}, nil
	}
	collected, _ := c.lastCollected.Get(t.ref.GroupKind())
	if left := gcGracePeriod - min(c.waiting.Start(t.ref, now), now.Sub(collected)); left > 0 {
		return loop.RequeueAfter(left), nil
	}
	// An empty cache proves nothing. Either the watch has shown the deletion, or the hub must confirm it.
	if seen, _ := c.deleted.Get(t.ref); seen != owner.UID {
		if t.readErr != nil {
			return reconcile.Result{}, nil
		}
		live, err := t.kind.Fetch(ctx, t.ref.Namespace, t.ref.Name)
		if err != nil || live != nil && live.UID == owner.UID {
			return reconcile.Result{}, err
		}
	}
	// Our own deletion must not count as one by the garbage collector.
	c.waiting.Stop(t.ref, now)
	err := c.Hub.Client.Delete(ctx, hub.BindingObject(binding), client.Preconditions{UID: &binding.UID, ResourceVersion: &binding.ResourceVersion})
	return reconcile.Result{}, client.IgnoreNotFound(err)
}
