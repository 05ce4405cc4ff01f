package scheduler

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// search finds members that meet the spread constraints and together have enough capacity. With several constraints
// this is as hard as set cover. So it takes members by rank, which nearly always succeeds, and backtracks for a number
// of steps that grows with the fleet.
type search struct {
	selection
	// limit is the most members that may be used to meet the minimums.
	limit int
	need  int64
	// core is how many of the first picks are needed to meet the minimums.
	core int
	// order is the order in which members are tried.
	order, byCapacity []int
	steps             int
}

const cutShort = "the search for a set of them that meets the spread was cut short: loosen a constraint or narrow the affinity"

func newSearch(ranked []*candidate, bounds spread, limit int) *search {
	return &search{selection: newSelection(ranked, bounds), limit: min(limit, bounds.members.most)}
}

// shortOfGroups describes a minimum that all the members together do not meet, or returns "".
func (s *search) shortOfGroups(bounds spread) string {
	if len(s.ranked) < bounds.members.least {
		return fmt.Sprintf("the spread needs %d members", bounds.members.least)
	}
	for d, dimension := range bounds.dimensions {
		if s.available[d] < dimension.least {
			return fmt.Sprintf("the spread needs %d %s, and they are in %d", dimension.least, dimension.plural(), s.available[d])
		}
	}
	return ""
}

// impossible says why run has failed although there are enough groups.
func (s *search) impossible() string {
	switch {
	case s.steps <= 0:
		return cutShort
	case s.limit < min(len(s.ranked), s.members.most):
		return fmt.Sprintf("no set of at most %d of them, one for each replica, meets every spread constraint", s.limit)
	}
	return "no set of them meets every spread constraint"
}

// run reports whether it has picked members with capacity for need replicas.
func (s *search) run(need int64) bool {
	s.undo(0)
	s.need, s.order = need, s.sorted(nil)
	budget := 10_000 + 15*len(s.ranked)
	s.steps = budget
	if !s.groupsSuffice() {
		return false
	}
	if s.cover(0) {
		return true
	}
	if s.steps > 0 {
		return false
	}
	s.order, s.steps = s.byLargestGroup(), budget
	return s.cover(0)
}

// groupsSuffice reports whether, in each dimension, the largest groups that its maximum allows could hold the replicas.
func (s *search) groupsSuffice() bool {
	sizes := make([][]int64, len(s.dimensions))
	for group, capacity := range s.groupSizes() {
		sizes[s.dimensionOf[group]] = append(sizes[s.dimensionOf[group]], capacity)
	}
	for d, dimension := range s.dimensions {
		slices.Sort(sizes[d])
		var sum int64
		for _, capacity := range sizes[d][max(0, len(sizes[d])-dimension.most):] {
			sum += capacity
		}
		if sum < s.need {
			return false
		}
	}
	return true
}

// groupSizes returns each group's capacity or, if no capacity is needed, its number of members.
func (s *search) groupSizes() []int64 {
	groupSizes := make([]int64, len(s.uses))
	for i, groups := range s.groups {
		for _, group := range groups {
			if s.need == 0 {
				groupSizes[group]++
			} else {
				groupSizes[group] += int64(s.ranked[i].capacity)
			}
		}
	}
	return groupSizes
}

// mark records the picks on the members.
func (s *search) mark() {
	for i, member := range s.ranked {
		member.chosen = s.picked[i]
		if !member.chosen {
			member.Code = BeyondSpread
		}
	}
	// Any member meets minimums of 1.
	if s.members.least > 1 || slices.ContainsFunc(s.dimensions, func(d dimension) bool { return d.least > 1 }) {
		for _, i := range s.picks[:s.core] {
			s.ranked[i].needed = true
		}
	}
}

// cover adds members, starting at a position in the order, until the minimums are met.
func (s *search) cover(from int) bool {
	if s.lacks() == 0 {
		s.core = len(s.picks)
		return s.widen(0)
	}
	return s.branch(from, func(i int) bool { return s.helps(i) && s.add(i) }, func() bool { return len(s.picks)+s.lacks() <= s.limit }, s.cover)
}

// widen adds as many more members as the maximums allow. If those lack capacity, it tries other groups.
func (s *search) widen(from int) bool {
	if s.fill(len(s.order), false) {
		return true
	}
	if !s.promising() {
		return false
	}
	// Replace the worst ranked members by those with the most capacity, a few at a time.
	for keep := min(s.members.most, len(s.order)) - len(s.picks) - 1; keep >= 0 && s.steps > 0; keep -= max(1, keep/2) {
		if s.fill(keep, false) {
			return true
		}
	}
	return s.fill(0, true) || s.branch(from, func(i int) bool { return s.opens(i) && s.add(i) }, func() bool { return true }, s.widen)
}

// branch tries each member that take accepts and that keeps the selection viable, until next succeeds with one.
func (s *search) branch(from int, take func(int) bool, viable func() bool, next func(int) bool) bool {
	before := len(s.picks)
	var failed []int
	for place := from; place < len(s.order) && s.steps > 0; place++ {
		i := s.order[place]
		s.steps -= 1 + len(failed)
		if slices.ContainsFunc(failed, func(other int) bool { return s.noBetter(i, other) }) || !take(i) {
			continue
		}
		tried := viable()
		if tried && next(place+1) {
			return true
		}
		if s.undo(before); !tried {
			continue
		}
		if failed = append(failed, i); len(failed) == 1 && !s.promising() {
			return false
		}
	}
	return false
}

func (s *search) noBetter(i, than int) bool {
	return slices.Equal(s.groups[i], s.groups[than]) && (s.need == 0 || s.ranked[i].capacity <= s.ranked[than].capacity)
}

// fill adds inOrder members by rank, and then those with the most capacity. If closed is set, it uses no new group.
// It undoes all of this if the capacity is still too small.
func (s *search) fill(inOrder int, closed bool) bool {
	before := len(s.picks)
	for _, i := range s.order {
		if len(s.picks)-before == inOrder {
			break
		}
		s.add(i)
	}
	if inOrder < len(s.order) {
		for _, i := range s.largestFirst() {
			if !closed || !s.opens(i) {
				s.add(i)
			}
		}
	}
	if s.capacity >= s.need {
		return true
	}
	s.undo(before)
	s.steps -= len(s.order)
	return false
}

// promising reports whether there would be enough capacity if every member that can be added alone could be added together.
func (s *search) promising() bool {
	s.steps -= len(s.order)
	count, capacity, spanned, seen := len(s.picks), s.capacity, slices.Clone(s.spanned), make([]bool, len(s.uses))
	for _, i := range s.largestFirst() {
		if !s.allows(i) {
			continue
		}
		if count++; count <= s.members.most {
			capacity += int64(s.ranked[i].capacity)
		}
		for _, group := range s.groups[i] {
			if s.uses[group] == 0 && !seen[group] {
				seen[group] = true
				spanned[s.dimensionOf[group]]++
			}
		}
	}
	for d, dimension := range s.dimensions {
		if spanned[d] < dimension.least {
			return false
		}
	}
	return count >= s.members.least && capacity >= s.need
}

func (s *search) largestFirst() []int {
	if s.byCapacity == nil {
		s.byCapacity = s.sorted(func(i int) int64 { return int64(s.ranked[i].capacity) })
	}
	return s.byCapacity
}

// byLargestGroup sorts first the members whose groups are largest, in the dimensions that have a maximum.
func (s *search) byLargestGroup() []int {
	groupSizes, poorest := s.groupSizes(), slices.Repeat([]int64{math.MaxInt64}, len(s.ranked))
	for i, groups := range s.groups {
		for _, group := range groups {
			if s.capped(group) {
				poorest[i] = min(poorest[i], groupSizes[group])
			}
		}
	}
	return s.sorted(func(i int) int64 { return poorest[i] })
}

// sorted lists the members by descending worth, if worth is not nil, and then by rank.
func (s *search) sorted(worth func(int) int64) []int {
	order := make([]int, len(s.ranked))
	for i := range order {
		order[i] = i
	}
	if worth != nil {
		slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(worth(b), worth(a)), cmp.Compare(a, b)) })
	}
	return order
}
