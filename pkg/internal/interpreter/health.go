package interpreter

import (
	"slices"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// NoStatus explains the health of a custom resource that AwaitsStatus.
const NoStatus = "no controller has given it a status: check its operator, or give the kind an InterpretHealth script if it never gets a status"

// configuration lists kinds that have a status subresource which their operators, by default, do not write. nil is all of a group.
var configuration = map[string][]string{
	"networking.istio.io":   nil,
	"security.istio.io":     nil,
	"telemetry.istio.io":    nil,
	"extensions.istio.io":   nil,
	"monitoring.coreos.com": {"ServiceMonitor", "PodMonitor", "Probe", "ScrapeConfig", "PrometheusRule", "AlertmanagerConfig"},
}

// AwaitsStatus reports whether a custom resource has no status to judge its health by.
// It applies only to a kind with a status subresource, which is the caller's to check.
func (r Rule) AwaitsStatus(live *unstructured.Unstructured) bool {
	if kinds, listed := configuration[r.kind.Group]; listed && (kinds == nil || slices.Contains(kinds, r.kind.Kind)) {
		return false
	}
	return IsCustom(r.kind) && !r.has(InterpretHealth) && len(at[map[string]any](live.Object, "status")) == 0
}

// Healthy reports whether a member's object is healthy. A kind with no rule is judged by kstatus, and by the conditions and states that are in common use.
func Healthy(live *unstructured.Unstructured) bool {
	count := func(key string) int64 { return at[int64](live.Object, "status", key) }
	observed := count("observedGeneration") >= live.GetGeneration()
	desired := int64(Replicas(live))
	phase := at[string](live.Object, "status", "phase")
	onDelete := at[string](live.Object, "spec", "updateStrategy", "type") == "OnDelete"

	switch kindOf(live) {
	case Deployment:
		// availableReplicas includes old Pods, so it speaks for the new ones only once the old have gone.
		updated := count("updatedReplicas")
		return observed && updated >= desired && updated >= count("replicas") && count("availableReplicas") >= updated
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
	case Job:
		return jobPhase(at[map[string]any](live.Object, "status")) != Failed
	case CronJob, PersistentVolume, Autoscaler:
		return true
	}
	return current(live) && failureIn(at[map[string]any](live.Object, "status"), live.GetGeneration()) == nil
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

func hasAddress(object *unstructured.Unstructured) bool {
	return slices.ContainsFunc(items(object.Object, "status", "loadBalancer", "ingress"), func(entry map[string]any) bool {
		return at[string](entry, "ip") != "" || at[string](entry, "hostname") != ""
	})
}
