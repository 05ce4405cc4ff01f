package fit

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// answer has a third value, for a label that the summary lost. That is why Kubernetes' own matcher will not do.
type answer int

const (
	no answer = iota
	unknown
	yes
)

// selector is a node selector and a required node affinity.
type selector struct {
	all []requirement
	// anyOf is the affinity's terms, if there is not exactly one.
	anyOf    [][]requirement
	hasTerms bool
	// byName is set if a Node's name may settle what its pool leaves unknown.
	byName bool
}

type requirement struct {
	corev1.NodeSelectorRequirement
	// field is set if it is about the Node's name.
	field bool
	bound int64
	text  string
}

func parseSelector(claim *workv1alpha2.NodeClaim, node string) (selector, error) {
	var s selector
	parse := func(r corev1.NodeSelectorRequirement, field bool) requirement {
		s.byName = s.byName || field || r.Key == corev1.LabelHostname
		parsed := requirement{NodeSelectorRequirement: r, field: field, text: r.Key + " " + string(r.Operator)}
		if len(r.Values) > 0 {
			parsed.bound, _ = strconv.ParseInt(r.Values[0], 10, 64)
			parsed.text += " (" + strings.Join(r.Values, ", ") + ")"
		}
		if r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1 {
			parsed.text = r.Key + "=" + r.Values[0]
		}
		return parsed
	}
	equals := func(key, value string) corev1.NodeSelectorRequirement {
		return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
	}
	if node != "" {
		s.all = append(s.all, parse(equals(metav1.ObjectNameField, node), true))
	}
	for _, key := range slices.Sorted(maps.Keys(claim.NodeSelector)) {
		s.all = append(s.all, parse(equals(key, claim.NodeSelector[key]), false))
	}
	if claim.HardNodeAffinity == nil {
		return s, nil
	}
	if _, err := nodeaffinity.NewNodeSelector(claim.HardNodeAffinity); err != nil {
		return s, fmt.Errorf("the node affinity is invalid: %w", err)
	}
	for _, term := range claim.HardNodeAffinity.NodeSelectorTerms {
		var parsed []requirement
		for _, r := range term.MatchExpressions {
			parsed = append(parsed, parse(r, false))
		}
		for _, r := range term.MatchFields {
			if r.Key != metav1.ObjectNameField {
				return s, fmt.Errorf("the node affinity is invalid: matchFields takes only %s, not %q", metav1.ObjectNameField, r.Key)
			}
			parsed = append(parsed, parse(r, true))
		}
		// An empty term matches no Node.
		if len(parsed) > 0 {
			s.anyOf = append(s.anyOf, parsed)
		}
	}
	if s.hasTerms = len(s.anyOf) != 1; !s.hasTerms {
		s.all, s.anyOf = append(s.all, s.anyOf[0]...), nil
	}
	return s, nil
}

// subject is a pool, or with a name one of its Nodes.
type subject struct {
	summary *v1alpha1.Capacity
	pool    *v1alpha1.NodePool
	name    string
}

// match also says what failed or is unknown.
func (s *selector) match(node subject) (answer, string) {
	matches, what := matchAll(s.all, node)
	if matches == no || !s.hasTerms {
		return matches, what
	}
	best := no
	for _, term := range s.anyOf {
		termMatches, _ := matchAll(term, node)
		if best = max(best, termMatches); best == yes {
			break
		}
	}
	if best < matches {
		return best, "the node affinity"
	}
	return matches, what
}

func matchAll(requirements []requirement, node subject) (answer, string) {
	matches, what := yes, ""
	for i := range requirements {
		r := &requirements[i]
		switch value, has := node.value(r); {
		case has == unknown:
			matches, what = unknown, r.text
		case !r.holds(value, has == yes):
			return no, r.text
		}
	}
	return matches, what
}

func (n subject) value(r *requirement) (value string, has answer) {
	if r.field || n.summary.NamesAreHostnames && r.Key == corev1.LabelHostname {
		if n.name == "" {
			return "", unknown
		}
		return n.name, yes
	}
	if value, ok := n.pool.Labels[r.Key]; ok {
		return value, yes
	}
	if value, ok := n.summary.Labels[r.Key]; ok {
		return value, yes
	}
	if n.pool.LabelsOmitted || slices.Contains(n.pool.VaryingLabels, r.Key) {
		return "", unknown
	}
	return "", no
}

func (r *requirement) holds(value string, set bool) bool {
	switch r.Operator {
	case corev1.NodeSelectorOpIn:
		return set && slices.Contains(r.Values, value)
	case corev1.NodeSelectorOpNotIn:
		return !set || !slices.Contains(r.Values, value)
	case corev1.NodeSelectorOpExists:
		return set
	case corev1.NodeSelectorOpDoesNotExist:
		return !set
	}
	number, err := strconv.ParseInt(value, 10, 64)
	return err == nil && (r.Operator == corev1.NodeSelectorOpGt && number > r.bound || r.Operator == corev1.NodeSelectorOpLt && number < r.bound)
}
