package place

import (
	"fmt"
	"slices"
	"strings"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// pinnedByVolumes completes a sentence whose subject is a member that keeps a workload.
const pinnedByVolumes = "keeps it, as its volumes pin it there (" + v1alpha1.VolumesAnnotation + " is Pinned)"

// pinned lists the members that a binding's volumes tie it to. Only a policy edit or a forced drain takes it from them.
func pinned(binding *Binding) []string {
	return slices.DeleteFunc(membersOf(binding.Spec.Clusters), func(member string) bool { return !volume.Pins(binding, member) })
}

// withoutPinned leaves out the departures that a workload's volumes forbid, and says why.
func (m *mover) withoutPinned(due []departure) []departure {
	return slices.DeleteFunc(due, func(d departure) bool {
		stays := !d.forced && !d.unjoin && volume.Pins(m.binding, d.member)
		if stays {
			m.delay(d.member, Blocked, d.cause+but+pinnedByVolumes)
		}
		return stays
	})
}

// keepPinned replaces a decision that moves replicas away from their volumes, as a rebalance or a lack of capacity would.
func (m *mover) keepPinned(want scheduler.Demand, decision scheduler.Decision) scheduler.Decision {
	if !volume.Reported(m.binding) || want.Edited || m.undoing || len(gainersOf(want.Current, decision.Shares)) == 0 {
		return decision
	}
	gets := byMember(decision.Shares)
	for _, share := range scheduler.Remaining(m.Clusters, want.Current) {
		_, evicted := want.Evicted[share.Name]
		// If the policy no longer selects the Cluster, someone has edited the Cluster. That counts as an edit of the policy.
		unselected := !m.selected(want, share.Name)
		if replicas, stays := gets[share.Name]; evicted || unselected || stays && replicas >= share.Replicas || !volume.Pins(m.binding, share.Name) {
			continue
		}
		want.Stays = true
		if delay := (Delay{Member: share.Name, Kind: Blocked, Why: pinnedByVolumes}); !slices.Contains(m.outcome.Delays, delay) {
			m.outcome.Delays = append(m.outcome.Delays, delay)
		}
	}
	if !want.Stays {
		return decision
	}
	want.Affinity, want.Stuck = groupInUse(m.binding), nil
	return scheduler.Place(m.Clusters, want)
}

// describePinned names the pinned members that no delay mentions already.
func describePinned(binding *Binding, delays []Delay) string {
	members := slices.DeleteFunc(pinned(binding), func(member string) bool {
		return slices.ContainsFunc(delays, func(d Delay) bool { return d.Member == member && strings.HasSuffix(d.Why, pinnedByVolumes) })
	})
	switch {
	case len(members) == 0:
		return ""
	case len(members) > 3:
		return fmt.Sprintf("; its volumes pin it to %d members", len(members))
	}
	return "; its volumes pin it to " + strings.Join(members, ", ")
}
