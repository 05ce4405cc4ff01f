package apply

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
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
)

// gcGracePeriod is how long after the deletion of a Namespace's or CRD's Work the Works of its contents may still be deleted.
// The hub's garbage collector deletes them in no particular order.
const gcGracePeriod = 15 * time.Second

// errStopListing ends a pager's listing early. It does not leave this file.
var errStopListing = errors.New("found a foreign object")

// contents is what a Namespace or CRD still holds. Both fields are empty only if the member has shown that it may be deleted.
type contents struct {
	// foreign names an object that would be deleted too, although nobody asked for that.
	foreign string
	// leaving names an object of ours that is about to be removed.
	leaving string
}

// contentsCheck is one search through a Namespace or CRD.
type contentsCheck struct {
	member *member.Member
	kinds  map[schema.GroupKind][]discovery.Resource
	// namespace is empty for a CRD.
	namespace     string
	inGracePeriod bool
	found         contents
}

// checkContents lists what a Work's Namespace or CRD holds, until it finds the first foreign object.
func checkContents(ctx context.Context, m *member.Member, container *dynamiccache.Object, work *workv1alpha1.Work) (contents, error) {
	snapshot, err := m.Catalog.Refresh(ctx, 0)
	if err != nil {
		return contents{}, err
	}
	c := &contentsCheck{member: m, kinds: snapshot.Kinds, inGracePeriod: work.DeletionTimestamp != nil && m.Clock.Since(work.DeletionTimestamp.Time) < gcGracePeriod}
	isNamespace := container.Ref.GroupKind() == interpreter.Namespace
	if isNamespace {
		c.namespace = container.Name
	}
	for _, failed := range snapshot.Failed {
		if isNamespace || strings.HasSuffix(container.Name, "."+failed.Group) {
			return contents{foreign: "any objects of the unreachable API " + failed.String()}, nil
		}
	}
	for _, kind := range slices.SortedFunc(maps.Keys(c.kinds), func(a, b schema.GroupKind) int { return strings.Compare(a.String(), b.String()) }) {
		resource := c.kinds[kind][0]
		if !resource.Manageable || isNamespace && !resource.Namespaced || !isNamespace && resource.GroupResource().String() != container.Name {
			continue
		}
		switch err := c.search(ctx, resource); {
		case apierrors.IsForbidden(err):
			return contents{foreign: "any " + resource.GroupResource().String() + ", which Navarch may not list"}, nil
		case err != nil || c.found.foreign != "":
			return c.found, err
		}
	}
	return c.found, nil
}

// search adds the objects of one kind to c.found.
func (c *contentsCheck) search(ctx context.Context, resource discovery.Resource) error {
	if c.namespace != "" && (resource.Kind == "Event" || resource.Kind == "Endpoints") && (resource.Group == "" || resource.Group == "events.k8s.io") {
		return nil
	}
	list := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.member.Metadata.Resource(resource.GroupVersionResource).Namespace(c.namespace).List(ctx, options)
	})
	err := list.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		object := item.(*metav1.PartialObjectMetadata)
		ref := names.NewRef(resource.GroupVersionKind().GroupKind(), object.Namespace, object.Name)
		if !object.DeletionTimestamp.IsZero() || c.ownedWithinNamespace(object) || madeByKubernetes(ref) {
			return nil
		}
		switch leaving, err := c.isLeaving(ctx, object); {
		case err != nil:
			return err
		case !leaving:
			c.found.foreign = ref.String()
			return errStopListing
		case c.found.leaving == "":
			c.found.leaving = ref.String()
		}
		return nil
	})
	if err != nil && c.found.foreign == "" && !apierrors.IsNotFound(err) {
		return fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
	}
	return nil
}

// ownedWithinNamespace reports whether all of an object's owners are in the Namespace. Then only the owners need to be checked.
func (c *contentsCheck) ownedWithinNamespace(object *metav1.PartialObjectMetadata) bool {
	outside := func(owner metav1.OwnerReference) bool {
		kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
		served := c.kinds[kind]
		return (len(served) == 0 || !served[0].Namespaced) && (kind != interpreter.Namespace || owner.Name != c.namespace)
	}
	return c.namespace != "" && len(object.OwnerReferences) > 0 && !slices.ContainsFunc(object.OwnerReferences, outside)
}

func (c *contentsCheck) isLeaving(ctx context.Context, object *metav1.PartialObjectMetadata) (bool, error) {
	name := object.Annotations[workv1alpha2.WorkNameAnnotation]
	if name == "" || object.Annotations[v1alpha1.HubAnnotation] != c.member.Hub.ID {
		return false, nil
	}
	if c.inGracePeriod {
		return true, nil
	}
	work, err := c.member.Work(ctx, name)
	return work != nil && !work.DeletionTimestamp.IsZero() && !ptr.Deref(work.Spec.PreserveResourcesOnDeletion, false) &&
		owns(c.member, work, object), err
}

func madeByKubernetes(ref names.Ref) bool {
	return ref.GroupKind() == interpreter.ServiceAccount && ref.Name == "default" || ref.Kind == "ConfigMap" && ref.Name == "kube-root-ca.crt"
}
