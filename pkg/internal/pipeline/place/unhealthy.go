package place

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

const (
	defaultTolerationSeconds = 300
	// minStartupGrace is the least extra time for a copy that has never been healthy with its share.
	minStartupGrace = time.Minute
	// initialBackoff is how long a member does not get an object that has failed there. It doubles each time, at most maxDoublings times.
	initialBackoff = time.Hour
	maxDoublings   = 5
)

// failed updates the timers of application failover, and lists the members of a placement whose timers have run out.
func (m *mover) failed(shares []scheduler.Share) (due []departure) {
	settings := applicationFailover(m.binding)
	if settings == nil || !m.subject.Rule.JudgesHealth() {
		m.state.Proven, m.state.Unhealthy = nil, nil
		return nil
	}
	tolerated := time.Duration(ptr.Deref(settings.DecisionConditions.TolerationSeconds, defaultTolerationSeconds)) * time.Second
	proven, running, current := map[string]int32{}, map[string]unhealthyTimer{}, byMember(m.binding.Spec.Clusters)
	maps.Copy(proven, m.state.Proven)
	for _, item := range m.binding.Status.AggregatedStatus {
		member := item.ClusterName
		share, placed := current[member]
		if item.Health == workv1alpha2.ResourceHealthy && item.Applied && reported(m.binding) {
			proven[member] = max(proven[member], share)
		}
		if item.Health != workv1alpha2.ResourceUnhealthy || !placed || !has(shares, member) || m.phaseIn(member).Finished() {
			continue
		}
		progress, givenUp := progressOf(item)
		c, started := m.state.Unhealthy[member]
		if !started || progress > c.Progress {
			c = unhealthyTimer{Since: m.Now.UTC(), Progress: progress}
		}
		running[member] = c
		at := c.Since.Add(tolerated)
		if most, ever := proven[member]; (!ever || most < share) && !givenUp {
			at = at.Add(max(tolerated, minStartupGrace))
		}
		d := departure{member: member, reason: workv1alpha2.EvictionReasonApplicationFailure, cause: "has had an unhealthy copy since " + stamp(c.Since)}
		// After a restart of the manager, the status is stale until the member has reported again.
		if at = later(at, m.settledAt(time.Time{})); m.pending(at) {
			m.delay(member, Pending, d.cause+", and keeps it until "+stamp(at))
		} else {
			due = append(due, d)
		}
	}
	m.state.Proven, m.state.Unhealthy = proven, running
	return due
}

// progressOf reads how far a copy's rollout has come, and whether its own controller has given up on it.
func progressOf(item workv1alpha2.AggregatedStatusItem) (progress int64, givenUp bool) {
	var status struct {
		Generation, ObservedGeneration                                      int64
		ReadyReplicas, UpdatedReplicas, NumberReady, UpdatedNumberScheduled int64
		Conditions                                                          []struct{ Reason string }
	}
	if item.Status != nil {
		_ = json.Unmarshal(item.Status.Raw, &status) // A field of another type shows no progress.
	}
	if status.ObservedGeneration > 0 && status.ObservedGeneration < status.Generation {
		return 0, false // The other fields still describe the previous version.
	}
	givenUp = slices.ContainsFunc(status.Conditions, func(c struct{ Reason string }) bool { return c.Reason == "ProgressDeadlineExceeded" })
	return status.ReadyReplicas + status.UpdatedReplicas + status.NumberReady + status.UpdatedNumberScheduled, givenUp
}

func (m *mover) backOff(member string) {
	if m.state.Barred == nil {
		m.state.Barred = map[string]clusterBackoff{}
	}
	times := max(0, m.state.Barred[member].Times)
	m.state.Barred[member] = clusterBackoff{Until: m.Now.Add(initialBackoff << min(times, maxDoublings)).UTC().Truncate(time.Second), Times: times + 1}
}

// backedOff returns the members in which the object has recently failed. Avoiding them keeps it from moving back and forth.
func (m *mover) backedOff() map[string]scheduler.Code {
	if applicationFailover(m.binding) == nil || len(m.state.Barred) == 0 {
		return nil
	}
	avoid := map[string]scheduler.Code{}
	for member, b := range m.state.Barred {
		if m.pending(b.Until) {
			avoid[member] = scheduler.FailedThere
		}
	}
	return avoid
}
