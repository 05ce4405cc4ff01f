package schedule

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// search finds members that meet a spread, and have room enough between them. With several constraints that is as hard
// as set cover. So it takes members by rank, which nearly always does, and backtracks for a number of steps that grows
// as the fleet does.
type search struct {
	selection
	// limit is the most members that the minimums may rest on.
	limit int
	need  int64
	// core is how many of the picks they do rest on.
	core int
	// order is that in which members are tried.
	order, byCapacity []int
	steps             int
}

const cutShort = "the search for a set of them that meets the spread was cut short: loosen a constraint or narrow the affinity"

func newSearch(ranked []*candidate, bounds spread, limit int) *search {
	return &search{selection: newSelection(ranked, bounds), limit: min(limit, bounds.members.most)}
}

// shortOfGroups names a minimum that not even all the members meet, or is empty.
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

// impossible says why run has failed although there are groups enough.
func (s *search) impossible() string {
	switch {
	case s.steps <= 0:
		return cutShort
	case s.limit < min(len(s.ranked), s.members.most):
		return fmt.Sprintf("no set of at most %d of them, one for each replica, meets every spread constraint", s.limit)
	}
	return "no set of them meets every spread constraint"
}

// run reports whether it has picked members with room for need.
func (s *search) run(need int64) bool {
	s.undo(0)
	s.need, s.order = need, s.sorted(nil)
	budget := 10_000 + 15*len(s.ranked)
	if s.steps = budget; !s.richEnough() {
		return false
	}
	if s.cover(0) {
		return true
	}
	if s.steps > 0 {
		return false
	}
	s.order, s.steps = s.byRichestGroup(), budget
	return s.cover(0)
}

// richEnough reports whether, in each dimension, the roomiest groups that its maximum allows could hold the need.
func (s *search) richEnough() bool {
	rooms := make([][]int64, len(s.dimensions))
	for group, room := range s.wealth() {
		rooms[s.dimensionOf[group]] = append(rooms[s.dimensionOf[group]], room)
	}
	for d, dimension := range s.dimensions {
		slices.Sort(rooms[d])
		var sum int64
		for _, room := range rooms[d][max(0, len(rooms[d])-dimension.most):] {
			sum += room
		}
		if sum < s.need {
			return false
		}
	}
	return true
}

// wealth is each group's room, or with no need of that its members.
func (s *search) wealth() []int64 {
	wealth := make([]int64, len(s.uses))
	for i, groups := range s.groups {
		for _, group := range groups {
			if s.need == 0 {
				wealth[group]++
			} else {
				wealth[group] += int64(s.ranked[i].capacity)
			}
		}
	}
	return wealth
}

// mark records the picks on the members.
func (s *search) mark() {
	for i, member := range s.ranked {
		if member.chosen = s.picked[i]; !member.chosen {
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

// cover adds members, from a place in the order on, until the minimums are met.
func (s *search) cover(from int) bool {
	if s.lacks() == 0 {
		s.core = len(s.picks)
		return s.widen(0)
	}
	return s.branch(from, func(i int) bool { return s.helps(i) && s.add(i) }, func() bool { return len(s.picks)+s.lacks() <= s.limit }, s.cover)
}

// widen adds as many more as the maximums allow. If those lack room it tries other groups.
func (s *search) widen(from int) bool {
	if s.fill(len(s.order), false) {
		return true
	}
	if !s.promising() {
		return false
	}
	// Give up the worst ranked for the roomiest, a few at a time.
	for keep := min(s.members.most, len(s.order)) - len(s.picks) - 1; keep >= 0 && s.steps > 0; keep -= max(1, keep/2) {
		if s.fill(keep, false) {
			return true
		}
	}
	return s.fill(0, true) || s.branch(from, func(i int) bool { return s.opens(i) && s.add(i) }, func() bool { return true }, s.widen)
}

// branch tries each member that take adds and that leaves the selection viable, until next succeeds with one.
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

// fill adds some members in order, and then the roomiest. If closed it opens no group. It undoes that unless there is room enough.
func (s *search) fill(inOrder int, closed bool) bool {
	before := len(s.picks)
	for _, i := range s.order {
		if len(s.picks)-before == inOrder {
			break
		}
		s.add(i)
	}
	if inOrder < len(s.order) {
		for _, i := range s.roomiest() {
			if !closed || !s.opens(i) {
				s.add(i)
			}
		}
	}
	if s.room >= s.need {
		return true
	}
	s.undo(before)
	s.steps -= len(s.order)
	return false
}

// promising reports whether the members that could each still be added would be enough, if all of them could.
func (s *search) promising() bool {
	s.steps -= len(s.order)
	count, room, spanned, seen := len(s.picks), s.room, slices.Clone(s.spanned), make([]bool, len(s.uses))
	for _, i := range s.roomiest() {
		if !s.allows(i) {
			continue
		}
		if count++; count <= s.members.most {
			room += int64(s.ranked[i].capacity)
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
	return count >= s.members.least && room >= s.need
}

func (s *search) roomiest() []int {
	if s.byCapacity == nil {
		s.byCapacity = s.sorted(func(i int) int64 { return int64(s.ranked[i].capacity) })
	}
	return s.byCapacity
}

// byRichestGroup puts first the members whose capped groups are the wealthiest.
func (s *search) byRichestGroup() []int {
	wealth, poorest := s.wealth(), slices.Repeat([]int64{math.MaxInt64}, len(s.ranked))
	for i, groups := range s.groups {
		for _, group := range groups {
			if s.capped(group) {
				poorest[i] = min(poorest[i], wealth[group])
			}
		}
	}
	return s.sorted(func(i int) int64 { return poorest[i] })
}

// sorted lists the members by falling worth, if that is given, and then by rank.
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
