package bind

import (
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/failover"
	"github.com/navarch-io/navarch/pkg/internal/schedule"
)

// rejoining is how long after a member has become ready its copies may still be missing from a binding's status.
const rejoining = time.Minute

// selected returns a member's Cluster if it is in the fleet to stay and the policy selects it, or else nil.
func (m *mover) selected(want schedule.Demand, member string) *clusterv1alpha1.Cluster {
	for _, cluster := range m.Clusters {
		if cluster.Name == member && cluster.DeletionTimestamp.IsZero() && selects(want.Placement, cluster) {
			return cluster
		}
	}
	return nil
}

// noteDisplaced remembers the members that an object had before an edit made one of them unfit and others took over.
// The scheduler leaves a placement that fits alone, so undoing the edit would not bring the object back.
func (m *mover) noteDisplaced(want schedule.Demand, shares []schedule.Share) {
	displaced := func(share schedule.Share) bool {
		return !has(shares, share.Name) && m.selected(want, share.Name) == nil
	}
	unjoined := slices.ContainsFunc(m.Clusters, func(c *clusterv1alpha1.Cluster) bool {
		return has(want.Current, c.Name) && c.Annotations[v1alpha1.UnjoinAnnotation] != ""
	})
	if !unjoined && slices.ContainsFunc(want.Current, displaced) && len(gainersOf(want.Current, shares)) > 0 {
		m.memory.Displaced = nil
		for _, share := range want.Current {
			m.memory.Displaced = append(m.memory.Displaced, share.Name)
		}
	}
}

// undoDisplacement has the scheduler go back to those members if one of them fits again while the brake still holds its copy.
func (m *mover) undoDisplacement(want schedule.Demand) schedule.Demand {
	var awaited bool
	for _, member := range m.memory.Displaced {
		if has(want.Current, member) {
			continue
		}
		i := slices.IndexFunc(m.Clusters, func(c *clusterv1alpha1.Cluster) bool { return c.Name == member && c.DeletionTimestamp.IsZero() })
		if i < 0 {
			awaited = true // It may be joined again.
			continue
		}
		ready, since := failover.Readiness(m.Clusters[i])
		// A status that is behind does not show that the copy has gone.
		hasCopy := entryOf(m.binding, member).ClusterName != "" || !reported(m.binding)
		if ready && hasCopy && m.selected(want, member) != nil && meta.IsStatusConditionTrue(m.Clusters[i].Status.Conditions, v1alpha1.ConditionRemovalsHeld) {
			want.Afresh, want.Returning, want.Home, want.Affinity, want.Pinned = true, true, sets.New(m.memory.Displaced...), "", m.subject.HasCompletions
			m.memory.Displaced, m.undoing = nil, true
			return want
		}
		awaited = awaited || hasCopy || !ready || m.pending(since.Add(rejoining))
	}
	if !awaited {
		m.memory.Displaced = nil
	}
	return want
}
