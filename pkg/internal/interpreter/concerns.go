package interpreter

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// ReasonNoScaleTarget is the reason for an autoscaler whose workload is not in its member.
const ReasonNoScaleTarget = "FailedGetScale"

// Concern returns why a healthy copy does not do its job, or zero. It does not change the health, because no failover or
// dependent object should act on it. manifest returns what the member was sent, or nil.
func Concern(live *unstructured.Unstructured, manifest func() *unstructured.Unstructured) Cause {
	status := at[map[string]any](live.Object, "status")
	switch kindOf(live) {
	case Autoscaler:
		// The conditions' messages quote the source of the metrics, which may hold a secret.
		if able := conditionOf(status, "AbleToScale"); able["status"] == "False" && able["reason"] == ReasonNoScaleTarget {
			return NewCause(ReasonNoScaleTarget, "it cannot find the workload that it scales")
		}
		if active := conditionOf(status, "ScalingActive"); active["status"] == "False" && active["reason"] != "ScalingDisabled" {
			return NewCause(at[string](active, "reason"), "it cannot work out a number of replicas")
		}
	case CronJob:
		// The server writes every time in UTC and in one format, so the texts sort as the times do.
		if len(items(status, "active")) == 0 && at[string](status, "lastSuccessfulTime") < at[string](status, "lastScheduleTime") {
			return NewCause("LastRunFailed", "its last Job has failed, or was deleted before it succeeded")
		}
	case StatefulSet:
		if at[int64](status, "updatedReplicas") < int64(Replicas(live)) && heldInMember(live, manifest()) {
			return NewCause("UpdateHeld", "a partition or OnDelete that was set in the member keeps Pods at an older revision")
		}
	}
	return Cause{}
}

// heldInMember reports whether a StatefulSet is healthy only by an update strategy that differs from that of its manifest.
func heldInMember(live, manifest *unstructured.Unstructured) bool {
	if manifest == nil || Annotation(manifest, v1alpha1.RevisionAnnotation) != Annotation(live, v1alpha1.RevisionAnnotation) {
		return false
	}
	asSent := live.DeepCopy()
	put(asSent.Object, at[map[string]any](manifest.Object, "spec", "updateStrategy"), "spec", "updateStrategy")
	return !Healthy(asSent)
}
