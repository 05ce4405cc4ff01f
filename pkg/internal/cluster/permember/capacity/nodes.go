package capacity

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator/nodesummary"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator/vgpu"
)

func summarizeNodes(nodes []*corev1.Node, pods []*member.Pod) *v1alpha1.Capacity {
	loaded, byName := make([]nodesummary.Node, len(nodes)), make(map[string]*nodesummary.Node, len(nodes))
	for i, node := range nodes {
		loaded[i] = nodesummary.Node{Node: node, Used: map[corev1.ResourceName]int64{}}
		byName[node.Name] = &loaded[i]
	}
	for _, pod := range pods {
		node := byName[pod.Node]
		if node == nil {
			continue
		}
		node.Used[corev1.ResourcePods]++
		for name, quantity := range pod.Requests {
			node.Used[name] = min(node.Used[name]+nodesummary.Amount(name, quantity), nodesummary.MaxAmount)
		}
		if pod.Cards != "" || len(pod.Asks) > 0 {
			node.Holders = append(node.Holders, vgpu.Holder{Pod: pod.Namespace + "/" + pod.Name, Given: pod.Cards, Asks: pod.Asks})
		}
	}
	return nodesummary.Summarize(loaded)
}

// summarizeWaiting groups Pods by their requests. It may drop the smallest groups, because Pods wait only briefly for a scheduler.
func summarizeWaiting(pods []*member.Pod) []v1alpha1.WaitingPods {
	groups := map[string]v1alpha1.WaitingPods{}
	for _, pod := range pods {
		amounts, requests := map[corev1.ResourceName]int64{}, corev1.ResourceList{}
		for name, quantity := range pod.Requests {
			amounts[name] = nodesummary.Amount(name, quantity)
			requests[name] = nodesummary.Quantity(name, amounts[name])
		}
		key := fmt.Sprint(amounts)
		groups[key] = v1alpha1.WaitingPods{Count: groups[key].Count + 1, Requests: requests}
	}
	var waiting []v1alpha1.WaitingPods
	for _, key := range slices.SortedFunc(maps.Keys(groups), func(a, b string) int { return cmp.Or(cmp.Compare(groups[b].Count, groups[a].Count), cmp.Compare(a, b)) }) {
		waiting = append(waiting, groups[key])
	}
	return waiting[:min(len(waiting), v1alpha1.MaxWaitingPods)]
}
