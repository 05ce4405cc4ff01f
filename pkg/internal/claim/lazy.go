package claim

import (
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// Active reports whether a policy's current content applies to a template now. Under Lazy it applies only
// after a user's edit, which shows as a hash that differs from the recorded one: the binding's (bound,
// empty with no binding), else the template's own hold. Nothing is kept in memory, so a restart activates nothing.
func Active(policy *Policy, template metav1.Object, hash, bound string) bool {
	if policy.Spec.ActivationPreference != policyv1alpha1.LazyActivation {
		return true
	}
	if bound != "" {
		return hash != bound
	}
	if held := template.GetAnnotations()[v1alpha1.LazyHoldAnnotation]; held != "" {
		return hash != held
	}
	return writtenAfter(template, policy)
}

// writtenAfter orders by resourceVersion, since timestamps cannot order the objects of one `kubectl apply`.
// Kinds that share an etcd share its counter.
func writtenAfter(template metav1.Object, policy *Policy) bool {
	version := policy.ResourceVersion
	if policy.Generation == 1 {
		if policy.CreationTimestamp.Time.Before(template.GetCreationTimestamp().Time) {
			return true
		}
		if created := policy.Annotations[v1alpha1.CreatedVersionAnnotation]; created != "" {
			version = created
		}
	}
	order, err := resourceversion.CompareResourceVersion(template.GetResourceVersion(), version)
	return err == nil && order > 0
}
