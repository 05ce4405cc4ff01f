package place

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// A shift moves some of a workload's replicas from one member to another. The scheduler decides the goal. A member
// that shrinks keeps a surplus above its goal in spec.clusters, and gives that up as the other members' Pods become ready.

// counts is what a member's status says of its Pods. A kind that is not built in may have none of these fields.
type counts struct {
	Generation, ObservedGeneration   int64
	Replicas, UpdatedReplicas        int32
	ReadyReplicas, AvailableReplicas *int32
	// SpecReplicas and Handover are reported only of an autoscaled copy.
	SpecReplicas *int32
	Handover     string
}

func countsOf(item workv1alpha2.AggregatedStatusItem) counts {
	if item.Status == nil {
		return counts{}
	}
	return parseCounts(item.Status.Raw)
}

func parseCounts(status []byte) (c counts) {
	_ = json.Unmarshal(status, &c) // A field of another type counts nothing.
	return c
}

// available is how many Pods serve. counted is false if the status does not say.
func (c counts) available(binding *Binding) (pods int32, counted bool) {
	switch kindOf(binding) {
	case interpreter.Deployment, interpreter.StatefulSet, interpreter.ReplicaSet:
		// These leave out a count of 0.
		return ptr.Deref(c.AvailableReplicas, 0), c.Generation > 0
	}
	return ptr.Deref(c.AvailableReplicas, ptr.Deref(c.ReadyReplicas, 0)), c.AvailableReplicas != nil || c.ReadyReplicas != nil
}

func entryOf(binding *Binding, member string) workv1alpha2.AggregatedStatusItem {
	for _, item := range binding.Status.AggregatedStatus {
		if item.ClusterName == member {
			return item
		}
	}
	return workv1alpha2.AggregatedStatusItem{}
}

// Serves reports whether a member last said that its copy is healthy or has ready Pods.
func Serves(binding *Binding, member string) bool {
	item := entryOf(binding, member)
	pods, _ := countsOf(item).available(binding)
	return pods > 0 || item.Health == workv1alpha2.ResourceHealthy
}

// readyIn is how many of a member's replicas are ready. known is false if its report is stale or has no count.
func (m *mover) readyIn(member string, runs int32) (ready int32, known bool) {
	if runs == 0 {
		return 0, true
	}
	item := entryOf(m.binding, member)
	c := countsOf(item)
	if _, unapplied := m.handovers[member]; unapplied || !item.Applied || !reported(m.binding) || c.ObservedGeneration < c.Generation {
		return 0, false
	}
	pods, counted := c.available(m.binding)
	// Health is checked first, because an override may have lowered the count.
	// But a kind with no health rule is healthy as soon as it is applied, so for it the counts must agree too.
	if item.Health == workv1alpha2.ResourceHealthy && (m.subject.Rule.JudgesHealth() || !counted || pods > 0 && pods >= c.Replicas) {
		return runs, true
	}
	return min(max(0, pods), runs), counted
}

// fromGoal makes the scheduler start from the goal of a shift in progress. A member's surplus counts as capacity for replicas that return to it.
func (m *mover) fromGoal(want scheduler.Demand) scheduler.Demand {
	want.Current = goalOf(m.running, m.state.Shrinking)
	if m.autoscaled() && m.divided() && len(m.running) > 0 {
		want.Replicas = sum(want.Current)
		// Another program may remove a member and add its task in one write. Such a task has no timestamp until it is first seen here.
		for _, t := range m.binding.Spec.GracefulEvictionTasks {
			if t.CreationTimestamp == nil && !has(m.running, t.FromCluster) {
				want.Replicas += m.countIn(t.FromCluster, ptr.Deref(t.Replicas, 0))
			}
		}
	}
	if len(m.state.Shrinking) > 0 {
		vacating := map[string]int32{}
		maps.Copy(vacating, want.Vacating)
		for _, share := range m.running {
			if goal, shrinks := m.state.Shrinking[share.Name]; shrinks {
				vacating[share.Name] = max(0, share.Replicas-goal)
			}
		}
		want.Vacating = vacating
	}
	return want
}

func goalOf(shares []scheduler.Share, shrinking map[string]int32) []scheduler.Share {
	if len(shrinking) == 0 {
		return shares
	}
	var goal []scheduler.Share
	for _, share := range shares {
		left, shrinks := shrinking[share.Name]
		if !shrinks {
			goal = append(goal, share)
		} else if left > 0 {
			goal = append(goal, scheduler.Share{Name: share.Name, Replicas: left})
		}
	}
	return goal
}

func sum(shares []scheduler.Share) int32 { return int32(scheduler.Total(shares)) }

// runs is how many replicas each member has before this decision, those of an old copy included.
func (m *mover) runs() map[string]int32 {
	runs := byMember(m.running)
	for _, t := range m.binding.Spec.GracefulEvictionTasks {
		if _, placed := runs[t.FromCluster]; placed || names.PurgesFirst(t) {
			continue
		}
		runs[t.FromCluster] = ptr.Deref(t.Replicas, 0)
		if m.autoscaled() {
			runs[t.FromCluster] = m.countIn(t.FromCluster, runs[t.FromCluster])
		}
	}
	return runs
}

// shift returns a decision's shares with the surplus that members must keep so that ready replicas do not fall.
func (m *mover) shift(want scheduler.Demand, decision scheduler.Decision) []scheduler.Share {
	shrinking, growing := m.state.Shrinking, m.state.Growing
	m.state.Shrinking, m.state.Growing = nil, nil
	if m.subject.HasCompletions || len(m.running) == 0 || len(shrinking) == 0 && slices.Equal(decision.Shares, m.running) {
		return decision.Shares
	}
	if !want.HasReplicas {
		m.tooFewReady = !slices.ContainsFunc(decision.Shares, func(share scheduler.Share) bool { return Serves(m.binding, share.Name) })
		return decision.Shares
	}
	runs := m.runs()
	if !m.divided() && decision.Fits {
		m.tooFewReady = m.readyOf(decision.Shares, runs) < want.Replicas
		return decision.Shares
	}
	gainers := gainersOf(want.Current, decision.Shares)
	if scaledDown := len(shrinking)+len(gainers) == 0 && !want.Edited && !want.Afresh; scaledDown {
		return decision.Shares
	}

	// A shift normally waits only for the members that gain. If the total falls or an earlier move is unfinished,
	// it waits for all members, because the surplus may then be standing in for their Pods too.
	awaited := decision.Shares
	if sum(want.Current) > want.Replicas || len(runs) > len(m.running) || len(shrinking) > 0 && len(growing) == 0 {
		growing = nil
	} else {
		growing = slices.Compact(slices.Sorted(slices.Values(slices.Concat(growing, gainers))))
		awaited = slices.DeleteFunc(slices.Clone(awaited), func(share scheduler.Share) bool { return !slices.Contains(growing, share.Name) })
	}
	missing := sum(awaited) - m.readyOf(awaited, runs)
	if missing <= 0 {
		return decision.Shares
	}

	shares := m.withEmptied(decision, shrinking)
	goals, spare := byMember(shares), make([]int32, len(shares))
	for i, share := range shares {
		ready, known := m.readyIn(share.Name, runs[share.Name])
		_, underWay := shrinking[share.Name]
		if known && ready == 0 && !underWay || m.losesOnlyStuck(share.Name, decision) {
			continue
		}
		// Unready Pods are kept too, because with a lower count the member might remove ready Pods instead of them.
		shares[i].Replicas = max(share.Replicas, min(runs[share.Name], want.Replicas))
		spare[i] = max(0, min(ready, shares[i].Replicas)-share.Replicas)
		missing -= spare[i]
	}
	m.tooFewReady = missing > 0
	kept := map[string]int32{}
	for i, share := range shares {
		released := max(0, min(spare[i], -missing))
		shares[i].Replicas, missing = share.Replicas-released, missing+released
		if shares[i].Replicas > goals[share.Name] {
			kept[share.Name] = goals[share.Name]
		}
	}
	if len(kept) > 0 {
		m.state.Shrinking, m.state.Growing = kept, growing
	}
	return slices.DeleteFunc(shares, func(share scheduler.Share) bool { return share.Replicas == 0 && !has(decision.Shares, share.Name) })
}

func gainersOf(from, to []scheduler.Share) (members []string) {
	had := byMember(from)
	for _, share := range to {
		if replicas, held := had[share.Name]; !held || share.Replicas > replicas {
			members = append(members, share.Name)
		}
	}
	return members
}

// readyOf is how much of some shares is known to be ready.
func (m *mover) readyOf(shares []scheduler.Share, runs map[string]int32) (total int32) {
	for _, share := range shares {
		ready, _ := m.readyIn(share.Name, runs[share.Name])
		total += min(ready, share.Replicas)
	}
	return total
}

// withEmptied adds a share of 0 for each shrinking member that still fits but is no longer needed, so that it goes on shrinking.
func (m *mover) withEmptied(decision scheduler.Decision, shrinking map[string]int32) []scheduler.Share {
	shares := slices.Clone(decision.Shares)
	for _, share := range scheduler.Remaining(m.Clusters, m.running) {
		if _, shrinks := shrinking[share.Name]; !shrinks || has(shares, share.Name) || slices.Contains(m.outcome.Abandoned, share.Name) {
			continue
		}
		if !decision.Fits || slices.ContainsFunc(decision.Verdicts, func(v scheduler.Verdict) bool { return v.Member == share.Name && v.Code == "" }) {
			shares = append(shares, scheduler.Share{Name: share.Name})
		}
	}
	return scheduler.Remaining(m.Clusters, shares)
}

// losesOnlyStuck reports whether a lower count takes just the Pods that a member cannot schedule.
// A StatefulSet removes its last Pods, and a Deployment in a rollout some of each version.
func (m *mover) losesOnlyStuck(member string, decision scheduler.Decision) bool {
	kind, c := kindOf(m.binding), countsOf(entryOf(m.binding, member))
	return slices.Contains(decision.Stuck, member) && kind != interpreter.StatefulSet && (kind != interpreter.Deployment || c.UpdatedReplicas >= c.Replicas)
}

// Shifting reports whether a binding's members have yet to reach the counts that a move gives them.
func Shifting(binding *Binding) bool {
	return len(loadState(binding).Shrinking) > 0 || binding.Annotations[v1alpha1.HandoverAnnotation] != ""
}

// Goal returns the share that a member is left with at the end of a shift, and whether it has more than that now.
func Goal(binding *Binding, member string) (replicas int32, shrinks bool) {
	if goal, shrinks := loadState(binding).Shrinking[member]; shrinks && binding.Spec.TargetContains(member) {
		return goal, true
	}
	return binding.Spec.AssignedReplicasForCluster(member), false
}

// Shifted returns a binding, which may be nil, as it will be at the end of its shift. The result must not be changed.
func Shifted(binding *Binding) *Binding {
	if binding == nil || len(loadState(binding).Shrinking) == 0 {
		return binding
	}
	shifted, shrinking, handovers := binding.DeepCopy(), loadState(binding).Shrinking, names.Handovers(binding)
	shifted.Spec.Clusters = goalOf(binding.Spec.Clusters, shrinking)
	maps.DeleteFunc(handovers, func(member string, _ names.Handover) bool { _, shrinks := shrinking[member]; return shrinks })
	names.SetHandovers(shifted, handovers)
	return shifted
}

// Shrinkage describes how a member reaches its goal.
func Shrinkage(goal int32) string {
	return fmt.Sprintf("goes down to %d as the replicas that move become ready", goal)
}

func describeShift(binding *Binding) string {
	shrinking := loadState(binding).Shrinking
	var delays []Delay
	for _, member := range slices.Sorted(maps.Keys(shrinking)) {
		delays = append(delays, Delay{Member: member, Why: Shrinkage(shrinking[member])})
	}
	return describeDelays(delays)
}
