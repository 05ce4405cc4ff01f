package works

import (
	"context"
	"errors"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/claim"
	"github.com/navarch-io/navarch/pkg/internal/depend"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/rulebook"
	"github.com/navarch-io/navarch/pkg/internal/volume"
)

// finalize does not wait for the Works to vanish, so a member that is down does not hold up the template's successor.
func (c *Controller) finalize(ctx context.Context, binding *hub.Binding, existing map[string]*workv1alpha1.Work) error {
	if !controllerutil.ContainsFinalizer(binding, names.FinalizerOf(binding)) {
		return c.collect(ctx, client.ObjectKeyFromObject(binding), existing)
	}
	if err := errors.Join(c.release(ctx, binding, existing), c.releaseRollout(ctx, binding)); rulebook.IsTransient(err) {
		return requeue(time.Second)
	} else if err != nil {
		if !loop.IsConflict(err) {
			c.Events.Warning("CleanupWorkFailed", err.Error(), hub.BindingObject(binding))
		}
		return err
	}
	controllerutil.RemoveFinalizer(binding, names.FinalizerOf(binding))
	return client.IgnoreNotFound(c.Hub.Client.Update(ctx, hub.BindingObject(binding)))
}

// release deletes a deleted binding's Works, or leaves them for the binding that will take its place.
func (c *Controller) release(ctx context.Context, binding *hub.Binding, existing map[string]*workv1alpha1.Work) error {
	if len(existing) == 0 {
		return nil
	}
	ref := names.TemplateOf(binding.Spec.Resource)
	deleted, err := c.Templates.Deleted(ctx, ref, binding.Spec.Resource.UID)
	if err != nil {
		return err
	}
	why, stays := v1alpha1.WithdrawDeleted, false
	if !deleted {
		why = v1alpha1.WithdrawMoved
		if stays, err = c.madeAgain(ctx, binding); err != nil {
			return err
		}
	}
	for member, work := range existing {
		preserve := binding.Spec.PreserveResourcesOnDeletion
		if depend.Preserved(binding, member) {
			preserve = new(true)
		}
		if kept := !deleted && !stays && volume.Stores(ref.GroupKind()); stays || kept {
			_, err = hub.PutWork(ctx, c.Hub.Client, work, func(work *workv1alpha1.Work) error {
				names.Annotate(work, v1alpha1.UnboundAnnotation, "true")
				if kept {
					names.Annotate(work, v1alpha1.KeptAnnotation, "true")
				}
				return nil
			})
		} else {
			err = c.withdraw(ctx, work, why, preserve)
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// madeAgain reports whether another binding will take a deleted one's place, provided that its template stands.
func (c *Controller) madeAgain(ctx context.Context, binding *hub.Binding) (bool, error) {
	if claim.MarkOn(binding).Held() || len(binding.Spec.RequiredBy) > 0 && depend.Attached(binding) {
		return true, nil
	}
	return hub.CRDDeleted(ctx, c.Hub.Live, hub.BindingCRD(binding))
}

// releaseRollout deletes the rollout of a binding that nothing replaces, which its template would otherwise keep.
func (c *Controller) releaseRollout(ctx context.Context, binding *hub.Binding) error {
	staged, err := hub.GetRollout(ctx, c.Hub.Client, client.ObjectKeyFromObject(binding))
	if staged == nil || !metav1.IsControlledBy(staged, binding) {
		return err
	}
	if again, err := c.madeAgain(ctx, binding); again || err != nil {
		return err
	}
	return client.IgnoreNotFound(c.Hub.Client.Delete(ctx, staged, client.Preconditions{UID: &staged.UID}))
}

// collect deletes the Works that have outlived their binding once their template is deleted too, or a kept one has no data left.
func (c *Controller) collect(ctx context.Context, key client.ObjectKey, existing map[string]*workv1alpha1.Work) error {
	for _, work := range existing {
		if work.Annotations[v1alpha1.UnboundAnnotation] == "" || !work.DeletionTimestamp.IsZero() {
			continue
		}
		c.sought.add(key, hub.SoleManifest(work))
		deleted, err := c.Templates.DeletedFor(ctx, work)
		switch {
		case rulebook.IsTransient(err):
			return requeue(time.Second)
		case deleted:
			err = c.withdraw(ctx, work, v1alpha1.WithdrawDeleted, work.Spec.PreserveResourcesOnDeletion)
		case volume.NothingKept(work):
			err = c.withdraw(ctx, work, v1alpha1.WithdrawMoved, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
