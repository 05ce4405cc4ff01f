package scheduler

// selection is a set of members that stays within every maximum of a spread. Members and groups are identified by index.
type selection struct {
	spread
	ranked []*candidate
	// groups lists each member's groups in all dimensions, and dimensionOf gives each group's dimension.
	groups      [][]int
	dimensionOf []int
	// available is how many groups each dimension has, and widest is the most groups of it that one member is in.
	available, widest []int

	// picks are in the order that they were added.
	picks  []int
	picked []bool
	// uses counts the picks in each group, and spanned counts, for each dimension, the groups that have a pick.
	uses, spanned []int
	capacity      int64
}

func newSelection(ranked []*candidate, bounds spread) selection {
	width := len(bounds.dimensions)
	s := selection{
		spread: bounds, ranked: ranked, groups: make([][]int, len(ranked)), picked: make([]bool, len(ranked)),
		available: make([]int, width), widest: make([]int, width), spanned: make([]int, width),
	}
	type group struct {
		dimension int
		name      string
	}
	numbers, all := map[group]int{}, make([]int, 0, len(ranked)*width)
	for i, member := range ranked {
		start := len(all)
		for d, dimension := range bounds.dimensions {
			names := dimension.groups(member.cluster)
			s.widest[d] = max(s.widest[d], len(names))
			for _, name := range names {
				number, known := numbers[group{d, name}]
				if !known {
					number = len(numbers)
					numbers[group{d, name}], s.dimensionOf = number, append(s.dimensionOf, d)
					s.available[d]++
				}
				all = append(all, number)
			}
		}
		s.groups[i] = all[start:]
	}
	s.uses = make([]int, len(numbers))
	return s
}

// add picks a member, unless that would break a maximum.
func (s *selection) add(i int) bool {
	if s.picked[i] || len(s.picks) == s.members.most {
		return false
	}
	s.picks, s.picked[i], s.capacity = append(s.picks, i), true, s.capacity+int64(s.ranked[i].capacity)
	allowed := true
	for _, group := range s.groups[i] {
		if s.uses[group]++; s.uses[group] == 1 {
			d := s.dimensionOf[group]
			s.spanned[d]++
			allowed = allowed && s.spanned[d] <= s.dimensions[d].most
		}
	}
	if !allowed {
		s.undo(len(s.picks) - 1)
	}
	return allowed
}

// undo drops all but the first keep picks.
func (s *selection) undo(keep int) {
	for _, i := range s.picks[keep:] {
		s.picked[i], s.capacity = false, s.capacity-int64(s.ranked[i].capacity)
		for _, group := range s.groups[i] {
			if s.uses[group]--; s.uses[group] == 0 {
				s.spanned[s.dimensionOf[group]]--
			}
		}
	}
	s.picks = s.picks[:keep]
}

// allows reports whether add would succeed.
func (s *selection) allows(i int) bool {
	allowed := s.add(i)
	if allowed {
		s.undo(len(s.picks) - 1)
	}
	return allowed
}

// lacks is a lower bound on the members that the minimums still need. It is 0 once they are met.
func (s *selection) lacks() int {
	count := max(0, s.members.least-len(s.picks))
	for d, dimension := range s.dimensions {
		count = max(count, (dimension.least-s.spanned[d]+s.widest[d]-1)/s.widest[d])
	}
	return count
}

// helps reports whether adding a member would bring some minimum closer.
func (s *selection) helps(i int) bool {
	for _, group := range s.groups[i] {
		if d := s.dimensionOf[group]; s.uses[group] == 0 && s.spanned[d] < s.dimensions[d].least {
			return true
		}
	}
	return len(s.picks) < s.members.least
}

// opens reports whether a member would add a new group in a dimension that has a maximum.
func (s *selection) opens(i int) bool {
	for _, group := range s.groups[i] {
		if s.uses[group] == 0 && s.capped(group) {
			return true
		}
	}
	return false
}

func (s *selection) capped(group int) bool {
	d := s.dimensionOf[group]
	return s.dimensions[d].most < s.available[d]
}
