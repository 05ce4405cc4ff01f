package interpreter

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// HasReplicas reports whether objects of a kind have replicas that can be divided.
func HasReplicas(kind schema.GroupKind) bool {
	return kind == Deployment || kind == StatefulSet || kind == ReplicaSet || kind == Job || kind == Pod
}

// Replicas is how many Pods an object runs at once, or 0 if its kind has no replicas.
func Replicas(object *unstructured.Unstructured) int32 {
	switch kindOf(object) {
	case Deployment, StatefulSet, ReplicaSet:
		return specCount(object, "replicas", 1)
	case Job:
		parallelism := specCount(object, "parallelism", 1)
		return min(parallelism, specCount(object, "completions", parallelism))
	case Pod:
		return 1
	}
	return 0
}

// SetReplicas sets the replicas of an object of a built-in kind.
func SetReplicas(object *unstructured.Unstructured, replicas int32) {
	switch kindOf(object) {
	case Deployment, StatefulSet, ReplicaSet:
		put(object.Object, int64(replicas), "spec", "replicas")
	case Job:
		put(object.Object, int64(replicas), "spec", "parallelism")
	}
}

// Completions is how many Pods of a Job must succeed, if it says so.
func Completions(object *unstructured.Unstructured) (count int32, ok bool) {
	count = specCount(object, "completions", -1)
	return count, kindOf(object) == Job && count >= 0
}

// Indexed reports whether an object is a Job whose Pods each get a completion index.
func Indexed(object *unstructured.Unstructured) bool {
	return kindOf(object) == Job && at[string](object.Object, "spec", "completionMode") == "Indexed"
}

// SetCompletions gives a Job its share of the completions.
func SetCompletions(job *unstructured.Unstructured, count int32) {
	put(job.Object, int64(count), "spec", "completions")
}

func specCount(object *unstructured.Unstructured, key string, absent int32) int32 {
	if count, ok := at[any](object.Object, "spec", key).(int64); ok {
		return int32(count)
	}
	return absent
}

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
