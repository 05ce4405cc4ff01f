package claim

import (
	"maps"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// The keys that record a claim on a template, its binding and its copies.
var (
	Labels      = []string{policyv1alpha1.PropagationPolicyPermanentIDLabel, policyv1alpha1.ClusterPropagationPolicyPermanentIDLabel}
	Annotations = []string{
		policyv1alpha1.PropagationPolicyNamespaceAnnotation, policyv1alpha1.PropagationPolicyNameAnnotation,
		policyv1alpha1.ClusterPropagationPolicyAnnotation,
	}
)

// Mark is a claim as it is recorded on an object. The zero Mark is no claim.
type Mark struct {
	Policy types.NamespacedName
	// ID is the policy's permanent ID. It is the policy's UID, so it is known before the policy has its label.
	ID string
}

// MarkFor is the Mark of a policy, which may be nil.
func MarkFor(policy *Policy) Mark {
	if policy == nil {
		return Mark{}
	}
	return Mark{Policy: types.NamespacedName{Namespace: policy.Namespace, Name: policy.Name}, ID: string(policy.UID)}
}

// MarkOn reads the claim on an object.
func MarkOn(object metav1.Object) Mark {
	annotations := object.GetAnnotations()
	mark := Mark{Policy: types.NamespacedName{Name: annotations[policyv1alpha1.ClusterPropagationPolicyAnnotation]}}
	if name := annotations[policyv1alpha1.PropagationPolicyNameAnnotation]; name != "" {
		mark.Policy = types.NamespacedName{Namespace: annotations[policyv1alpha1.PropagationPolicyNamespaceAnnotation], Name: name}
	}
	mark.ID = object.GetLabels()[mark.IDLabel()]
	return mark
}

// Copied reports whether an object's marks were put there by someone else, who would restore them if we removed them.
// Kubernetes copies a Deployment's annotations to its ReplicaSets, and a Service's labels to its endpoints, so each gets
// half a mark. Another hub delivers its own marks with its objects.
func Copied(object metav1.Object) bool {
	mark := MarkOn(object)
	return !mark.Held() || mark.ID == "" || object.GetLabels()[names.ManagedLabel] == "true"
}

// Held reports whether there is a claim.
func (m Mark) Held() bool { return m.Policy.Name != "" }

// IDLabel is the key of the label that holds the ID, on the policy too.
func (m Mark) IDLabel() string {
	if m.Policy.Namespace == "" {
		return policyv1alpha1.ClusterPropagationPolicyPermanentIDLabel
	}
	return policyv1alpha1.PropagationPolicyPermanentIDLabel
}

// String names the policy.
func (m Mark) String() string {
	if m.Policy.Namespace == "" {
		return "ClusterPropagationPolicy " + m.Policy.Name
	}
	return "PropagationPolicy " + m.Policy.String()
}

// Stamp replaces whatever claim an object has with this one.
func (m Mark) Stamp(object metav1.Object) {
	labels, annotations := without(object.GetLabels(), Labels), without(object.GetAnnotations(), Annotations)
	if m.Held() {
		labels[m.IDLabel()] = m.ID
		if m.Policy.Namespace == "" {
			annotations[policyv1alpha1.ClusterPropagationPolicyAnnotation] = m.Policy.Name
		} else {
			annotations[policyv1alpha1.PropagationPolicyNamespaceAnnotation] = m.Policy.Namespace
			annotations[policyv1alpha1.PropagationPolicyNameAnnotation] = m.Policy.Name
		}
	}
	object.SetLabels(labels)
	object.SetAnnotations(annotations)
}

func without(from map[string]string, keys []string) map[string]string {
	rest := make(map[string]string, len(from)+2)
	maps.Copy(rest, from)
	for _, key := range keys {
		delete(rest, key)
	}
	return rest
}
