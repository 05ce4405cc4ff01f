package place

import (
	"maps"
	"slices"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// autoscaled reports whether autoscalers in the members set the counts, so that the shares may not be what the members run.
func (m *mover) autoscaled() bool {
	// With a total of 0, that is so only until the members have been told to stop.
	active := m.binding.Spec.Replicas > 0 || m.scaledBy(managedfields.ScaleCommand) || m.binding.Annotations[v1alpha1.HandoverAnnotation] != ""
	return active && m.subject.Labels[names.RetainReplicasLabel] == "true" && m.subject.Rule.HasReplicas() && !m.subject.HasCompletions
}

// readAutoscalers drops the handovers that members have applied, and sets m.running to what the members run.
func (m *mover) readAutoscalers() {
	if !m.autoscaled() {
		return
	}
	m.handovers = map[string]names.Handover{}
	for member, handover := range names.Handovers(m.binding) {
		item := entryOf(m.binding, member)
		applied := item.Applied && reported(m.binding)
		if c := countsOf(item); c.SpecReplicas != nil {
			applied = c.Handover == handover.String()
		}
		if !applied {
			m.handovers[member] = handover
		}
	}
	if !m.divided() {
		return
	}
	m.running = slices.Clone(m.running)
	for i, share := range m.running {
		count := m.countIn(share.Name, share.Replicas)
		m.running[i].Replicas = count
		// Replicas that an autoscaler adds or removes during a shift are not part of what moves.
		if goal := m.state.Shrinking[share.Name]; goal > 0 {
			m.state.Shrinking[share.Name] = max(1, goal+count-share.Replicas)
		}
	}
}

// countIn is the count of an autoscaled copy. Unless the total is 0 it is at least 1, so that a member which has scaled to 0 keeps its copy.
func (m *mover) countIn(member string, share int32) int32 {
	if handover, unapplied := m.handovers[member]; unapplied {
		return handover.Replicas
	}
	c, least := parseCounts(m.lastStatus(member)), min(1, m.binding.Spec.Replicas)
	if c.SpecReplicas != nil {
		return max(least, *c.SpecReplicas)
	}
	// The member's Pods may not have been created yet.
	return max(least, c.Replicas, share)
}

// handOver tells the members' autoscalers the counts that a move or a user's scaling changes. Otherwise, the shares only follow the template's total.
func (m *mover) handOver(want scheduler.Demand, decision scheduler.Decision) []scheduler.Share {
	spec := &m.binding.Spec
	if !m.autoscaled() || len(m.running) == 0 {
		return decision.Shares
	}
	maps.DeleteFunc(m.handovers, func(member string, _ names.Handover) bool { return !has(decision.Shares, member) })
	if !m.divided() {
		m.handOverCopies(decision.Shares)
		return decision.Shares
	}
	// A copy that has been scaled to 0 counts as running one replica, and no autoscaler starts it again.
	runs, restarts := byMember(m.running), m.subject.Scaling != nil && m.subject.Scaling.From == 0
	for _, share := range decision.Shares {
		if share.Replicas != runs[share.Name] || restarts {
			m.handovers[share.Name] = names.Handover{Replicas: share.Replicas, Generation: m.binding.Generation}
		}
	}
	switch {
	case len(m.handovers)+len(m.state.Shrinking) > 0 || !slices.Equal(decision.Shares, m.running):
		return decision.Shares
	case !decision.Fits || sum(spec.Clusters) == spec.Replicas:
		return spec.Clusters
	}
	want.Current, want.Replicas, want.Pinned, want.Edited, want.Afresh = decision.Shares, spec.Replicas, true, false, false
	return scheduler.Place(m.Clusters, want).Shares
}

// handOverCopies starts the full copies that replace others with the replicas that those ran.
func (m *mover) handOverCopies(shares []scheduler.Share) {
	var left int32
	for _, share := range m.running {
		if !has(shares, share.Name) {
			left += m.countIn(share.Name, share.Replicas)
		}
	}
	entering := slices.DeleteFunc(slices.Clone(shares), func(share scheduler.Share) bool { return has(m.running, share.Name) })
	for _, share := range entering {
		if each := (left-1)/int32(len(entering)) + 1; each > share.Replicas {
			m.handovers[share.Name] = names.Handover{Replicas: each, Generation: m.binding.Generation}
		}
	}
}
