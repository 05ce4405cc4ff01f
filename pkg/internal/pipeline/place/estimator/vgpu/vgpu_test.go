package vgpu_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator/vgpu"
)

const two = "a,10,16,NVIDIA-Tesla T4,true,hami-core:b,10,16,NVIDIA-A10,true,hami-core:"

func node(register string) *corev1.Node {
	one := resource.MustParse("1")
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{vgpu.NodeAnnotation: register}},
		Status:     corev1.NodeStatus{Allocatable: corev1.ResourceList{vgpu.Number: one, vgpu.Memory: one, vgpu.Cores: one}},
	}
}

func fit(given string, annotations map[string]string, asks ...vgpu.Ask) int64 {
	cards, err := vgpu.Cards(node(two), []vgpu.Holder{{Given: given}})
	Expect(err).NotTo(HaveOccurred())
	pods, _ := vgpu.NewDemand(asks, annotations).Fit([]v1alpha1.Card{cards[0].Card, cards[1].Card}, []string{"a", "b"})
	return pods
}

var _ = Describe("Cards", func() {
	It("are the healthy ones, less what Pods were given or, with no record of that, asked for", func() {
		Expect(vgpu.Cards(node(two+"c,10,16,T4,false,hami-core:"), []vgpu.Holder{
			{Asks: []vgpu.Ask{{Cards: 1, Percent: 25}}},
			{Given: "a,NVIDIA,4,30:c,NVIDIA,4,30:;a,NVIDIA,2,0:;", Asks: []vgpu.Ask{{Cards: 2}}},
		})).To(HaveExactElements(
			vgpu.Card{ID: "a", Card: v1alpha1.Card{Type: "NVIDIA-Tesla T4", Memory: 16, FreeMemory: 10, FreeCores: 70, FreeSlots: 8}},
			vgpu.Card{ID: "b", Card: v1alpha1.Card{Type: "NVIDIA-A10", Memory: 16, FreeMemory: 12, FreeCores: 100, FreeSlots: 9}},
		))
	})

	DescribeTable("fail with the cause",
		func(register, given, cause string) {
			Expect(vgpu.Cards(node(register), []vgpu.Holder{{Pod: "ml/train", Given: given}})).Error().To(MatchError(ContainSubstring(cause)))
		},
		Entry(nil, two+"c,10,16,T4,true:", "", "card 3 has 5 of the 6 fields"),
		Entry(nil, "a,ten,16,T4,true,hami-core:", "", `card 1 has "ten" for slots`),
		Entry(nil, "a,10,-1,T4,true,hami-core:", "", `card 1 has "-1" for memory`),
		Entry(nil, "a,10,16,T4,yes,hami-core:", "", `"yes" for healthy`),
		Entry(nil, "a,10,16,A100,true,mig:", "", "MIG mode, which is not supported"),
		Entry(nil, two+two, "", `card 3 repeats the id "a"`),
		Entry(nil, two, "a,NVIDIA,4:", "Pod ml/train: annotation volcano.sh/vgpu-ids-new: card 1 has 3 of the 4 fields"),
	)

	It("need all three resources on the Node", func() {
		lacking := node(two)
		delete(lacking.Status.Allocatable, vgpu.Cores)
		Expect(vgpu.Cards(lacking, nil)).Error().To(MatchError(ContainSubstring("no allocatable volcano.sh/vgpu-cores")))
	})
})

var _ = Describe("A demand", func() {
	DescribeTable("fits two cards of 16",
		func(given string, want int, asks ...vgpu.Ask) {
			Expect(fit(given, nil, asks...)).To(BeEquivalentTo(want))
		},
		Entry("by memory", "", 6, vgpu.Ask{Cards: 1, Memory: 5}),
		Entry("by slots", "", 20, vgpu.Ask{Cards: 1, Memory: 1}),
		Entry("by cores", "", 6, vgpu.Ask{Cards: 1, Memory: 1, Cores: 30}),
		Entry("the percentage wins", "", 4, vgpu.Ask{Cards: 1, Memory: 1, Percent: 50}),
		Entry("no memory means all", "a,NVIDIA,1,0:", 1, vgpu.Ask{Cards: 1}),
		Entry("all cores need an unused card", "a,NVIDIA,1,0:", 1, vgpu.Ask{Cards: 1, Memory: 1, Cores: 100}),
		Entry("no cores are refused where all are taken", "a,NVIDIA,1,100:", 2, vgpu.Ask{Cards: 1, Memory: 8}),
		Entry("two distinct cards", "a,NVIDIA,8,0:", 2, vgpu.Ask{Cards: 2, Memory: 4}),
		Entry("three", "", 0, vgpu.Ask{Cards: 3, Memory: 1}),
		Entry("two containers", "", 4, vgpu.Ask{Cards: 1, Memory: 4}, vgpu.Ask{Cards: 1, Memory: 4}),
		Entry("unlike containers on one card", "b,NVIDIA,16,0:", 1, vgpu.Ask{Cards: 1, Memory: 12}, vgpu.Ask{Cards: 1, Memory: 2}),
	)

	DescribeTable("chooses cards",
		func(key, value string, want int) {
			Expect(fit("a,NVIDIA,8,0:", map[string]string{key: value}, vgpu.Ask{Cards: 1, Memory: 8})).To(BeEquivalentTo(want))
		},
		Entry(nil, "nvidia.com/use-gputype", "v100, t4", 1),
		Entry(nil, "nvidia.com/nouse-gputype", "T4", 2),
		Entry(nil, "volcano.sh/vgpu-use-gpuuuid", "b", 2),
		Entry(nil, "volcano.sh/vgpu-nouse-gpuuuid", "a,b", 0),
	)

	It("takes memory without a count for one card", func() {
		Expect(vgpu.Asks(corev1.ResourceList{vgpu.Memory: resource.MustParse("4")}, nil)).To(HaveExactElements(vgpu.Ask{Cards: 1, Memory: 4}))
	})
})
