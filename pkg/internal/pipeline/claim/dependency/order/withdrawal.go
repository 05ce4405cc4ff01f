package order

import (
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// Withdrawal returns the recorded reason why a deleted Work's objects may be removed from the member. It is empty if there is none. cluster may be nil.
func Withdrawal(work *workv1alpha1.Work, cluster *clusterv1alpha1.Cluster) string {
	switch why := work.Annotations[v1alpha1.WithdrawAnnotation]; {
	case why == v1alpha1.WithdrawDeleted || why == v1alpha1.WithdrawDisposed:
		return why
	case why != "" || cluster != nil && Dismissed(cluster):
		return v1alpha1.WithdrawMoved
	}
	return ""
}

// Dismissed reports whether a member is being unjoined on purpose, so that all its Works may be withdrawn.
func Dismissed(cluster *clusterv1alpha1.Cluster) bool {
	return !cluster.DeletionTimestamp.IsZero() && cluster.Annotations[v1alpha1.UnjoinAnnotation]+cluster.Annotations[v1alpha1.WithdrawAnnotation] != ""
}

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
