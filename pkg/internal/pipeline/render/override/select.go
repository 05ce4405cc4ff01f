// Package override decides which override rules a member's copy gets, and applies them.
package override

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// Policy is an OverridePolicy or, with no namespace, a ClusterOverridePolicy. The two have the same fields.
type Policy = policyv1alpha1.OverridePolicy

// Rule is one rule of a policy.
type Rule struct {
	Policy types.NamespacedName
	// Index is its place in spec.overrideRules, or -1 for the policy's top-level overriders.
	Index      int
	Overriders policyv1alpha1.Overriders
}

// String names the rule's policy.
func (r Rule) String() string { return Name(r.Policy) }

// Name is how messages name a policy.
func Name(policy types.NamespacedName) string {
	if policy.Namespace == "" {
		return "ClusterOverridePolicy " + policy.Name
	}
	return "OverridePolicy " + policy.String()
}

// Select returns the policies that match a template, in the order in which they apply: the last one wins.
func Select(template names.Ref, templateLabels map[string]string, policies []*Policy) []*Policy {
	var selected []*Policy
	ranks := map[*Policy]claim.Rank{}
	for _, policy := range policies {
		if policy.Namespace != "" && beyondTenants(policy, template, templateLabels) {
			continue
		}
		if rank := match(policy, template, templateLabels); rank != claim.NoMatch && policy.DeletionTimestamp.IsZero() {
			selected, ranks[policy] = append(selected, policy), rank
		}
	}
	slices.SortFunc(selected, func(a, b *Policy) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), cmp.Compare(ranks[a], ranks[b]), strings.Compare(a.Name, b.Name))
	})
	return selected
}

// beyondTenants reports whether a namespaced policy could change a template in a way that its author may not.
// Admission has checked the author's rights to the kinds that the policy names, or else to the tenant kinds.
func beyondTenants(policy *Policy, template names.Ref, templateLabels map[string]string) bool {
	switch kind := template.GroupKind(); {
	case kind.Group == rbacv1.GroupName:
		// The hub checks that a template grants no rights that its author lacks, but it cannot check the overridden copies.
		return true
	case len(policy.Spec.ResourceSelectors) > 0 || claim.TenantKind(kind):
		return false
	default:
		return claim.LimitKind(kind) || templateLabels[policyv1alpha1.ClusterPropagationPolicyPermanentIDLabel] != ""
	}
}

// Matches reports whether a policy's selectors match a template, whether or not it may change that.
func Matches(policy *Policy, template names.Ref, templateLabels map[string]string) bool {
	return match(policy, template, templateLabels) != claim.NoMatch
}

// MayMatch reports whether a policy matches a template that has the right labels.
func MayMatch(policy *Policy, template names.Ref) bool {
	selectors := policy.Spec.ResourceSelectors
	return reaches(policy, template) && (len(selectors) == 0 ||
		slices.ContainsFunc(selectors, func(s policyv1alpha1.ResourceSelector) bool { return looksAt(s, template) }))
}

// match differs from the matching of a claim in that a wildcard excludes no object. A policy has already chosen what is delivered.
func match(policy *Policy, template names.Ref, templateLabels map[string]string) claim.Rank {
	if !reaches(policy, template) {
		return claim.NoMatch
	}
	if len(policy.Spec.ResourceSelectors) == 0 {
		return claim.ByKind
	}
	best := claim.NoMatch
	for _, selector := range policy.Spec.ResourceSelectors {
		switch {
		case !looksAt(selector, template):
		case selector.Name != "":
			return claim.ByName
		case selector.LabelSelector == nil:
			best = max(best, claim.ByKind)
		default:
			if parsed, err := metav1.LabelSelectorAsSelector(selector.LabelSelector); err == nil && parsed.Matches(labels.Set(templateLabels)) {
				best = claim.ByLabel
			}
		}
	}
	return best
}

func reaches(policy *Policy, template names.Ref) bool {
	return policy.Namespace == "" || policy.Namespace == template.Namespace
}

func looksAt(selector policyv1alpha1.ResourceSelector, template names.Ref) bool {
	return selector.Kind == template.Kind && schema.FromAPIVersionAndKind(selector.APIVersion, selector.Kind).Group == template.Group &&
		(selector.Namespace == "" || selector.Namespace == template.Namespace) && (selector.Name == "" || selector.Name == template.Name)
}

// For returns, in order, the rules of the selected policies that are for a member.
func For(selected []*Policy, cluster *clusterv1alpha1.Cluster) ([]Rule, error) {
	var rules []Rule
	for _, policy := range selected {
		all, first := policy.Spec.OverrideRules, 0
		if len(all) == 0 {
			all, first = []policyv1alpha1.RuleWithCluster{{TargetCluster: policy.Spec.TargetCluster, Overriders: policy.Spec.Overriders}}, -1 //nolint:staticcheck // The old form still works.
		}
		for i, given := range all {
			rule := Rule{Policy: types.NamespacedName{Namespace: policy.Namespace, Name: policy.Name}, Index: first + i, Overriders: given.Overriders}
			switch targeted, err := scheduler.Matches(given.TargetCluster, cluster); {
			case err != nil:
				return nil, &Error{Rule: rule, Part: "targetCluster", Cause: err}
			case targeted && !reflect.ValueOf(given.Overriders).IsZero():
				rules = append(rules, rule)
			}
		}
	}
	return rules, nil
}
