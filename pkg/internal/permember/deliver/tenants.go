package deliver

import (
	"context"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"k8s.io/utils/ptr"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/navarch-io/navarch/pkg/internal/catalog"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
)

var (
	errEmptying = errors.New("objects in it are still being withdrawn")
	errFound    = errors.New("found one")
)

// tenantOf names an object that would be deleted along with a Namespace or CRD although nobody asked for that.
// It is empty only if the member has shown that there is none.
func (d deliverer) tenantOf(ctx context.Context, holder *mirror.Object) (string, error) {
	snapshot, err := d.Catalog.Refresh(ctx, 0)
	if err != nil {
		return "", err
	}
	isNamespace := holder.Ref.GroupKind() == interpret.Namespace
	for _, failed := range snapshot.Failed {
		if isNamespace || strings.HasSuffix(holder.Name, "."+failed.Group) {
			return "whatever the unreachable API " + failed.String() + " holds", nil
		}
	}
	var emptying error
	for _, versions := range snapshot.Kinds {
		resource, namespace := versions[0], ""
		if isNamespace {
			namespace = holder.Name
		}
		if !resource.Manageable || isNamespace && !resource.Namespaced || !isNamespace && resource.GroupResource().String() != holder.Name {
			continue
		}
		tenant, err := d.firstTenant(ctx, resource, namespace, isNamespace)
		switch {
		case errors.Is(err, errEmptying):
			emptying = err
		case apierrors.IsForbidden(err):
			return "any " + resource.GroupResource().String() + ", which Navarch may not list,", nil
		case err != nil || tenant != "":
			return tenant, err
		}
	}
	return "", emptying
}

func (d deliverer) firstTenant(ctx context.Context, resource catalog.Resource, namespace string, skipOwned bool) (tenant string, err error) {
	if resource.Kind == "Event" || resource.Kind == "Endpoints" {
		return "", nil
	}
	var emptying error
	list := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return d.Metadata.Resource(resource.GroupVersionResource).Namespace(namespace).List(ctx, options)
	})
	err = list.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		object := item.(*metav1.PartialObjectMetadata)
		ref := names.NewRef(resource.GroupVersionKind().GroupKind(), object.Namespace, object.Name)
		// An owned object goes or stays with its owner, which is judged in its turn.
		if !object.DeletionTimestamp.IsZero() || skipOwned && len(object.OwnerReferences) > 0 || madeByKubernetes(ref) {
			return nil
		}
		if name := object.Annotations[workv1alpha2.WorkNameAnnotation]; name != "" {
			work, err := d.Work(ctx, name)
			if err != nil {
				return err
			}
			if work != nil && !work.DeletionTimestamp.IsZero() && !ptr.Deref(work.Spec.PreserveResourcesOnDeletion, false) &&
				render.Owner(object, work, d.Hub.Hub) == render.Ours {
				emptying = errEmptying
				return nil
			}
		}
		tenant = ref.String()
		return errFound
	})
	if err != nil && tenant == "" && !apierrors.IsNotFound(err) {
		return "", fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
	}
	if tenant != "" {
		return tenant, nil
	}
	return "", emptying
}

func madeByKubernetes(ref names.Ref) bool {
	return ref.GroupKind() == interpret.ServiceAccount && ref.Name == "default" || ref.Kind == "ConfigMap" && ref.Name == "kube-root-ca.crt"
}
