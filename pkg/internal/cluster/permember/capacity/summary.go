package capacity

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator/nodesummary"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator/vgpu"
)

// Summarize returns a member's totals. Resources count only Nodes that can take a Pod, and the Pods on those Nodes.
func Summarize(nodes []*corev1.Node, pods []*member.Pod, models []clusterv1alpha1.ResourceModel) (*clusterv1alpha1.NodeSummary, *clusterv1alpha1.ResourceSummary) {
	counts := &clusterv1alpha1.NodeSummary{TotalNum: int32(len(nodes))}
	summary := &clusterv1alpha1.ResourceSummary{Allocatable: corev1.ResourceList{}, Allocated: corev1.ResourceList{}, Allocating: corev1.ResourceList{}}
	used := map[string]corev1.ResourceList{"": summary.Allocating}
	for _, node := range nodes {
		if member.NodeReady(node) {
			counts.ReadyNum++
		}
		if usable(node) {
			used[node.Name] = corev1.ResourceList{}
		}
	}
	onePod := corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(1, resource.DecimalSI)}
	for _, pod := range pods {
		if sum, ok := used[pod.Node]; ok {
			add(sum, pod.Requests)
			add(sum, onePod)
		}
	}

	models = slices.SortedFunc(slices.Values(models), func(a, b clusterv1alpha1.ResourceModel) int { return cmp.Compare(a.Grade, b.Grade) })
	for _, model := range models {
		summary.AllocatableModelings = append(summary.AllocatableModelings, clusterv1alpha1.AllocatableModeling{Grade: model.Grade})
	}
	for _, node := range nodes {
		if !usable(node) {
			continue
		}
		add(summary.Allocatable, node.Status.Allocatable)
		add(summary.Allocated, used[node.Name])
		if len(models) > 0 {
			summary.AllocatableModelings[grade(models, node.Status.Allocatable, used[node.Name])].Count++
		}
	}
	return counts, summary
}

func usable(node *corev1.Node) bool { return member.NodeReady(node) && !node.Spec.Unschedulable }

// grade is the index of the highest model whose minimums are all free on a Node. It is 0 if there is none.
func grade(models []clusterv1alpha1.ResourceModel, allocatable, used corev1.ResourceList) int {
	short := func(r clusterv1alpha1.ResourceModelRange) bool {
		free := allocatable[r.Name].DeepCopy()
		free.Sub(used[r.Name])
		return free.Cmp(r.Min) < 0
	}
	i := len(models) - 1
	for i > 0 && slices.ContainsFunc(models[i].Ranges, short) {
		i--
	}
	return i
}

func add(sum, more corev1.ResourceList) {
	for name, quantity := range more {
		total := sum[name]
		total.Add(quantity)
		sum[name] = total
	}
}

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
