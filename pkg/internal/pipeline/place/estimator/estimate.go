package estimator

import (
	"math"
	"slices"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator/vgpu"
)

// usualNeeds is how many resources a replica can request before Estimate has to allocate.
const usualNeeds = 8

// Estimate says how many more replicas fit in the member. It allocates nothing for a usual workload.
func (m *Member) Estimate(w *Workload) Result {
	switch {
	case w.problem != "":
		return Result{Code: Failed, Reason: "this workload", Cause: w.problem}
	case m == nil:
		return Result{Code: Unreported}
	case m.problem != "":
		return Result{Code: Failed, Reason: "room", Cause: m.problem}
	case m.stuck[w.key] != nil:
		return Result{Code: Stuck, Cause: m.stuck[w.key].Cause}
	case len(w.pods) == 1:
		return m.estimatePod(w, w.pods[0], m.reserved)
	}
	// The member may start the components in any order, so each must fit after all the others.
	all := slices.Clone(m.reserved)
	for _, p := range w.pods {
		all = append(all, m.reserve(p, p.replicas, p.replicas))
	}
	set := Result{Code: Lacks, Reason: "room for another set"}
	for i, p := range w.pods {
		own := &all[len(m.reserved)+i]
		saved := *own
		own.unscheduled, own.uncreated = 0, 0
		result := m.estimatePod(w, p, all)
		*own = saved
		if int64(result.Replicas) < p.replicas {
			result.Replicas = 0
			if result.Rough {
				result.Code = Coarse
			}
			if result.Cause == "" || result.Cause == reservedCause {
				result.Cause = "for " + p.component
			}
			return result
		}
		if result.Skipped != "" {
			set.Skipped = result.Skipped
		}
	}
	set.Replicas = 1
	return set
}

// rank orders the reasons why Nodes take no more. A member's reason is that of the Nodes that came closest to taking a replica.
type rank int

const (
	unmatched rank = iota + 1
	// unequipped Nodes do not offer a resource at all.
	unequipped
	closed
	full
	broken
	undecided
	// open Nodes take some, and the reason is what limits them.
	open
)

// tally is the estimate so far.
type tally struct {
	Result
	rank  rank
	nodes int64

	replicas int64
	// hosts counts the Nodes that take a replica, and pools are the pools of those Nodes.
	hosts int64
	pools poolSet
}

func (t *tally) outranked(r rank, nodes int64) bool {
	return r > t.rank || r == t.rank && nodes > t.nodes
}

func (t *tally) note(r rank, nodes int64, code Code, reason string) {
	if t.outranked(r, nodes) {
		t.rank, t.nodes, t.Code, t.Reason = r, nodes, code, reason
	}
	t.Rough = t.Rough || r == undecided
}

// trial holds the working state for one kind of replica in one member. places and slack have an entry for each need.
type trial struct {
	replica *pod
	places  []int
	// slack is the least that any host has left once it is filled with replicas. It is empty if nothing is reserved.
	slack []int64
	// each is scratch space in which judgeNodes counts the replicas that one Node of each group takes.
	each [v1alpha1.MaxNodeGroups]int64
}

func (m *Member) estimatePod(w *Workload, replica *pod, reserved []reserved) Result {
	var places [usualNeeds]int
	var slack [usualNeeds]int64
	try := &trial{replica: replica, places: m.places(places[:0], replica), slack: fill(slack[:0], len(replica.needs)*min(len(reserved), 1), math.MaxInt64)}
	t := tally{Result: Result{Code: NoNodes, Rough: m.omitted.Nodes > 0}}
	matched := replica.nodes.match(&m.labels, "")
	for i := range m.pools {
		before := t.hosts
		if m.judgePool(&t, w, try, i, matched); t.hosts > before {
			t.pools |= 1 << i
		}
	}
	switch {
	case t.rank == broken:
		t.Cause, t.Skipped = t.Skipped, ""
	case t.replicas == 0 && t.Rough && t.rank != undecided:
		t.Code, t.Reason = Coarse, "all Nodes"
	case t.replicas > 0 && len(reserved) > 0:
		lost := m.displaced(&t, try, reserved)
		t.Rough = t.Rough || lost > 0 && m.omitted.Bindings > 0
		t.replicas = max(0, t.replicas-lost)
		if t.replicas == 0 {
			t.Cause = reservedCause
			if t.Rough {
				t.Code = Coarse
			}
		}
	}
	t.Replicas = int32(min(t.replicas, math.MaxInt32))
	if t.Replicas > 0 {
		m.limitByQuota(&t.Result, replica, reserved)
	}
	return t.Result
}

func fill(to []int64, count int, value int64) []int64 {
	for range count {
		to = append(to, value)
	}
	return to
}

func (m *Member) judgePool(t *tally, w *Workload, try *trial, at int, matched match) {
	p, bit := &m.pools[at], poolSet(1)<<at
	selector, gpu := &try.replica.nodes, try.replica.details.GPU
	// Node names decide the match for each Node. A pool in which no Node matches must not contribute any other reason.
	byName := matched.sure&bit == 0 && selector.byName && p.named
	if matched.maybe&bit == 0 || byName && !slices.ContainsFunc(p.listed.Groups, func(g v1alpha1.NodeGroup) bool {
		return slices.ContainsFunc(g.Names, func(name string) bool { return selector.match(&m.labels, name).maybe&bit != 0 })
	}) {
		t.note(unmatched, p.nodes, Unmatched, matched.what)
		return
	}
	if !m.admits(t, w, try, p) {
		return
	}
	byID := gpu != nil && gpu.ByID()
	if !byName && !byID {
		m.judgeNodes(t, try, nodes{first: p.first, end: p.end, doubt: matched.doubt(bit)})
		return
	}
	for i := range p.listed.Groups {
		g := &p.listed.Groups[i]
		if byID && (len(g.Cards) == 0 || len(g.CardIDs) != int(g.Count)*len(g.Cards)) {
			t.note(undecided, int64(g.Count), Coarse, "GPUs by ID")
			continue
		}
		for n := range int(g.Count) {
			one := nodes{first: p.first + i, end: p.first + i + 1, single: true}
			if byID {
				one.cardIDs = g.CardIDs[n*len(g.Cards):]
			}
			if byName {
				matched = selector.match(&m.labels, g.Names[n])
			}
			one.doubt = matched.doubt(bit)
			if matched.maybe&bit != 0 {
				m.judgeNodes(t, try, one)
			}
		}
	}
}

// admits reports whether a pool could take a replica if it had the capacity. If not, it records the reason.
func (m *Member) admits(t *tally, w *Workload, try *trial, p *pool) bool {
	gpu := try.replica.details.GPU
	faulty := gpu != nil && p.listed.CardProblem != ""
	for i, at := range try.places {
		switch name := string(try.replica.needs[i].name); {
		case at == absent && m.omitted.Resources > 0:
			t.note(undecided, p.nodes, Coarse, name)
			return false
		case !faulty && (at == absent || p.offers&(1<<at) == 0):
			t.note(unequipped, p.nodes, Unequipped, name)
			return false
		}
	}
	switch barrier := p.barrier(w, try.replica); {
	case gpu != nil && !faulty && len(p.listed.Groups[0].Cards) == 0:
		t.note(unequipped, p.nodes, Unequipped, string(vgpu.Number))
	case barrier != nil:
		t.note(closed, p.nodes, barrier.code, barrier.text)
	case faulty:
		if t.note(broken, p.nodes, Failed, "shared GPUs"); t.Skipped == "" {
			t.Skipped = p.listed.CardProblem
		}
	default:
		return true
	}
	return false
}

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
