package templates

import (
	"context"
	"errors"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

// Find returns the templates of a kind with a namespace and name. An empty string matches all.
// A kind that is not served has no templates. An error means that they are not known.
func (t *Templates) Find(ctx context.Context, where names.Ref) ([]metav1.Object, error) {
	// Get fails if the cache cannot be trusted.
	kind, _, err := t.Get(ctx, where)
	if errors.Is(err, ErrNotServed) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var found []metav1.Object
	for _, object := range kind.Select(where.Namespace, where.Name) {
		found = append(found, object)
	}
	return found, nil
}

// Deleted reports whether a template is deleted, is being deleted, or has gone with its kind. An empty UID matches any.
func (t *Templates) Deleted(ctx context.Context, ref names.Ref, uid types.UID) (bool, error) {
	deleted := func(template *dynamiccache.Object) bool {
		return template == nil || !template.DeletionTimestamp.IsZero() || uid != "" && template.UID != uid
	}
	kind, template, err := t.Get(ctx, ref)
	if errors.Is(err, ErrNotServed) {
		return true, nil
	}
	if err == nil && !deleted(template) {
		// The cache of templates may lag behind the watch that showed the deletion of the binding or Work.
		template, err = kind.Fetch(ctx, ref.Namespace, ref.Name)
	}
	return err == nil && deleted(template), err
}

// DeletedFor is Deleted for the template that a Work was made from. It is false for a Work that was written by hand.
func (t *Templates) DeletedFor(ctx context.Context, work *workv1alpha1.Work) (bool, error) {
	if work.Annotations[v1alpha1.RevisionAnnotation] == "" || len(work.Spec.Workload.Manifests) != 1 {
		return false, nil
	}
	manifest, err := render.ParseHead(work.Spec.Workload.Manifests[0])
	if err != nil {
		return false, err
	}
	return t.Deleted(ctx, names.RefOf(manifest), types.UID(manifest.GetAnnotations()[workv1alpha2.ResourceTemplateUIDAnnotation]))
}
