package names

import (
	"cmp"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// Ref identifies an object, regardless of its API version.
type Ref struct {
	Group, Kind, Namespace, Name string
}

// RefOf identifies object.
func RefOf(object *unstructured.Unstructured) Ref {
	return NewRef(object.GroupVersionKind().GroupKind(), object.GetNamespace(), object.GetName())
}

// NewRef builds a Ref from its parts.
func NewRef(kind schema.GroupKind, namespace, name string) Ref {
	return Ref{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: name}
}

// TemplateOf identifies the template that a binding refers to.
func TemplateOf(resource workv1alpha2.ObjectReference) Ref {
	kind := schema.FromAPIVersionAndKind(resource.APIVersion, resource.Kind).GroupKind()
	return NewRef(kind, resource.Namespace, resource.Name)
}

// GroupKind is the object's kind.
func (r Ref) GroupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

// Key returns a string that is unique to the object, because no part can contain a slash.
func (r Ref) Key() string { return r.Group + "/" + r.Kind + "/" + r.Namespace + "/" + r.Name }

// String is the form used in messages, such as "Deployment shop/web".
func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// Compare orders by namespace, kind and name.
func Compare(a, b Ref) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Name, b.Name))
}

// OfStray identifies an object that a member reports as a stray.
func OfStray(object v1alpha1.StrayObject) Ref {
	return Ref{Group: object.Group, Kind: object.Kind, Namespace: object.Namespace, Name: object.Name}
}
