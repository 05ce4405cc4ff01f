package scheduler_test

import (
	"fmt"
	"slices"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// scenario is a small fleet whose members each have a fixed capacity for one workload.
type scenario struct {
	members  fleet
	capacity map[string]int32
	want     scheduler.Demand
	strategy string
}

func drawScenario(t *rapid.T, strategies ...string) scenario {
	s := scenario{capacity: map[string]int32{}, strategy: rapid.SampledFrom(strategies).Draw(t, "strategy")}
	group := rapid.SampledFrom([]string{"x", "y", "z"})
	var weights []policyv1alpha1.StaticClusterWeight
	for i := range rapid.IntRange(1, 7).Draw(t, "members") {
		name, zones := string(rune('a'+i)), rapid.SliceOfNDistinct(group, 1, 2, rapid.ID).Draw(t, "zones")
		s.members = append(s.members, member(name, in(group.Draw(t, "region"), group.Draw(t, "provider"), group.Draw(t, "rack"), zones...)))
		s.capacity[name], weights = rapid.Int32Range(0, 9).Draw(t, "capacity"), append(weights, weight(rapid.Int64Range(1, 20).Draw(t, "weight"), name))
	}
	s.want = map[string]scheduler.Demand{"duplicated": duplicated(0), "static": divided(0, weights...), "dynamic": dynamic(0), "aggregated": aggregated(0)}[s.strategy]
	s.want.UID = types.UID(fmt.Sprint(rapid.IntRange(0, 9).Draw(t, "uid")))
	keys := rapid.SampledFrom([]string{"cluster", "region", "zone", "provider", "rack"})
	for _, key := range rapid.SliceOfNDistinct(keys, 0, 3, rapid.ID).Draw(t, "spread") {
		least := rapid.IntRange(1, 3).Draw(t, "least")
		s.want.Placement.SpreadConstraints = append(s.want.Placement.SpreadConstraints, by(key, least, rapid.SampledFrom([]int{0, least, least + 1}).Draw(t, "most")))
	}
	return s
}

func (s scenario) byCapacity() bool { return s.strategy == "dynamic" || s.strategy == "aggregated" }

func (s scenario) place(members fleet, replicas int32, current []scheduler.Share) scheduler.Decision {
	want, used := s.want, byName(current)
	want.Replicas, want.Current = replicas, current
	want.Estimate = func(member string) estimator.Result {
		return estimator.Result{Replicas: max(0, s.capacity[member]-used[member]), Code: estimator.Lacks, Reason: "cpu"}
	}
	return scheduler.Place(members, want)
}

// spreads is the definition of a spread, against which the search is checked.
func (s scenario) spreads(members fleet, replicas int32) bool {
	for _, c := range s.want.Placement.SpreadConstraints {
		least := c.MinGroups
		if s.strategy != "duplicated" {
			least = min(least, int(replicas))
		}
		if spanned := spanned(members, c); spanned < least || c.MaxGroups > 0 && spanned > c.MaxGroups {
			return false
		}
	}
	return true
}

func spanned(members fleet, c constraint) int {
	groups := sets.New[string]()
	for _, m := range members {
		groups.Insert(map[string][]string{
			"cluster": {m.Name}, "region": {m.Spec.Region}, "provider": {m.Spec.Provider}, "zone": m.Spec.Zones, "": {m.Labels["rack"]},
		}[string(c.SpreadByField)]...)
	}
	return len(groups)
}

func byName(shares []scheduler.Share) map[string]int32 {
	replicas := map[string]int32{}
	for _, share := range shares {
		replicas[share.Name] = share.Replicas
	}
	return replicas
}

// check draws more cases than one rapid.Check does, since few scenarios are tight.
func check(property func(*rapid.T, Gomega)) {
	GinkgoHelper()
	rapid.Check(GinkgoT(), func(t *rapid.T) {
		for range 20 {
			property(t, NewWithT(t))
		}
	})
}

var _ = Describe("Any placement", func() {
	It("adds up, keeps within room and spread, depends on no order, and stands by its result, as it is scaled", func() {
		check(func(t *rapid.T, g Gomega) {
			s := drawScenario(t, "duplicated", "static", "dynamic", "aggregated")
			var current []scheduler.Share
			for _, replicas := range rapid.SliceOfN(rapid.Int32Range(0, 20), 1, 3).Draw(t, "replicas") {
				decision := s.place(s.members, replicas, current)
				g.Expect(s.place(rapid.Permutation(s.members).Draw(t, "order"), replicas, rapid.Permutation(current).Draw(t, "order"))).To(Equal(decision))
				if !decision.Fits {
					g.Expect(decision.Shares).To(Equal(current))
					continue
				}
				current = decision.Shares
				var sum int32
				for _, share := range current {
					sum += share.Replicas
					g.Expect(!s.byCapacity() || share.Replicas <= s.capacity[share.Name]).To(BeTrueBecause("%v is within %v", current, s.capacity))
				}
				if s.strategy == "duplicated" {
					g.Expect(current).To(HaveEach(HaveField("Replicas", replicas)))
				} else {
					g.Expect(sum).To(Equal(replicas))
				}
				used := slices.DeleteFunc(slices.Clone(s.members), func(c *cluster) bool { _, ok := byName(current)[c.Name]; return !ok })
				g.Expect(used).NotTo(BeEmpty())
				g.Expect(s.spreads(used, replicas)).To(BeTrueBecause("%v meets the spread", current))
				g.Expect(s.place(s.members, replicas, current).Shares).To(Equal(current))
			}
		})
	})

	It("is found whenever trying every set of members finds one", func() {
		check(func(t *rapid.T, g Gomega) {
			s, replicas := drawScenario(t, "dynamic", "aggregated"), rapid.Int32Range(3, 25).Draw(t, "replicas")
			var possible bool
			for bits := range 1 << len(s.members) {
				var some fleet
				var room int32
				for i, m := range s.members {
					if bits>>i&1 == 1 && s.capacity[m.Name] > 0 {
						some, room = append(some, m), room+s.capacity[m.Name]
					}
				}
				possible = possible || len(some) <= int(replicas) && room >= replicas && s.spreads(some, replicas)
			}
			g.Expect(s.place(s.members, replicas, nil).Fits).To(Equal(possible))
		})
	})

	It("takes from no member on the way up, and gives to none on the way down", func() {
		check(func(t *rapid.T, g Gomega) {
			s := drawScenario(t, "static", "dynamic", "aggregated")
			if len(s.want.Placement.SpreadConstraints) > 0 {
				// A spread moves what outgrows its members, and several can rule out every smaller set.
				s.want.Placement.SpreadConstraints = slices.DeleteFunc(s.want.Placement.SpreadConstraints[:1], func(c constraint) bool { return c.SpreadByField == "zone" })
				for name := range s.capacity {
					s.capacity[name] += 20
				}
			}
			// Members join as it goes, so that the shares are not those that dividing afresh would give.
			members, last := s.members[:rapid.IntRange(1, len(s.members)).Draw(t, "joined")], int32(0)
			var current []scheduler.Share
			for _, replicas := range rapid.SliceOfN(rapid.Int32Range(0, 20), 2, 5).Draw(t, "replicas") {
				if decision := s.place(members, replicas, current); decision.Fits {
					before, after := byName(current), byName(decision.Shares)
					for _, m := range members {
						g.Expect((after[m.Name]-before[m.Name])*(replicas-last)).To(BeNumerically(">=", 0), "from %v to %v", before, after)
					}
					current, last = decision.Shares, replicas
				}
				members = s.members
			}
		})
	})

	It("keeps to the weights 17:11:6 at each step from 1 to 12 and back", func() {
		abc, want := fleet{member("a"), member("b"), member("c")}, divided(0, weight(17, "a"), weight(11, "b"), weight(6, "c"))
		for step := range int32(23) {
			want.Replicas = 12 - max(step-11, 11-step)
			fresh := scheduler.Place(abc, afresh(want)).Shares
			want.Current = scheduler.Place(abc, want).Shares
			Expect(want.Current).To(Equal(fresh))
		}
	})
})
