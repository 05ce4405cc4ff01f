package schedule

import (
	"cmp"
	"math"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/navarch-io/navarch/pkg/internal/fit"
)

// candidate is a member that has passed the filters.
type candidate struct {
	*Verdict
	cluster *clusterv1alpha1.Cluster
	weight  int64
	holder  bool
	// kept is its current share, less what is stuck.
	kept int32
	// capacity is the most that it could run, with what it has kept.
	capacity int32
	// unknown is set if it has not said what room it has.
	unknown bool
	// chosen is set if the spread allows it, and needed if the spread's minimum rests on it.
	chosen, needed bool
}

func (c *candidate) ready() bool {
	return meta.IsStatusConditionTrue(c.cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady)
}

// roomCounts reports whether the members' room plays a part.
func (p *placer) roomCounts() bool {
	return p.strategy.byRoom() || p.spread.given && (p.HasReplicas || p.HasComponents)
}

// whole is how much room the object takes in a member that runs all of it.
func (p *placer) whole() int32 {
	if p.HasComponents {
		return 1
	}
	return p.Replicas
}

// judge gives each member its verdict under one affinity, and returns those that are left, by name.
func (p *placer) judge(group policyv1alpha1.ClusterAffinityTerm) (Decision, []*candidate) {
	decision := Decision{Affinity: group.AffinityName, Verdicts: make([]Verdict, len(p.fleet))}
	affinity, store := compile(&group.ClusterAffinity), make([]candidate, len(p.fleet))
	members := make([]*candidate, 0, len(p.fleet))
	for i, cluster := range p.fleet {
		decision.Verdicts[i] = Verdict{Member: cluster.Name, Rejection: p.filter(cluster, affinity)}
		if decision.Verdicts[i].Code == "" {
			store[i] = candidate{Verdict: &decision.Verdicts[i], cluster: cluster, chosen: true}
			store[i].kept, store[i].holder = p.held[cluster.Name]
			members = append(members, &store[i])
		}
	}
	if p.strategy == weighted {
		weigh(members, p.Placement.ReplicaScheduling.WeightPreference)
	}
	if p.roomCounts() {
		rooms := make([]fit.Result, len(members))
		for i, member := range members {
			if member.Code == "" {
				rooms[i] = p.roomIn(member)
				p.measure(member, &rooms[i])
				decision.WaitsForRoom = decision.WaitsForRoom || rooms[i].Code == fit.Failed || rooms[i].Skipped != ""
			}
		}
	}
	return decision, slices.DeleteFunc(members, func(c *candidate) bool { return c.Code != "" })
}

// weigh gives each member the largest weight that matches it. If none matches any, each weighs 1.
func weigh(members []*candidate, preference *policyv1alpha1.ClusterPreferences) {
	var matched bool
	if preference != nil {
		for _, entry := range preference.StaticWeightList {
			// Admission has refused selectors that do not parse.
			target := compile(&entry.TargetCluster)
			for _, member := range among(members, entry.TargetCluster.ClusterNames) {
				if part, _ := target.miss(member.cluster); part == "" {
					member.weight = max(member.weight, entry.Weight)
					matched = matched || member.weight > 0
				}
			}
		}
	}
	for _, member := range members {
		if !matched {
			member.weight = 1
		} else if member.weight == 0 {
			member.Code = Unweighted
		}
	}
}

// among looks members up by name, so that a weight for each member does not cost a pass over all. No names means all.
func among(members []*candidate, names []string) (named []*candidate) {
	if len(names) == 0 {
		return members
	}
	for _, name := range names {
		if i, found := slices.BinarySearchFunc(members, name, func(c *candidate, name string) int { return strings.Compare(c.Member, name) }); found {
			named = append(named, members[i])
		}
	}
	return named
}

// roomIn does not believe the last summary of a member that is not ready, though its taint has let it through.
func (p *placer) roomIn(member *candidate) fit.Result {
	if !member.ready() {
		return fit.Result{Code: fit.Unreported, Cause: "it is not ready"}
	}
	return p.Room(member.Member)
}

// measure sets a member's capacity, and rejects it if that rules it out.
func (p *placer) measure(member *candidate, room *fit.Result) {
	member.Room, member.unknown = room, room.Code == fit.Unreported || room.Code == fit.NoNodes
	free := int64(room.Replicas)
	if stuck := p.stuck[member.Member]; stuck > 0 {
		member.kept, free = member.kept-stuck, 0
	} else if (p.Edited || p.Returning || len(p.Evicted) > 0) && (room.Code == fit.Lacks || room.Code == fit.Quota) {
		free += int64(p.Vacating[member.Member])
	}
	if ceiling, capped := p.Ceilings[member.Member]; capped && int64(ceiling)-int64(member.kept) < free {
		free = max(0, int64(ceiling)-int64(member.kept))
		*room = fit.Result{Replicas: int32(free), Code: fit.Stuck}
	}
	member.capacity = int32(min(int64(member.kept)+free, math.MaxInt32))

	switch {
	case member.holder && !p.strategy.byRoom():
		// Nothing leaves a member because its room cannot be told.
		if p.HasComponents || member.unknown || room.Code == fit.Failed {
			member.capacity = max(member.capacity, p.whole())
		}
	case member.holder || member.capacity > 0:
	case room.Code == fit.Failed || p.strategy.byRoom() && p.Replicas > 0:
		member.Rejection = lacking(room)
	}
}

// ranked sorts members from the first that a spread should take to the last.
func (p *placer) ranked(members []*candidate) []*candidate {
	sticky := !p.Afresh && (!p.Edited || p.strategy != weighted)
	enough := int32(1)
	if p.strategy == duplicated {
		enough = p.whole()
	}
	members = slices.Clone(members)
	slices.SortFunc(members, func(a, b *candidate) int {
		switch {
		case (a.capacity >= enough) != (b.capacity >= enough):
			return cmp.Compare(b.capacity, a.capacity)
		case sticky && a.holder != b.holder:
			return before(a.holder)
		case a.weight != b.weight:
			return cmp.Compare(b.weight, a.weight)
		case p.Returning && p.Home.Has(a.Member) != p.Home.Has(b.Member):
			return before(p.Home.Has(a.Member))
		case p.Returning && a.holder != b.holder:
			return before(a.holder)
		case sticky && a.kept != b.kept:
			return cmp.Compare(b.kept, a.kept)
		case a.capacity != b.capacity:
			return cmp.Compare(b.capacity, a.capacity)
		case a.holder != b.holder:
			return before(a.holder)
		}
		return strings.Compare(a.Member, b.Member)
	})
	return members
}

// before orders two things of which only one has a merit.
func before(firstHasIt bool) int {
	if firstHasIt {
		return -1
	}
	return 1
}

func capacityOf(members []*candidate) (sum int64) {
	for _, member := range members {
		sum += int64(member.capacity)
	}
	return sum
}
