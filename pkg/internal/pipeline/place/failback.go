package place

import (
	"maps"
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// failBack returns a placement that the policy prefers to the current one, provided that only members that have stayed healthy gain replicas.
func (m *mover) failBack(want scheduler.Demand, stay *scheduler.Decision) (back scheduler.Decision, ok bool) {
	text := m.binding.Annotations[v1alpha1.FailbackAfterAnnotation]
	if text == "" || len(pinned(m.binding)) > 0 || !stay.Fits || want.Edited || want.Afresh || len(m.state.Shrinking) > 0 || !slices.Equal(stay.Shares, want.Current) {
		return back, false
	}
	// A batch workload that is moved starts again.
	after, err := time.ParseDuration(text)
	if err != nil || m.isBatch() || groupRank(want, stay.Affinity) == 0 && !want.ByWeight() && len(m.state.Home) == 0 {
		return back, false
	}
	if outage := availability.OutageOf(m.Clusters, m.Now); outage.Suspect() {
		m.pending(outage.Until)
		return back, false
	}

	recovering := m.recovering(after)
	if m.Survey {
		m.forecast(want, *stay, recovering)
	}
	avoid := map[string]scheduler.Code{}
	for member := range recovering {
		avoid[member] = scheduler.Recovering
	}
	maps.Copy(avoid, want.Avoid)
	want.Avoid = avoid
	back, gainers, better := m.preferred(want, *stay)
	if !better || slices.ContainsFunc(gainers, func(member string) bool { return avoid[member] != "" }) {
		stay.WaitsForCapacity = stay.WaitsForCapacity || m.lacksCapacity(back)
		return back, false
	}
	var leaving []departure
	for _, old := range want.Current {
		if !has(back.Shares, old.Name) {
			leaving = append(leaving, departure{member: old.Name, reason: reasonFailback, cause: "gives way to members that the policy prefers"})
		}
	}
	if m.whyUnsafe(want.Current, back.Shares, leaving) != "" || m.AllowEviction != nil && !m.AllowEviction(true) {
		return back, false
	}

	m.leaving = leaving
	return back, true
}

// lacksCapacity reports whether more capacity in some member might make a failback possible.
func (m *mover) lacksCapacity(back scheduler.Decision) bool {
	return back.WaitsForCapacity || slices.ContainsFunc(back.Failed, func(f scheduler.GroupFailure) bool { return f.WaitsForCapacity }) ||
		slices.ContainsFunc(back.Verdicts, func(v scheduler.Verdict) bool {
			return !v.Placed && v.Estimate != nil && slices.Contains(m.state.Home, v.Member)
		})
}

func groupRank(want scheduler.Demand, group string) int {
	return max(0, slices.IndexFunc(want.Placement.ClusterAffinities, func(g policyv1alpha1.ClusterAffinityTerm) bool { return g.AffinityName == group }))
}

// recovering returns the members that get nothing back yet, each with the time at which it will. The time is zero if it is down or tainted.
func (m *mover) recovering(after time.Duration) map[string]time.Time {
	members := map[string]time.Time{}
	for _, cluster := range m.Clusters {
		since, ready := availability.HealthySince(cluster, m.Now)
		if !ready || slices.ContainsFunc(cluster.Spec.Taints, func(taint corev1.Taint) bool {
			_, ends := scheduler.ToleratedUntil(tolerationsOf(m.binding), taint, m.Now)
			return ends
		}) {
			members[cluster.Name] = time.Time{}
		} else if at := later(since.Add(after), m.settledAt(time.Time{})); m.pending(at) {
			members[cluster.Name] = at
		}
	}
	return members
}

// preferred decides from scratch. better is set if the result is in an earlier affinity group, is closer to the weights,
// or returns to a member that a taint took the object from.
func (m *mover) preferred(want scheduler.Demand, stay scheduler.Decision) (back scheduler.Decision, gainers []string, better bool) {
	autoscaled := want.Pinned
	want.Afresh, want.Returning, want.Home, want.Affinity, want.Pinned = true, true, sets.New(m.state.Home...), "", false
	want.Together, _ = peers(m.binding, m.Bindings, func(other *Binding) bool {
		return other.Annotations[v1alpha1.FailbackAfterAnnotation] != "" &&
			slices.EqualFunc(other.Spec.Clusters, want.Current, func(a, b scheduler.Share) bool { return a.Name == b.Name })
	})
	back = scheduler.Place(m.Clusters, want)
	had, homeward := byMember(stay.Shares), false
	for _, share := range back.Shares {
		// Where autoscalers set the counts, only the choice of members is the policy's.
		if replicas, held := had[share.Name]; !held || share.Replicas > replicas && !autoscaled {
			gainers, homeward = append(gainers, share.Name), homeward || !held && want.Home.Has(share.Name)
		}
	}
	from, to := groupRank(want, stay.Affinity), groupRank(want, back.Affinity)
	return back, gainers, back.Fits && (to < from || to == from && (homeward || want.ByWeight() && len(gainers) > 0))
}

// forecast adds a delay for each member that will get replicas back if it stays healthy.
func (m *mover) forecast(want scheduler.Demand, stay scheduler.Decision, recovering map[string]time.Time) {
	_, gainers, better := m.preferred(want, stay)
	for _, member := range gainers {
		if at := recovering[member]; better && !at.IsZero() {
			m.delay(member, Exempt, "gets its share back at "+stamp(at)+", if it stays healthy")
		}
	}
}

// rejoinGrace is how long after a member has become ready its copies may still be missing from a binding's status.
const rejoinGrace = time.Minute

// selected reports whether a member has a Cluster that is not being deleted, and that the policy selects.
func (m *mover) selected(want scheduler.Demand, member string) bool {
	cluster := m.cluster(member)
	return joined(cluster) && scheduler.Selects(want.Placement, cluster)
}

// noteDisplaced records the members that an object had before an edit excluded one of them and others took over.
// The scheduler does not change a placement that fits, so without this record, undoing the edit would not bring the object back.
func (m *mover) noteDisplaced(want scheduler.Demand, shares []scheduler.Share) {
	displaced := func(share scheduler.Share) bool {
		return !has(shares, share.Name) && !m.selected(want, share.Name)
	}
	unjoined := slices.ContainsFunc(m.Clusters, func(c *clusterv1alpha1.Cluster) bool {
		return has(want.Current, c.Name) && c.Annotations[v1alpha1.UnjoinAnnotation] != ""
	})
	if !unjoined && slices.ContainsFunc(want.Current, displaced) && len(gainersOf(want.Current, shares)) > 0 {
		m.state.Displaced = membersOf(want.Current)
	}
}

// undoDisplacement returns to the recorded members if one of them fits again while the brake still holds its copy.
func (m *mover) undoDisplacement(want scheduler.Demand) scheduler.Demand {
	var awaited bool
	for _, member := range m.state.Displaced {
		if has(want.Current, member) {
			continue
		}
		cluster := m.cluster(member)
		if !joined(cluster) {
			awaited = true // It may be joined again.
			continue
		}
		ready, since := availability.Readiness(cluster)
		// A stale status does not prove that the copy is gone.
		hasCopy := entryOf(m.binding, member).ClusterName != "" || !reported(m.binding)
		if ready && hasCopy && m.selected(want, member) && meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.ConditionRemovalsHeld) {
			want.Afresh, want.Returning, want.Home, want.Affinity, want.Pinned = true, true, sets.New(m.state.Displaced...), "", m.subject.HasCompletions
			m.state.Displaced, m.undoing = nil, true
			return want
		}
		awaited = awaited || hasCopy || !ready || m.pending(since.Add(rejoinGrace))
	}
	if !awaited {
		m.state.Displaced = nil
	}
	return want
}
