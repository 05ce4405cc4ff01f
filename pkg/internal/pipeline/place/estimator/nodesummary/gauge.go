package nodesummary

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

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
