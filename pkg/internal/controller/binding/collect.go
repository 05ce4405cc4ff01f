package binding

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/ledger"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/names"
)

// gcGracePeriod lets Kubernetes' garbage collector go first, so that a binding is not deleted twice.
const gcGracePeriod = 2 * time.Second

// collector deletes the bindings of templates that are gone. The garbage collector does that too, but it takes up
// to 30 s to learn of a new kind, and it never collects for a kind that is removed before then.
type collector struct {
	Hub *hub.View
	// deleted has the UID of each template whose deletion the watch has shown, until its binding is gone too.
	deleted ledger.Map[names.Ref, types.UID]
	waiting ledger.Stopwatch[names.Ref]
}

// collect deletes a template's binding, which may be nil, if its owner is gone.
func (c *collector) collect(ctx context.Context, t *template, binding *hub.Binding) (reconcile.Result, error) {
	var owner *metav1.OwnerReference
	if binding != nil && binding.DeletionTimestamp.IsZero() {
		owner = metav1.GetControllerOfNoCopy(binding)
	}
	// A binding with no owner was orphaned on purpose.
	if owner == nil || owner.UID != binding.Spec.Resource.UID || t.cached != nil && t.cached.UID == owner.UID {
		c.deleted.Delete(t.ref)
		c.waiting.Stop(t.ref, c.Hub.Clock.Now())
		return reconcile.Result{}, nil
	}
	if left := gcGracePeriod - c.waiting.Start(t.ref, c.Hub.Clock.Now()); left > 0 {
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
	err := c.Hub.Client.Delete(ctx, hub.BindingObject(binding), client.Preconditions{UID: &binding.UID, ResourceVersion: &binding.ResourceVersion})
	return reconcile.Result{}, client.IgnoreNotFound(err)
}
