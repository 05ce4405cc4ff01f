package order

import (
	"strings"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/names"
)

// MayHold reports whether a tenant's template may hold up the deletion of its prerequisite, which has these annotations.
// Anyone may name any object in depends-on, so one in another namespace must have agreed to wait.
func MayHold(dependent, prerequisite names.Ref, annotations map[string]string) bool {
	from := Home(dependent)
	// Only a policy that names a kube- namespace sends anything from there.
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

// Home is the namespace in which a role can give the right to edit an object. For a Namespace, that is itself.
func Home(ref names.Ref) string {
	if ref.GroupKind() == interpret.Namespace {
		return ref.Name
	}
	return ref.Namespace
}
