package aggregate

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// Reasons that kubectl and kstatus look for.
const (
	reasonRolledOut = "NewReplicaSetAvailable"
	reasonTimedOut  = "ProgressDeadlineExceeded"
)

type deploymentMember = member[appsv1.DeploymentStatus]

func deployment(d *appsv1.Deployment, before appsv1.DeploymentStatus, members []deploymentMember, totals Totals) appsv1.DeploymentStatus {
	// This is what `kubectl rollout status` waits for.
	rolledOut := func(s appsv1.DeploymentStatus, want int32) bool {
		return s.UpdatedReplicas >= want && s.Replicas <= s.UpdatedReplicas && s.AvailableReplicas >= s.UpdatedReplicas
	}
	// A member whose replica count is retained runs what its own autoscaler says, not its share.
	retained := d.Labels[names.RetainReplicasLabel] == "true"
	want := func(m deploymentMember) int32 {
		if retained {
			return min(m.Share, m.Status.Replicas)
		}
		return m.Share
	}
	done := func(m deploymentMember) bool { return m.Present && rolledOut(m.Status, want(m)) }

	var status appsv1.DeploymentStatus
	shown := counted(members, totals, func(m deploymentMember) memberProgress {
		return memberProgress{done: done(m), surplus: !retained && m.Status.Replicas > m.Share, pods: m.Status.AvailableReplicas + m.Status.UpdatedReplicas}
	})
	for _, m := range shown {
		status.Replicas += m.Status.Replicas
		status.UpdatedReplicas += m.Status.UpdatedReplicas
		status.ReadyReplicas += m.Status.ReadyReplicas
		status.AvailableReplicas += m.Status.AvailableReplicas
		status.UnavailableReplicas += m.Status.UnavailableReplicas
		if !m.Present {
			status.UnavailableReplicas += m.Share
		}
	}
	rescale(shown, totals, ptr.Deref(d.Spec.Replicas, 1), &status.Replicas, &status.UpdatedReplicas, &status.ReadyReplicas, &status.AvailableReplicas)

	observed := observedByAll(members, totals)
	progressing := progress(members, observed, done)
	// Once every member has all its Pods, the sums can look finished only when each member is.
	short := summed(members, totals) && !everyTarget(members, func(m deploymentMember) bool { return m.Status.Replicas >= want(m) })
	// kubectl reports a missed deadline whatever the counts are, but only if the generation is observed.
	inTime := progressing.Reason != reasonTimedOut
	status.ObservedGeneration = readiness{
		observed: observed, done: everyTarget(members, done),
		looksDone: inTime && rolledOut(status, ptr.Deref(d.Spec.Replicas, 1)), mayMislead: inTime && short,
	}.generation(before.ObservedGeneration, d.Generation)

	switch {
	case totals.Stopped != "":
		// A missed deadline is the only failure of a rollout that kubectl and kstatus recognise.
		progressing.Status, progressing.Reason, progressing.Message = corev1.ConditionFalse, reasonTimedOut, totals.Stopped
		status.ObservedGeneration = d.Generation
	case totals.Staging != "" && inTime:
		progressing.Message = totals.Staging
	}

	status.Conditions = []appsv1.DeploymentCondition{availableCondition(members), progressing}
	for _, m := range members {
		if failure := conditionOf(m.Status, appsv1.DeploymentReplicaFailure); failure != nil {
			failure.Message = m.Cluster + ": " + failure.Message
			status.Conditions = append(status.Conditions, *failure)
			break
		}
	}
	for i := range status.Conditions {
		setTimes(&status.Conditions[i], conditionOf(before, status.Conditions[i].Type), metav1.NewTime(totals.Now))
	}
	return status
}

// availableCondition is True only while every member has its minimum.
func availableCondition(members []deploymentMember) appsv1.DeploymentCondition {
	condition := appsv1.DeploymentCondition{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionFalse, Reason: "MinimumReplicasUnavailable"}
	if !slices.ContainsFunc(members, func(m deploymentMember) bool { return m.Target }) {
		condition.Message = "It is placed on no member."
		return condition
	}
	unknown := ""
	for _, m := range members {
		available := m.Present && m.Status.AvailableReplicas >= m.Share
		if own := conditionOf(m.Status, appsv1.DeploymentAvailable); own != nil {
			available = own.Status == corev1.ConditionTrue
		}
		switch {
		case !m.Target || available:
		case m.Unknown:
			unknown = m.Cluster
		default:
			condition.Message = fmt.Sprintf("%s does not have minimum availability.", m.Cluster)
			return condition
		}
	}
	if unknown != "" {
		condition.Status, condition.Reason, condition.Message = corev1.ConditionUnknown, "MemberUnreachable", unknown+" cannot be reached."
		return condition
	}
	condition.Status, condition.Reason, condition.Message = corev1.ConditionTrue, "MinimumReplicasAvailable", "Every member has minimum availability."
	return condition
}

func progress(members []deploymentMember, observed bool, done func(deploymentMember) bool) appsv1.DeploymentCondition {
	condition := appsv1.DeploymentCondition{
		Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "ReplicaSetUpdated", Message: "The members are rolling it out.",
	}
	for _, m := range members {
		// A deadline that an earlier version missed says nothing about this version.
		if own := conditionOf(m.Status, appsv1.DeploymentProgressing); m.Target && m.Observed && own != nil && own.Reason == reasonTimedOut {
			condition.Status, condition.Reason, condition.Message = corev1.ConditionFalse, reasonTimedOut, m.Cluster+": "+own.Message
			return condition
		}
	}
	// As in one cluster, losing a Pod after the rollout does not start it again.
	finished := func(m deploymentMember) bool {
		own := conditionOf(m.Status, appsv1.DeploymentProgressing)
		return done(m) || own != nil && own.Reason == reasonRolledOut
	}
	if len(members) > 0 && observed && everyTarget(members, finished) {
		condition.Reason, condition.Message = reasonRolledOut, "Every member has rolled it out."
	}
	return condition
}

func conditionOf(status appsv1.DeploymentStatus, kind appsv1.DeploymentConditionType) *appsv1.DeploymentCondition {
	for _, condition := range status.Conditions {
		if condition.Type == kind {
			return &condition
		}
	}
	return nil
}

func setTimes(condition, before *appsv1.DeploymentCondition, now metav1.Time) {
	condition.LastUpdateTime, condition.LastTransitionTime = now, now
	if before == nil || before.Status != condition.Status {
		return
	}
	condition.LastTransitionTime = before.LastTransitionTime
	if before.Reason == condition.Reason && before.Message == condition.Message {
		condition.LastUpdateTime = before.LastUpdateTime
	}
}
