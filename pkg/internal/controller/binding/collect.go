package binding

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub"
)

// collectAfter gives Kubernetes' garbage collector its turn, so that a binding is not deleted twice.
const collectAfter = 2 * time.Second

// collect deletes the binding of a template that is gone. The garbage collector does that too, but it takes up
// to 30 s to learn of a new kind, and never collects for a kind that is removed before then.
// unread is why the template could not be read.
func (c *Controller) collect(ctx context.Context, s *subject, unread error) error {
	binding := s.stored
	var owner *metav1.OwnerReference
	if binding != nil && binding.DeletionTimestamp.IsZero() {
		owner = metav1.GetControllerOfNoCopy(binding)
	}
	// With no owner it was orphaned on purpose.
	if owner == nil || owner.UID != binding.Spec.Resource.UID || s.template != nil && s.template.UID == owner.UID {
		c.deleted.Delete(s.ref)
		c.collecting.Stop(s.ref, c.Hub.Clock.Now())
		return nil
	}
	if left := collectAfter - c.collecting.Start(s.ref, c.Hub.Clock.Now()); left > 0 {
		return requeue(left)
	}
	// An empty cache proves nothing. Either the deletion was seen, or the hub must confirm it.
	if seen, _ := c.deleted.Get(s.ref); seen != owner.UID {
		if unread != nil {
			return nil
		}
		live, err := s.kind.Fetch(ctx, s.ref.Namespace, s.ref.Name)
		if err != nil || live != nil && live.UID == owner.UID {
			return err
		}
	}
	err := c.Hub.Client.Delete(ctx, hub.BindingObject(binding), client.Preconditions{UID: &binding.UID, ResourceVersion: &binding.ResourceVersion})
	return client.IgnoreNotFound(err)
}

func ownedByAnother(binding *hub.Binding, template types.UID) bool {
	owner := metav1.GetControllerOfNoCopy(binding)
	return owner != nil && owner.UID != template
}
