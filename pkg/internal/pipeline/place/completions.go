package place

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// hasCopy is why a member cannot take more of a Job's completions. The completions of an existing Job are immutable.
const hasCopy = "JobCopyPresent"

// readCompletions loads the record of a Job whose completions are divided, or starts one, and notes its members' results.
func (m *mover) readCompletions() {
	if m.subject.Completions < 2 || m.subject.Indexed || !m.divided() {
		return
	}
	spec, record := &m.binding.Spec, names.CompletionsOf(m.binding)
	if record == nil {
		if len(spec.Clusters) == 0 {
			return
		}
		record = &names.Completions{UID: spec.Resource.UID, Shares: scheduler.DivideCompletions(m.subject.Completions, spec.Clusters, spec.Resource.UID)}
	}
	if record.Succeeded == nil {
		record.Succeeded = map[string]int32{}
	}
	for member := range record.Shares {
		if m.lastStatus(member) != nil {
			delete(record.Succeeded, member)
		}
		if count := m.succeededIn(record, member); count > 0 && (m.phaseIn(member).Finished() || !m.ready(member)) {
			record.Succeeded[member] = count
		}
	}
	m.completions = record
}

// succeededIn is how much of a member's share is known to have succeeded.
func (m *mover) succeededIn(record *names.Completions, member string) int32 {
	var status struct {
		Succeeded int32 `json:"succeeded"`
	}
	_ = json.Unmarshal(m.lastStatus(member), &status) // With no report, the recorded count stands.
	return min(record.Shares[member], max(status.Succeeded, record.Succeeded[member]))
}

// unplaced counts the completions that are neither assigned to a member of the placement, nor have succeeded in a member outside it.
func (m *mover) unplaced(shares []scheduler.Share) int32 {
	record := m.completions
	if record == nil || record.Failed {
		return 0
	}
	count := m.subject.Completions - record.Departed
	for member, share := range record.Shares {
		if m.phaseIn(member) == interpreter.Failed {
			return 0
		}
		if !has(shares, member) {
			share = m.succeededIn(record, member)
		}
		count -= share
	}
	return max(0, count)
}

// placeCompletions changes a decision so that the completions that a member has left undone run in another member.
// It prefers a member that has no copy of the Job. Otherwise a member that has finished its share loses its copy, and then gets a new one.
func (m *mover) placeCompletions(want scheduler.Demand, decision scheduler.Decision) scheduler.Decision {
	record := m.completions
	if record == nil {
		return decision
	}
	holds := func(member string) bool {
		_, held := record.Shares[member]
		return held && has(decision.Shares, member)
	}
	shares := slices.DeleteFunc(slices.Clone(decision.Shares), func(share scheduler.Share) bool { return !holds(share.Name) })
	count := m.unplaced(shares)
	if count == 0 {
		decision.Shares = shares
		return decision
	}
	// If all its members have left, the scheduler has chosen new ones already.
	if len(shares) == 0 && len(decision.Shares) > 0 && int(count) >= len(decision.Shares) &&
		!slices.ContainsFunc(decision.Shares, func(share scheduler.Share) bool { return m.lastStatus(share.Name) != nil }) {
		return decision
	}
	want.Replicas = max(1, int32(int64(want.Replicas)*int64(count)/int64(m.subject.Completions)))
	want.Current, want.Pinned, want.Whole = nil, false, "the completions that a member has left undone go to one member"
	choose := func(usable func(member string) bool) scheduler.Decision {
		rest := want
		rest.Evicted = map[string]string{}
		maps.Copy(rest.Evicted, want.Evicted)
		for _, cluster := range m.Clusters {
			if !usable(cluster.Name) || !m.ready(cluster.Name) {
				rest.Evicted[cluster.Name] = hasCopy
			}
		}
		return scheduler.Place(m.Clusters, rest)
	}
	free := choose(func(member string) bool { return !holds(member) && m.lastStatus(member) == nil })
	switch {
	case free.Fits:
		shares = scheduler.Remaining(m.Clusters, append(shares, free.Shares...))
	case choose(func(member string) bool { return !holds(member) }).Fits:
		// An earlier copy is still being removed.
		m.pending(m.Now.Add(awaitFirstReport))
	case !ptr.Deref(m.binding.Spec.PreserveResourcesOnDeletion, false):
		if done := choose(func(member string) bool { return m.phaseIn(member) == interpreter.Succeeded }); done.Fits {
			shares = slices.DeleteFunc(shares, func(share scheduler.Share) bool { return has(done.Shares, share.Name) })
			m.outcome.Recycled = done.Shares[0].Name
			m.pending(m.Now.Add(awaitFirstReport))
		}
	}
	decision.Shares, decision.WaitsForCapacity = shares, decision.WaitsForCapacity || free.WaitsForCapacity
	return decision
}

// recordCompletions brings the record up to date with the binding's new members.
func (m *mover) recordCompletions() {
	if m.completions == nil {
		// A Job that has just been placed gets its record in the same write.
		if m.readCompletions(); m.completions == nil {
			return
		}
	}
	spec, record := &m.binding.Spec, m.completions
	record.Unplaced = m.unplaced(spec.Clusters)
	shares := map[string]int32{}
	for member, share := range record.Shares {
		if spec.TargetContains(member) {
			shares[member] = share
			continue
		}
		record.Failed = record.Failed || m.phaseIn(member) == interpreter.Failed
		record.Departed += m.succeededIn(record, member)
		delete(record.Succeeded, member)
	}
	added := slices.DeleteFunc(slices.Clone(spec.Clusters), func(share scheduler.Share) bool { _, held := shares[share.Name]; return held })
	if len(added) > 0 {
		maps.Copy(shares, scheduler.DivideCompletions(record.Unplaced, added, record.UID))
		record.Unplaced = 0
	}
	record.Shares = shares
	names.SetCompletions(m.binding, record)
}

func describeCompletions(binding *Binding) string {
	if record := names.CompletionsOf(binding); record != nil && record.Unplaced > 0 {
		return fmt.Sprintf("; a member left with %d of its completions undone, which wait for a member that has none of the Job or has finished its share", record.Unplaced)
	}
	return ""
}
