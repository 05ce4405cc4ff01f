package deliver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/pager"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/catalog"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/ownership"
)

// stragglers is how long after a holder's Work the Works of its contents may be deleted.
// The hub's garbage collector takes them in no particular order.
const stragglers = 15 * time.Second

var errFound = errors.New("found one")

// census is one look at what a Namespace or CRD holds.
type census struct {
	deliverer
	kinds map[schema.GroupKind][]catalog.Resource
	// namespace is empty for a CRD.
	namespace string
	// patient is set while more of our objects may be about to go.
	patient bool
	// awaited is the first object of ours that was seen to be on its way out.
	awaited error
}

// tenantOf names an object that would be deleted along with a Work's Namespace or CRD although nobody asked for that.
// It is empty only if the member has shown that there is none.
func (d deliverer) tenantOf(ctx context.Context, holder *mirror.Object, work *workv1alpha1.Work) (string, error) {
	snapshot, err := d.Catalog.Refresh(ctx, 0)
	if err != nil {
		return "", err
	}
	c := &census{deliverer: d, kinds: snapshot.Kinds, patient: work.DeletionTimestamp != nil && time.Since(work.DeletionTimestamp.Time) < stragglers}
	isNamespace := holder.Ref.GroupKind() == interpret.Namespace
	if isNamespace {
		c.namespace = holder.Name
	}
	for _, failed := range snapshot.Failed {
		if isNamespace || strings.HasSuffix(holder.Name, "."+failed.Group) {
			return "whatever the unreachable API " + failed.String() + " holds", nil
		}
	}
	for _, kind := range slices.SortedFunc(maps.Keys(c.kinds), func(a, b schema.GroupKind) int { return strings.Compare(a.String(), b.String()) }) {
		resource := c.kinds[kind][0]
		if !resource.Manageable || isNamespace && !resource.Namespaced || !isNamespace && resource.GroupResource().String() != holder.Name {
			continue
		}
		switch tenant, err := c.firstTenant(ctx, resource); {
		case apierrors.IsForbidden(err):
			return "any " + resource.GroupResource().String() + ", which Navarch may not list,", nil
		case err != nil || tenant != "":
			return tenant, err
		}
	}
	return "", c.awaited
}

func (c *census) firstTenant(ctx context.Context, resource catalog.Resource) (tenant string, err error) {
	if c.namespace != "" && (resource.Kind == "Event" || resource.Kind == "Endpoints") && (resource.Group == "" || resource.Group == "events.k8s.io") {
		return "", nil
	}
	list := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.Metadata.Resource(resource.GroupVersionResource).Namespace(c.namespace).List(ctx, options)
	})
	err = list.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		object := item.(*metav1.PartialObjectMetadata)
		ref := names.NewRef(resource.GroupVersionKind().GroupKind(), object.Namespace, object.Name)
		if !object.DeletionTimestamp.IsZero() || c.ownedWithin(object) || madeByKubernetes(ref) {
			return nil
		}
		switch leaving, err := c.leaving(ctx, object); {
		case err != nil:
			return err
		case !leaving:
			tenant = ref.String()
			return errFound
		case c.awaited == nil:
			c.awaited = &awaiting{reason: reasonDeleteWaiting, message: fmt.Sprintf("waiting for %s to be removed", ref)}
		}
		return nil
	})
	if err != nil && tenant == "" && !apierrors.IsNotFound(err) {
		return "", fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
	}
	return tenant, nil
}

// ownedWithin is true of an object that goes or stays with owners in the Namespace, which are judged in their turn.
func (c *census) ownedWithin(object *metav1.PartialObjectMetadata) bool {
	outside := func(owner metav1.OwnerReference) bool {
		kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
		served := c.kinds[kind]
		return (len(served) == 0 || !served[0].Namespaced) && (kind != interpret.Namespace || owner.Name != c.namespace)
	}
	return c.namespace != "" && len(object.OwnerReferences) > 0 && !slices.ContainsFunc(object.OwnerReferences, outside)
}

func (c *census) leaving(ctx context.Context, object *metav1.PartialObjectMetadata) (bool, error) {
	name := object.Annotations[workv1alpha2.WorkNameAnnotation]
	if name == "" || object.Annotations[v1alpha1.HubAnnotation] != c.Hub.ID {
		return false, nil
	}
	if c.patient {
		return true, nil
	}
	work, err := c.Work(ctx, name)
	return work != nil && !work.DeletionTimestamp.IsZero() && !ptr.Deref(work.Spec.PreserveResourcesOnDeletion, false) &&
		ownership.Owner(object, work, c.Hub.Hub) == ownership.Ours, err
}

func madeByKubernetes(ref names.Ref) bool {
	return ref.GroupKind() == interpret.ServiceAccount && ref.Name == "default" || ref.Kind == "ConfigMap" && ref.Name == "kube-root-ca.crt"
}
