// Package nodesummary sorts any number of Nodes into a bounded number of pools and groups.
package nodesummary

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator/vgpu"
)

const (
	maxResources = 24
	maxTaints    = 16
	// maxNames and maxCardIDs are limits for the whole member. If it has more, none is listed.
	maxNames   = 256
	maxCardIDs = 256
	// labelPools is how many pools are reserved for labels, so that taints alone cannot use up all pools.
	labelPools = 8
)

// Node is a Node with what its Pods take of it.
type Node struct {
	*corev1.Node
	// Used is in the units of Amount.
	Used    map[corev1.ResourceName]int64
	Holders []vgpu.Holder
}

// node is a Node as the summary sees it.
type node struct {
	*corev1.Node
	taints    []v1alpha1.NodeTaint
	resources []corev1.ResourceName
	cards     []vgpu.Card
	problem   string
	// available has what is free of each resource, and then perCard figures for each card.
	available []int64
}

// Summarize fills in the Nodes' part of a summary. The order of nodes does not matter.
func Summarize(nodes []Node) *v1alpha1.Capacity {
	summary := &v1alpha1.Capacity{}
	listed, omitted := listedResources(nodes)
	summary.Omitted.Resources = int32(omitted)

	byKind := map[string][]*node{}
	var cards int
	for _, n := range slices.SortedFunc(slices.Values(nodes), func(a, b Node) int { return strings.Compare(a.Name, b.Name) }) {
		seen := read(n, listed)
		if len(seen.taints) <= maxTaints {
			kind := seen.kind()
			byKind[kind] = append(byKind[kind], seen)
			cards += len(seen.cards)
		}
	}
	pools := slices.SortedFunc(maps.Values(byKind), func(a, b []*node) int {
		return cmp.Or(cmp.Compare(min(len(a[0].taints), 1), min(len(b[0].taints), 1)), cmp.Compare(len(b), len(a)), strings.Compare(a[0].Name, b[0].Name))
	})
	if len(pools) > v1alpha1.MaxNodePools {
		pools = pools[:v1alpha1.MaxNodePools-labelPools]
	}
	kept := slices.Concat(pools...)
	summary.Omitted.Nodes = int32(len(nodes) - len(kept))
	if len(kept) == 0 {
		return summary
	}
	summary.NamesAreHostnames = !slices.ContainsFunc(kept, func(n *node) bool { return n.Labels[corev1.LabelHostname] != n.Name })

	labels := newLabels(kept, summary.NamesAreHostnames)
	pools = labels.refine(pools)
	summary.Labels = labels.common
	for i, groups := range split(pools) {
		first := pools[i][0]
		pool := v1alpha1.NodePool{Taints: first.taints, CardProblem: first.problem}
		labels.describe(&pool, pools[i])
		for _, group := range groups {
			pool.Groups = append(pool.Groups, describe(group, len(kept) <= maxNames, cards <= maxCardIDs))
		}
		summary.Pools = append(summary.Pools, pool)
	}
	return summary
}

// listedResources returns the resources that most Nodes have, and how many others it left out.
func listedResources(nodes []Node) (listed []corev1.ResourceName, omitted int) {
	counts := map[corev1.ResourceName]int{}
	for _, n := range nodes {
		for name, quantity := range n.Status.Allocatable {
			if quantity.Sign() > 0 {
				counts[name]++
			}
		}
	}
	extended := func(name corev1.ResourceName) int { return strings.Count(string(name), "/") }
	listed = slices.SortedFunc(maps.Keys(counts), func(a, b corev1.ResourceName) int {
		return cmp.Or(cmp.Compare(extended(a), extended(b)), cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	return listed[:min(len(listed), maxResources)], max(0, len(listed)-maxResources)
}

func read(n Node, listed []corev1.ResourceName) *node {
	seen := &node{Node: n.Node, taints: taintsOf(n.Node)}
	for _, name := range listed {
		if allocatable := Amount(name, n.Status.Allocatable[name]); allocatable > 0 {
			seen.resources, seen.available = append(seen.resources, name), append(seen.available, max(0, allocatable-n.Used[name]))
		}
	}
	holders := slices.SortedFunc(slices.Values(n.Holders), func(a, b vgpu.Holder) int { return strings.Compare(a.Pod, b.Pod) })
	cards, err := vgpu.Cards(n.Node, holders)
	if err == nil && len(cards) > v1alpha1.MaxNodeCards {
		cards, err = nil, fmt.Errorf("it shares %d cards, and at most %d are supported", len(cards), v1alpha1.MaxNodeCards)
	}
	if err != nil {
		seen.problem = fmt.Sprintf("Node %s: %v", n.Name, err)
	}
	// Cards are sorted so that two Nodes are equal if only the order of their cards differs.
	slices.SortStableFunc(cards, func(a, b vgpu.Card) int {
		return cmp.Or(strings.Compare(a.Type, b.Type), cmp.Compare(a.Memory, b.Memory),
			cmp.Compare(b.FreeMemory, a.FreeMemory), cmp.Compare(b.FreeCores, a.FreeCores), cmp.Compare(b.FreeSlots, a.FreeSlots))
	})
	seen.cards = cards
	for _, card := range cards {
		var idle int64
		if card.Idle {
			idle = 1
		}
		seen.available = append(seen.available, card.FreeMemory, card.FreeCores, card.FreeSlots, idle)
	}
	return seen
}

// kind is equal for Nodes that may share a pool.
func (n *node) kind() string {
	kind := fmt.Appendf(nil, "%q %q %t", n.taints, n.resources, n.problem != "")
	for _, card := range n.cards {
		kind = fmt.Appendf(kind, " %q %d", card.Type, card.Memory)
	}
	return string(kind)
}

// taintsOf is what keeps a new Pod off a Node.
func taintsOf(n *corev1.Node) []v1alpha1.NodeTaint {
	var taints []v1alpha1.NodeTaint
	closeWith := func(key string) {
		taints = append(taints, v1alpha1.NodeTaint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
	for _, taint := range n.Spec.Taints {
		switch {
		case taint.Effect == corev1.TaintEffectPreferNoSchedule:
		case taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable:
			// Kubernetes gives every Pod a few minutes' toleration of the NoExecute form of these taints.
			closeWith(taint.Key)
		default:
			taints = append(taints, v1alpha1.NodeTaint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
		}
	}
	ready := corev1.ConditionUnknown
	for _, condition := range n.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			ready = condition.Status
		}
	}
	switch ready {
	case corev1.ConditionTrue:
	case corev1.ConditionFalse:
		closeWith(corev1.TaintNodeNotReady)
	default:
		closeWith(corev1.TaintNodeUnreachable)
	}
	if n.Spec.Unschedulable || !n.DeletionTimestamp.IsZero() {
		closeWith(corev1.TaintNodeUnschedulable)
	}
	slices.SortFunc(taints, func(a, b v1alpha1.NodeTaint) int {
		return cmp.Or(strings.Compare(a.Key, b.Key), cmp.Compare(a.Effect, b.Effect), strings.Compare(a.Value, b.Value))
	})
	return slices.Compact(taints)
}
