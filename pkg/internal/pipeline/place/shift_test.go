package place_test

import (
	"fmt"
	"maps"
	"slices"
	"time"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
)

func weighted(a, b, c int) string {
	var list string
	for i, weight := range []int{a, b, c} {
		if weight > 0 {
			list += fmt.Sprintf("{weight: %d, targetCluster: {clusterNames: [%c]}}, ", weight, 'a'+i)
		}
	}
	return "replicaScheduling: {weightPreference: {staticWeightList: [" + list + "]}}"
}

// pods is a member's copy.
type pods struct {
	wanted, ready int32
	handover      string
}

// fleet is a story whose members run Pods.
type fleet struct {
	*story
	copies    map[string]*pods
	replicas  int
	placement string
}

func newFleet(replicas int, placement string) *fleet {
	f := &fleet{story: newStory(replicas, placement, "", ""), copies: map[string]*pods{}, replicas: replicas, placement: placement}
	f.settle()
	return f
}

func (f *fleet) autoscale(counts map[string]int32) {
	f.subject.Labels = map[string]string{"resourcetemplate.karmada.io/retain-replicas": "true"}
	for member, count := range counts {
		f.copies[member].wanted, f.copies[member].ready = count, count
	}
	f.step()
}

func (f *fleet) edit(replicas int, placement string) string {
	f.replicas, f.placement = replicas, placement
	next := source("web", replicas, placement)
	f.from.Template, f.from.Policy.Spec = next.Template, next.Policy.Spec
	return f.place()
}

// place counts generations as the hub does.
func (f *fleet) place() string {
	stored := f.web
	state := f.after(0)
	if f.web.Generation == stored.Generation && !equality.Semantic.DeepEqual(stored.Spec, f.web.Spec) {
		f.web.Generation++
	}
	return state
}

// deliver gives the members what the binding says.
func (f *fleet) deliver() {
	spec := &f.web.Spec
	maps.DeleteFunc(f.copies, func(member string, _ *pods) bool {
		return !spec.TargetContains(member) && !spec.ClusterInGracefulEvictionTasks(member)
	})
	for _, share := range spec.Clusters {
		if f.copies[share.Name] == nil || f.subject.Labels == nil {
			f.copies[share.Name] = &pods{wanted: share.Replicas, ready: f.readyIn(share.Name)}
		}
		p := f.copies[share.Name]
		if handover, due := names.Handovers(f.web)[share.Name]; due && p.handover != handover.String() {
			p.wanted, p.handover = handover.Replicas, handover.String()
		}
		p.ready = min(p.ready, p.wanted)
	}
}

func (f *fleet) readyIn(member string) int32 {
	if p := f.copies[member]; p != nil {
		return p.ready
	}
	return 0
}

// step delivers, has the members report, and places the binding.
func (f *fleet) step() string {
	f.deliver()
	f.web.Status = workv1alpha2.ResourceBindingStatus{Conditions: []metav1.Condition{{Type: workv1alpha2.FullyApplied, ObservedGeneration: f.web.Generation}}}
	for member, p := range f.copies {
		item := workv1alpha2.AggregatedStatusItem{ClusterName: member, Applied: true, Health: workv1alpha2.ResourceUnhealthy}
		if p.ready == p.wanted {
			item.Health = workv1alpha2.ResourceHealthy
		}
		status := fmt.Sprintf(`"generation": 1, "observedGeneration": 1, "replicas": %d, "updatedReplicas": %[1]d, "availableReplicas": %d`, p.wanted, p.ready)
		if f.subject.Labels != nil {
			status += fmt.Sprintf(`, "specReplicas": %d, "handover": %q`, p.wanted, p.handover)
		}
		item.Status = &runtime.RawExtension{Raw: []byte("{" + status + "}")}
		f.web.Status.AggregatedStatus = append(f.web.Status.AggregatedStatus, item)
	}
	return f.place()
}

// start makes up to so many of a member's Pods ready.
func (f *fleet) start(member string, ready int32) string {
	f.deliver()
	if p := f.copies[member]; p != nil {
		p.ready = min(ready, p.wanted)
	}
	return f.step()
}

// settle makes every Pod ready, and returns what the members then run.
func (f *fleet) settle() map[string]int32 {
	for range 4 {
		f.deliver()
		for _, p := range f.copies {
			p.ready = p.wanted
		}
		f.step()
	}
	running := map[string]int32{}
	for member, p := range f.copies {
		running[member] = p.wanted
	}
	return running
}

func (f *fleet) ready() (total int32) {
	for _, p := range f.copies {
		total += p.ready
	}
	return total
}

var _ = Describe("A shift of replicas", func() {
	It("shrinks the old member as Pods become ready in the new one", func() {
		f := newFleet(10, weighted(1, 0, 0))
		Expect(f.edit(10, weighted(1, 9, 0))).To(Equal("a:10, b:9"))
		Expect(f.message()).To(Equal("placed; a goes down to 1 as the replicas that move become ready"))
		Expect(f.start("b", 0)).To(Equal("a:10, b:9"))
		Expect(f.start("b", 4)).To(Equal("a:6, b:9"))
		Expect(f.start("b", 2)).To(Equal("a:6, b:9"))
		Expect(f.start("b", 9)).To(Equal("a:1, b:9"))
		Expect(f.web.Annotations).NotTo(HaveKey("navarch.io/failover"))
	})

	It("does not follow the old member's ready Pods down while it rolls out", func() {
		f := newFleet(10, weighted(1, 0, 0))
		f.edit(10, weighted(1, 9, 0))
		Expect(f.start("a", 7)).To(Equal("a:10, b:9"))
		Expect(f.start("a", 0)).To(Equal("a:10, b:9"))
	})

	It("is not held up by a member that was unready before, and gains nothing", func() {
		f := newFleet(12, weighted(6, 2, 4))
		f.start("c", 0)
		Expect(f.edit(12, weighted(2, 6, 4))).To(Equal("a:6, b:6, c:4"))
		Expect(f.start("b", 6)).To(Equal("a:2, b:6, c:4"))
	})

	It("keeps nothing in a member that has no ready Pod", func() {
		f := newFleet(10, weighted(1, 0, 0))
		f.start("a", 0)
		Expect(f.edit(10, weighted(1, 9, 0))).To(Equal("a:1, b:9"))
	})

	It("lets a scale-down act at once, also while it is under way", func() {
		f := newFleet(10, weighted(1, 1, 0))
		f.start("b", 0)
		Expect(f.edit(4, f.placement)).To(Equal("a:2, b:2"))

		f = newFleet(10, weighted(1, 0, 0))
		f.edit(10, weighted(1, 9, 0))
		Expect(f.edit(4, f.placement)).To(Equal("a:4, b:4"))
		Expect(f.start("b", 3)).To(Equal("a:1, b:4"))
		Expect(f.start("b", 4)).To(Equal("b:4"))
	})

	It("takes up an old copy with all its replicas", func() {
		f := newFleet(10, weighted(1, 0, 0))
		Expect(f.edit(10, weighted(0, 1, 0))).To(Equal("b:10 (a PlacementChanged)"))
		f.step()
		Expect(f.edit(10, weighted(1, 9, 0))).To(Equal("a:10, b:9"))
	})

	It("goes from full copies to shares as far as those are ready", func() {
		f := newFleet(6, only("a, b"))
		f.start("b", 1)
		Expect(f.edit(6, weighted(1, 1, 0))).To(Equal("a:5, b:6"))
		Expect(f.start("b", 3)).To(Equal("a:3, b:3"))
	})

	It("keeps a full copy that the policy drops until the others are ready", func() {
		f := newFleet(2, only("a"))
		f.edit(2, only("a, b"))
		f.step()
		Expect(f.edit(2, only("b"))).To(Equal("b:2 (a PlacementChanged)"))
	})

	It("goes on from a failback that an earlier release began", func() {
		f := newFleet(6, weighted(0, 1, 1))
		f.edit(6, evenly)
		f.web.Annotations["navarch.io/failover"] = `{"shrinking":{"b":2,"c":2}}`
		Expect(f.start("a", 0)).To(Equal("a:2, b:3, c:3"))
		Expect(f.start("a", 2)).To(Equal("a:2, b:2, c:2"))
	})
})

var _ = Describe("An autoscaled workload", func() {
	DescribeTable("keeps its total, although the hub has not heard of it", func(move func(*fleet), want map[string]int32) {
		f := newFleet(3, evenly)
		f.autoscale(map[string]int32{"a": 12, "b": 9, "c": 3})
		Expect(f.web.Annotations).NotTo(HaveKey("navarch.io/handover"))
		move(f)
		Expect(f.settle()).To(Equal(want))
		Expect(place.Shifting(f.web)).To(BeFalse())
	},
		Entry("in a drain", func(f *fleet) { f.taint("a", "navarch.io/drain", "") }, map[string]int32{"b": 12, "c": 12}),
		Entry("in a failover", func(f *fleet) { f.fail("a") }, map[string]int32{"b": 12, "c": 12}),
		Entry("when its member leaves the fleet", func(f *fleet) { f.Clusters = f.Clusters[1:] }, map[string]int32{"b": 18, "c": 6}),
		Entry("when another program evicts it", func(f *fleet) {
			f.web.Spec.GracefulEvictCluster("a", workv1alpha2.NewTaskOptions(workv1alpha2.WithProducer("me")))
		}, map[string]int32{"b": 18, "c": 6}),
		Entry("under new weights", func(f *fleet) { f.edit(3, weighted(1, 1, 4)) }, map[string]int32{"a": 4, "b": 4, "c": 16}),
		Entry("in a rebalance", func(f *fleet) { f.web.Spec.RescheduleTriggeredAt = new(metav1.NewTime(f.Now)) }, map[string]int32{"a": 8, "b": 8, "c": 8}),
		Entry("and its counts when only the template is scaled", func(f *fleet) { f.edit(6, evenly) }, map[string]int32{"a": 12, "b": 9, "c": 3}),
	)

	It("starts a full copy with the replicas of the one that it replaces", func() {
		f := newFleet(2, groups)
		f.autoscale(map[string]int32{"a": 9})
		f.taint("a", "down", "")
		Expect(f.settle()).To(Equal(map[string]int32{"b": 9}))
	})

	It("keeps what an autoscaler adds during a shift", func() {
		f := newFleet(10, weighted(1, 0, 0))
		f.autoscale(nil)
		f.edit(10, weighted(1, 9, 0))
		f.step()
		f.autoscale(map[string]int32{"a": 15})
		Expect(f.settle()).To(Equal(map[string]int32{"a": 6, "b": 9}))
	})
})

var _ = DescribeTable("The drain that begins an unjoin", func(placement string, preserve bool, want string) {
	f := newFleet(6, placement)
	f.AllowEviction, f.from.Policy.Spec.PreserveResourcesOnDeletion = func(bool) bool { return false }, &preserve
	f.taint("a", "navarch.io/drain", "unjoin")
	Expect(f.place()).To(Equal(want))
	Expect(f.outcome.Stranded).To(BeEmpty())
},
	Entry("moves shares at once, whatever they tolerate", "clusterTolerations: [{operator: Exists}], "+evenly, false, "b:3, c:3 (a TaintUntolerated)"),
	Entry("leaves a copy that nothing replaces", "", false, "a:6, b:6, c:6"),
	Entry("leaves what has nowhere to go", only("a"), false, "a:6"),
	Entry("leaves what is to be preserved", evenly, true, "a:2, b:2, c:2"),
)

var _ = DescribeTable("A custom resource with no replicas that a policy moves", func(unhealthy, want string) {
	s := newStory(0, only("a"), "", "")
	s.subject.Rule = interpreter.NewRule(interpreter.Service, interpreter.Definition{CRD: true, StatusSubresource: true}, nil)
	s.report(unhealthy)
	s.from.Policy = source("web", 0, only("b")).Policy
	Expect(s.after(0)).To(Equal(want))
},
	Entry("keeps its old copy until the new one is healthy", "", "b:0 (a PlacementChanged)"),
	Entry("keeps none that does not work", "a", "b:0"),
)

var _ = It("keeps the shares of a kind that loses the rule for its replicas", func() {
	f := newFleet(6, weighted(2, 1, 0))
	rule := interpreter.BuiltIn(interpreter.Service)
	place.Place(f.web, place.Subject{Rule: rule}, f.World).Done(false)
	Expect(f.web.Spec.Clusters).To(HaveExactElements(HaveField("Replicas", int32(4)), HaveField("Replicas", int32(2))))
})

var _ = It("never lets ready replicas fall, whatever moves, and comes to rest with no surplus", func() {
	members := []string{"a", "b", "c"}
	rapid.Check(GinkgoT(), func(t *rapid.T) {
		g, weight := NewWithT(t), rapid.IntRange(0, 5)
		autoscaled := rapid.Bool().Draw(t, "autoscaled")
		placement := func() string {
			choices := []string{weighted(weight.Draw(t, "a"), weight.Draw(t, "b"), weight.Draw(t, "c")), dynamic, anyOne + ", " + evenly,
				"replicaScheduling: {replicaDivisionPreference: Aggregated}"}
			if !autoscaled {
				choices = append(choices, "", only("a"), only("b, c"))
			}
			return rapid.SampledFrom(choices).Draw(t, "placement")
		}
		f := newFleet(rapid.IntRange(1, 12).Draw(t, "replicas"), placement())
		f.from.Policy.Annotations["navarch.io/failback-after"] = rapid.SampledFrom([]string{"", "1s"}).Draw(t, "failback")
		needed := int32(f.replicas)
		if autoscaled {
			counts := map[string]int32{}
			for _, member := range slices.Sorted(maps.Keys(f.copies)) {
				counts[member] = rapid.Int32Range(1, 12).Draw(t, "count")
			}
			f.autoscale(counts)
			needed = f.ready()
		}
		for range 25 {
			member, before := rapid.SampledFrom(members).Draw(t, "member"), f.ready()
			switch rapid.IntRange(0, 6).Draw(t, "step") {
			case 0:
				f.edit(f.replicas, placement())
			case 1:
				if !autoscaled {
					needed += rapid.Int32Range(1, 4).Draw(t, "more")
					f.edit(int(needed), placement())
				} else {
					f.scale(int(needed), managedfields.Autoscaler)
				}
			case 2:
				f.web.Spec.RescheduleTriggeredAt = new(metav1.NewTime(f.Now))
			case 3:
				f.taint(member, "navarch.io/drain", "")
			case 4:
				f.revive(member)
			default:
				f.start(member, f.readyIn(member)+rapid.Int32Range(0, 6).Draw(t, "ready"))
			}
			f.Now = f.Now.Add(time.Minute)
			state := f.place()
			f.deliver()
			g.Expect(f.ready()).To(BeNumerically(">=", min(before, needed)), state)
		}
		f.settle()
		f.settle()
		g.Expect(place.Shifting(f.web)).To(BeFalse())
		if autoscaled {
			g.Expect(f.ready()).To(Equal(needed))
		}
		stored := f.web
		f.step()
		g.Expect(claim.Changed(stored, f.web)).To(BeFalse())
	})
})
