package vgpu_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator/vgpu"
)

func FuzzAnnotations(f *testing.F) {
	f.Add("GPU-0,10,16384,NVIDIA-T4,true,hami-core:GPU-1,10,0,NVIDIA-A10,true,hami-core:", "GPU-0,NVIDIA,4096,30:;", "t4, a10", "", uint16(1), uint32(1024))
	f.Add("a,2147483647,2147483647,,1,:b,1,1,x,false,", "a,,2147483647,200:gone,,1,1", "", "a,b", uint16(2), uint32(0))
	f.Fuzz(func(t *testing.T, register, given, types, ids string, count uint16, memory uint32) {
		g := NewWithT(t)
		one := resource.MustParse("1")
		node := &corev1.Node{Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{vgpu.Number: one, vgpu.Memory: one, vgpu.Cores: one}}}
		node.Annotations = map[string]string{vgpu.NodeAnnotation: register}
		asks := vgpu.Asks(corev1.ResourceList{
			vgpu.Number: *resource.NewQuantity(int64(count)+1, resource.DecimalSI), vgpu.Memory: *resource.NewQuantity(int64(memory), resource.DecimalSI),
		})
		cards, err := vgpu.Cards(node, []vgpu.Holder{{Pod: "a", Given: given, Asks: asks}})
		if err != nil {
			g.Expect(len(err.Error())).To(BeNumerically("<", 512), "it goes into the member's summary")
			return
		}
		var plain []v1alpha1.Card
		var seen []string
		var slots int64
		for _, card := range cards {
			g.Expect(seen).NotTo(ContainElement(card.ID))
			g.Expect(min(card.FreeMemory, card.Memory-card.FreeMemory, card.FreeCores, 100-card.FreeCores, card.FreeSlots)).To(BeNumerically(">=", 0), "%+v", card)
			plain, seen, slots = append(plain, card.Card), append(seen, card.ID), slots+card.FreeSlots
		}
		demand := vgpu.NewDemand(asks, map[string]string{"nvidia.com/use-gputype": types, "volcano.sh/vgpu-use-gpuuuid": ids})
		g.Expect(demand.Valid()).To(BeTrue())
		pods, _ := demand.Fit(plain, seen)
		g.Expect(pods).To(And(BeNumerically(">=", 0), BeNumerically("<=", slots/asks[0].Cards)))
	})
}
