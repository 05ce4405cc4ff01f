package place

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// Cron runs start on the minute. A CronJob with an active run begins to move only in this part of a minute,
// so that the new copy exists and the old one is suspended before the next run is due.
const (
	cronMovesFrom  = 5 * time.Second
	cronMovesUntil = 40 * time.Second
)

// hasActiveRun reports whether the object is a CronJob that has an active Job in a member that is ready.
func (m *mover) hasActiveRun(member string) bool {
	return kindOf(m.binding) == interpreter.CronJob && m.ready(member) && m.phaseIn(member) == interpreter.Running
}

// betweenStarts reports whether a CronJob may begin to move now. If not, the binding is placed again when it may.
func (m *mover) betweenStarts() bool {
	// Once this minute's window has passed, this rounds up to the next minute.
	minute := m.Now.Add(time.Minute - cronMovesUntil).Truncate(time.Minute)
	return !m.pending(minute.Add(cronMovesFrom))
}

// awaitsRuns reports whether a CronJob's copy must outlast a move, since removing it would remove its active Jobs.
func (m *mover) awaitsRuns(member string) bool {
	return m.hasActiveRun(member) && !m.hasTaint(member, scheduler.Forces)
}

// finishesRuns reports whether a member that a CronJob has left keeps its copy only until the active Jobs end.
func (m *mover) finishesRuns(member string) bool {
	t := TaskOf(&m.binding.Spec, member)
	return t != nil && !Suppressed(*t) && !names.PurgesFirst(*t) && m.awaitsRuns(member)
}

// recordCronMove notes which copies of a CronJob are suspended. before is the placement before this decision.
func (m *mover) recordCronMove(before []scheduler.Share) {
	if kindOf(m.binding) != interpreter.CronJob {
		return
	}
	spec, last := &m.binding.Spec, names.CronMoveOf(m.binding)
	var move names.CronMove
	// An old copy goes on starting runs until the new ones exist, as their members may refuse them.
	replaced, finishing := slices.Equal(before, spec.Clusters) && Healthy(m.binding), false
	for _, t := range spec.GracefulEvictionTasks {
		finishes := m.finishesRuns(t.FromCluster)
		if finishes && replaced || slices.Contains(last.Stopped, t.FromCluster) {
			move.Stopped = append(move.Stopped, t.FromCluster)
		}
		finishing = finishing || finishes
	}
	for _, share := range spec.Clusters {
		member := share.Name
		// An unjoin also removes a copy that no other member takes over.
		unjoins := m.hasTaint(member, scheduler.Unjoins) && !ptr.Deref(spec.PreserveResourcesOnDeletion, false)
		if unjoins && (slices.Contains(last.Stopped, member) || m.hasActiveRun(member) && m.betweenStarts()) {
			move.Stopped = append(move.Stopped, member)
		}
		if finishing && (!has(before, member) || slices.Contains(last.Waiting, member)) {
			move.Waiting = append(move.Waiting, member)
		}
	}
	names.SetRecord(m.binding, v1alpha1.CronMoveAnnotation, move)
}
