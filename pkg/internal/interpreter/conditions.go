package interpreter

import (
	"maps"
	"slices"
	"strconv"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// LagKey is the key, in a reflected status, of the object's generation in the member. It is present only while an observedGeneration is lower.
const LagKey = "navarch.io/generation"

// ObservedKey is the field, at any depth of a status, that says which generation it describes.
const ObservedKey = "observedGeneration"

// Generation reads an observedGeneration, which some kinds hold as a string.
func Generation(field any) (generation int64, ok bool) {
	if text, isText := field.(string); isText {
		generation, err := strconv.ParseInt(text, 10, 64)
		return generation, err == nil
	}
	generation, ok = field.(int64)
	return generation, ok
}

func markLag(status map[string]any, generation int64) map[string]any {
	if !lags(status, generation) {
		return status
	}
	status = maps.Clone(status)
	status[LagKey] = generation
	return status
}

func lags(field any, generation int64) bool {
	switch field := field.(type) {
	case map[string]any:
		if observed, ok := Generation(field[ObservedKey]); ok && observed < generation {
			return true
		}
		for _, below := range field {
			if lags(below, generation) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(field, func(item any) bool { return lags(item, generation) })
	}
	return false
}

// current reports whether kstatus finds an object Current. kstatus fails on unexpected types, so it gets only the fields that it reads.
func current(live *unstructured.Unstructured) bool {
	status := at[map[string]any](live.Object, "status")
	if status == nil && kindOf(live) != CRD {
		return live.GetDeletionTimestamp() == nil
	}
	var conditions []any
	for _, condition := range items(status, "conditions") {
		// kstatus would accept a Ready condition that describes an earlier generation.
		if observed, ok := Generation(condition[ObservedKey]); ok && condition["type"] == "Ready" && observed < live.GetGeneration() {
			return false
		}
		conditions = append(conditions, map[string]any{
			"type": at[string](condition, "type"), "status": at[string](condition, "status"), "reason": at[string](condition, "reason"),
		})
	}
	shown := map[string]any{"conditions": conditions}
	if observed, ok := Generation(status[ObservedKey]); ok {
		shown[ObservedKey] = observed
	}
	object := &unstructured.Unstructured{Object: pick(live.Object, "apiVersion", "kind", "metadata")}
	object.Object["status"] = shown
	result, err := kstatus.Compute(object)
	return err == nil && result.Status == kstatus.CurrentStatus
}
