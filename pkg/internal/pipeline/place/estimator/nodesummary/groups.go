package nodesummary

import (
	"cmp"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

const (
	// perCard is how many figures a card has in node.available.
	perCard = 4
	// maxCards bounds the cards of all groups together.
	maxCards = v1alpha1.MaxNodePools * v1alpha1.MaxNodeCards
)

// part is some Nodes of a pool. A group reports only what its fullest Node has free, so part also holds the cut that would recover the most capacity.
type part struct {
	pool  int
	nodes []*node
	gauge *gauge

	gain   float64
	figure int
	from   int64
}

// split returns each pool's groups. It starts with one group for each pool, and makes the best cut
// until all Nodes of each group are equal or the limit on groups is reached.
func split(pools [][]*node) [][][]*node {
	var parts []part
	var cards int
	for i, pool := range pools {
		parts, cards = append(parts, newPart(i, pool, newGauge(pool))), cards+len(pool[0].cards)
	}
	for len(parts) < v1alpha1.MaxNodeGroups {
		var whole *part
		for i := range parts {
			if p := &parts[i]; p.gain > 0 && cards+len(p.nodes[0].cards) <= maxCards && (whole == nil || p.gain > whole.gain) {
				whole = p
			}
		}
		if whole == nil {
			break
		}
		var low, high []*node
		for _, n := range whole.nodes {
			if n.available[whole.figure] < whole.from {
				low = append(low, n)
			} else {
				high = append(high, n)
			}
		}
		*whole, cards = newPart(whole.pool, low, whole.gauge), cards+len(high[0].cards)
		parts = append(parts, newPart(whole.pool, high, whole.gauge))
	}
	slices.SortFunc(parts, func(a, b part) int { return strings.Compare(a.nodes[0].Name, b.nodes[0].Name) })
	groups := make([][][]*node, len(pools))
	for _, p := range parts {
		groups[p.pool] = append(groups[p.pool], p.nodes)
	}
	return groups
}

func newPart(pool int, nodes []*node, g *gauge) part {
	p := part{pool: pool, nodes: nodes, gauge: g}
	// above[i] is the score of sorted[i:] as one group.
	sorted, above := slices.Clone(nodes), make([]float64, len(nodes))
	for figure := range g.scale {
		if !slices.ContainsFunc(nodes, func(n *node) bool { return n.available[figure] != nodes[0].available[figure] }) {
			continue
		}
		slices.SortFunc(sorted, func(a, b *node) int { return cmp.Compare(a.available[figure], b.available[figure]) })
		least := g.read(sorted[len(sorted)-1], figure)
		for i, n := range slices.Backward(sorted) {
			least = least.min(g.read(n, figure))
			above[i] = float64(len(sorted)-i) * g.worth(least, figure)
		}
		least = g.read(sorted[0], figure)
		for i := 1; i < len(sorted); i++ {
			// Any difference must count as a gain, even one that rounds to zero.
			gain := max(float64(i)*g.worth(least, figure)+above[i]-above[0], math.SmallestNonzeroFloat64)
			if from := sorted[i].available[figure]; from != sorted[i-1].available[figure] && gain > p.gain {
				p.gain, p.figure, p.from = gain, figure, from
			}
			least = least.min(g.read(sorted[i], figure))
		}
	}
	return p
}

func describe(nodes []*node, withNames, withIDs bool) v1alpha1.NodeGroup {
	first := nodes[0]
	group := v1alpha1.NodeGroup{Count: int32(len(nodes))}
	least, most := slices.Clone(first.available), slices.Clone(first.available)
	for _, n := range nodes {
		for i, amount := range n.available {
			least[i], most[i] = min(least[i], amount), max(most[i], amount)
		}
		if withNames {
			group.Names = append(group.Names, n.Name)
		}
		for i := 0; withIDs && i < len(n.cards); i++ {
			group.CardIDs = append(group.CardIDs, n.cards[i].ID)
		}
	}
	list := func(amounts []int64) corev1.ResourceList {
		list := corev1.ResourceList{}
		for i, name := range first.resources {
			list[name] = Quantity(name, amounts[i])
		}
		return list
	}
	group.Free = list(least)
	if !slices.Equal(least, most) {
		group.Most = list(most)
	}
	for i, card := range first.cards {
		available := least[len(first.resources)+i*perCard:]
		group.Cards = append(group.Cards, v1alpha1.Card{
			Type: card.Type, Memory: card.Memory, FreeMemory: available[0], FreeCores: available[1], FreeSlots: available[2], Idle: available[3] == 1,
		})
	}
	return group
}

// gauge scores the available capacity of a pool's Nodes. The score only decides where the summary keeps detail.
type gauge struct {
	// scale turns each figure of node.available into a fraction of a whole Node, and weight is how much that figure counts.
	scale, weight []float64
	// cpu, memory and pods are the indexes of those figures, or -1.
	cpu, memory, pods int
}

// reading is a Node's CPU, memory and Pod slots, and one other figure, each scaled.
type reading [4]float64

// slotsPerShare discounts Pod slots, which seldom run out first: usual Pods fill a Node with a quarter of its slots.
const slotsPerShare = 4

func newGauge(pool []*node) *gauge {
	first := pool[0]
	g := &gauge{
		scale: make([]float64, len(first.available)), weight: make([]float64, len(first.available)),
		cpu: slices.Index(first.resources, corev1.ResourceCPU), memory: slices.Index(first.resources, corev1.ResourceMemory), pods: slices.Index(first.resources, corev1.ResourcePods),
	}
	for i := range first.available {
		most := int64(1)
		for _, n := range pool {
			if most = max(most, n.available[i]); i < len(n.resources) {
				most = max(most, Amount(n.resources[i], n.Status.Allocatable[n.resources[i]]))
			}
		}
		switch g.scale[i] = 1 / float64(most); {
		case i == g.cpu || i == g.memory || i == g.pods:
		case i >= len(first.resources):
			g.weight[i] = 1
		case first.resources[i] == corev1.ResourceEphemeralStorage:
			g.weight[i] = 0.2
		default:
			// Devices weigh more because they are scarce, and one Node with none left would hide those of the rest of its group.
			g.weight[i] = 8
		}
	}
	return g
}

func (g *gauge) read(n *node, figure int) reading {
	r := reading{1, 1, 1, 1}
	for i, at := range [...]int{g.cpu, g.memory, g.pods, figure} {
		if at >= 0 {
			r[i] = float64(n.available[at]) * g.scale[at]
		}
	}
	return r
}

func (r reading) min(other reading) reading {
	return reading{min(r[0], other[0]), min(r[1], other[1]), min(r[2], other[2]), min(r[3], other[3])}
}

// worth adds up the capacity for Pods that are limited by CPU, by memory, by both, and by the other figure.
func (g *gauge) worth(r reading, figure int) float64 {
	cpu, memory := min(r[0], r[2]*slotsPerShare), min(r[1], r[2]*slotsPerShare)
	return cpu + memory + 2*min(cpu, memory) + g.weight[figure]*r[3]
}
