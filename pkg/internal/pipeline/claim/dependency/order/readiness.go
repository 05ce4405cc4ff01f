package order

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// Unfinished says what a healthy object still has to do before its dependents may be applied, such as "to be established". It is empty if nothing is left.
func Unfinished(kind schema.GroupKind, status map[string]any) string {
	count := func(key string) int64 {
		n, _, _ := unstructured.NestedInt64(status, key)
		return n
	}
	switch {
	// The old version's Pods count as available, so the Deployment looks healthy even if the new Pods never start.
	case kind == interpreter.Deployment && count("replicas") > count("updatedReplicas"):
		return "to finish its rollout"
	case kind == interpreter.CRD && !conditionIsTrue(status, "Established"):
		return "to be established"
	}
	return ""
}

// Incomplete is the same as Unfinished, for a batch workload.
func Incomplete(phase interpreter.Phase) string {
	switch phase {
	case interpreter.Failed:
		return "to complete, but it has failed"
	case interpreter.Pending, interpreter.Running:
		return "to complete"
	}
	return ""
}

func conditionIsTrue(status map[string]any, conditionType string) bool {
	conditions, _ := status["conditions"].([]any)
	for _, item := range conditions {
		if condition, _ := item.(map[string]any); condition["type"] == conditionType {
			return condition["status"] == "True"
		}
	}
	return false
}
