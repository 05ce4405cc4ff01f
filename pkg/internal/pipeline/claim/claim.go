// Package claim decides which policy claims a template, and what the template's binding is before it is placed. See Plan.
package claim

import (
	"cmp"
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// Policy is a PropagationPolicy or, with no namespace, a ClusterPropagationPolicy. The two have one shape.
type Policy = policyv1alpha1.PropagationPolicy

// Template is what matching needs to know of an object.
type Template struct {
	names.Ref
	// Versions are those in which the hub serves the kind. A selector may name any of them.
	Versions []string
	Labels   map[string]string
}

// Rank says how closely a policy's best selector names a template.
type Rank int

// Ranks, lowest first.
const (
	NoMatch Rank = iota
	ByKind
	ByLabel
	ByName
)

// Decide returns the policy that claims a template, or nil. holder names the policy that has claimed it so far, if any.
func Decide(template Template, holder types.NamespacedName, policies []*Policy) *Policy {
	type candidate struct {
		*Policy
		rank Rank
	}
	var candidates []candidate
	var current *Policy
	for _, policy := range policies {
		rank := Match(policy, template)
		if rank == NoMatch || !policy.DeletionTimestamp.IsZero() {
			continue
		}
		candidates = append(candidates, candidate{policy, rank})
		if policy.Namespace == holder.Namespace && policy.Name == holder.Name {
			current = policy
		}
	}
	if current != nil {
		candidates = slices.DeleteFunc(candidates, func(c candidate) bool {
			return c.Spec.Preemption != policyv1alpha1.PreemptAlways || outranks(c.Policy, current) <= 0
		})
	}
	if len(candidates) == 0 {
		return current
	}
	return slices.MaxFunc(candidates, func(a, b candidate) int {
		return cmp.Or(outranks(a.Policy, b.Policy), cmp.Compare(a.rank, b.rank), strings.Compare(b.Name, a.Name))
	}).Policy
}

// outranks compares two policies. A namespaced one beats a cluster-wide one, and then the higher priority wins.
func outranks(a, b *Policy) int {
	class := func(p *Policy) int { return min(1, len(p.Namespace)) }
	return cmp.Or(cmp.Compare(class(a), class(b)), cmp.Compare(a.ExplicitPriority(), b.ExplicitPriority()))
}

// Match ranks a policy's best selector for the template.
func Match(policy *Policy, template Template) Rank {
	if policy.Namespace != "" && policy.Namespace != template.Namespace {
		return NoMatch
	}
	best := NoMatch
	for _, selector := range policy.Spec.ResourceSelectors {
		best = max(best, match(selector, Selected(policy, selector), template))
	}
	return best
}

// Selected returns the kind, namespace and name that a selector is limited to. An empty namespace or name stands for any.
func Selected(policy *Policy, selector policyv1alpha1.ResourceSelector) names.Ref {
	kind := schema.FromAPIVersionAndKind(selector.APIVersion, selector.Kind).GroupKind()
	return names.NewRef(kind, cmp.Or(policy.Namespace, selector.Namespace), selector.Name)
}

func match(selector policyv1alpha1.ResourceSelector, selected names.Ref, template Template) Rank {
	version := schema.FromAPIVersionAndKind(selector.APIVersion, selector.Kind).Version
	switch {
	case selected.GroupKind() != template.GroupKind() || !slices.Contains(template.Versions, version):
		return NoMatch
	case selected.Namespace != template.Namespace && (selected.Namespace != "" || names.Kubernetes(template.Namespace)):
		return NoMatch
	case selected.Name == template.Name:
		return ByName
	case selected.Name != "" || everyClusterHasItsOwn(template) || HelmRecord(template.Ref):
		return NoMatch
	case selector.LabelSelector == nil:
		return ByKind
	}
	return labelRank(selector, template)
}

func labelRank(selector policyv1alpha1.ResourceSelector, template Template) Rank {
	parsed, err := metav1.LabelSelectorAsSelector(selector.LabelSelector)
	if err != nil || !parsed.Matches(labels.Set(template.Labels)) {
		return NoMatch
	}
	return ByLabel
}
