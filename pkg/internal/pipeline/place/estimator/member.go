package estimator

import (
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/node/toleration"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator/nodesummary"
)

// absent is the index of a resource that no Node offers.
const absent = -1

// Member is a parsed summary with its reservations. It is immutable. A nil Member has not reported.
//
// A decision can read a thousand Members, so the figures are copied into flat slices to avoid cache misses.
type Member struct {
	pools     []pool
	resources []corev1.ResourceName
	// counts and merged have one entry for each group. free and most have one entry for each resource and group.
	counts, free, most []int64
	merged             []bool
	reserved           []reserved
	stuck              map[Key]*v1alpha1.StuckWorkload
	quotas             map[string][]quota
	// unknownQuotas has the namespaces of omitted.Quotas.
	unknownQuotas map[string]bool
	problem       string
	quotaProblem  string
	omitted       v1alpha1.Omissions
	labels        labelIndex

	counted map[Key]Count
	// cards has one card of each size, with the most free slots that any has.
	cards []v1alpha1.Card
	// groupCards has the cards of all groups, one group after another. cardsFrom has each group's first index, and then the length.
	groupCards []v1alpha1.Card
	cardsFrom  []int
}

type pool struct {
	// first and end are the range of its groups.
	first, end int
	nodes      int64
	// offers has a bit for each resource that its Nodes have.
	offers uint64
	taints []taint
	// named is set if the summary names each of its Nodes.
	named  bool
	listed *v1alpha1.NodePool
}

type taint struct {
	corev1.Taint
	code Code
	text string
	// lifted are the workloads to which a TolerationPolicy adds a toleration of this taint.
	lifted toleration.Selection
}

// NewMember parses a Member, which must not be changed afterwards. It returns nil if there is no summary.
func NewMember(object *v1alpha1.Member) *Member {
	if object == nil || object.Status.Capacity == nil {
		return nil
	}
	summary := object.Status.Capacity
	m := &Member{counted: unpack(summary.Counted), problem: summary.Problem, quotaProblem: summary.QuotaProblem, omitted: summary.Omitted}
	var groups []*v1alpha1.NodeGroup
	for i := range summary.Pools[:min(len(summary.Pools), v1alpha1.MaxNodePools)] {
		listed := &summary.Pools[i]
		p := pool{listed: listed, first: len(groups), end: len(groups) + len(listed.Groups), named: true, taints: parseTaints(listed.Taints, object.Spec.Tolerations)}
		for j := range listed.Groups {
			g := &listed.Groups[j]
			groups, m.counts, m.merged = append(groups, g), append(m.counts, int64(max(g.Count, 0))), append(m.merged, len(g.Most) > 0)
			p.nodes, p.named, p.offers = p.nodes+int64(g.Count), p.named && len(g.Names) == int(g.Count), p.offers|m.noteResources(g.Free)
			m.noteCards(g.Cards)
		}
		if len(listed.Groups) > 0 && len(listed.Groups) <= v1alpha1.MaxNodeGroups {
			m.pools = append(m.pools, p)
		}
	}
	m.free, m.most = make([]int64, 0, len(groups)*len(m.resources)), make([]int64, 0, len(groups)*len(m.resources))
	for _, name := range m.resources {
		for _, g := range groups {
			free := min(nodesummary.Amount(name, g.Free[name]), maxFree)
			m.free, m.most = append(m.free, free), append(m.most, max(free, min(nodesummary.Amount(name, g.Most[name]), maxFree)))
		}
	}
	m.layOutCards(groups)
	if len(summary.Stuck) > 0 {
		m.stuck = map[Key]*v1alpha1.StuckWorkload{}
	}
	for i, stuck := range summary.Stuck {
		m.stuck[KeyOf(stuck.Namespace, stuck.Name, stuck.ID)] = &summary.Stuck[i]
	}
	m.labels = indexLabels(summary, m.pools)
	m.readQuotas(summary)
	m.reserveWaiting(summary.Waiting)
	return m
}

func (m *Member) noteResources(free corev1.ResourceList) (offers uint64) {
	for name := range free {
		at := slices.Index(m.resources, name)
		if at == absent {
			at, m.resources = len(m.resources), append(m.resources, corev1.ResourceName(unique.Make(string(name)).Value()))
		}
		offers |= 1 << at
	}
	return offers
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

func (m *Member) layOutCards(groups []*v1alpha1.NodeGroup) {
	m.cardsFrom = make([]int, 1, len(groups)+1)
	for _, g := range groups {
		m.groupCards = append(m.groupCards, g.Cards...)
		m.cardsFrom = append(m.cardsFrom, len(m.groupCards))
	}
}

func (m *Member) cardsOf(group int) []v1alpha1.Card {
	return m.groupCards[m.cardsFrom[group]:m.cardsFrom[group+1]]
}

func parseTaints(listed []v1alpha1.NodeTaint, policies []toleration.Policy) []taint {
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
			// The taint is present, so a policy that applies only once it is seen applies too.
			if toleration.Any(toleration.Offered(policy.Spec), t.Taint) {
				t.lifted = append(t.lifted, toleration.Select(policy.Spec)...)
			}
		}
		taints = append(taints, t)
	}
	// A Node that is down gets other taints as well. Being down is the most useful reason, so it comes first.
	order := []Code{Unready, Cordoned, Tainted}
	slices.SortStableFunc(taints, func(a, b taint) int { return slices.Index(order, a.code) - slices.Index(order, b.code) })
	return taints
}

// barrier is the first taint that keeps a replica off a pool, or nil.
func (p *pool) barrier(w *Workload, replica *pod) *taint {
	for i := range p.taints {
		t := &p.taints[i]
		// A Pod that tolerates a silent Node is bound to it, and never starts.
		if t.Key == corev1.TaintNodeUnreachable || !toleration.Any(replica.tolerations, t.Taint) && !t.lifted.Has(w.ref, w.labels) {
			return t
		}
	}
	return nil
}

// places appends the index of each of a replica's needs among the member's resources, or absent.
func (m *Member) places(to []int, replica *pod) []int {
	for _, n := range replica.needs {
		to = append(to, slices.Index(m.resources, n.name))
	}
	return to
}

// Stuck is how many replicas of a workload's share have been unschedulable here for a long time.
// It is 0 for a workload with components, which is never divided.
func (m *Member) Stuck(w *Workload, share int32) int32 {
	if m == nil || m.stuck[w.key] == nil || m.stuck[w.key].MovedAt != nil || len(w.pods) > 1 {
		return 0
	}
	return max(0, share-max(m.stuck[w.key].Keep, 0))
}
