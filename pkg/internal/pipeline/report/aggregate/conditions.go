package aggregate

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// conditionsIn returns a list's conditions, or nil unless every item has a type.
func conditionsIn(field any) (conditions []map[string]any) {
	list, _ := field.([]any)
	for _, item := range list {
		condition, _ := item.(map[string]any)
		if _, ok := condition["type"].(string); !ok {
			return nil
		}
		conditions = append(conditions, condition)
	}
	return conditions
}

func findCondition(field, kind any) map[string]any {
	for _, condition := range conditionsIn(field) {
		if condition["type"] == kind {
			return condition
		}
	}
	return nil
}

// conditions merges lists by type. The result is sorted, so that its order does not depend on which member comes first.
func (m merger) conditions(stored any, values []memberValue) (merged []any) {
	samples := map[string]map[string]any{}
	for _, v := range slices.Backward(values) {
		for _, condition := range conditionsIn(v.value) {
			if v.Target || !values[0].Target {
				samples[condition["type"].(string)] = condition
			}
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(samples)) {
		reported := slices.Clone(values)
		for i := range reported {
			reported[i].value = findCondition(reported[i].value, kind)
		}
		merged = append(merged, m.condition(samples[kind], findCondition(stored, kind), reported))
	}
	return merged
}

// condition returns the worst condition of one type among the targets. For a member that has not reported it, one is made from sample.
func (m merger) condition(sample, stored map[string]any, values []memberValue) map[string]any {
	kind := sample["type"].(string)
	worst, best := "False", "True"
	if interpreter.NegativePolarity(kind) {
		worst, best = best, worst
	}
	synthesize := func(status, reason, message string) map[string]any {
		condition := maps.Clone(sample)
		condition["status"], condition["reason"], condition["message"] = status, reason, message
		return condition
	}
	var all []map[string]any
	var members []string
	for _, v := range values {
		own, _ := v.value.(map[string]any)
		switch {
		case !v.Target:
			continue
		case v.Unknown:
			own = synthesize("Unknown", "MemberUnreachable", "it cannot be reached")
		case own == nil && v.hasStatus && best == "False":
			// Such conditions are often left out while all is well.
			continue
		case own == nil:
			own = synthesize("Unknown", "NotReported", "it has not reported this")
		}
		all, members = append(all, own), append(members, v.Cluster)
	}
	if len(all) == 0 {
		all, members = append(all, synthesize("Unknown", "NotReported", "no member of the placement reports this")), []string{""}
	}

	rank := func(condition map[string]any) int {
		switch status := condition["status"]; {
		case status != worst && status != best:
			return 1
		case kind == "Progressing":
			// False means stuck in some kinds and done in others, so the first member's condition is used.
			return 2
		case status == worst:
			return 0
		}
		return 2
	}
	chosen := 0
	for i := range all {
		if rank(all[i]) < rank(all[chosen]) {
			chosen = i
		}
	}
	merged := maps.Clone(all[chosen])
	if message, _ := merged["message"].(string); message != "" && members[chosen] != "" && (rank(merged) < 2 || merged["status"] != best) {
		merged["message"] = fmt.Sprintf("%s: %s", members[chosen], message)
	}
	if like, ok := merged[interpreter.ObservedKey]; ok {
		merged[interpreter.ObservedKey] = m.observed(like, !slices.ContainsFunc(all, func(c map[string]any) bool {
			observed, _ := interpreter.Generation(c[interpreter.ObservedKey])
			return observed != m.generation || c["reason"] == "MemberUnreachable" || c["reason"] == "NotReported"
		}))
	}
	const since = "lastTransitionTime"
	if merged[since] != nil {
		merged[since] = m.Now.UTC().Format(time.RFC3339)
		if stored[since] != nil && stored["status"] == merged["status"] {
			merged[since] = stored[since]
		}
	}
	return merged
}
