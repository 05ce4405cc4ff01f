package aggregate

import (
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"
)

func statefulSet(set *appsv1.StatefulSet, before appsv1.StatefulSetStatus, members []member[appsv1.StatefulSetStatus], totals Totals) appsv1.StatefulSetStatus {
	// This is what `kubectl rollout status` waits for.
	rolledOut := func(s appsv1.StatefulSetStatus, want int32) bool {
		if s.ReadyReplicas < want || set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
			return s.ReadyReplicas >= want
		}
		if rolling := set.Spec.UpdateStrategy.RollingUpdate; rolling != nil && rolling.Partition != nil {
			return s.UpdatedReplicas >= want-*rolling.Partition
		}
		return s.CurrentRevision == s.UpdateRevision
	}
	done := func(m member[appsv1.StatefulSetStatus]) bool { return m.Present && rolledOut(m.Status, m.Share) }

	var status appsv1.StatefulSetStatus
	for _, m := range counted(members, totals, func(m member[appsv1.StatefulSetStatus]) memberProgress {
		return memberProgress{done: done(m), surplus: m.Status.Replicas > m.Share, pods: m.Status.ReadyReplicas + m.Status.UpdatedReplicas}
	}) {
		status.Replicas += m.Status.Replicas
		status.ReadyReplicas += m.Status.ReadyReplicas
		status.CurrentReplicas += m.Status.CurrentReplicas
		status.UpdatedReplicas += m.Status.UpdatedReplicas
		status.AvailableReplicas += m.Status.AvailableReplicas
		// The revisions shown are those of a member that is still rolling, if there is one.
		if status.UpdateRevision == "" || m.Status.CurrentRevision != m.Status.UpdateRevision {
			status.CurrentRevision, status.UpdateRevision = m.Status.CurrentRevision, m.Status.UpdateRevision
		}
	}
	status.ObservedGeneration = readiness{
		observed: observedByAll(members, totals), done: everyTarget(members, done),
		looksDone: rolledOut(status, ptr.Deref(set.Spec.Replicas, 1)), mayMislead: summed(members, totals),
	}.generation(before.ObservedGeneration, set.Generation)
	return status
}

func replicaSet(set *appsv1.ReplicaSet, before appsv1.ReplicaSetStatus, members []member[appsv1.ReplicaSetStatus], totals Totals) appsv1.ReplicaSetStatus {
	status := appsv1.ReplicaSetStatus{ObservedGeneration: before.ObservedGeneration}
	for _, m := range counted(members, totals, func(m member[appsv1.ReplicaSetStatus]) memberProgress {
		return memberProgress{done: m.Present && m.Status.AvailableReplicas >= m.Share, surplus: m.Status.Replicas > m.Share, pods: m.Status.AvailableReplicas}
	}) {
		status.Replicas += m.Status.Replicas
		status.FullyLabeledReplicas += m.Status.FullyLabeledReplicas
		status.ReadyReplicas += m.Status.ReadyReplicas
		status.AvailableReplicas += m.Status.AvailableReplicas
	}
	if observedByAll(members, totals) {
		status.ObservedGeneration = set.Generation
	}
	return status
}

func daemonSet(set *appsv1.DaemonSet, before appsv1.DaemonSetStatus, members []member[appsv1.DaemonSetStatus], totals Totals) appsv1.DaemonSetStatus {
	// This is what `kubectl rollout status` waits for.
	rolledOut := func(s appsv1.DaemonSetStatus) bool {
		return s.UpdatedNumberScheduled >= s.DesiredNumberScheduled && s.NumberAvailable >= s.DesiredNumberScheduled
	}
	var status appsv1.DaemonSetStatus
	for _, m := range members {
		status.CurrentNumberScheduled += m.Status.CurrentNumberScheduled
		status.DesiredNumberScheduled += m.Status.DesiredNumberScheduled
		status.UpdatedNumberScheduled += m.Status.UpdatedNumberScheduled
		status.NumberReady += m.Status.NumberReady
		status.NumberAvailable += m.Status.NumberAvailable
		status.NumberUnavailable += m.Status.NumberUnavailable
		status.NumberMisscheduled += m.Status.NumberMisscheduled
	}
	status.ObservedGeneration = readiness{
		// With no member, zero of zero would look like a finished rollout.
		observed: len(members) > 0 && observedByAll(members, totals), looksDone: rolledOut(status),
		done: everyTarget(members, func(m member[appsv1.DaemonSetStatus]) bool { return rolledOut(m.Status) }),
	}.generation(before.ObservedGeneration, set.Generation)
	return status
}
