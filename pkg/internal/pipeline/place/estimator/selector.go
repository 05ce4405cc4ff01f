package estimator

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unique"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// selector is a node selector and a required node affinity.
// Kubernetes' own matcher cannot be used, because it has no answer for a label that the summary has left out.
type selector struct {
	all []requirement
	// anyOf is the affinity's terms, if there is not exactly one.
	anyOf    [][]requirement
	hasTerms bool
	// byName is set if a Node's name can decide a match that its pool's labels leave open.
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
	s.hasTerms = len(s.anyOf) != 1
	if !s.hasTerms {
		s.all, s.anyOf = append(s.all, s.anyOf[0]...), nil
	}
	return s, nil
}

// poolSet has a bit for each of a member's pools.
type poolSet uint64

// label describes one label key across all of a member's pools.
type label struct {
	values  []labelValue
	varying poolSet
}

type labelValue struct {
	text  string
	pools poolSet
}

// labelIndex lets a selector match all of a member's pools with one lookup for each requirement.
type labelIndex struct {
	keys map[string]label
	// partial are the pools for which the summary has left out some keys.
	all, partial      poolSet
	namesAreHostnames bool
}

func indexLabels(summary *v1alpha1.Capacity, pools []pool) labelIndex {
	index := labelIndex{keys: map[string]label{}, all: 1<<len(pools) - 1, namesAreHostnames: summary.NamesAreHostnames}
	add := func(labels map[string]string, to poolSet) {
		for key, value := range labels {
			// Values are interned, because most members have the same ones and a decision reads them all.
			l, value := index.keys[key], unique.Make(value).Value()
			if at := slices.IndexFunc(l.values, func(v labelValue) bool { return v.text == value }); at >= 0 {
				l.values[at].pools |= to
			} else {
				l.values = append(l.values, labelValue{value, to})
			}
			index.keys[unique.Make(key).Value()] = l
		}
	}
	add(summary.Labels, index.all)
	for i, p := range pools {
		add(p.listed.Labels, 1<<i)
		for _, key := range p.listed.VaryingLabels {
			index.keys[key] = label{values: index.keys[key].values, varying: index.keys[key].varying | 1<<i}
		}
		if p.listed.LabelsOmitted {
			index.partial |= 1 << i
		}
	}
	return index
}

// match has the pools that are sure to match, and those that may. what names the requirement that rules out the last pool, or that is uncertain.
type match struct {
	sure, maybe poolSet
	what        string
}

func (m *match) narrow(sure, maybe poolSet, what string) {
	if m.maybe != 0 && (m.maybe&maybe == 0 || m.maybe&maybe&^sure != 0) {
		m.what = what
	}
	m.sure, m.maybe = m.sure&sure, m.maybe&maybe
}

func (m *match) doubt(p poolSet) string {
	if m.sure&p != 0 {
		return ""
	}
	return m.what
}

// match checks every pool. If name is given, it assumes that each Node has that name.
func (s *selector) match(index *labelIndex, name string) match {
	matched := index.matchAll(s.all, name)
	if s.hasTerms {
		var sure, maybe poolSet
		for _, term := range s.anyOf {
			m := index.matchAll(term, name)
			sure, maybe = sure|m.sure, maybe|m.maybe
		}
		matched.narrow(sure, maybe, "the node affinity")
	}
	return matched
}

func (index *labelIndex) matchAll(requirements []requirement, name string) match {
	matched := match{sure: index.all, maybe: index.all}
	for i := range requirements {
		r := &requirements[i]
		var sure, unknown poolSet
		switch byName := r.field || index.namesAreHostnames && r.Key == corev1.LabelHostname; {
		case byName && name == "":
			unknown = index.all
		case byName && r.holds(name, true):
			sure = index.all
		case !byName:
			l, unset := index.keys[r.Key], index.all
			for _, value := range l.values {
				if unset &^= value.pools; r.holds(value.text, true) {
					sure |= value.pools
				}
			}
			if unknown = unset & (l.varying | index.partial); r.holds("", false) {
				sure |= unset &^ unknown
			}
		}
		matched.narrow(sure, sure|unknown, r.text)
	}
	return matched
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
	if !set {
		return false
	}
	number, err := strconv.ParseInt(value, 10, 64)
	return err == nil && (r.Operator == corev1.NodeSelectorOpGt && number > r.bound || r.Operator == corev1.NodeSelectorOpLt && number < r.bound)
}
