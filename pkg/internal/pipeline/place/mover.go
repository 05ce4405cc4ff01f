package place

import (
	"cmp"
	"maps"
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"

	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// mover holds the state of failover and failback during one call of Place. An object leaves a member only in the
// same write that places it elsewhere, so only a forced drain can empty a placement that Navarch made.
type mover struct {
	World
	binding *Binding
	subject Subject
	outcome *Outcome
	state   failoverState
	// leaving are the members that this decision takes the object from.
	leaving []departure
	// running is the placement before this decision. If autoscalers set the counts, it has their counts.
	running []scheduler.Share
	// handovers are the counts that autoscaled members have yet to apply.
	handovers map[string]names.Handover
	// tooFewReady is set if the new placement has too few ready replicas to do without a member that it drops.
	tooFewReady bool
	// undoing is set if this decision takes the object back to where it was before an edit, and so to its own volumes.
	undoing bool
	// completions is nil unless the object is a Job whose completions are divided.
	completions *names.Completions
}

func newMover(binding *Binding, subject Subject, world World, outcome *Outcome) *mover {
	return &mover{World: world, binding: binding, subject: subject, outcome: outcome, state: loadState(binding), running: binding.Spec.Clusters}
}

// cluster returns a member's Cluster, or nil if it has none.
func (m *mover) cluster(member string) *clusterv1alpha1.Cluster {
	if i := slices.IndexFunc(m.Clusters, func(c *clusterv1alpha1.Cluster) bool { return c.Name == member }); i >= 0 {
		return m.Clusters[i]
	}
	return nil
}

// joined reports whether a Cluster, which may be nil, exists and is not being deleted.
func joined(cluster *clusterv1alpha1.Cluster) bool {
	return cluster != nil && cluster.DeletionTimestamp.IsZero()
}

func (m *mover) ready(member string) (ready bool) {
	if cluster := m.cluster(member); cluster != nil {
		ready, _ = availability.Readiness(cluster)
	}
	return ready
}

func (m *mover) hasTaint(member string, match func(corev1.Taint) bool) bool {
	cluster := m.cluster(member)
	return cluster != nil && slices.ContainsFunc(cluster.Spec.Taints, match)
}

// pending reports whether a time is still in the future. If so, it has the binding placed again at that time.
func (m *mover) pending(at time.Time) bool {
	if !m.Now.Before(at) {
		return false
	}
	if m.outcome.Again.IsZero() || at.Before(m.outcome.Again) {
		m.outcome.Again = at
	}
	return true
}

// settledAt is the earliest time at which a change in a member may cause an eviction.
func (m *mover) settledAt(changed time.Time) time.Time {
	// A pull member writes this time itself, and a wrong clock there must not put off its eviction forever.
	if changed.Sub(m.Now) > time.Minute {
		changed = time.Time{}
	}
	return later(changed, m.Started.Add(m.FailureThreshold)).Add(m.EvictionSettlePeriod)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (m *mover) delay(member string, kind DelayKind, why string) {
	m.outcome.Delays = append(m.outcome.Delays, Delay{Member: member, Kind: kind, Why: why})
}

// decide is scheduler.Place, with the evictions that are due, or else a failback.
func (m *mover) decide(want scheduler.Demand) scheduler.Decision {
	m.readAutoscalers()
	want = m.undoDisplacement(m.rescale(m.fromGoal(want)))
	if want.Edited || want.Afresh {
		m.state.Barred, m.state.Home = nil, nil
	}
	want.Avoid = m.backedOff()
	decision := m.chooseMembers(want, m.placeAvoiding(want))
	newFirst := true
	if due := m.due(decision.Shares); len(due) > 0 {
		decision = m.evict(want, decision, due)
	} else if back, ok := m.failBack(want, &decision); ok {
		decision, newFirst = back, m.clusterFailover().PurgeMode != policyv1alpha1.PurgeModeDirectly
	}
	m.noteDisplaced(want, decision.Shares)
	if newFirst {
		decision.Shares = m.shift(want, decision)
	}
	decision.Shares = m.handOver(want, decision)
	names.SetHandovers(m.binding, m.handovers)
	return decision
}

// placeAvoiding uses a member in which the object has failed only if nothing else fits.
func (m *mover) placeAvoiding(want scheduler.Demand) scheduler.Decision {
	decision := scheduler.Place(m.Clusters, want)
	if !decision.Fits && len(want.Avoid) > 0 {
		want.Avoid = nil
		if anyhow := scheduler.Place(m.Clusters, want); anyhow.Fits {
			decision = anyhow
		}
	}
	return m.keepPinned(want, m.keepStarted(want, decision))
}

// due lists the members of a placement that the object should leave now.
func (m *mover) due(shares []scheduler.Share) []departure {
	due := m.tainted(shares)
	for _, failed := range m.failed(shares) {
		if !leaves(due, failed.member) {
			due = append(due, failed)
		}
	}
	return m.withoutPinned(slices.DeleteFunc(due, func(d departure) bool { return m.binding.Spec.ClusterInGracefulEvictionTasks(d.member) }))
}

func leaves(departures []departure, member string) bool {
	return slices.ContainsFunc(departures, func(d departure) bool { return d.member == member })
}

func has(shares []scheduler.Share, member string) bool {
	return slices.ContainsFunc(shares, func(share scheduler.Share) bool { return share.Name == member })
}

func membersOf(shares []scheduler.Share) (members []string) {
	for _, share := range shares {
		members = append(members, share.Name)
	}
	return members
}

func byMember(shares []scheduler.Share) map[string]int32 {
	replicas := make(map[string]int32, len(shares))
	for _, share := range shares {
		replicas[share.Name] = share.Replicas
	}
	return replicas
}

func without(shares []scheduler.Share, departures []departure) []scheduler.Share {
	return slices.DeleteFunc(slices.Clone(shares), func(share scheduler.Share) bool { return leaves(departures, share.Name) })
}

// evict returns the decision without the members that are due, or stay if that is not possible yet.
func (m *mover) evict(want scheduler.Demand, stay scheduler.Decision, due []departure) scheduler.Decision {
	moved, obstacle := m.replace(want, due)
	// A failed copy that has nowhere to go must not keep the object in another member that is tainted.
	if byTaint := slices.DeleteFunc(slices.Clone(due), departure.failure); obstacle != "" && len(byTaint) > 0 && len(byTaint) < len(due) {
		due = byTaint
		moved, obstacle = m.replace(want, due)
	}
	// If no other member takes the object over, it stays until the unjoin itself removes it.
	if unjoined(due) && (obstacle != "" || len(gainersOf(stay.Shares, moved.Shares)) == 0) {
		return stay
	}
	if obstacle != "" {
		stay.WaitsForCapacity = stay.WaitsForCapacity || moved.WaitsForCapacity
		m.outcome.Stranded = cmp.Or(moved.Refusal, workv1alpha2.BindingReasonNoClusterFit)
		stay.Shares = m.abandon(stay.Shares, due, Blocked, obstacle)
		return stay
	}
	if !m.rateAllows(due...) {
		return stay
	}
	m.leaving = due
	return moved
}

// replace decides as if the members that are due were gone. obstacle says why that decision cannot be used, if so.
func (m *mover) replace(want scheduler.Demand, due []departure) (moved scheduler.Decision, obstacle string) {
	if m.subject.HasCompletions && m.divided() && len(without(want.Current, due)) > 0 {
		return moved, "a Job's completions cannot be shared out again"
	}
	evicted := map[string]string{}
	maps.Copy(evicted, want.Evicted)
	for _, d := range due {
		evicted[d.member] = d.reason
	}
	want.Evicted, want.Pinned = evicted, false
	want.Together, _ = peers(m.binding, m.Bindings, func(other *Binding) bool { return want.Edited && edited(other) || m.evictedToo(other, due) })
	if slices.ContainsFunc(due, departure.failure) {
		moved = scheduler.Place(m.Clusters, want)
		if moved.Fits && !slices.ContainsFunc(moved.Shares, func(share scheduler.Share) bool { return m.state.Unhealthy[share.Name].Since.IsZero() }) {
			return moved, "it is unhealthy in each of its other members too"
		}
	} else {
		moved = m.placeAvoiding(want)
	}
	if !moved.Fits {
		return moved, "no other member fits: " + moved.Message()
	}
	return moved, m.whyUnsafe(want.Current, moved.Shares, due)
}

// whyUnsafe says why a move would leave replicas with no member to run them, or returns "".
func (m *mover) whyUnsafe(from, to []scheduler.Share, due []departure) string {
	had, gets := byMember(from), byMember(to)
	direct, anyReady := slices.ContainsFunc(due, m.purgesFirst), false
	for _, cluster := range m.Clusters {
		name := cluster.Name
		before, held := had[name]
		after, placed := gets[name]
		ready, _ := availability.Readiness(cluster)
		gains := placed && (!held || after > before)
		switch {
		case gains && !ready:
			return name + ", which would take over, is not ready"
		case direct && (gains || leaves(due, name)) && names.Suspended(&m.binding.Spec, name):
			return "its purge mode is Directly, and dispatching to " + name + " is suspended"
		}
		anyReady = anyReady || placed && ready
	}
	if !anyReady {
		return "none of the other members that fit is ready"
	}
	return ""
}

// rateAllows reports whether the eviction rate allows the departures now.
func (m *mover) rateAllows(due ...departure) bool {
	if m.AllowEviction == nil || unjoined(due) || m.AllowEviction(false) {
		return true
	}
	for _, d := range due {
		m.delay(d.member, Pending, d.cause+", and its eviction waits for its turn")
	}
	return false
}

// abandon handles departures that have no replacement. Only a forced drain removes the object anyway.
func (m *mover) abandon(shares []scheduler.Share, due []departure, kind DelayKind, obstacle string) []scheduler.Share {
	for _, d := range due {
		if !d.forced {
			m.delay(d.member, kind, d.cause+but+"keeps it, as "+obstacle)
		} else if m.rateAllows(d) {
			shares, m.outcome.Abandoned = without(shares, []departure{d}), append(m.outcome.Abandoned, d.member)
		}
	}
	return shares
}

// unscheduled is decide for a binding that Navarch does not schedule. Finding a replacement is left to the other scheduler.
func (m *mover) unscheduled(shares []scheduler.Share) []scheduler.Share {
	due, spec := m.due(shares), &m.binding.Spec
	switch {
	case len(due) == 0 || unjoined(due):
	case m.subject.Finished:
		return m.abandon(shares, due, Finished, m.outcome.Skipped)
	case !foreign(spec) || !claim.MarkOn(m.binding).Held() || spec.SchedulingSuspended():
		return m.abandon(shares, due, Exempt, m.outcome.Skipped)
	case m.rateAllows(due...):
		m.leaving = due
		return without(shares, due)
	}
	return shares
}

// record adds an eviction task for each departure, and stores the failover state.
func (m *mover) record(before []scheduler.Share) {
	for _, d := range m.leaving {
		t := m.taskFor(d, before)
		m.binding.Spec.GracefulEvictionTasks, m.outcome.Begun = append(m.binding.Spec.GracefulEvictionTasks, t), append(m.outcome.Begun, t)
		if d.failure() {
			m.backOff(d.member)
		} else if d.reason != reasonFailback && m.state.Home == nil {
			m.state.Home = membersOf(before)
		}
	}
	m.pruneState()
	m.state.store(m.binding)
}
