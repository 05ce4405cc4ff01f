// Package scheduler decides which members get an object, and how many replicas each.
package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator"
)

// Share is a member and its replicas.
type Share = workv1alpha2.TargetCluster

// Demand is what one binding asks for.
type Demand struct {
	// UID is the template's. It breaks ties, so that single replicas spread and a restart moves nothing.
	UID       types.UID
	Kind      schema.GroupVersionKind
	Placement policyv1alpha1.Placement
	// HasReplicas is false for kinds such as ConfigMap, of which every member that fits gets a full copy.
	HasReplicas bool
	Replicas    int32
	// HasComponents marks a workload that is never divided. Capacity for it is counted in complete sets of its components.
	HasComponents bool

	Current []Share
	// Affinity names the group of Placement.ClusterAffinities to try first. Empty means the first.
	Affinity string
	// Pinned keeps divided replicas on the members that have them, for example because a Job's completions cannot be divided again.
	Pinned bool
	// Stays keeps the object on the members that have it, under any strategy.
	Stays bool
	// Whole says why all the replicas must go to one member. It is empty if they can be divided.
	Whole string
	// Edited is set when Current was decided under another Placement.
	Edited bool
	// Afresh decides as if nothing were placed yet, except that a taint still does not remove the object from a member.
	Afresh bool
	// Returning is used with Afresh. Where the weights tie, it prefers the members of Home, and then the current ones.
	Returning bool
	Home      sets.Set[string]
	// Now is compared with the ends of tolerations.
	Now time.Time

	// Evicted members cannot be chosen. Each has its reason.
	Evicted map[string]string
	// Avoid has the members that must not newly get the object, each with the reason.
	Avoid map[string]Code
	// Vacating members still run replicas of an earlier placement. If the object returns, it can reuse their capacity.
	Vacating map[string]int32
	// Missed members are being evicted from, but still have a copy that nothing has replaced. Only a NoExecute taint keeps them out.
	Missed sets.Set[string]
	// Ceilings limit the shares of members that have failed to schedule more replicas, whatever capacity they report.
	Ceilings map[string]int32
	// Together are the workloads to join, and Apart those to avoid.
	Together, Apart Peers

	// Estimate says how many more replicas, or sets of components, fit in a member. It is called only if capacity affects the decision.
	Estimate func(member string) estimator.Result
	// Stuck says how many replicas of a member's share have been unschedulable for a long time. It may be nil.
	Stuck func(member string, share int32) int32
}

// Decision is where an object goes.
type Decision struct {
	// Shares are sorted by member name. If nothing fits they are the current shares, so that a mistake empties no member.
	Shares []Share
	Fits   bool
	// Refusal is the reason of the Scheduled condition when nothing fits.
	Refusal string
	// Verdicts has one for each member of the fleet, sorted by name.
	Verdicts []Verdict
	// Affinity names the group of clusterAffinities that Shares are from.
	Affinity string
	// Failed are the groups that were tried and did not fit, in order.
	Failed []GroupFailure
	// Stuck names the members that cannot schedule some of the replicas that they had.
	Stuck []string
	// WaitsForCapacity is set if a change in some member's available capacity may change the decision or its message.
	WaitsForCapacity bool

	// remark adds to the message what the verdicts do not say.
	remark string
}

// Verdict is the decision about one member.
type Verdict struct {
	Member string
	// Rejection is why the member was not chosen. Replicas that it already runs can stay despite it.
	Rejection
	// Estimate is nil unless capacity affected the decision.
	Estimate *estimator.Result
	// Weight is zero unless the replicas are divided by static weights.
	Weight int64
	Placed bool
	Share  int32
}

// GroupFailure is why one group of clusterAffinities did not fit.
type GroupFailure struct {
	Affinity, Message string
	WaitsForCapacity  bool
}

// placer holds the state of one call of Place.
type placer struct {
	Demand
	strategy strategy
	spread   spread
	// fleet is sorted by name, and so is current.
	fleet   []*clusterv1alpha1.Cluster
	current []Share
	held    map[string]int32
	// stuck is the part of each member's share that is to be moved.
	stuck map[string]int32
}

// Place decides where an object goes. It is deterministic, and the order of fleet does not matter.
func Place(fleet []*clusterv1alpha1.Cluster, want Demand) Decision {
	// A binding that was written by hand can have negative counts.
	want.Replicas = max(0, want.Replicas)
	fleet = slices.SortedFunc(slices.Values(fleet), func(a, b *clusterv1alpha1.Cluster) int { return strings.Compare(a.Name, b.Name) })
	p := &placer{Demand: want, strategy: strategyOf(want), spread: spreadOf(want.Placement), fleet: fleet, current: Remaining(fleet, want.Current)}
	if p.Whole != "" {
		p.spread = p.spread.single(p.strategy.byCapacity())
	}
	p.held = make(map[string]int32, len(p.current))
	for _, share := range p.current {
		if _, evicted := want.Evicted[share.Name]; !evicted {
			p.held[share.Name] = max(0, share.Replicas)
		}
	}
	stuck := p.findStuck()

	decision := p.decide()
	decision.Stuck = stuck
	if !decision.Fits {
		decision.Shares, decision.Affinity = p.current, want.Affinity
	}
	if p.Whole != "" {
		decision.sayWhole(p.Whole)
	}
	next := 0
	for _, share := range decision.Shares {
		for decision.Verdicts[next].Member != share.Name {
			next++
		}
		decision.Verdicts[next].Placed, decision.Verdicts[next].Share = true, share.Replicas
	}
	return decision
}

// decide tries the affinity groups in order. It starts with the one in use, and wraps around to the one before it.
func (p *placer) decide() Decision {
	groups := groupsOf(p.Placement)
	first := max(0, slices.IndexFunc(groups, func(g policyv1alpha1.ClusterAffinityTerm) bool { return g.AffinityName == p.Affinity }))
	settled := p.settled()
	if settled && len(p.stuck) == 0 {
		return p.keep(groups[first], p.current)
	}
	if (p.Stays || p.Pinned && p.strategy != duplicated) && len(p.held) > 0 {
		return p.keep(groups[first], p.staying())
	}

	var refused Decision
	for i := range groups {
		decision := p.try(groups[(first+i)%len(groups)], false)
		if decision.Fits {
			decision.Failed = refused.Failed
			return decision
		}
		refused.absorb(decision)
	}
	if len(p.stuck) == 0 {
		return refused
	}
	// Some stuck replicas fit nowhere else. Move the others, and leave those.
	decision := p.try(groups[first], true)
	if !decision.Fits && settled {
		decision = p.keep(groups[first], p.current)
	}
	if !decision.Fits {
		return refused
	}
	decision.remark, decision.WaitsForCapacity = "some replicas cannot be scheduled, and no other member has room for them", true
	return decision
}

// absorb adds a group's refusal to those of the groups before it.
func (d *Decision) absorb(next Decision) {
	if next.Affinity != "" {
		d.Failed = append(d.Failed, GroupFailure{Affinity: next.Affinity, Message: next.Message(), WaitsForCapacity: next.WaitsForCapacity})
	}
	if d.Verdicts == nil {
		d.Verdicts, d.Refusal, d.remark = next.Verdicts, next.Refusal, next.remark
	}
	for i, verdict := range next.Verdicts {
		if d.Verdicts[i].Code == OutsideAffinity {
			d.Verdicts[i] = verdict
		}
	}
	if next.Refusal == workv1alpha2.BindingReasonUnschedulable {
		d.Refusal = next.Refusal
	}
	d.WaitsForCapacity = d.WaitsForCapacity || next.WaitsForCapacity
}

// settled reports whether divided replicas can stay where they are, even if members have joined or changed.
func (p *placer) settled() bool {
	if p.strategy == duplicated || p.Edited || p.Afresh || len(p.current) == 0 || len(p.held) != len(p.current) || Total(p.current) != int64(p.Replicas) {
		return false
	}
	if !p.spread.given {
		return true
	}
	members := slices.DeleteFunc(slices.Clone(p.fleet), func(cluster *clusterv1alpha1.Cluster) bool {
		_, holds := p.held[cluster.Name]
		return !holds
	})
	return p.spread.upTo(p.Replicas).holds(members)
}

// keep returns a decision for shares that are already fixed. It still gives each member a verdict, so that the message does not change.
func (p *placer) keep(group policyv1alpha1.ClusterAffinityTerm, shares []Share) Decision {
	decision, _ := p.judge(group)
	decision.Fits, decision.Shares, decision.remark = true, shares, p.tooFew()
	return decision
}

func (p *placer) findStuck() (members []string) {
	if p.Stuck == nil || !p.HasReplicas || p.Pinned || p.strategy == weighted || !p.capacityCounts() {
		return nil
	}
	p.stuck = map[string]int32{}
	for _, share := range p.current {
		if count := min(p.Stuck(share.Name, share.Replicas), p.held[share.Name]); count > 0 {
			p.stuck[share.Name], members = count, append(members, share.Name)
		}
	}
	return members
}

// Remaining is current without the members that have left the fleet, or are leaving.
func Remaining(fleet []*clusterv1alpha1.Cluster, current []Share) []Share {
	if len(current) == 0 {
		return nil
	}
	staying := make(map[string]bool, len(fleet))
	for _, cluster := range fleet {
		staying[cluster.Name] = cluster.DeletionTimestamp.IsZero()
	}
	var shares []Share
	for _, share := range current {
		if staying[share.Name] {
			shares = append(shares, share)
		}
	}
	slices.SortFunc(shares, func(a, b Share) int { return strings.Compare(a.Name, b.Name) })
	return shares
}

// Total adds up the replicas of some shares.
func Total(shares []Share) (sum int64) {
	for _, share := range shares {
		sum += int64(share.Replicas)
	}
	return sum
}

// Describe lists shares as "member1:2, member2:4".
func Describe(shares []Share, hasReplicas bool) string {
	parts := make([]string, len(shares))
	for i, share := range shares {
		parts[i] = share.Name
		if hasReplicas {
			parts[i] = fmt.Sprintf("%s:%d", share.Name, share.Replicas)
		}
	}
	return strings.Join(parts, ", ")
}
