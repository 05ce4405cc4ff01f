package order

import (
	"strings"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// MayHold reports whether a tenant's template may delay the deletion of its prerequisite, which has the given annotations.
// Anyone may name any object in depends-on, so a prerequisite in another namespace has to allow that in an annotation.
func MayHold(dependent, prerequisite names.Ref, annotations map[string]string) bool {
	from := Home(dependent)
	// Objects in a kube- namespace are trusted, because they are delivered only if a policy names that namespace.
	if from == "" || from == Home(prerequisite) || names.Kubernetes(from) {
		return true
	}
	for namespace := range strings.SplitSeq(annotations[v1alpha1.OutlastsAnnotation], ",") {
		if namespace = strings.TrimSpace(namespace); namespace == from || namespace == "*" {
			return true
		}
	}
	return false
}

// Home is the namespace whose roles can allow editing an object. For a Namespace, it is that Namespace.
func Home(ref names.Ref) string {
	if ref.GroupKind() == interpreter.Namespace {
		return ref.Name
	}
	return ref.Namespace
}
