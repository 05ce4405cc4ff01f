package aggregate

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"
)

// counted returns the members whose counts are shown: all, or under PerMember the least advanced target.
func counted[S any](members []member[S], totals Totals, done func(member[S]) bool, progress func(S) int32) []member[S] {
	targets := slices.DeleteFunc(slices.Clone(members), func(m member[S]) bool { return !m.Target })
	if !totals.PerMember || len(targets) == 0 {
		return members
	}
	rank := func(m member[S]) int {
		if done(m) {
			return 1
		}
		return 0
	}
	return []member[S]{slices.MinFunc(targets, func(a, b member[S]) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(progress(a.Status), progress(b.Status)))
	})}
}

// summed reports whether the counts add up several full copies, and so can reach spec.replicas before any one does.
func summed[S any](members []member[S], totals Totals) bool {
	return totals.Duplicated && !totals.PerMember && len(members) > 1
}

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

	status := appsv1.StatefulSetStatus{ObservedGeneration: before.ObservedGeneration}
	for _, m := range counted(members, totals, done, func(s appsv1.StatefulSetStatus) int32 { return s.ReadyReplicas + s.UpdatedReplicas }) {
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
	misleads := !everyTarget(members, done) && (summed(members, totals) || rolledOut(status, ptr.Deref(set.Spec.Replicas, 1)))
	if observedByAll(members, totals) && !misleads {
		status.ObservedGeneration = set.Generation
	}
	return status
}

func replicaSet(set *appsv1.ReplicaSet, before appsv1.ReplicaSetStatus, members []member[appsv1.ReplicaSetStatus], totals Totals) appsv1.ReplicaSetStatus {
	done := func(m member[appsv1.ReplicaSetStatus]) bool {
		return m.Present && m.Status.AvailableReplicas >= m.Share
	}
	status := appsv1.ReplicaSetStatus{ObservedGeneration: before.ObservedGeneration}
	for _, m := range counted(members, totals, done, func(s appsv1.ReplicaSetStatus) int32 { return s.AvailableReplicas }) {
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
	status := appsv1.DaemonSetStatus{ObservedGeneration: before.ObservedGeneration}
	for _, m := range members {
		status.CurrentNumberScheduled += m.Status.CurrentNumberScheduled
		status.DesiredNumberScheduled += m.Status.DesiredNumberScheduled
		status.UpdatedNumberScheduled += m.Status.UpdatedNumberScheduled
		status.NumberReady += m.Status.NumberReady
		status.NumberAvailable += m.Status.NumberAvailable
		status.NumberUnavailable += m.Status.NumberUnavailable
		status.NumberMisscheduled += m.Status.NumberMisscheduled
	}
	// With no member, zero of zero would look like a finished rollout.
	if len(members) > 0 && observedByAll(members, totals) {
		status.ObservedGeneration = set.Generation
	}
	return status
}
