package member

import (
	"fmt"
	"runtime"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

func replica(deployment, name, cpu string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: deployment + "-5d4f-" + name, Labels: map[string]string{"pod-template-hash": "5d4f"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: deployment + "-5d4f", Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: "n1", Containers: []corev1.Container{{
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}},
		}}},
	}
}

var _ = Describe("A cached Pod", func() {
	It("shares what it has in common with its siblings, and knows its Deployment", func() {
		var trimmer podTrimmer
		a, b, resized := trimmer.trim(replica("web", "a", "1")), trimmer.trim(replica("web", "b", "1")), trimmer.trim(replica("web", "c", "2"))
		Expect(a.PodShape).To(BeIdenticalTo(b.PodShape))
		Expect(resized.Requests.Cpu().String()).To(Equal("2"))
		Expect(trimmer.trim(replica("db", "a", "1")).Deployment).To(Equal("db"))
		Expect(cache.MetaNamespaceKeyFunc(a)).To(Equal("shop/web-5d4f-a"))
	})
})

// BenchmarkPodCache reports the memory that a Pod holds, with ten to a Deployment.
func BenchmarkPodCache(b *testing.B) {
	const pods = 20000
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for b.Loop() {
		var trimmer podTrimmer
		before, store := heap(), cache.NewStore(cache.MetaNamespaceKeyFunc)
		for i := range pods {
			if err := store.Add(trimmer.trim(replica(fmt.Sprint("web", i/10), fmt.Sprint(i), "1"))); err != nil {
				b.Fatal(err)
			}
		}
		b.ReportMetric((heap()-before)/pods, "B/Pod")
		runtime.KeepAlive(store)
		runtime.KeepAlive(&trimmer)
	}
}
