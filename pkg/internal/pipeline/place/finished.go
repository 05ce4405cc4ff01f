package place

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// finishedIn lists the members in which a workload has ended. A member's own report goes when the member leaves.
type finishedIn struct {
	// UID is the template's. A binding can outlive it.
	UID     types.UID `json:"uid"`
	Members []string  `json:"members"`
}

// finishedMembers is empty unless spread constraints choose the members that each run the whole workload.
func (m *mover) finishedMembers() []string {
	spec := &m.binding.Spec
	if !m.subject.Rule.CanFinish() || m.divided() || spec.Placement == nil || len(spec.Placement.SpreadConstraints) == 0 {
		return nil
	}
	record := names.Record[finishedIn](m.binding, v1alpha1.FinishedInAnnotation)
	if record.UID != spec.Resource.UID {
		record.Members = nil
	}
	for _, share := range spec.Clusters {
		if m.lastStatus(share.Name) != nil {
			record.Members = slices.DeleteFunc(record.Members, func(member string) bool { return member == share.Name })
		}
		if m.phaseIn(share.Name).Finished() {
			record.Members = append(record.Members, share.Name)
		}
	}
	slices.Sort(record.Members)
	return record.Members
}

func (m *mover) recordFinishedMembers() {
	var record *finishedIn
	if members := m.finishedMembers(); len(members) > 0 {
		record = &finishedIn{UID: m.binding.Spec.Resource.UID, Members: members}
	}
	names.SetRecord(m.binding, v1alpha1.FinishedInAnnotation, record)
}

// withoutReruns removes from a decision the new members that would replace one that finished the workload and left.
func (m *mover) withoutReruns(want scheduler.Demand, decision scheduler.Decision) scheduler.Decision {
	finished := m.finishedMembers()
	if len(finished) == 0 {
		return decision
	}
	isNew := func(share scheduler.Share) bool { return !has(want.Current, share.Name) }
	shares := slices.DeleteFunc(slices.Clone(decision.Shares), func(share scheduler.Share) bool { return isNew(share) && slices.Contains(finished, share.Name) })
	// A member that left before it finished is still replaced.
	wanted, needed := len(decision.Shares), len(want.Current)
	for _, member := range finished {
		if !has(shares, member) {
			wanted--
			if has(want.Current, member) {
				needed--
			}
		}
	}
	for i := len(shares) - 1; i >= 0 && len(shares) > max(wanted, needed); i-- {
		if isNew(shares[i]) {
			shares = slices.Delete(shares, i, i+1)
		}
	}
	decision.Shares = shares
	for i, verdict := range decision.Verdicts {
		if !has(shares, verdict.Member) {
			decision.Verdicts[i].Placed, decision.Verdicts[i].Share = false, 0
		}
	}
	return decision
}
