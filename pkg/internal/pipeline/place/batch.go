package place

import (
	"slices"
	"time"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

const (
	wouldRestart = "it has started there, and would start again from nothing elsewhere"
	hasFinished  = "it has finished there"
	// awaitFirstReport is how soon a batch workload is looked at again while its member has not reported.
	awaitFirstReport = 2 * time.Second
	// awaitFirstPod is how long a Job whose Pod was refused counts as running, because a retry may have succeeded and reports lag.
	awaitFirstPod = 30 * time.Second
)

// WhyWhole says why a binding's replicas are not divided although its policy asks for that, or is empty.
func WhyWhole(binding *Binding, subject Subject) string {
	switch spec := &binding.Spec; {
	case !subject.Indexed || !names.Divided(spec):
		return ""
	case len(spec.Clusters) > 1:
		return "this Indexed Job is in several members, which all count from index 0, so it cannot complete: create it again, and it goes whole to one member"
	}
	return "an Indexed Job goes whole to one member, as each member would count its indexes from 0"
}

func kindOf(binding *Binding) schema.GroupKind {
	return names.TemplateOf(binding.Spec.Resource).GroupKind()
}

// phaseIn is a batch workload's phase, as a member last reported it.
func (m *mover) phaseIn(member string) interpreter.Phase {
	if !m.subject.Rule.CanFinish() {
		return ""
	}
	return interpreter.ReflectedPhase(kindOf(m.binding), m.lastStatus(member))
}

// RunsIn reports whether a binding is of a batch workload that would lose work if its copy in a member were removed now.
func RunsIn(binding *Binding, rule interpreter.Rule, world World, member string) bool {
	m := newMover(binding, Subject{Rule: rule}, world, &Outcome{})
	return m.startedIn(member) || m.finishesRuns(member)
}

// runsIn reports whether a batch workload must stay in a member for now. A CronJob can move and leave its active Jobs to finish.
func (m *mover) runsIn(member string) bool {
	return m.startedIn(member) && (!m.hasActiveRun(member) || !m.betweenStarts())
}

// startedIn reports whether a member is ready and may have begun a batch workload that has not finished.
func (m *mover) startedIn(member string) bool {
	if !m.ready(member) || !m.subject.Rule.IsBatch() || !m.binding.Spec.TargetContains(member) {
		return false
	}
	if status := m.lastStatus(member); status != nil {
		return m.phaseIn(member) == interpreter.Running || m.pending(interpreter.RefusedSince(kindOf(m.binding), status).Add(awaitFirstPod))
	}
	// Reports lag, so the workload is assumed to run unless the member is known not to have it.
	for _, item := range m.binding.Status.AggregatedStatus {
		due := item.Applied || item.AppliedMessage == names.WaitingForWork || item.AppliedMessage == names.WaitingForMember
		if item.ClusterName == member && (!due || item.Health != workv1alpha2.ResourceUnknown) {
			return false
		}
	}
	return m.pending(m.Now.Add(awaitFirstReport))
}

// isBatch reports whether a move could restart the workload or repeat it.
func (m *mover) isBatch() bool {
	return slices.ContainsFunc(m.binding.Spec.Clusters, func(share scheduler.Share) bool { return m.phaseIn(share.Name) != "" || m.startedIn(share.Name) })
}

// recordFinished reports whether every member has finished the workload. The binding remembers it, since
// the members' reports go when they leave the fleet. A Job remembers it in its own status.
func (m *mover) recordFinished() bool {
	shares, uid := m.binding.Spec.Clusters, string(m.binding.Spec.Resource.UID)
	finished := len(shares) > 0 && !slices.ContainsFunc(shares, func(share scheduler.Share) bool { return !m.phaseIn(share.Name).Finished() })
	if recorded := m.binding.Annotations[v1alpha1.FinishedAnnotation]; !finished && recorded != "" && recorded == uid {
		// Some kinds can be resumed.
		finished = !slices.ContainsFunc(shares, func(share scheduler.Share) bool {
			return m.lastStatus(share.Name) != nil && !m.phaseIn(share.Name).Finished()
		})
	}
	if !finished || kindOf(m.binding) == interpreter.Job {
		uid = ""
	}
	names.Annotate(m.binding, v1alpha1.FinishedAnnotation, uid)
	if !finished {
		m.recordFinishedMembers()
	}
	return finished
}

// keepStarted replaces a decision that takes a batch workload from a member in which it runs or has finished.
func (m *mover) keepStarted(want scheduler.Demand, decision scheduler.Decision) scheduler.Decision {
	if !m.subject.Rule.CanFinish() {
		return decision
	}
	// Lowering the parallelism would stop Pods in a single cluster too, so it may stop them here.
	if m.divided() && want.Replicas < sum(want.Current) && !want.Edited && !want.Afresh {
		return decision
	}
	for _, share := range scheduler.Remaining(m.Clusters, want.Current) {
		if _, evicted := want.Evicted[share.Name]; evicted || has(decision.Shares, share.Name) || slices.Contains(decision.Stuck, share.Name) {
			continue
		}
		delay := Delay{Member: share.Name, Kind: Running, Why: "keeps it, as " + wouldRestart}
		if m.phaseIn(share.Name).Finished() {
			delay.Kind, delay.Why = Finished, "keeps it, as "+hasFinished
		} else if !m.runsIn(share.Name) {
			continue
		}
		want.Stays = true
		if !slices.Contains(m.outcome.Delays, delay) {
			m.outcome.Delays = append(m.outcome.Delays, delay)
		}
	}
	if !want.Stays {
		return m.withoutReruns(want, decision)
	}
	want.Affinity = groupInUse(m.binding)
	return scheduler.Place(m.Clusters, want)
}

// reportsPhase reports whether a binding's status can say that a batch workload has started or finished.
func reportsPhase(binding *Binding) bool {
	kind := kindOf(binding)
	return kind == interpreter.Job || kind == interpreter.CronJob || binding.Annotations[v1alpha1.FinishedAnnotation] != "" ||
		slices.ContainsFunc(binding.Status.AggregatedStatus, func(item workv1alpha2.AggregatedStatusItem) bool {
			return item.Status != nil && interpreter.HasPhase(item.Status.Raw)
		})
}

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
