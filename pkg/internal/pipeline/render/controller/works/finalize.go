package works

import (
	"context"
	"errors"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

// finalize releases a deleted binding. It does not wait for the Works to be gone, so that a member that is down
// does not delay a new template of the same name.
func (c *Controller) finalize(ctx context.Context, binding *hub.Binding, works map[string]*workv1alpha1.Work) error {
	if !controllerutil.ContainsFinalizer(binding, names.FinalizerOf(binding)) {
		return c.collect(ctx, client.ObjectKeyFromObject(binding), works)
	}
	if err := errors.Join(c.release(ctx, binding, works), c.releaseRollout(ctx, binding)); err != nil {
		if !loop.IsConflict(err) && !registry.IsTransient(err) {
			c.Events.Warning("CleanupWorkFailed", err.Error(), hub.BindingObject(binding))
		}
		return err
	}
	controllerutil.RemoveFinalizer(binding, names.FinalizerOf(binding))
	return client.IgnoreNotFound(c.Hub.Client.Update(ctx, hub.BindingObject(binding)))
}

// release deletes a deleted binding's Works, or leaves them for the binding that will take its place.
func (c *Controller) release(ctx context.Context, binding *hub.Binding, works map[string]*workv1alpha1.Work) error {
	if len(works) == 0 {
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
	for member, work := range works {
		preserve := binding.Spec.PreserveResourcesOnDeletion
		if dependency.Preserved(binding, member) {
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
			_, err = c.carryOut(ctx, render.Withdraw(work, why, preserve))
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// madeAgain reports whether another binding will take a deleted one's place, provided that its template still exists.
func (c *Controller) madeAgain(ctx context.Context, binding *hub.Binding) (bool, error) {
	if claim.MarkOn(binding).Held() || len(binding.Spec.RequiredBy) > 0 && dependency.Attached(binding) {
		return true, nil
	}
	return hub.CRDDeleted(ctx, c.Hub.Live, hub.BindingCRD(binding))
}

// releaseRollout deletes the rollout of a binding that nothing replaces, because the template, its other owner, would keep it alive.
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

// collect looks after the Works whose binding is gone. It deletes one when its template is deleted too, or when it was kept for data that no longer exists.
func (c *Controller) collect(ctx context.Context, key client.ObjectKey, works map[string]*workv1alpha1.Work) error {
	for _, work := range works {
		if work.Annotations[v1alpha1.UnboundAnnotation] == "" || !work.DeletionTimestamp.IsZero() {
			continue
		}
		c.dependencies.Add(key, hub.SoleManifest(work))
		deleted, err := c.Templates.DeletedFor(ctx, work)
		switch {
		case registry.IsTransient(err):
			return err
		case deleted:
			_, err = c.carryOut(ctx, render.Withdraw(work, v1alpha1.WithdrawDeleted, work.Spec.PreserveResourcesOnDeletion))
		case volume.NothingKept(work):
			_, err = c.carryOut(ctx, render.Withdraw(work, v1alpha1.WithdrawMoved, nil))
		case err == nil:
			// The writer may have to mark it as a tenant's.
			_, err = c.writer.Write(ctx, work, work.DeepCopy())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// deleteIfVacated deletes the binding of a dependency that nothing needs, once no member has a copy left to remove or to keep.
func (c *Controller) deleteIfVacated(ctx context.Context, binding *hub.Binding, works map[string]*workv1alpha1.Work) error {
	if binding.Annotations[v1alpha1.VacatedAnnotation] == "" || !dependency.Vacant(binding) {
		return nil
	}
	for _, work := range works {
		if work.DeletionTimestamp.IsZero() || work.Annotations[v1alpha1.WithdrawAnnotation] == "" {
			return nil // The next change of this Work queues the binding.
		}
	}
	return client.IgnoreNotFound(c.Hub.Client.Delete(ctx, hub.BindingObject(binding), client.Preconditions{UID: &binding.UID, ResourceVersion: &binding.ResourceVersion}))
}
