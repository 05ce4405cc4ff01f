package aggregate

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/navarch-io/navarch/pkg/internal/interpret"
)

// countName matches the fields that are added up. Other numbers may be ports, indexes or versions.
var countName = regexp.MustCompile(`(?i)^number|(replicas|instances|pods|nodes|count|ready|available|updated|desired|current|total|` +
	`active|pending|running|succeeded|failed|terminating|unknown)$`)

// voice is one member's say on a part of the status.
type voice struct {
	*Report
	// heard is set when the member has a status at all.
	heard bool
	value any
}

// merger is the general rule, for kinds that have no other.
type merger struct {
	Totals
	generation int64
}

// merge mirrors one member's status, or merges several.
func merge(stored map[string]any, generation int64, totals Totals) map[string]any {
	m := merger{Totals: totals, generation: generation}
	voices := make([]voice, len(totals.Reports))
	for i := range totals.Reports {
		voices[i].Report = &totals.Reports[i]
		var status map[string]any
		if json.Unmarshal(voices[i].Status, &status) == nil && status != nil {
			own, _ := status[interpret.LagKey].(int64)
			delete(status, interpret.LagKey)
			m.translate(status, own, voices[i].Current && totals.Bound)
			voices[i].heard, voices[i].value = true, status
		}
	}
	// The first leads: fields that cannot be merged are the ones of a member in trouble, if there is one.
	slices.SortStableFunc(voices, func(a, b voice) int { return cmp.Compare(a.standing(), b.standing()) })
	if len(voices) == 1 && voices[0].heard && voices[0].Target {
		return voices[0].value.(map[string]any)
	}
	if len(voices) == 0 || !voices[0].heard {
		return m.blank(".status", runtime.DeepCopyJSON(stored), voices)
	}
	return m.fields(".status", stored, voices)
}

func (v voice) standing() int {
	switch {
	case !v.heard:
		return 4
	case !v.Target:
		return 3
	case v.Health != workv1alpha2.ResourceHealthy:
		return 0
	case !v.Current:
		return 1
	}
	return 2
}

// translate puts the template's generation, or the one before it, in place of each of the member's.
func (m merger) translate(field any, own int64, current bool) {
	switch field := field.(type) {
	case map[string]any:
		if observed, ok := interpret.Generation(field[interpret.ObservedKey]); ok {
			field[interpret.ObservedKey] = m.observed(field[interpret.ObservedKey], current && observed >= own)
		}
		for _, below := range field {
			m.translate(below, own, current)
		}
	case []any:
		for _, item := range field {
			m.translate(item, own, current)
		}
	}
}

// observed is an observedGeneration of the same type as like.
func (m merger) observed(like any, seen bool) any {
	generation := m.generation
	if !seen {
		generation = max(0, generation-1)
	}
	if _, isText := like.(string); isText {
		return strconv.FormatInt(generation, 10)
	}
	return generation
}

// seenByAll reports whether every target's observedGeneration, given as its voice, is the template's.
func (m merger) seenByAll(voices []voice) bool {
	return voices[0].Target && !slices.ContainsFunc(voices, func(v voice) bool {
		observed, _ := interpret.Generation(v.value)
		return v.Target && observed != m.generation
	})
}

func below(voices []voice, key string) []voice {
	voices = slices.Clone(voices)
	for i := range voices {
		fields, _ := voices[i].value.(map[string]any)
		voices[i].value = fields[key]
	}
	return voices
}

func (m merger) fields(path string, stored map[string]any, voices []voice) map[string]any {
	// Any member's value shows a field's type.
	samples := map[string]any{}
	for _, v := range slices.Backward(voices) {
		fields, _ := v.value.(map[string]any)
		maps.Copy(samples, fields)
	}
	merged := map[string]any{}
	for key, sample := range samples {
		said := below(voices, key)
		value := said[0].value
		_, isMap := sample.(map[string]any)
		_, isGeneration := interpret.Generation(sample)
		switch {
		case key == interpret.ObservedKey && isGeneration:
			value = m.observed(sample, m.seenByAll(said))
		case key == "conditions" && slices.ContainsFunc(said, func(v voice) bool { return len(conditionsIn(v.value)) > 0 }):
			value = m.conditions(stored[key], said)
		case m.isCount(path, key, sample) && m.PerMember:
			if slices.ContainsFunc(said, func(v voice) bool { return v.Target && !v.heard }) {
				value = int64(0)
			}
		case m.isCount(path, key, sample):
			var sum int64
			for _, v := range said {
				count, _ := v.value.(int64)
				sum += count
			}
			value = sum
		case isMap:
			before, _ := stored[key].(map[string]any)
			if inner := m.fields(path+"."+key, before, said); len(inner) > 0 {
				value = inner
			}
		}
		if value != nil {
			merged[key] = value
		}
	}
	return merged
}

func (m merger) isCount(path, key string, value any) bool {
	_, whole := value.(int64)
	return whole && (countName.MatchString(key) || path+"."+key == m.Rule.Definition().StatusReplicasPath)
}

// blank is what is left of a stored status when no member has one: nothing is counted, and nothing is known.
func (m merger) blank(path string, stored map[string]any, voices []voice) map[string]any {
	left := map[string]any{}
	for key, value := range stored {
		inner, isMap := value.(map[string]any)
		switch conditions := conditionsIn(value); {
		case key == interpret.ObservedKey:
			left[key] = m.observed(value, false)
		case key == "conditions" && len(conditions) > 0:
			var unknown []any
			for _, condition := range conditions {
				unknown = append(unknown, m.condition(condition, condition, voices))
			}
			left[key] = unknown
		case m.isCount(path, key, value):
			left[key] = int64(0)
		case isMap:
			if inner = m.blank(path+"."+key, inner, voices); len(inner) > 0 || m.KeepStale {
				left[key] = inner
			}
		case m.KeepStale:
			left[key] = value
		}
	}
	return left
}
