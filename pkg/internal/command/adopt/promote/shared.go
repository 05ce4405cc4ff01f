package promote

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency"
)

// shared maps each dependency of the member's other workloads to one workload that uses it. Those must not be promoted: the hub deletes a
// dependency when none of its own workloads needs it, which would break the others.
func (p *promotion) shared(ctx context.Context) (map[names.Ref]names.Ref, error) {
	users, roots := map[names.Ref]names.Ref{}, map[types.UID]*unstructured.Unstructured{}
	// Pods cover workloads of every kind. The other kinds cover workloads that have no Pod at the moment.
	for _, kind := range []schema.GroupKind{interpreter.Pod, interpreter.Deployment, interpreter.StatefulSet, interpreter.DaemonSet, interpreter.CronJob, interpreter.Ingress} {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind.WithVersion("v1"))
		if err := p.member.List(ctx, list, client.InNamespace(p.ref.Namespace)); err != nil {
			return nil, fmt.Errorf("looking for others that use its dependencies: %w", p.member.Explain(err))
		}
		for _, object := range hub.Pointers(list.Items) {
			root, err := p.rootOf(ctx, object, roots)
			if err != nil {
				return nil, p.member.Explain(err)
			}
			if names.RefOf(root) == p.ref || root.GetAnnotations()[v1alpha1.HubAnnotation] == p.identity.ID {
				continue
			}
			for _, reference := range interpreter.Dependencies(object) {
				users[dependency.Where(reference)] = names.RefOf(root)
			}
		}
	}
	return users, nil
}

// rootOf follows an object's controllers as far as they exist. known has the answers so far, by the controller's UID.
func (p *promotion) rootOf(ctx context.Context, object *unstructured.Unstructured, known map[types.UID]*unstructured.Unstructured) (_ *unstructured.Unstructured, err error) {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil {
		return object, nil
	}
	if known[owner.UID] == nil {
		// The entry is set first, so that a cycle of owners ends.
		known[owner.UID] = object
		above := &unstructured.Unstructured{}
		above.SetGroupVersionKind(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind))
		if err := p.member.Get(ctx, client.ObjectKey{Namespace: object.GetNamespace(), Name: owner.Name}, above); err != nil {
			return object, client.IgnoreNotFound(err)
		}
		known[owner.UID], err = p.rootOf(ctx, above, known)
	}
	return known[owner.UID], err
}
