package interpreter

import (
	"slices"
	"strconv"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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

// Healthy reports whether a member's object is healthy. A kind with no rule is judged by its conditions, through kstatus.
func Healthy(live *unstructured.Unstructured) bool {
	count := func(key string) int64 { return at[int64](live.Object, "status", key) }
	observed := count("observedGeneration") >= live.GetGeneration()
	desired := int64(Replicas(live))
	phase := at[string](live.Object, "status", "phase")
	onDelete := at[string](live.Object, "spec", "updateStrategy", "type") == "OnDelete"

	switch kindOf(live) {
	case Deployment:
		return observed && count("updatedReplicas") >= desired && count("availableReplicas") >= count("updatedReplicas")
	case StatefulSet:
		held := at[int64](live.Object, "spec", "updateStrategy", "rollingUpdate", "partition")
		if onDelete {
			held = desired
		}
		return observed && count("updatedReplicas") >= desired-held && count("availableReplicas") >= desired
	case ReplicaSet:
		return observed && count("availableReplicas") >= desired
	case DaemonSet:
		updated := count("updatedNumberScheduled")
		if onDelete {
			updated = count("desiredNumberScheduled")
		}
		return observed && updated >= count("desiredNumberScheduled") && count("numberAvailable") >= updated
	case Service:
		return !isLoadBalancer(live) || hasAddress(live)
	case Ingress:
		return hasAddress(live)
	case Pod:
		return phase == "Succeeded" || phase == "Running" && holds(at[map[string]any](live.Object, "status"), "Ready")
	case PersistentVolumeClaim:
		return phase == "Bound"
	case DisruptionBudget:
		return count("currentHealthy") >= count("desiredHealthy")
	case Job, CronJob, PersistentVolume, Autoscaler:
		return true
	}
	return current(live)
}

func holds(status map[string]any, conditionType string) bool {
	for _, condition := range items(status, "conditions") {
		if condition["type"] == conditionType {
			return condition["status"] == "True"
		}
	}
	return false
}

func isLoadBalancer(service *unstructured.Unstructured) bool {
	return at[string](service.Object, "spec", "type") == "LoadBalancer"
}

func hasAddress(object *unstructured.Unstructured) bool {
	return slices.ContainsFunc(items(object.Object, "status", "loadBalancer", "ingress"), func(entry map[string]any) bool {
		return at[string](entry, "ip") != "" || at[string](entry, "hostname") != ""
	})
}

func pick(from map[string]any, keys ...string) map[string]any {
	picked := map[string]any{}
	for _, key := range keys {
		if field, ok := from[key]; ok {
			picked[key] = field
		}
	}
	return picked
}
