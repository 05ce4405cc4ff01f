package interpreter

import (
	"maps"
	"slices"
	"strconv"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// reflected lists the status fields that travel to the hub. Other kinds send their whole status.
var reflected = map[schema.GroupKind][]string{
	Deployment:  {"replicas", "updatedReplicas", "readyReplicas", "availableReplicas", "unavailableReplicas"},
	StatefulSet: {"replicas", "readyReplicas", "currentReplicas", "updatedReplicas", "availableReplicas", "currentRevision", "updateRevision"},
	ReplicaSet:  {"replicas", "fullyLabeledReplicas", "readyReplicas", "availableReplicas"},
	DaemonSet: {"currentNumberScheduled", "desiredNumberScheduled", "updatedNumberScheduled",
		"numberReady", "numberAvailable", "numberUnavailable", "numberMisscheduled"},
	DisruptionBudget: {"currentHealthy", "desiredHealthy", "expectedPods", "disruptionsAllowed", "disruptedPods"},
	Job:              {"active", "ready", "succeeded", "failed", "conditions", "startTime", "completionTime"},
	Autoscaler:       {"currentReplicas", "desiredReplicas"},
	Service:          {"loadBalancer"},
}

// Reflect returns the part of a member's status that the hub keeps, or nil if there is none.
func Reflect(live *unstructured.Unstructured) map[string]any {
	kind, status := kindOf(live), at[map[string]any](live.Object, "status")
	if kind == Pod {
		return withoutTerminationMessages(status)
	}
	keys, ok := reflected[kind]
	if !ok {
		return status
	}
	if kind == Service && !isLoadBalancer(live) {
		return nil
	}
	picked := pick(status, keys...)
	switch kind {
	case Deployment, StatefulSet, ReplicaSet, DaemonSet, DisruptionBudget:
		picked["generation"] = live.GetGeneration()
		picked["observedGeneration"] = at[int64](status, "observedGeneration")
		if generation, err := strconv.ParseInt(Annotation(live, workv1alpha2.ResourceTemplateGenerationAnnotationKey), 10, 64); err == nil {
			picked["resourceTemplateGeneration"] = generation
		}
		if revision := Annotation(live, v1alpha1.RevisionAnnotation); revision != "" {
			picked["resourceTemplateRevision"] = revision
		}
	}
	// An autoscaler in the member sets this count, and a move to another member needs it.
	if (kind == Deployment || kind == StatefulSet || kind == ReplicaSet) && Label(live, names.RetainReplicasLabel) == "true" {
		picked["specReplicas"] = int64(Replicas(live))
		if handover := Annotation(live, v1alpha1.SetReplicasAnnotation); handover != "" {
			picked["handover"] = handover
		}
	}
	if kind == Deployment && status["conditions"] != nil {
		// The timestamps are left out, because they change even when nothing else does.
		var conditions []any
		for _, condition := range items(status, "conditions") {
			conditions = append(conditions, pick(condition, "type", "status", "reason", "message"))
		}
		picked["conditions"] = conditions
	}
	return picked
}

func holds(status map[string]any, conditionType string) bool {
	return conditionOf(status, conditionType)["status"] == "True"
}

func conditionOf(status map[string]any, conditionType string) map[string]any {
	for _, condition := range items(status, "conditions") {
		if condition["type"] == conditionType {
			return condition
		}
	}
	return nil
}

// withoutTerminationMessages returns a copy of a Pod's status without what its containers wrote as they ended, which may be anything.
func withoutTerminationMessages(status map[string]any) map[string]any {
	status = runtime.DeepCopyJSON(status)
	for _, list := range []string{"initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses"} {
		for _, container := range items(status, list) {
			unstructured.RemoveNestedField(container, "state", "terminated", "message")
			unstructured.RemoveNestedField(container, "lastState", "terminated", "message")
		}
	}
	return status
}

func isLoadBalancer(service *unstructured.Unstructured) bool {
	return at[string](service.Object, "spec", "type") == "LoadBalancer"
}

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
