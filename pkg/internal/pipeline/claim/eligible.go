package claim

import (
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// EligibleKind reports whether any object of a kind may be propagated.
func EligibleKind(kind schema.GroupKind) bool {
	switch kind.Group {
	case "cluster.karmada.io", "policy.karmada.io", "work.karmada.io", "config.karmada.io", "networking.karmada.io",
		"autoscaling.karmada.io", "remedy.karmada.io", "apps.karmada.io", v1alpha1.Group, "events.k8s.io", "coordination.k8s.io":
		return false
	}
	return kind != schema.GroupKind{Kind: "Event"}
}

// Ineligible says why no policy may claim an object, or is empty if one may.
func Ineligible(ref names.Ref, object metav1.Object, hubRunsWorkloads bool) string {
	switch {
	case !EligibleKind(ref.GroupKind()):
		return "its kind is never propagated"
	case names.Reserved(ref.Namespace) || ref.GroupKind() == interpreter.Namespace && names.Reserved(ref.Name):
		return "its namespace belongs to the control plane"
	case object.GetLabels()[names.SystemLabel] == "true":
		return "it belongs to the control plane"
	case ref == names.Ref{Kind: "ConfigMap", Namespace: metav1.NamespaceSystem, Name: "extension-apiserver-authentication"}:
		return "it describes the hub's own API server"
	case object.GetLabels()[names.ClaimedByLabel] != "":
		return "it has the label " + names.ClaimedByLabel
	case hubRunsWorkloads && metav1.GetControllerOfNoCopy(object) != nil:
		return "a controller on the hub owns it"
	}
	return ""
}

// everyClusterHasItsOwn is true of objects that Kubernetes makes. A selector must name one to match it.
func everyClusterHasItsOwn(template Template) bool {
	switch {
	case template.GroupKind() == interpreter.Namespace:
		return template.Name == metav1.NamespaceDefault || names.Kubernetes(template.Name)
	case template.Kind == "ConfigMap":
		return template.Name == "kube-root-ca.crt"
	case template.GroupKind() == interpreter.Secret:
		return template.Namespace == metav1.NamespaceSystem && strings.HasPrefix(template.Name, "bootstrap-token-")
	case template.Kind == "Service" || template.Kind == "Endpoints" || template.Kind == "EndpointSlice":
		return template.Namespace == metav1.NamespaceDefault && template.Name == "kubernetes"
	}
	return template.Labels["kubernetes.io/bootstrapping"] == "rbac-defaults"
}

// AutoPropagated reports whether a Namespace goes to every member with no policy.
func AutoPropagated(namespace metav1.Object, hubRunsWorkloads bool) bool {
	name, labels := namespace.GetName(), namespace.GetLabels()
	if name == metav1.NamespaceDefault || names.Reserved(name) || names.Kubernetes(name) || labels[names.SystemLabel] == "true" ||
		strings.EqualFold(labels[policyv1alpha1.NamespaceSkipAutoPropagationLabel], "true") {
		return false
	}
	return !hubRunsWorkloads || labels[v1alpha1.AutoPropagateLabel] == "true"
}

// tenantKinds may be written with Kubernetes' edit role. The admission policy tenant-kinds.navarch.io has the same list.
var tenantKinds = map[string][]string{
	"":                  {"ConfigMap", "PersistentVolumeClaim", "Pod", "ReplicationController", "Secret", "Service", "ServiceAccount"},
	"apps":              {"DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"},
	"autoscaling":       {"HorizontalPodAutoscaler"},
	"batch":             {"CronJob", "Job"},
	"networking.k8s.io": {"Ingress", "NetworkPolicy"},
	"policy":            {"PodDisruptionBudget"},
}

// TenantKind reports whether Kubernetes' own roles let a tenant write a kind.
func TenantKind(kind schema.GroupKind) bool {
	return slices.Contains(tenantKinds[kind.Group], kind.Kind)
}

// LimitKind reports whether a kind is one by which Kubernetes lets an administrator limit a namespace.
func LimitKind(kind schema.GroupKind) bool {
	return kind.Group == "" && (kind.Kind == "ResourceQuota" || kind.Kind == "LimitRange")
}

// HelmRecord reports whether an object is one in which Helm keeps a release, with all its values and manifests.
// It goes to members only if it is named.
func HelmRecord(ref names.Ref) bool {
	return ref.Group == "" && (ref.Kind == "Secret" || ref.Kind == "ConfigMap") && strings.HasPrefix(ref.Name, "sh.helm.release.v1.")
}

// Withdraw empties the placement of a Helm record that its holder, which may be nil, selects without naming it.
// Other templates that lose their policy keep their copies, but these copies would expose the release's values.
// Copies that the policy preserves stay, because they may be the member's own records.
func Withdraw(binding *workv1alpha2.ResourceBinding, holder *Policy) {
	ref := names.TemplateOf(binding.Spec.Resource)
	if !HelmRecord(ref) || holder == nil || ptr.Deref(binding.Spec.PreserveResourcesOnDeletion, false) {
		return
	}
	selects := func(name string) bool {
		return slices.ContainsFunc(holder.Spec.ResourceSelectors, func(selector policyv1alpha1.ResourceSelector) bool {
			selected := Selected(holder, selector)
			return selected.GroupKind() == ref.GroupKind() && selected.Name == name && (selected.Namespace == "" || selected.Namespace == ref.Namespace)
		})
	}
	if selects("") && !selects(ref.Name) {
		binding.Spec.Clusters, binding.Spec.GracefulEvictionTasks = nil, nil
	}
}

// Withdrawn reports whether a binding is that of a Helm record which has neither a policy nor members.
func Withdrawn(binding *workv1alpha2.ResourceBinding) bool {
	return HelmRecord(names.TemplateOf(binding.Spec.Resource)) && !MarkOn(binding).Held() && len(binding.Spec.Clusters) == 0
}
