package interpreter

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// ReasonFailedCreate is the reason for a workload whose Pods the member refuses.
const ReasonFailedCreate = "FailedCreate"

const reasonNotObserved = "NotObserved"

// refusalPrefix matches the start of a controller's message about a refused Pod. It has the Pod's name, which changes with each try.
var refusalPrefix = regexp.MustCompile(`^(\(combined from similar events\): )?(Error creating: |.*? failed error: )?((pods|Pod) "[^"]*" is \w+: )?`)

// RefusalCause turns a controller's message about a refused Pod into a Cause.
func RefusalCause(message string) Cause {
	return NewCause(ReasonFailedCreate, "the member refuses its Pods: "+refusalPrefix.ReplaceAllString(message, ""))
}

// Cause returns what an unhealthy object itself says is wrong. It is zero for a workload that is only rolling out.
func (r Rule) Cause(live *unstructured.Unstructured) Cause {
	found := ownFailure(live)
	switch {
	case found == nil && r.has(InterpretHealth):
		return NewCause("Unhealthy", "the InterpretHealth script of its kind says that it is not healthy")
	case found == nil:
		return Cause{}
	case r.has(ReflectStatus):
		// The script may be there to keep the controller's text from the hub.
		found.message = ""
	}
	return NewCause(found.reason, strings.TrimSuffix(strings.TrimPrefix(found.what+": "+found.message, ": "), ": "))
}

func ownFailure(live *unstructured.Unstructured) *failure {
	status := at[map[string]any](live.Object, "status")
	if live.GetDeletionTimestamp() != nil {
		return &failure{reason: "Terminating", what: "it is being deleted"}
	}
	switch kindOf(live) {
	case Deployment, ReplicaSet:
		if at[int64](status, ObservedKey) < live.GetGeneration() {
			return nil // The conditions describe an earlier version.
		}
		if refusal := conditionOf(status, "ReplicaFailure"); refusal["status"] == "True" && refusal["reason"] == ReasonFailedCreate {
			return &failure{reason: ReasonFailedCreate, message: RefusalCause(at[string](refusal, "message")).Message}
		}
		if progress := conditionOf(status, "Progressing"); progress["status"] == "False" || progress["reason"] == "DeploymentPaused" {
			return quote(progress)
		}
		return nil
	case StatefulSet, DaemonSet, CronJob:
		return nil
	case Job:
		return quote(conditionOf(status, "Failed"))
	case Pod:
		return podFailure(status)
	case Service, Ingress:
		return &failure{reason: "AddressPending", what: "no load balancer has given it an address"}
	case PersistentVolumeClaim:
		if status["phase"] == "Lost" {
			return &failure{reason: "ClaimLost", what: "its volume no longer exists"}
		}
		if class := at[string](live.Object, "spec", "storageClassName"); class != "" {
			return &failure{reason: "ClaimPending", what: "it is not bound to a volume of the StorageClass " + class}
		}
		return &failure{reason: "ClaimPending", what: "it is not bound to a volume, and has no StorageClass"}
	case DisruptionBudget:
		return &failure{reason: "InsufficientPods", what: "it has fewer healthy Pods than it requires"}
	}
	switch found := failureIn(status, live.GetGeneration()); {
	case found != nil:
		return found
	case holds(status, "Reconciling"):
		return quote(conditionOf(status, "Reconciling"))
	case lags(status, live.GetGeneration()):
		return &failure{reason: reasonNotObserved, what: "its controller has not seen this version"}
	case !current(live):
		return &failure{reason: "NotReady", what: "its controller does not report it ready"}
	}
	return nil
}

// quote returns a condition's own words, or nil if there is no condition.
func quote(condition map[string]any) *failure {
	if condition == nil {
		return nil
	}
	return &failure{reason: cmp.Or(at[string](condition, "reason"), at[string](condition, "type")), message: at[string](condition, "message")}
}

func podFailure(status map[string]any) *failure {
	if status["phase"] != "Failed" {
		return nil
	}
	found := &failure{reason: cmp.Or(at[string](status, "reason"), "PodFailed"), message: at[string](status, "message")}
	for _, container := range append(items(status, "initContainerStatuses"), items(status, "containerStatuses")...) {
		if code := at[int64](container, "state", "terminated", "exitCode"); code != 0 {
			found.what = fmt.Sprintf("container %s exited with code %d", at[string](container, "name"), code)
			break
		}
	}
	return found
}

// LacksPods reports whether a workload has fewer Pods than it wants, for the kinds that give the reason only in an event.
func LacksPods(live *unstructured.Unstructured) bool {
	count := func(key string) int64 { return at[int64](live.Object, "status", key) }
	switch kindOf(live) {
	case StatefulSet:
		return count("replicas") < int64(Replicas(live))
	case DaemonSet:
		return count("currentNumberScheduled") < count("desiredNumberScheduled")
	case Job:
		return count("active") < int64(Replicas(live)-Idle(live))
	}
	return false
}
