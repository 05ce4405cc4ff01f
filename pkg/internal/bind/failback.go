package bind

import (
	"maps"
	"slices"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/failover"
	"github.com/navarch-io/navarch/pkg/internal/schedule"
)

// failBack returns a placement that the policy prefers to a settled one, if it gives only to members that have stayed healthy.
func (m *mover) failBack(want schedule.Demand, stay *schedule.Decision) (back schedule.Decision, ok bool) {
	text := m.binding.Annotations[v1alpha1.FailbackAfterAnnotation]
	if text == "" || len(pinned(m.binding)) > 0 || !stay.Fits || want.Edited || want.Afresh || len(m.memory.Shrinking) > 0 || !slices.Equal(stay.Shares, want.Current) {
		return back, false
	}
	// A batch workload that is moved starts again.
	after, err := time.ParseDuration(text)
	if err != nil || m.isBatch() || groupRank(want, stay.Affinity) == 0 && !want.ByWeight() && len(m.memory.Home) == 0 {
		return back, false
	}
	if outage := failover.OutageOf(m.Clusters, m.Now); outage.Suspect() {
		m.pending(outage.Until)
		return back, false
	}

	unsteady := m.unsteady(after)
	if m.Survey {
		m.foresee(want, *stay, unsteady)
	}
	avoid := map[string]schedule.Code{}
	for member := range unsteady {
		avoid[member] = schedule.Recovering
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
	if m.unsound(want.Current, back.Shares, leaving) != "" || m.Turn != nil && !m.Turn(true) {
		return back, false
	}

	m.leaving = leaving
	return back, true
}

// lacksCapacity reports whether more room in some member might make a decision a failback.
func (m *mover) lacksCapacity(back schedule.Decision) bool {
	return back.WaitsForCapacity || slices.ContainsFunc(back.Failed, func(f schedule.GroupFailure) bool { return f.WaitsForCapacity }) ||
		slices.ContainsFunc(back.Verdicts, func(v schedule.Verdict) bool {
			return !v.Placed && v.Estimate != nil && slices.Contains(m.memory.Home, v.Member)
		})
}

func groupRank(want schedule.Demand, group string) int {
	return max(0, slices.IndexFunc(want.Placement.ClusterAffinities, func(g policyv1alpha1.ClusterAffinityTerm) bool { return g.AffinityName == group }))
}

// unsteady has the members that get nothing back yet, and when they will. That is the zero time for those that are down or tainted.
func (m *mover) unsteady(after time.Duration) map[string]time.Time {
	members := map[string]time.Time{}
	for _, cluster := range m.Clusters {
		since, ready := failover.HealthySince(cluster, m.Now)
		if !ready || slices.ContainsFunc(cluster.Spec.Taints, func(taint corev1.Taint) bool {
			_, ends := schedule.ToleratedUntil(tolerationsOf(m.binding), taint, m.Now)
			return ends
		}) {
			members[cluster.Name] = time.Time{}
		} else if at := later(since.Add(after), m.believed(time.Time{})); m.pending(at) {
			members[cluster.Name] = at
		}
	}
	return members
}

// preferred decides afresh. better is set if that is in an earlier affinity group, nearer to the weights, or back in a member that a taint took it from.
func (m *mover) preferred(want schedule.Demand, stay schedule.Decision) (back schedule.Decision, gainers []string, better bool) {
	autoscaled := want.Pinned
	want.Afresh, want.Returning, want.Home, want.Affinity, want.Pinned = true, true, sets.New(m.memory.Home...), "", false
	want.Together, _ = peers(m.binding, m.Bindings, func(other *Binding) bool {
		return other.Annotations[v1alpha1.FailbackAfterAnnotation] != "" &&
			slices.EqualFunc(other.Spec.Clusters, want.Current, func(a, b schedule.Share) bool { return a.Name == b.Name })
	})
	back = schedule.Place(m.Clusters, want)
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

// foresee says which members will get replicas back if they stay healthy.
func (m *mover) foresee(want schedule.Demand, stay schedule.Decision, unsteady map[string]time.Time) {
	_, gainers, better := m.preferred(want, stay)
	for _, member := range gainers {
		if at := unsteady[member]; better && !at.IsZero() {
			m.delay(member, Exempt, "gets its share back at "+stamp(at)+", if it stays healthy")
		}
	}
}
