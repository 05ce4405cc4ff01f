package place

import (
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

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
