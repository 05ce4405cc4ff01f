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

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// countName matches the fields that are added up. Other numbers may be ports, indexes or versions.
var countName = regexp.MustCompile(`(?i)^number|(replicas|instances|pods|nodes|count|ready|available|updated|desired|current|total|` +
	`active|pending|running|succeeded|failed|terminating|unknown)$`)

// memberValue is one member's value for a part of the status.
type memberValue struct {
	*Report
	// hasStatus is set when the member has a status at all.
	hasStatus bool
	// succeeded is set when its work is done.
	succeeded bool
	value     any
}

// merger implements the general rule, for kinds that have no rule of their own.
type merger struct {
	Totals
	generation int64
}

// merge copies the status of a single member, or merges those of several.
func merge(stored map[string]any, generation int64, totals Totals) map[string]any {
	m := merger{Totals: totals, generation: generation}
	values := make([]memberValue, len(totals.Reports))
	for i := range totals.Reports {
		values[i].Report = &totals.Reports[i]
		var status map[string]any
		if json.Unmarshal(values[i].Status, &status) == nil && status != nil {
			own, _ := status[interpreter.LagKey].(int64)
			delete(status, interpreter.LagKey)
			m.translate(status, own, values[i].Current && totals.BindingCurrent)
			values[i].hasStatus, values[i].succeeded, values[i].value = true, interpreter.HasSucceeded(status), status
		}
	}
	// Fields that cannot be merged are taken from the first member, so an unhealthy member is sorted first.
	slices.SortStableFunc(values, func(a, b memberValue) int { return cmp.Compare(a.precedence(), b.precedence()) })
	if len(values) == 1 && values[0].hasStatus && values[0].Target {
		return values[0].value.(map[string]any)
	}
	if len(values) == 0 || !values[0].hasStatus {
		return m.blank(".status", runtime.DeepCopyJSON(stored), values)
	}
	return m.fields(".status", stored, values)
}

func (v memberValue) precedence() int {
	switch {
	case !v.hasStatus:
		return 6
	case !v.Target:
		return 5
	case v.Health == workv1alpha2.ResourceUnhealthy:
		return 0
	case v.Health != workv1alpha2.ResourceHealthy:
		return 1
	case !v.Current:
		return 2
	case !v.succeeded:
		return 3
	}
	return 4
}

// translate replaces each observedGeneration of a member with the template's generation, or with the one before it if the member is behind.
func (m merger) translate(field any, own int64, current bool) {
	switch field := field.(type) {
	case map[string]any:
		if observed, ok := interpreter.Generation(field[interpreter.ObservedKey]); ok {
			field[interpreter.ObservedKey] = m.observed(field[interpreter.ObservedKey], current && observed >= own)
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

// observed returns an observedGeneration of the same JSON type as like.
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

// seenByAll reports whether the value of every target, which is its observedGeneration, equals the template's generation.
func (m merger) seenByAll(values []memberValue) bool {
	return values[0].Target && !slices.ContainsFunc(values, func(v memberValue) bool {
		observed, _ := interpreter.Generation(v.value)
		return v.Target && observed != m.generation
	})
}

func fieldOf(values []memberValue, key string) []memberValue {
	values = slices.Clone(values)
	for i := range values {
		fields, _ := values[i].value.(map[string]any)
		values[i].value = fields[key]
	}
	return values
}

func (m merger) fields(path string, stored map[string]any, values []memberValue) map[string]any {
	// Any member's value shows a field's type.
	samples := map[string]any{}
	for _, v := range slices.Backward(values) {
		fields, _ := v.value.(map[string]any)
		maps.Copy(samples, fields)
	}
	merged := map[string]any{}
	for key, sample := range samples {
		reported := fieldOf(values, key)
		value := reported[0].value
		_, isMap := sample.(map[string]any)
		_, isGeneration := interpreter.Generation(sample)
		switch {
		case key == interpreter.ObservedKey && isGeneration:
			value = m.observed(sample, m.seenByAll(reported))
		case interpreter.IsConditions(key) && slices.ContainsFunc(reported, func(v memberValue) bool { return len(conditionsIn(v.value)) > 0 }):
			value = m.conditions(stored[key], reported)
		case slices.ContainsFunc(reported, func(v memberValue) bool { return listsConditions(v.value) }):
			value = m.list(path+"."+key, stored[key], reported)
		case m.isCount(path, key, sample) && m.PerMember:
			if slices.ContainsFunc(reported, func(v memberValue) bool { return v.Target && !v.hasStatus }) {
				value = int64(0)
			}
		case m.isCount(path, key, sample):
			var sum int64
			for _, v := range reported {
				count, _ := v.value.(int64)
				sum += count
			}
			value = sum
		case isMap:
			before, _ := stored[key].(map[string]any)
			if inner := m.fields(path+"."+key, before, reported); len(inner) > 0 {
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

// blank is the status when no member has one. It sets the stored counts to zero and the stored conditions to Unknown.
func (m merger) blank(path string, stored map[string]any, values []memberValue) map[string]any {
	left := map[string]any{}
	for key, value := range stored {
		inner, isMap := value.(map[string]any)
		switch conditions := conditionsIn(value); {
		case key == interpreter.ObservedKey:
			left[key] = m.observed(value, false)
		case interpreter.IsConditions(key) && len(conditions) > 0:
			var unknown []any
			for _, condition := range conditions {
				unknown = append(unknown, m.condition(condition, condition, values))
			}
			left[key] = unknown
		case listsConditions(value):
			left[key] = m.blankList(path+"."+key, value, values)
		case m.isCount(path, key, value):
			left[key] = int64(0)
		case isMap:
			if inner = m.blank(path+"."+key, inner, values); len(inner) > 0 || m.KeepStale {
				left[key] = inner
			}
		case m.KeepStale:
			left[key] = value
		}
	}
	return left
}
