package scheduler

import (
	"cmp"
	"slices"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
)

// strategy is how replicas are shared among the chosen members.
type strategy int

const (
	duplicated strategy = iota
	weighted
	dynamic
	aggregated
)

func strategyOf(want Demand) strategy {
	scheduling := want.Placement.ReplicaScheduling
	switch {
	case !want.HasReplicas || want.Placement.ReplicaSchedulingType() == policyv1alpha1.ReplicaSchedulingTypeDuplicated:
		return duplicated
	case scheduling.ReplicaDivisionPreference == policyv1alpha1.ReplicaDivisionPreferenceAggregated:
		return aggregated
	case scheduling.WeightPreference != nil && scheduling.WeightPreference.DynamicWeight != "":
		return dynamic
	}
	return weighted
}

// UsesCapacity reports whether the members' available capacity can affect a placement.
func UsesCapacity(placement policyv1alpha1.Placement) bool {
	return len(placement.SpreadConstraints) > 0 || strategyOf(Demand{Placement: placement, HasReplicas: true}).byCapacity()
}

// ByWeight reports whether the replicas are divided by static weights.
func (d Demand) ByWeight() bool { return strategyOf(d) == weighted }

// byCapacity reports whether a member's share is limited by its available capacity.
func (s strategy) byCapacity() bool { return s == dynamic || s == aggregated }

// share gives the chosen members, which are sorted by name, their replicas.
func (p *placer) share(members []*candidate) []Share {
	if p.Whole != "" {
		members = p.heaviest(members)
	}
	shares := make([]Share, 0, len(members))
	if p.strategy == duplicated || p.Replicas == 0 {
		// A divided object that is scaled to 0 stays where it is. If it is not placed yet, it goes to every member.
		stay := p.strategy != duplicated && slices.ContainsFunc(members, func(c *candidate) bool { return c.holder })
		for _, member := range members {
			if !stay || member.holder {
				shares = append(shares, Share{Name: member.Member, Replicas: p.Replicas})
			}
		}
		return shares
	}
	for i, replicas := range p.divide(members) {
		if replicas > 0 {
			shares = append(shares, Share{Name: members[i].Member, Replicas: replicas})
		}
	}
	return shares
}

// divide starts from the current shares, so that no member shrinks when the object scales up, and none grows when it scales down.
func (p *placer) divide(members []*candidate) []int32 {
	anew := p.Afresh || p.Edited && p.strategy == weighted
	least, base := make([]int32, len(members)), make([]int32, len(members))
	var sum int64
	for i, member := range members {
		if member.needed {
			least[i] = 1
		}
		base[i] = least[i]
		if !anew {
			base[i] = max(least[i], member.kept)
		}
		sum += int64(base[i])
	}

	if p.Returning && p.strategy.byCapacity() {
		p.reserveAtHome(members, least, int64(p.Replicas)-sum)
	}

	// Evicted replicas go to members that are ready.
	spareDown := p.strategy == weighted && !anew && len(p.Evicted) > 0 && slices.ContainsFunc(members, (*candidate).ready)
	count, parts, shares := p.Replicas, make([]part, len(members)), make([]int32, len(members))
	for i, member := range members {
		switch {
		case sum > int64(p.Replicas):
			parts[i] = part{weight: cmp.Or(member.weight, int64(base[i])), share: least[i], most: base[i]}
		case spareDown && !member.ready():
			parts[i] = part{weight: member.weight, share: base[i], most: base[i]}
		case p.strategy == weighted:
			parts[i] = part{weight: member.weight, share: base[i], most: p.Replicas}
		case anew:
			parts[i] = part{weight: int64(member.capacity), share: least[i], most: member.capacity}
		default:
			// Only the missing replicas are divided, in proportion to the remaining capacity.
			shares[i], count = base[i], count-base[i]
			parts[i] = part{weight: int64(member.capacity - base[i]), most: member.capacity - base[i]}
		}
	}
	if p.strategy == aggregated {
		fewest(count, parts, shares)
	}
	apportion(count, parts, p.UID)
	for i := range shares {
		shares[i] += parts[i].share
	}
	return shares
}

// reserveAtHome gives one of the spare replicas to each member of Home that has capacity, starting with those that run one already.
func (p *placer) reserveAtHome(members []*candidate, least []int32, spare int64) {
	for _, holders := range []bool{true, false} {
		for i, member := range members {
			if spare > 0 && least[i] == 0 && member.holder == holders && member.capacity > 0 && p.Home.Has(member.Member) {
				least[i], spare = 1, spare-1
			}
		}
	}
}

// fewest excludes all but the fewest parts that can take count replicas. It keeps those that have replicas anyway, and then the largest.
func fewest(count int32, parts []part, base []int32) {
	used := func(i int) bool { return base[i] > 0 || parts[i].share > 0 }
	order := make([]int, len(parts))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int {
		if used(a) != used(b) {
			return before(used(a))
		}
		return cmp.Or(cmp.Compare(parts[b].most, parts[a].most), cmp.Compare(a, b))
	})
	left := int64(count)
	for _, i := range order {
		if left <= 0 {
			parts[i].most = parts[i].share
		}
		left -= int64(parts[i].most)
	}
}

// staying is the current placement, scaled to the current number of replicas.
func (p *placer) staying() []Share {
	var shares []Share
	var parts []part
	// Each member keeps at least one replica, or else its part of a Job would never be done.
	least := min(1, p.Replicas)
	for _, share := range p.current {
		if _, stays := p.held[share.Name]; stays {
			shares = append(shares, Share{Name: share.Name, Replicas: p.Replicas})
			parts = append(parts, part{weight: max(1, int64(share.Replicas)), share: least, most: p.Replicas})
		}
	}
	if p.strategy == duplicated {
		return shares
	}
	apportion(max(p.Replicas, least*int32(len(parts))), parts, p.UID)
	for i := range shares {
		shares[i].Replicas = parts[i].share
	}
	return shares
}

// single narrows a spread to one member. If byCapacity is set, that member needs capacity for every replica.
func (s spread) single(byCapacity bool) spread {
	s = s.upTo(1)
	s.members.most, s.given = 1, s.given || byCapacity
	return s
}

// heaviest returns the member that would get a single replica, unless some member has the object already.
func (p *placer) heaviest(members []*candidate) []*candidate {
	i := slices.IndexFunc(members, func(c *candidate) bool { return c.holder })
	if i < 0 {
		weights := make([]int64, len(members))
		for i, member := range members {
			weights[i] = max(1, member.weight)
		}
		i = slices.Index(Divide(1, weights, p.UID), 1)
	}
	return members[i : i+1]
}

// sayWhole puts the reason why an object is not divided in the message, instead of the spread constraint that enforced it.
func (d *Decision) sayWhole(why string) {
	for i, verdict := range d.Verdicts {
		if verdict.Code == BeyondSpread {
			d.Verdicts[i].Rejection = Rejection{}
		}
	}
	d.remark = join("; ", why, d.remark)
}
