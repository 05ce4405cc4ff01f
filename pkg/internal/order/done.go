package order

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/internal/interpret"
)

// Unfinished says what an object that counts as healthy has yet to do before anything may build on it, or is empty.
func Unfinished(kind schema.GroupKind, status map[string]any) string {
	count := func(key string) int64 {
		n, _, _ := unstructured.NestedInt64(status, key)
		return n
	}
	switch {
	// The old version's Pods count as available, and would stand in for new ones that never start.
	case kind == interpret.Deployment && count("replicas") > count("updatedReplicas"):
		return "to finish its rollout"
	case kind == interpret.CRD && !holds(status, "Established"):
		return "to be established"
	}
	return ""
}

// Incomplete is Unfinished for a batch workload.
func Incomplete(phase interpret.Phase) string {
	switch phase {
	case interpret.Failed:
		return "to complete, but it has failed"
	case interpret.Pending, interpret.Running:
		return "to complete"
	}
	return ""
}

func holds(status map[string]any, conditionType string) bool {
	conditions, _ := status["conditions"].([]any)
	for _, item := range conditions {
		if condition, _ := item.(map[string]any); condition["type"] == conditionType {
			return condition["status"] == "True"
		}
	}
	return false
}
