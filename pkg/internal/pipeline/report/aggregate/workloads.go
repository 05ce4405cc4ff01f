package aggregate

import (
	"cmp"
	"slices"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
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
	// A member has only its part of a divided partition, so only its health shows whether it has updated enough Pods.
	strategy := ptr.Deref(set.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	partitioned := !totals.Duplicated && ptr.Deref(strategy.Partition, 0) > 0
	done := func(m member[appsv1.StatefulSetStatus]) bool {
		return m.Present && rolledOut(m.Status, m.Share) && (!partitioned || m.Health != workv1alpha2.ResourceUnhealthy)
	}

	var status appsv1.StatefulSetStatus
	shown := counted(members, totals, func(m member[appsv1.StatefulSetStatus]) memberProgress {
		return memberProgress{done: done(m), surplus: m.Status.Replicas > m.Share, pods: m.Status.ReadyReplicas + m.Status.UpdatedReplicas}
	})
	for _, m := range shown {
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
	replicas := ptr.Deref(set.Spec.Replicas, 1)
	rescaled := rescale(shown, totals, replicas, &status.Replicas, &status.ReadyReplicas, &status.CurrentReplicas, &status.UpdatedReplicas, &status.AvailableReplicas)
	// A partition holds back a number of Pods, which does not scale with the rest.
	if rolling := set.Spec.UpdateStrategy.RollingUpdate; rescaled && rolling != nil && everyTarget(members, done) {
		status.UpdatedReplicas = max(status.UpdatedReplicas, min(status.Replicas, replicas-ptr.Deref(rolling.Partition, 0)))
	}
	status.ObservedGeneration = readiness{
		observed: observedByAll(members, totals), done: everyTarget(members, done),
		looksDone: rolledOut(status, replicas), mayMislead: summed(members, totals),
	}.generation(before.ObservedGeneration, set.Generation)
	return status
}

func replicaSet(set *appsv1.ReplicaSet, before appsv1.ReplicaSetStatus, members []member[appsv1.ReplicaSetStatus], totals Totals) appsv1.ReplicaSetStatus {
	status := appsv1.ReplicaSetStatus{ObservedGeneration: before.ObservedGeneration}
	shown := counted(members, totals, func(m member[appsv1.ReplicaSetStatus]) memberProgress {
		return memberProgress{done: m.Present && m.Status.AvailableReplicas >= m.Share, surplus: m.Status.Replicas > m.Share, pods: m.Status.AvailableReplicas}
	})
	for _, m := range shown {
		status.Replicas += m.Status.Replicas
		status.FullyLabeledReplicas += m.Status.FullyLabeledReplicas
		status.ReadyReplicas += m.Status.ReadyReplicas
		status.AvailableReplicas += m.Status.AvailableReplicas
	}
	rescale(shown, totals, ptr.Deref(set.Spec.Replicas, 1), &status.Replicas, &status.FullyLabeledReplicas, &status.ReadyReplicas, &status.AvailableReplicas)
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

// readiness is how far the members have got, and what the hub's counts suggest.
type readiness struct {
	// observed is set when every target has seen the current template, and done when each has finished rolling.
	observed, done bool
	// looksDone is set when `kubectl rollout status` would finish on the hub's counts, and mayMislead when
	// they can come to that before every member is done.
	looksDone, mayMislead bool
}

// generation returns the template's observedGeneration. Holding it back is the only way to keep clients waiting when the true counts look finished.
func (r readiness) generation(before, current int64) int64 {
	switch {
	case r.observed && r.done:
		return current
	case r.looksDone:
		// It may have to go back: a member can become unreachable or be added while the template stays the same.
		return max(0, min(before, current-1))
	case r.observed && !r.mayMislead:
		return current
	}
	return before
}

// summed reports whether the counts add up several full copies, and so can reach spec.replicas before any one does.
func summed[S any](members []member[S], totals Totals) bool {
	return totals.Duplicated && !totals.PerMember && len(members) > 1
}

// memberProgress is how far one member has got.
type memberProgress struct {
	done bool
	// surplus is set while it has more Pods than its share, for which kstatus waits and kubectl does not.
	surplus bool
	pods    int32
}

func (a memberProgress) stage() int {
	switch {
	case !a.done:
		return 0
	case a.surplus:
		return 1
	}
	return 2
}

// counted returns the members whose counts are shown: all, or under PerMember the least advanced target.
func counted[S any](members []member[S], totals Totals, measure func(member[S]) memberProgress) []member[S] {
	targets := slices.DeleteFunc(slices.Clone(members), func(m member[S]) bool { return !m.Target })
	if !totals.PerMember || len(targets) == 0 {
		return members
	}
	return []member[S]{slices.MinFunc(targets, func(x, y member[S]) int {
		a, b := measure(x), measure(y)
		return cmp.Or(cmp.Compare(a.stage(), b.stage()), cmp.Compare(a.pods, b.pods))
	})}
}
