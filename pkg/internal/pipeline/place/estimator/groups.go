package estimator

import "math"

// nodes is a range of one pool's groups, or a single Node of one group.
type nodes struct {
	first, end int
	single     bool
	cardIDs    []string
	// doubt is the part of the selector that these Nodes may or may not match.
	doubt string
}

var oneNode = []int64{1}

// judgeNodes counts the replicas that fit. It is the hot path of a decision, so it goes through one resource at a time,
// and works out a reason for only a few groups.
func (m *Member) judgeNodes(t *tally, try *trial, some nodes) {
	needs, gpu := try.replica.needs, try.replica.details.GPU
	counts := m.counts[some.first:some.end]
	if some.single {
		counts = oneNode
	}
	each, merged := try.each[:len(counts)], m.merged[some.first:][:len(counts)]
	column := func(need int) []int64 { return m.free[try.places[need]*len(m.counts)+some.first:][:len(each)] }
	for g := range each {
		each[g] = math.MaxInt32
	}
	for i, need := range needs {
		for g, free := range column(i) {
			each[g] = min(each[g], need.times(free))
		}
	}
	for g := 0; gpu != nil && g < len(each); g++ {
		if each[g] > 0 {
			onCards, _ := gpu.Fit(m.cardsOf(some.first+g), some.cardIDs)
			each[g] = min(each[g], onCards)
		}
	}

	hosts, replicas := t.hosts, t.replicas
	if some.doubt == "" {
		for g, count := range counts {
			replicas, hosts = min(replicas+each[g]*count, ceiling), hosts+min(each[g], 1)*count
		}
	}
	t.hosts, t.replicas = hosts, replicas
	for g, count := range counts {
		if t.rank == open && count <= t.nodes && (t.Rough || !merged[g] && some.doubt == "") {
			continue
		}
		switch more := merged[g] && m.mayHold(try, some.first+g, each[g]+1); {
		case each[g] == 0 && !more:
			if t.outranked(full, count) {
				t.note(full, count, Lacks, m.scarcest(try, some, g))
			}
		case some.doubt != "":
			t.note(undecided, count, Coarse, some.doubt)
		case each[g] == 0:
			t.note(undecided, count, Coarse, m.scarcest(try, some, g))
		default:
			t.Rough = t.Rough || more
			if t.outranked(open, count) {
				t.note(open, count, Lacks, m.scarcest(try, some, g))
			}
		}
	}
	for i := 0; some.doubt == "" && i < len(try.slack); i++ {
		slack, amount := try.slack[i], needs[i].amount
		for g, free := range column(i) {
			if each[g] > 0 {
				slack = min(slack, free-each[g]*amount)
			}
		}
		try.slack[i] = slack
	}
}

// mayHold reports whether the emptiest Node of a group may have the resources for that many replicas.
func (m *Member) mayHold(try *trial, group int, replicas int64) bool {
	for i, at := range try.places {
		if try.replica.needs[i].times(m.most[at*len(m.counts)+group]) < replicas {
			return false
		}
	}
	return true
}

// scarcest names the resource that limits one of the groups.
func (m *Member) scarcest(try *trial, some nodes, g int) string {
	for i, at := range try.places {
		if need := &try.replica.needs[i]; min(need.times(m.free[at*len(m.counts)+some.first+g]), math.MaxInt32) == try.each[g] {
			return string(need.name)
		}
	}
	_, lacks := try.replica.details.GPU.Fit(m.cardsOf(some.first+g), some.cardIDs)
	return lacks
}
