package bind

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/internal/schedule"
)

const (
	defaultTolerationSeconds = 300
	// leastStartUp is the least extra time for a copy that has yet to be healthy with its share.
	leastStartUp = time.Minute
	// firstBar is how long a member does not get an object that has failed there. It doubles each time, up to mostDoublings.
	firstBar      = time.Hour
	mostDoublings = 5
)

// failed runs the clocks of application failover, and lists the members of a placement in which they have run out.
func (m *mover) failed(shares []schedule.Share) (due []departure) {
	settings := applicationFailover(m.binding)
	if settings == nil || !m.subject.Rule.JudgesHealth() {
		m.memory.Proven, m.memory.Unhealthy = nil, nil
		return nil
	}
	tolerated := time.Duration(ptr.Deref(settings.DecisionConditions.TolerationSeconds, defaultTolerationSeconds)) * time.Second
	proven, running, current := map[string]int32{}, map[string]clock{}, byMember(m.binding.Spec.Clusters)
	maps.Copy(proven, m.memory.Proven)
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
		c, started := m.memory.Unhealthy[member]
		if !started || progress > c.Progress {
			c = clock{Since: m.Now.UTC(), Progress: progress}
		}
		running[member] = c
		at := c.Since.Add(tolerated)
		if most, ever := proven[member]; (!ever || most < share) && !givenUp {
			at = at.Add(max(tolerated, leastStartUp))
		}
		d := departure{member: member, reason: workv1alpha2.EvictionReasonApplicationFailure, cause: "has had an unhealthy copy since " + stamp(c.Since)}
		// After a restart the status is old until the member has been heard.
		if at = later(at, m.believed(time.Time{})); m.pending(at) {
			m.delay(member, Pending, d.cause+", and keeps it until "+stamp(at))
		} else {
			due = append(due, d)
		}
	}
	m.memory.Proven, m.memory.Unhealthy = proven, running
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
		return 0, false // The rest is still of the version before.
	}
	givenUp = slices.ContainsFunc(status.Conditions, func(c struct{ Reason string }) bool { return c.Reason == "ProgressDeadlineExceeded" })
	return status.ReadyReplicas + status.UpdatedReplicas + status.NumberReady + status.UpdatedNumberScheduled, givenUp
}

func (m *mover) bar(member string) {
	if m.memory.Barred == nil {
		m.memory.Barred = map[string]bar{}
	}
	times := max(0, m.memory.Barred[member].Times)
	m.memory.Barred[member] = bar{Until: m.Now.Add(firstBar << min(times, mostDoublings)).UTC().Truncate(time.Second), Times: times + 1}
}

// barred has the members to keep the object from, so that it does not go back and forth.
func (m *mover) barred() map[string]schedule.Code {
	if applicationFailover(m.binding) == nil || len(m.memory.Barred) == 0 {
		return nil
	}
	avoid := map[string]schedule.Code{}
	for member, b := range m.memory.Barred {
		if m.pending(b.Until) {
			avoid[member] = schedule.FailedThere
		}
	}
	return avoid
}
