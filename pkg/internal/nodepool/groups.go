package nodepool

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// perCard is how many figures a card has in node.room.
const perCard = 4

// part is some Nodes of a pool, with the cut that would win back most of the room that describing them as one loses.
type part struct {
	pool  int
	nodes []*node
	// scale makes the figures of node.room comparable.
	scale []float64

	gain   float64
	figure int
	from   int64
}

// split returns each pool's groups. It starts from one a pool, and cuts where that gains most until none differs within or all are spent.
func split(pools [][]*node) [][][]*node {
	var parts []part
	for i, pool := range pools {
		parts = append(parts, newPart(i, pool, scaleOf(pool)))
	}
	for len(parts) < v1alpha1.MaxNodeGroups {
		best := 0
		for i := range parts {
			if parts[i].gain > parts[best].gain {
				best = i
			}
		}
		whole := parts[best]
		if whole.gain == 0 {
			break
		}
		var low, high []*node
		for _, n := range whole.nodes {
			if n.room[whole.figure] < whole.from {
				low = append(low, n)
			} else {
				high = append(high, n)
			}
		}
		parts[best] = newPart(whole.pool, low, whole.scale)
		parts = append(parts, newPart(whole.pool, high, whole.scale))
	}
	slices.SortFunc(parts, func(a, b part) int { return strings.Compare(a.nodes[0].Name, b.nodes[0].Name) })
	groups := make([][][]*node, len(pools))
	for _, p := range parts {
		groups[p.pool] = append(groups[p.pool], p.nodes)
	}
	return groups
}

func scaleOf(pool []*node) []float64 {
	first := pool[0]
	scale := make([]float64, len(first.room))
	for _, n := range pool {
		for i, amount := range n.room {
			if i < len(n.resources) {
				amount = Amount(n.resources[i], n.Status.Allocatable[n.resources[i]])
			}
			scale[i] = max(scale[i], float64(amount), 1)
		}
	}
	// Detail is better spent on Nodes that most workloads can use.
	if len(first.taints) > 0 {
		for i := range scale {
			scale[i] *= 2
		}
	}
	return scale
}

func newPart(pool int, nodes []*node, scale []float64) part {
	p := part{pool: pool, nodes: nodes, scale: scale}
	amounts := make([]int64, len(nodes))
	for figure := range scale {
		for i, n := range nodes {
			amounts[i] = n.room[figure]
		}
		slices.SortFunc(amounts, cmp.Compare)
		for i, amount := range amounts {
			if gain := float64(len(amounts)-i) * float64(amount-amounts[0]) / scale[figure]; gain > p.gain {
				p.gain, p.figure, p.from = gain, figure, amount
			}
		}
	}
	return p
}

func describe(nodes []*node, withNames, withIDs bool) v1alpha1.NodeGroup {
	first := nodes[0]
	group := v1alpha1.NodeGroup{Count: int32(len(nodes))}
	least, most := slices.Clone(first.room), slices.Clone(first.room)
	for _, n := range nodes {
		for i, amount := range n.room {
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
	if group.Free = list(least); !slices.Equal(least, most) {
		group.Most = list(most)
	}
	for i, card := range first.cards {
		room := least[len(first.resources)+i*perCard:]
		group.Cards = append(group.Cards, v1alpha1.Card{
			Type: card.Type, Memory: card.Memory, FreeMemory: room[0], FreeCores: room[1], FreeSlots: room[2], Idle: room[3] == 1,
		})
	}
	return group
}
