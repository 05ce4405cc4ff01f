package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/nodepool"
	"github.com/navarch-io/navarch/pkg/internal/tolerate"
)

// absent is the amount of a resource that a Node does not offer at all.
const absent = -1

// Member is a summary, parsed, and what is booked on it. It does not change. A nil one has not reported.
type Member struct {
	summary *v1alpha1.Capacity
	// resources gives each figure of a group its place.
	resources []corev1.ResourceName
	pools     []pool
	booked    []booked
	stuck     map[Key]*v1alpha1.StuckWorkload
	quotas    map[string][]quota
	// unknownQuotas has the namespaces of Omitted.Quotas.
	unknownQuotas map[string]bool
	counted       map[Key]Count
	// cards has one card of each size, with the most free slots that any has.
	cards []v1alpha1.Card
}

type pool struct {
	*v1alpha1.NodePool
	nodes  int64
	taints []taint
	groups []group
}

type taint struct {
	corev1.Taint
	code Code
	text string
	// lifted are the workloads that TolerationPolicies let past it.
	lifted tolerate.Selection
}

type group struct {
	count int64
	// most is nil if the Nodes are alike.
	free, most []int64
	*v1alpha1.NodeGroup
}

// NewMember parses a Member, which must not be changed afterwards. It returns nil if there is no summary.
func NewMember(object *v1alpha1.Member) *Member {
	if object == nil || object.Status.Capacity == nil {
		return nil
	}
	summary := object.Status.Capacity
	m := &Member{summary: summary, counted: unpack(summary.Counted)}
	var groups int
	for _, p := range summary.Pools {
		for _, g := range p.Groups {
			groups++
			for name := range g.Free {
				if !slices.Contains(m.resources, name) {
					m.resources = append(m.resources, name)
				}
			}
			m.noteCards(g.Cards)
		}
	}
	// One block for all figures: a decision reads a thousand members', none of them in the CPU's cache.
	block, all := make([]int64, 0, 2*groups*len(m.resources)), make([]group, 0, groups)
	figures := func(list corev1.ResourceList) []int64 {
		start := len(block)
		for _, name := range m.resources {
			amount := int64(absent)
			if quantity, ok := list[name]; ok {
				amount = nodepool.Amount(name, quantity)
			}
			block = append(block, amount)
		}
		return block[start:]
	}
	for i := range summary.Pools[:min(len(summary.Pools), v1alpha1.MaxNodePools)] {
		p, start := pool{NodePool: &summary.Pools[i]}, len(all)
		for j := range p.Groups {
			g := group{NodeGroup: &p.Groups[j], count: int64(max(p.Groups[j].Count, 0))}
			if g.free = figures(g.Free); len(g.Most) > 0 {
				g.most = figures(g.Most)
			}
			all, p.nodes = append(all, g), p.nodes+g.count
		}
		if p.groups, p.taints = all[start:], parseTaints(p.Taints, object.Spec.Tolerations); len(p.groups) > 0 {
			m.pools = append(m.pools, p)
		}
	}
	if len(summary.Stuck) > 0 {
		m.stuck = map[Key]*v1alpha1.StuckWorkload{}
	}
	for i, stuck := range summary.Stuck {
		m.stuck[KeyOf(stuck.Namespace, stuck.Name, stuck.ID)] = &summary.Stuck[i]
	}
	m.readQuotas()
	m.bookWaiting()
	return m
}

func (m *Member) noteCards(cards []v1alpha1.Card) {
	for _, card := range cards {
		if at := slices.IndexFunc(m.cards, func(c v1alpha1.Card) bool { return c.Memory == card.Memory }); at >= 0 {
			m.cards[at].FreeSlots = max(m.cards[at].FreeSlots, card.FreeSlots)
		} else {
			m.cards = append(m.cards, card)
		}
	}
}

func parseTaints(listed []v1alpha1.NodeTaint, policies []tolerate.Policy) []taint {
	var taints []taint
	for _, l := range listed {
		t := taint{Taint: corev1.Taint{Key: l.Key, Value: l.Value, Effect: l.Effect}}
		switch l.Key {
		case corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable:
			t.code = Unready
		case corev1.TaintNodeUnschedulable:
			t.code = Cordoned
		default:
			t.code, t.text = Tainted, t.ToString()
		}
		for _, policy := range policies {
			// The taint is there, so a policy that waits for it is due.
			if tolerate.Any(tolerate.Offered(policy.Spec), t.Taint) {
				t.lifted = append(t.lifted, tolerate.Select(policy.Spec)...)
			}
		}
		taints = append(taints, t)
	}
	// A Node that is down collects other taints, which are not the news.
	order := []Code{Unready, Cordoned, Tainted}
	slices.SortStableFunc(taints, func(a, b taint) int { return slices.Index(order, a.code) - slices.Index(order, b.code) })
	return taints
}

// barrier is the first taint that keeps a replica off a pool, or nil.
func (p *pool) barrier(w *Workload, replica *pod) *taint {
	for i := range p.taints {
		t := &p.taints[i]
		// A Pod that tolerates a silent Node is bound to it, and never starts.
		if t.Key == corev1.TaintNodeUnreachable || !tolerate.Any(replica.tolerations, t.Taint) && !t.lifted.Has(w.ref, w.labels) {
			return t
		}
	}
	return nil
}

// places appends where each of a replica's needs is among a group's figures, or absent.
func (m *Member) places(to []int, replica *pod) []int {
	for _, n := range replica.needs {
		to = append(to, slices.Index(m.resources, n.name))
	}
	return to
}

// Stuck is how many of a workload's share have long been unschedulable here. Components are never taken apart.
func (m *Member) Stuck(w *Workload, share int32) int32 {
	if m == nil || m.stuck[w.key] == nil || len(w.pods) > 1 {
		return 0
	}
	return max(0, share-max(m.stuck[w.key].Keep, 0))
}
