package reservation_test

import (
	"fmt"
	"sync"
	"sync/atomic"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/reservation"
)

const gpu = "nvidia.com/gpu"

type binding = workv1alpha2.ResourceBinding

// member has ten GPUs, of which the bindings in running have taken some.
func member(running map[string]int32) *v1alpha1.Member {
	free, counts := int32(10), map[estimator.Key]estimator.Count{}
	for name, pods := range running {
		free, counts[estimator.KeyOf("ml", name, "")] = free-pods, estimator.Count{Scheduled: pods, Created: pods}
	}
	summary := &v1alpha1.Capacity{Pools: []v1alpha1.NodePool{{Groups: []v1alpha1.NodeGroup{{
		Count: 1, Free: corev1.ResourceList{gpu: resource.MustParse(fmt.Sprint(free)), corev1.ResourcePods: resource.MustParse("110")},
	}}}}}
	summary.Counted, _ = estimator.Pack(counts)
	return &v1alpha1.Member{ObjectMeta: metav1.ObjectMeta{Name: "m1"}, Status: v1alpha1.MemberStatus{Capacity: summary}}
}

// placed asks for one GPU a replica.
func placed(name string, generation int64, replicas int32) *binding {
	return &binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ml", Name: name, UID: types.UID(name), Generation: generation},
		Spec: workv1alpha2.ResourceBindingSpec{
			Clusters:            []workv1alpha2.TargetCluster{{Name: "m1", Replicas: replicas}},
			ReplicaRequirements: &workv1alpha2.ReplicaRequirements{ResourceRequest: corev1.ResourceList{gpu: resource.MustParse("1")}},
		},
	}
}

func room(cache *reservation.Cache) (replicas int) {
	probe := placed("probe", 0, 0)
	cache.Decide(probe, func(snapshot reservation.Snapshot) {
		replicas = int(snapshot.Estimate("m1", estimator.Parse(probe, nil)).Replicas)
	})(false)
	return replicas
}

func keep(reservation.Snapshot) {}

var _ = Describe("A book", func() {
	var cache *reservation.Cache
	var grown []string
	BeforeEach(func() {
		cache, grown = reservation.Of([]*v1alpha1.Member{member(nil)}, nil), nil
		cache.Listen(func(name string) { grown = append(grown, name) })
	})

	It("holds a promise from its decision until the member has counted it", func() {
		web := placed("web", 0, 4)
		done := cache.Decide(web, keep)
		Expect(room(cache)).To(Equal(6))
		web.Generation = 1
		done(true)
		Expect(room(cache)).To(Equal(6))
		cache.Observe(web)
		Expect(room(cache)).To(Equal(6))
		Expect(grown).To(BeEmpty())
		for _, running := range []int32{0, 3, 4} {
			cache.SetMember("m1", member(map[string]int32{"web": running}))
			Expect(room(cache)).To(Equal(6))
		}

		By("and frees what ran only once the member has")
		cache.Forget(web)
		Expect(room(cache)).To(Equal(6))
		cache.SetMember("m1", member(nil))
		Expect(room(cache)).To(Equal(10))
	})

	It("lets go of a decision that could not be stored, and says so", func() {
		cache.Observe(placed("web", 1, 2))
		cache.Decide(placed("web", 1, 7), keep)(false)
		Expect(room(cache)).To(Equal(8))
		Expect(grown).To(HaveExactElements("m1"))
	})

	It("is not set back by a watch that lags", func() {
		cache.Decide(placed("web", 3, 7), keep)(true)
		cache.Observe(placed("web", 2, 1))
		Expect(room(cache)).To(Equal(3))
		cache.Observe(placed("web", 4, 2))
		Expect(room(cache)).To(Equal(8))
	})

	It("keeps nothing of a binding that came and went while it was being written", func() {
		web := placed("web", 1, 7)
		done := cache.Decide(web, keep)
		cache.Observe(web)
		cache.Forget(web)
		done(true)
		Expect(room(cache)).To(Equal(10))
	})

	It("keeps a decision through the end of an earlier binding of that name", func() {
		old, web := placed("web", 5, 1), placed("web", 1, 7)
		old.UID = "old"
		cache.Decide(web, keep)(true)
		cache.Observe(old)
		cache.Forget(old)
		Expect(room(cache)).To(Equal(3))
	})

	It("wakes the bindings that are stuck whenever room may have grown", func() {
		var woken []string
		cache.ListenStuck(func(key types.NamespacedName) { woken = append(woken, key.String()) })
		stuck := member(nil)
		stuck.Status.Capacity.Stuck = []v1alpha1.StuckWorkload{{Namespace: "ml", Name: "web", Keep: 1}}
		cache.SetMember("m1", stuck)
		cache.SetMember("m2", member(nil))
		Expect(woken).To(HaveExactElements("ml/web", "ml/web"))
		web := placed("web", 1, 3)
		cache.Decide(web, func(snapshot reservation.Snapshot) {
			Expect(snapshot.Stuck("m1", estimator.Parse(web, nil), 3)).To(BeEquivalentTo(2))
		})
	})

	It("does not oversell to concurrent decisions", func() {
		var sold atomic.Int32
		var decisions sync.WaitGroup
		for i := range 100 {
			decisions.Go(func() {
				web := placed(fmt.Sprint(i), 1, 0)
				w := estimator.Parse(web, nil)
				cache.Decide(web, func(snapshot reservation.Snapshot) {
					web.Spec.Clusters[0].Replicas = min(1, snapshot.Estimate("m1", w).Replicas)
				})(true)
				cache.Observe(web)
				sold.Add(web.Spec.Clusters[0].Replicas)
			})
		}
		decisions.Wait()
		Expect(sold.Load()).To(BeEquivalentTo(10))
	})

	It("is, whatever has happened, what a restart would make of the hub", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			running, stored := map[string]int32{}, map[string]*binding{}
			cache := reservation.Of([]*v1alpha1.Member{member(running)}, nil)
			var watch []func()
			for step := range rapid.IntRange(1, 40).Draw(t, "steps") {
				name := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "binding")
				switch old := stored[name]; rapid.SampledFrom([]string{"decide", "decide", "fail", "delete", "watch", "report"}).Draw(t, "step") {
				case "decide":
					next := placed(name, 1, rapid.Int32Range(0, 3).Draw(t, "replicas"))
					next.UID = types.UID(fmt.Sprint(step))
					if old != nil {
						next.UID, next.Generation = old.UID, old.Generation+1
					}
					cache.Decide(next, keep)(true)
					stored[name], watch = next, append(watch, func() { cache.Observe(next) })
				case "fail":
					cache.Decide(placed(name, 1, 3), keep)(false)
				case "delete":
					if delete(stored, name); old != nil {
						watch = append(watch, func() { cache.Forget(old) })
					}
				case "watch":
					if len(watch) > 0 {
						watch[0]()
						watch = watch[1:]
					}
				case "report":
					running[name] = rapid.Int32Range(0, 3).Draw(t, "running")
					cache.SetMember("m1", member(running))
				}
				var all []*binding
				for _, b := range stored {
					all = append(all, b)
				}
				restarted := room(reservation.Of([]*v1alpha1.Member{member(running)}, all))
				if g := NewWithT(t); len(watch) == 0 {
					g.Expect(room(cache)).To(Equal(restarted))
				} else {
					g.Expect(room(cache)).To(BeNumerically("<=", restarted))
				}
			}
		})
	})
})
