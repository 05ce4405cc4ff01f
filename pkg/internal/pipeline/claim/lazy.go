package claim

import (
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// Lazy reports whether a policy's changes wait for a user's edit of the template.
func Lazy(policy *Policy) bool {
	return policy.Spec.ActivationPreference == policyv1alpha1.LazyActivation
}

// Active reports whether a policy's current spec applies to a template now. A Lazy policy applies only after a user
// has edited the template. An edit shows as a hash that differs from the recorded one, which is the template's hold annotation
// or else bound, the hash on its binding. holder is the claim that the template had until now.
// Nothing is kept in memory, so a restart activates nothing.
func Active(policy *Policy, template metav1.Object, holder Mark, hash, bound string) bool {
	held := template.GetAnnotations()[v1alpha1.LazyHoldAnnotation]
	switch {
	case !Lazy(policy):
		return true
	case held != "":
		return hash != held
	case hash == bound:
		return false
	case bound != "" && holder == MarkFor(policy):
		return true
	}
	// The template is new to this policy, so an edit counts only if it was made after the policy was written.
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
