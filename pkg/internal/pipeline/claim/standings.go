package claim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// Standing says whether one policy claims a template, and why.
type Standing struct {
	Policy       *Policy
	Matches, Won bool
	// Why completes a sentence whose subject is the policy.
	Why string
}

var selects = map[Rank]string{ByKind: "by kind", ByLabel: "by labels", ByName: "by name"}

// Standings explains Decide. The winner comes first, then the others that match, then those with a selector that
// fails in just one respect. The rest are left out.
func Standings(template Template, holder types.NamespacedName, policies []*Policy) []Standing {
	winner := Decide(template, holder, policies)
	var standings []Standing
	for _, policy := range policies {
		standing := Standing{Policy: policy, Matches: Match(policy, template) != NoMatch, Won: policy == winner}
		switch {
		case standing.Won:
			standing.Why = "selects it " + selects[Match(policy, template)]
		case standing.Matches:
			standing.Why = lost(policy, winner, template)
		default:
			standing.Why = nearMiss(policy, template)
		}
		if standing.Why != "" {
			standings = append(standings, standing)
		}
	}
	class := func(s Standing) int { return slices.Index([]bool{s.Won, s.Matches, true}, true) }
	slices.SortFunc(standings, func(a, b Standing) int {
		return cmp.Or(cmp.Compare(class(a), class(b)), outranks(b.Policy, a.Policy), strings.Compare(a.Policy.Name, b.Policy.Name), strings.Compare(a.Policy.Namespace, b.Policy.Namespace))
	})
	return standings
}

// lost gives the first rule by which a matching policy loses to the winner.
func lost(policy, winner *Policy, template Template) string {
	if !policy.DeletionTimestamp.IsZero() {
		return "is being deleted"
	}
	own, best := Match(policy, template), Match(winner, template)
	switch order := outranks(policy, winner); {
	case order < 0 && policy.Namespace != winner.Namespace:
		return "is cluster-wide, and any PropagationPolicy comes first"
	case order < 0:
		return fmt.Sprintf("has the lower priority, %d against %d", policy.ExplicitPriority(), winner.ExplicitPriority())
	case order == 0 && own < best:
		return fmt.Sprintf("selects it %s, and %s more closely, %s", selects[own], winner.Name, selects[best])
	case order == 0 && own == best && policy.Name > winner.Name:
		return fmt.Sprintf("ties with %s, whose name sorts first", winner.Name)
	case order > 0:
		return "came after the claim: to take it, name it and set preemption: Always"
	}
	return "came after the claim: to take it, name it, and set preemption: Always and a higher priority"
}

// nearMiss says what keeps a policy from matching, if one selector fails in just one respect.
func nearMiss(policy *Policy, template Template) string {
	for _, selector := range policy.Spec.ResourceSelectors {
		if misses := misses(selector, Selected(policy, selector), template); len(misses) == 1 {
			return misses[0]
		}
	}
	return ""
}

// misses lists the ways in which a selector does not match. It returns nothing for a selector of an unrelated kind.
func misses(selector policyv1alpha1.ResourceSelector, selected names.Ref, template Template) (found []string) {
	add := func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) }
	version := schema.FromAPIVersionAndKind(selector.APIVersion, selector.Kind).Version
	switch {
	case strings.EqualFold(selected.Kind, template.Kind) && selected.Group != template.Group && len(template.Versions) > 0:
		add("selects the apiVersion %s, not %s", selector.APIVersion, schema.GroupVersion{Group: template.Group, Version: template.Versions[0]})
	case selected.Kind != template.Kind && selected.Name != template.Name && !strings.EqualFold(strings.TrimSuffix(selected.Kind, "s"), strings.TrimSuffix(template.Kind, "s")):
		return nil
	case selected.GroupKind() != template.GroupKind():
		add("selects the kind %s, not %s", selected.Kind, template.Kind)
	case !slices.Contains(template.Versions, version):
		add("selects the version %s, and the hub serves %s", version, strings.Join(template.Versions, ", "))
	}
	switch {
	case selected.Namespace == template.Namespace:
	case template.Namespace == "":
		add("selects in the namespace %s, and it is cluster-scoped", selected.Namespace)
	case selected.Namespace != "":
		add("selects in the namespace %s, not %s", selected.Namespace, template.Namespace)
	case names.Kubernetes(template.Namespace):
		add("does not name the namespace %s, which no wildcard covers", template.Namespace)
	}
	switch {
	case selected.Name == template.Name:
	case selected.Name != "":
		add("selects the name %s, not %s", selected.Name, template.Name)
	case everyClusterHasItsOwn(template):
		add("does not name it, and every cluster has its own")
	case HelmRecord(template.Ref):
		add("does not name it, and it is Helm's record of a release")
	case selector.LabelSelector != nil && labelRank(selector, template) == NoMatch:
		add("selects the labels %s", metav1.FormatLabelSelector(selector.LabelSelector))
	}
	return found
}
