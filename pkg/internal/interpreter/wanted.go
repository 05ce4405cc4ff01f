package interpreter

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Idle returns how many replicas of a member's object need no Pod, because the object is suspended or has finished that part of its work.
func Idle(live *unstructured.Unstructured) int32 {
	replicas := Replicas(live)
	switch kindOf(live) {
	case Pod:
		if phase := at[string](live.Object, "status", "phase"); phase == "Succeeded" || phase == "Failed" {
			return replicas
		}
	case Job:
		succeeded := int32(at[int64](live.Object, "status", "succeeded"))
		completions, counted := Completions(live)
		// Without completions, one success means that no further Pod starts.
		if JobFinished(live) || at[bool](live.Object, "spec", "suspend") || !counted && succeeded > 0 {
			return replicas
		}
		if counted {
			return replicas - min(replicas, max(0, completions-succeeded))
		}
	}
	return 0
}

// RefusedPods says since when, and why, a member has refused to create an object's Pods. since is zero if no refusal is reported.
func RefusedPods(live *unstructured.Unstructured) (since time.Time, why string) {
	// During a rollout only the new Pods are refused, and lowering the count would only remove old Pods that run.
	if kindOf(live) == Deployment && at[int64](live.Object, "status", "updatedReplicas") < at[int64](live.Object, "status", "replicas") {
		return time.Time{}, ""
	}
	for _, condition := range items(live.Object, "status", "conditions") {
		if condition["type"] == "ReplicaFailure" && condition["status"] == "True" && condition["reason"] == "FailedCreate" {
			since, _ = time.Parse(time.RFC3339, at[string](condition, "lastTransitionTime"))
			return since, at[string](condition, "message")
		}
	}
	return time.Time{}, ""
}
