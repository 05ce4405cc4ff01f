package capacity

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// keepMovedFor is how long a member gets no replicas of a workload after stuck ones were moved away from it.
// Otherwise it would show the same capacity as before, and get the replicas back when they became stuck elsewhere.
const keepMovedFor = time.Hour

// keepMoved keeps listing the workloads that are no longer stuck only because their replicas were moved away.
func (r report) keepMoved(summary, before *v1alpha1.Capacity, now time.Time) {
	if before == nil || len(before.Stuck) == 0 || countNodes(summary) > countNodes(before) {
		return
	}
	byID := make(map[string]*tally, len(r.tallies))
	for _, t := range r.tallies {
		byID[t.binding.ID] = t
	}
	for _, old := range before.Stuck {
		if old.MovedAt == nil {
			old.MovedAt = new(metav1.NewTime(now.Truncate(time.Second)))
		}
		t := byID[old.ID]
		updated := t != nil && (t.share > old.Keep || t.binding.Revision != old.Revision)
		listed := slices.ContainsFunc(summary.Stuck, func(s v1alpha1.StuckWorkload) bool { return s.ID == old.ID })
		if !updated && !listed && now.Sub(old.MovedAt.Time) < keepMovedFor && len(summary.Stuck) < v1alpha1.MaxStuckWorkloads {
			summary.Stuck = append(summary.Stuck, old)
		}
	}
}

func countNodes(summary *v1alpha1.Capacity) int32 {
	count := summary.Omitted.Nodes
	for _, pool := range summary.Pools {
		for _, group := range pool.Groups {
			count += group.Count
		}
	}
	return count
}
