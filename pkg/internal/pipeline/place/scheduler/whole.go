package scheduler

import (
	"slices"
)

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
