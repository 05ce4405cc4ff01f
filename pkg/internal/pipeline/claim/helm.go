package claim

import (
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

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
