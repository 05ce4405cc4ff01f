package scheduler_test

import (
	"fmt"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

type constraint = policyv1alpha1.SpreadConstraint

// by spreads over a field, or over the label rack.
func by(key string, least, most int) constraint {
	if key == "rack" {
		return constraint{SpreadByLabel: key, MinGroups: least, MaxGroups: most}
	}
	return constraint{SpreadByField: policyv1alpha1.SpreadFieldValue(key), MinGroups: least, MaxGroups: most}
}

func spread(want scheduler.Demand, constraints ...constraint) scheduler.Demand {
	want.Placement.SpreadConstraints = constraints
	return want
}

func in(region, provider, rack string, zones ...string) trait {
	return func(c *cluster) {
		c.Spec.Region, c.Spec.Provider, c.Spec.Zones = region, provider, zones
		if rack != "" {
			c.Labels = map[string]string{"rack": rack}
		}
	}
}

var _ = Describe("Spread", func() {
	abcd := fleet{member("a", in("north", "p", "1", "z1")), member("b", in("north", "q", "1", "z1")), member("c", in("south", "p", "2", "z2", "z3")), member("d", in("south", "p", ""))}
	copies := func(replicas int32, free ...int32) scheduler.Demand { return room(duplicated(replicas), free...) }
	components := func(sets ...int32) scheduler.Demand {
		return with(room(divided(0), sets...), func(d *scheduler.Demand) { d.HasReplicas, d.HasComponents = false, true })
	}
	one := by("cluster", 1, 1)

	DescribeTable("is met", func(want scheduler.Demand, shares string) { expectDecision(abcd, want, shares, "", "placed") },
		Entry("with no maxGroups, by all", spread(copies(1), constraint{}), "a:1, b:1, c:1, d:1"),
		Entry("by the roomiest", spread(copies(1, 1, 5, 3, 2), by("cluster", 1, 2)), "b:1, c:1"),
		Entry("by name, for a kind that takes no room", spread(with(duplicated(0), func(d *scheduler.Demand) { d.HasReplicas = false }), one), "a"),
		Entry("by the member that has it", spread(placed(copies(2, 0, 9), 2), one), "a:2"),
		Entry("by another, once it outgrows its member", spread(placed(copies(5, 1, 9), 2), one), "b:5"),
		Entry("by its member, if no other has room either", spread(placed(copies(50, 1, 9), 2), one), "a:50"),
		Entry("by its member, whose room is not known", spread(with(placed(copies(5), 2), func(d *scheduler.Demand) {
			d.Estimate = func(m string) estimator.Result {
				return map[string]estimator.Result{"a": {Code: estimator.Unreported}, "b": {Replicas: 9}}[m]
			}
		}), one), "a:5"),
		Entry("by another, if its replicas are stuck", spread(stuck(placed(copies(2, 0, 9), 2), 1), one), "b:2"),
		Entry("across regions", spread(copies(1, 9, 8, 1, 2), by("cluster", 1, 2), by("region", 2, 2)), "a:1, d:1"),
		Entry("within a region", spread(copies(1, 1, 1, 9, 1), by("region", 1, 1)), "c:1, d:1"),
		Entry("across providers", spread(copies(1, 9, 1, 8, 7), by("cluster", 1, 2), by("provider", 2, 0)), "a:1, b:1"),
		Entry("across a label's values", spread(copies(1, 9, 8, 1, 7), by("cluster", 1, 2), by("rack", 2, 0)), "a:1, c:1"),
		Entry("counting each zone of a member", spread(copies(1, 1, 1, 9, 9), by("zone", 1, 1)), "a:1, b:1"),
		Entry("without the best member, if that is a dead end", spread(copies(1, 9, 1, 2, 1), by("cluster", 2, 2), by("region", 2, 2), by("provider", 2, 2)), "b:1, c:1"),
		Entry("by the heaviest", spread(room(divided(6, weight(1, "a"), weight(2, "b"), weight(4, "c"))), by("cluster", 1, 2)), "b:2, c:4"),
		Entry("against the weights", spread(room(divided(3, weight(99, "a"), weight(1, "c"))), by("region", 2, 0)), "a:2, c:1"),
		Entry("against aggregation", spread(aggregated(5, 9, 9, 1, 0), by("region", 2, 0)), "a:4, c:1"),
		Entry("by a roomier member, when it scales", spread(placed(aggregated(5, 1, 9, 5, 0), 2), one), "b:5"),
		Entry("by a roomier member, under static weights too", spread(placed(room(divided(5), 1, 9, 5, 0), 2), one), "b:5"),
		Entry("giving up only the last pick for room", spread(placed(dynamic(9, 0, 0, 6, 0), 3, 2), by("cluster", 1, 2)), "a:3, c:6"),
		Entry("by the region that has the room", spread(dynamic(8, 5, 0, 4, 4), by("region", 1, 1)), "c:4, d:4"),
		Entry("again, after members have changed region", spread(placed(dynamic(4, 0, 0, 1, 0), 3, 1), by("region", 2, 0)), "a:2, b:1, c:1"),
		Entry("by a member with room for a whole set of components", spread(components(0, 0, 1, 0), one), "c"),
		Entry("by the member that has the components", spread(placed(components(0, 0, 1, 0), 0), one), "a"),
	)

	It("goes as far as the replicas do, and says so", func() {
		expectDecision(abcd, spread(dynamic(1, 9, 1, 1, 1), by("region", 2, 0)), "a:1", "", "placed, but it has too few replicas to span 2 regions")
	})

	DescribeTable("is refused", func(want scheduler.Demand, refusal, message string) { expectDecision(abcd, want, "", refusal, message) },
		Entry("with too few members", spread(copies(1), by("cluster", 5, 0)), "SchedulerError", "4 of 4 members fit; the spread needs 5 members"),
		Entry("with too few groups", spread(copies(1), by("rack", 3, 0)), "SchedulerError",
			"3 of 4 members fit: 1 has no label rack (d); the spread needs 3 values of the label rack, and they are in 2"),
		Entry("when its constraints clash", spread(copies(1), by("cluster", 3, 0), by("region", 1, 1)), "SchedulerError", "4 of 4 members fit; no set of them meets every spread constraint"),
		Entry("when a region has no room", spread(dynamic(2, 9, 9, 0, 0), by("region", 2, 0)), "Unschedulable",
			"2 of 4 members fit: 2 lack cpu (c, d); the spread needs 2 regions, and they are in 1"),
		Entry("when the room is in too many members", spread(aggregated(5, 3, 3, 3, 3), one), "Unschedulable",
			"0 of 4 members fit: 4 lack cpu (a, b, c, …); no set of them within the spread has room for every replica (no enough resource)"),
		Entry("when no member has room for a first copy", spread(copies(5, 3, 3, 3, 3), one), "Unschedulable",
			"0 of 4 members fit: 4 lack cpu (a, b, c, …); none has room for 5 replicas"),
		Entry("when none has room for the components", spread(components(0, 0, 0, 0), one), "Unschedulable", "0 of 4 members fit: 4 lack cpu (a, b, c, …)"),
	)

	It("finds, among 1,000 members, the only two regions that have the room between them", func() {
		var members fleet
		free := map[string]int32{}
		for i := range 1000 {
			name, region := fmt.Sprintf("m%03d", i), i/20
			members, free[name] = append(members, member(name, in(fmt.Sprint(region), "", ""))), 10
			if region < 48 {
				free[name] = int32(i%20) / 19 * 100
			}
		}
		want := spread(dynamic(400), by("region", 1, 2))
		want.Estimate = func(member string) estimator.Result {
			return estimator.Result{Replicas: free[member] + 1, Code: estimator.Lacks}
		}
		decision := scheduler.Place(members, want)
		Expect(decision.Message()).To(Equal("placed"))
		Expect(decision.Shares).To(And(HaveLen(40), HaveEach(HaveField("Replicas", int32(10)))))
	})
})
