package capacity_test

import (
	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/cluster/permember/capacity"
)

func resources(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

func node(name string, ready corev1.ConditionStatus, cordoned bool) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{Unschedulable: cordoned},
		Status: corev1.NodeStatus{Allocatable: resources("8", "32Gi"), Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
	}
}

func model(grade uint, cpu, memory string) clusterv1alpha1.ResourceModel {
	return clusterv1alpha1.ResourceModel{Grade: grade, Ranges: []clusterv1alpha1.ResourceModelRange{
		{Name: corev1.ResourceCPU, Min: resource.MustParse(cpu)}, {Name: corev1.ResourceMemory, Min: resource.MustParse(memory)},
	}}
}

var _ = Describe("Summarize", func() {
	It("counts every Node, but only the resources of those that can take a Pod", func() {
		nodes := []*corev1.Node{node("a", "True", false), node("b", "True", false), node("cordoned", "True", true), node("dead", "Unknown", false)}
		pods := []*member.Pod{
			{Node: "a", PodShape: &member.PodShape{Requests: resources("500m", "1Gi")}}, {Node: "b", PodShape: &member.PodShape{Requests: resources("1", "1Gi")}},
			{Node: "dead", PodShape: &member.PodShape{Requests: resources("4", "1Gi")}}, {Node: "deleted", PodShape: &member.PodShape{Requests: resources("4", "1Gi")}},
			{PodShape: &member.PodShape{Requests: resources("2", "3Gi")}},
		}
		counts, summary := capacity.Summarize(nodes, pods, nil)

		Expect(*counts).To(Equal(clusterv1alpha1.NodeSummary{TotalNum: 4, ReadyNum: 3}))
		text := func(list corev1.ResourceList) []string {
			return []string{list.Cpu().String(), list.Memory().String(), list.Pods().String()}
		}
		Expect(text(summary.Allocatable)).To(HaveExactElements("16", "64Gi", "0"))
		Expect(text(summary.Allocated)).To(HaveExactElements("1500m", "2Gi", "2"))
		Expect(text(summary.Allocating)).To(HaveExactElements("2", "3Gi", "1"))
	})

	DescribeTable("grades a Node by its scarcest free resource",
		func(cpu, memory string, grade int) {
			models := []clusterv1alpha1.ResourceModel{model(2, "8", "32Gi"), model(0, "1", "1Gi"), model(1, "4", "16Gi")}
			_, summary := capacity.Summarize([]*corev1.Node{node("a", "True", false)}, []*member.Pod{{Node: "a", PodShape: &member.PodShape{Requests: resources(cpu, memory)}}}, models)
			want := []clusterv1alpha1.AllocatableModeling{{Grade: 0}, {Grade: 1}, {Grade: 2}}
			want[grade].Count = 1
			Expect(summary.AllocatableModelings).To(Equal(want))
		},
		Entry("empty", "0", "0", 2),
		Entry("a little CPU taken", "1m", "0", 1),
		Entry("exactly at a lower bound", "4", "16Gi", 1),
		Entry("short of memory", "0", "20Gi", 0),
		Entry("overcommitted", "9", "0", 0),
	)
})
