package member

import (
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

// WorkEvent is a change of one of the member's Works.
type WorkEvent = loop.Event[*workv1alpha1.Work]

// WorkName returns the name of the Work that an object in the member came from, according to its annotation.
func WorkName(object *dynamiccache.Object) string {
	return object.Annotations[workv1alpha2.WorkNameAnnotation]
}

// Identified is the object that an entry of a Work's status is about.
func Identified(id workv1alpha1.ResourceIdentifier) (names.Ref, schema.GroupVersionKind) {
	kind := schema.GroupVersionKind{Group: id.Group, Version: id.Version, Kind: id.Kind}
	return names.NewRef(kind.GroupKind(), id.Namespace, id.Name), kind
}

// Subjects returns the objects on which an event about a manifest is recorded: its Work, and its template if it has one.
func Subjects(work *workv1alpha1.Work, manifest *unstructured.Unstructured) []runtime.Object {
	uid, _, _ := unstructured.NestedString(manifest.Object, "metadata", "annotations", workv1alpha2.ResourceTemplateUIDAnnotation)
	if uid == "" {
		return []runtime.Object{work}
	}
	return []runtime.Object{work, &corev1.ObjectReference{
		APIVersion: manifest.GetAPIVersion(), Kind: manifest.GetKind(), Namespace: manifest.GetNamespace(), Name: manifest.GetName(), UID: types.UID(uid),
	}}
}
