package fit

import (
	"math"
	"slices"

	"github.com/navarch-io/navarch/pkg/internal/vgpu"
)

// usualNeeds is how many resources a replica can ask for before judging it allocates.
const usualNeeds = 8

// Room judges one member. It is quick, and allocates nothing for a usual workload.
func (m *Member) Room(w *Workload) Result {
	switch {
	case w.problem != "":
		return Result{Code: Failed, Reason: "this workload", Cause: w.problem}
	case m == nil:
		return Result{Code: Unreported}
	case m.stuck[w.key] != nil:
		return Result{Code: Stuck, Cause: m.stuck[w.key].Cause}
	case len(w.pods) == 1:
		return m.roomFor(w, w.pods[0], m.booked)
	}
	// The member may start the components in any order, so each must fit after all the others.
	all := slices.Clone(m.booked)
	for _, p := range w.pods {
		all = append(all, m.book(p, p.replicas, p.replicas))
	}
	set := Result{Code: Lacks, Reason: "room for another set"}
	for i, p := range w.pods {
		own := &all[len(m.booked)+i]
		saved := *own
		own.unscheduled, own.uncreated = 0, 0
		result := m.roomFor(w, p, all)
		*own = saved
		if int64(result.Replicas) < p.replicas {
			if result.Replicas = 0; result.Rough {
				result.Code = Coarse
			}
			if result.Cause == "" || result.Cause == promisedCause {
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

// rank orders the reasons of Nodes. A member's reason is that of the Nodes that came nearest to taking a replica.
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

// tally is the verdict so far.
type tally struct {
	Result
	rank  rank
	nodes int64

	replicas int64
	// hosts counts the Nodes that take a replica, and pools has a bit for each of their pools.
	hosts int64
	pools uint64
}

func (t *tally) note(r rank, nodes int64, code Code, reason string) {
	if r > t.rank || r == t.rank && nodes > t.nodes {
		t.rank, t.nodes, t.Code, t.Reason = r, nodes, code, reason
	}
	t.Rough = t.Rough || r == undecided
}

// trial is one replica against one member. places and slack have an entry for each need.
type trial struct {
	replica *pod
	places  []int
	// slack is the least that any host has to spare once it is filled with replicas.
	slack []int64
}

func (m *Member) roomFor(w *Workload, replica *pod, booked []booked) Result {
	var places [usualNeeds]int
	var slack [usualNeeds]int64
	try := trial{replica: replica, places: m.places(places[:0], replica), slack: slack[:0]}
	for range replica.needs {
		try.slack = append(try.slack, math.MaxInt64)
	}
	t := tally{Result: Result{Code: NoNodes, Rough: m.summary.Omitted.Nodes > 0}}
	for i := range m.pools {
		before := t.hosts
		if m.judgePool(&t, w, try, &m.pools[i]); t.hosts > before {
			t.pools |= 1 << i
		}
	}
	switch {
	case t.rank == broken:
		t.Cause, t.Skipped = t.Skipped, ""
	case t.replicas == 0 && t.Rough && t.rank != undecided:
		t.Code, t.Reason = Coarse, "all Nodes"
	case t.replicas > 0 && len(booked) > 0:
		lost := m.displaced(&t, try, booked)
		t.Rough = t.Rough || lost > 0 && m.summary.Omitted.Bindings > 0
		if t.replicas = max(0, t.replicas-lost); t.replicas == 0 {
			if t.Cause = promisedCause; t.Rough {
				t.Code = Coarse
			}
		}
	}
	t.Replicas = int32(min(t.replicas, math.MaxInt32))
	if t.Replicas > 0 {
		m.limitByQuota(&t.Result, replica, booked)
	}
	return t.Result
}

func (m *Member) judgePool(t *tally, w *Workload, try trial, p *pool) {
	replica, gpu := try.replica, try.replica.details.GPU
	node := subject{summary: m.summary, pool: p.NodePool}
	matches, what := replica.nodes.match(node)
	if matches == no {
		t.note(unmatched, p.nodes, Unmatched, what)
		return
	}
	// Names settle a match Node by Node, but a pool with none that matches must not give another reason.
	byName := matches == unknown && replica.nodes.byName && !slices.ContainsFunc(p.groups, func(g group) bool { return int64(len(g.Names)) != g.count })
	if byName && !p.anyMatches(&replica.nodes, node) {
		t.note(unmatched, p.nodes, Unmatched, what)
		return
	}
	for i, at := range try.places {
		switch name := string(replica.needs[i].name); {
		case at == absent && m.summary.Omitted.Resources > 0:
			t.note(undecided, p.nodes, Coarse, name)
			return
		case (at == absent || p.groups[0].free[at] == absent) && (gpu == nil || p.CardProblem == ""):
			t.note(unequipped, p.nodes, Lacks, name)
			return
		}
	}
	if gpu != nil && p.CardProblem == "" && len(p.groups[0].Cards) == 0 {
		t.note(unequipped, p.nodes, Lacks, string(vgpu.Number))
		return
	}
	if barrier := p.barrier(w, replica); barrier != nil {
		t.note(closed, p.nodes, barrier.code, barrier.text)
		return
	}
	if gpu != nil && p.CardProblem != "" {
		if t.note(broken, p.nodes, Failed, "shared GPUs"); t.Skipped == "" {
			t.Skipped = p.CardProblem
		}
		return
	}
	for i := range p.groups {
		g := &p.groups[i]
		byID := gpu != nil && gpu.ByID()
		switch {
		case byID && int64(len(g.CardIDs)) != g.count*int64(len(g.Cards)):
			t.note(undecided, g.count, Coarse, "GPUs by ID")
		case byName || byID:
			for n := range int(g.count) {
				var ids []string
				if byID {
					ids = g.CardIDs[n*len(g.Cards):]
				}
				if byName {
					node.name = g.Names[n]
					matches, what = replica.nodes.match(node)
				}
				if matches != no {
					try.judgeNodes(t, g, 1, ids, what)
				}
			}
		default:
			try.judgeNodes(t, g, g.count, nil, what)
		}
	}
}

func (p *pool) anyMatches(s *selector, node subject) bool {
	for i := range p.groups {
		for _, node.name = range p.groups[i].Names {
			if matches, _ := s.match(node); matches != no {
				return true
			}
		}
	}
	return false
}

// judgeNodes counts some Nodes of a group. doubt is the part of the selector that they are not known to match.
func (try trial) judgeNodes(t *tally, g *group, nodes int64, cardIDs []string, doubt string) {
	needs := try.replica.needs
	each, scarcest := int64(math.MaxInt32), 0
	for i, at := range try.places {
		// Dividing is slow, and most needs are not the limit.
		if free := g.free[at]; !covers(free, needs[i].amount, each) {
			each, scarcest = max(free, 0)/needs[i].amount, i
		}
	}
	lacks := string(needs[scarcest].name)
	if gpu := try.replica.details.GPU; gpu != nil && each > 0 {
		if onCards, short := gpu.Fit(g.Cards, cardIDs); onCards < each {
			each, lacks = onCards, short
		}
	}
	more := g.most != nil && (each == 0 || !t.Rough)
	for i := 0; more && i < len(needs); i++ {
		more = covers(g.most[try.places[i]], needs[i].amount, each+1)
	}
	switch {
	case each == 0 && !more:
		t.note(full, nodes, Lacks, lacks)
	case doubt != "":
		t.note(undecided, nodes, Coarse, doubt)
	case each == 0:
		t.note(undecided, nodes, Coarse, lacks)
	default:
		t.note(open, nodes, Lacks, lacks)
		t.Rough = t.Rough || more
		t.replicas, t.hosts = plus(t.replicas, each*nodes), t.hosts+nodes
		for i, at := range try.places {
			try.slack[i] = min(try.slack[i], g.free[at]-each*needs[i].amount)
		}
	}
}
