package nodesummary_test

import (
	"encoding/json"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator/nodesummary"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator/vgpu"
)

func node(name, zone string, usedCPU int64) nodesummary.Node {
	return nodesummary.Node{Used: map[corev1.ResourceName]int64{corev1.ResourceCPU: usedCPU}, Node: &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, "os": "linux", "zone": zone}},
		Status: corev1.NodeStatus{
			Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("8"), "hugepages-1Gi": resource.MustParse("0")},
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}}
}

var _ = Describe("Summarize", func() {
	It("groups like Nodes", func() {
		cordoned := node("e", "east", 9000)
		cordoned.Spec.Unschedulable = true
		Expect(yaml.Marshal(nodesummary.Summarize([]nodesummary.Node{node("a", "east", 0), node("b", "east", 500), node("c", "east", 0), node("d", "west", 0), cordoned}))).To(MatchYAML(`
labels: {os: linux}
namesAreHostnames: true
pools:
- labels: {zone: east}
  groups: [{count: 2, names: [a, c], free: {cpu: "8"}}, {count: 1, names: [b], free: {cpu: 7500m}}]
- labels: {zone: west}
  groups: [{count: 1, names: [d], free: {cpu: "8"}}]
- labels: {zone: east}
  taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]
  groups: [{count: 1, names: [e], free: {cpu: "0"}}]`))
	})

	It("stays within its bounds, whatever the Nodes, and accounts for each", func() {
		var nodes []nodesummary.Node
		for i := range 600 {
			n := node(fmt.Sprint(strings.Repeat("n", 50), i), fmt.Sprint(i%3), int64(i*13))
			for key := range 200 {
				n.Labels[fmt.Sprint("feature.example.com/", strings.Repeat("k", 50), key)] = fmt.Sprint(i % (key + 1))
			}
			for name := range 40 {
				n.Status.Allocatable[corev1.ResourceName(fmt.Sprint("example.com/device", name))] = resource.MustParse("4")
			}
			if i%5 == 0 {
				n.Spec.Taints = []corev1.Taint{{Key: "leaving", Value: fmt.Sprint(i), Effect: corev1.TaintEffectNoSchedule}}
			}
			n.Annotations = map[string]string{}
			for card := range v1alpha1.MaxNodeCards {
				n.Annotations[vgpu.NodeAnnotation] += fmt.Sprintf("GPU-%d-%d,10,16384,NVIDIA-Tesla T4,true,hami-core:", i, card)
			}
			for _, name := range []corev1.ResourceName{vgpu.Number, vgpu.Memory, vgpu.Cores} {
				n.Status.Allocatable[name] = resource.MustParse("100")
			}
			nodes = append(nodes, n)
		}
		summary := nodesummary.Summarize(nodes)

		groups, count := 0, summary.Omitted.Nodes
		for _, pool := range summary.Pools {
			for _, group := range pool.Groups {
				groups, count = groups+1, count+group.Count
			}
		}
		Expect(len(summary.Pools)).To(BeNumerically("<=", v1alpha1.MaxNodePools))
		Expect(groups).To(BeNumerically("<=", v1alpha1.MaxNodeGroups))
		Expect(count).To(BeEquivalentTo(len(nodes)))
		Expect(summary.Pools).To(ContainElement(And(HaveField("Taints", BeEmpty()), HaveField("Labels", HaveKey("zone")), HaveField("LabelsOmitted", true))))
		stored, err := json.Marshal(summary)
		Expect(err).NotTo(HaveOccurred())
		Expect(len(stored)).To(BeNumerically("<", 300<<10))
	})
})
