package scheduler_test

import (
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// room gives a, b and so on their free replicas. The rest have not reported.
func room(want scheduler.Demand, free ...int32) scheduler.Demand {
	want.Estimate = func(member string) estimator.Result {
		if i := int(member[0] - 'a'); i < len(free) {
			return estimator.Result{Replicas: free[i], Code: estimator.Lacks, Reason: "cpu"}
		}
		return estimator.Result{Code: estimator.Unreported}
	}
	return want
}

func dynamic(replicas int32, free ...int32) scheduler.Demand {
	want := room(divided(replicas), free...)
	want.Placement.ReplicaScheduling.WeightPreference.DynamicWeight = policyv1alpha1.DynamicWeightByAvailableReplicas
	return want
}

func aggregated(replicas int32, free ...int32) scheduler.Demand {
	want := room(divided(replicas), free...)
	want.Placement.ReplicaScheduling.ReplicaDivisionPreference = policyv1alpha1.ReplicaDivisionPreferenceAggregated
	return want
}

// stuck has member a unable to schedule some of its share.
func stuck(want scheduler.Demand, count int32) scheduler.Demand {
	want.Stuck = func(member string, _ int32) int32 { return map[string]int32{"a": count}[member] }
	return want
}

func with(want scheduler.Demand, change func(*scheduler.Demand)) scheduler.Demand {
	change(&want)
	return want
}

// grouped gives a demand one affinity group for each member, named after it, and says which is in use.
func grouped(want scheduler.Demand, inUse string, members ...string) scheduler.Demand {
	want.Placement.ClusterAffinity, want.Affinity = nil, inUse
	for _, name := range members {
		want.Placement.ClusterAffinities = append(want.Placement.ClusterAffinities,
			policyv1alpha1.ClusterAffinityTerm{AffinityName: name, ClusterAffinity: affinity{ClusterNames: []string{name}}})
	}
	return want
}

func expectDecision(members fleet, want scheduler.Demand, shares, refusal, message string) {
	GinkgoHelper()
	decision := scheduler.Place(members, want)
	Expect(decision.Message()).To(Equal(message))
	Expect(scheduler.Describe(decision.Shares, want.HasReplicas)).To(Equal(shares))
	Expect(decision.Refusal).To(Equal(refusal))
	Expect(decision.Fits).To(Equal(refusal == ""))
	if refusal == "Unschedulable" {
		Expect(decision.WaitsForCapacity).To(BeTrue())
	}
}

var _ = Describe("Place", func() {
	abc := fleet{member("a"), member("b"), member("c")}
	vacating, pinned := func(d *scheduler.Demand) { d.Vacating = map[string]int32{"a": 2} }, func(d *scheduler.Demand) { d.Pinned = true }
	places := func(want scheduler.Demand, shares string) { expectDecision(abc, want, shares, "", "placed") }

	DescribeTable("by dynamic weight", places,
		Entry("divides by room", dynamic(12, 18, 12, 6), "a:6, b:4, c:2"),
		Entry("scales down by the current shares", placed(dynamic(6, 0, 0, 99), 6, 4, 2), "a:3, b:2, c:1"),
		Entry("divides only the shortfall", placed(dynamic(16, 2, 10, 8), 6, 4, 2), "a:6, b:6, c:4"),
		Entry("stays when room changes", placed(dynamic(6, 0, 99, 99), 6), "a:6"),
		Entry("stays when an edit leaves its members", edited(placed(dynamic(6, 0, 99, 99), 6)), "a:6"),
		Entry("counts its own replicas as room when rebalanced", afresh(placed(dynamic(6, 0, 6, 6), 6)), "a:2, b:2, c:2"),
		Entry("fills every member to the brim", dynamic(6, 1, 2, 3), "a:1, b:2, c:3"),
		Entry("passes over a member that has not reported", dynamic(2, 5), "a:2"),
		Entry("needs no room at 0", placed(dynamic(0, 0, 0, 0), 1, 1), "a:0, b:0"),
		Entry("counts the room of a copy that an edit goes back to", edited(with(dynamic(3, 1, 0, 0), vacating)), "a:3"),
		Entry("but not when it only scales", with(dynamic(3, 0, 3, 0), vacating), "b:3"),
		Entry("keeps under a ceiling", with(placed(dynamic(4, 99, 2), 2), func(d *scheduler.Demand) { d.Ceilings = map[string]int32{"a": 2} }), "a:2, b:2"),
		Entry("gives pinned shares one each, within the count", with(placed(dynamic(3), 10, 1, 1), pinned), "a:1, b:1, c:1"),
		Entry("and beyond it if there are too few", with(placed(dynamic(2), 10, 1, 1), pinned), "a:1, b:1, c:1"),
		Entry("takes a negative share, which can be written by hand, for none", placed(dynamic(2, 2, 0), -5), "a:2"),
		Entry("takes a negative count for 0", placed(dynamic(-1, 0), 2), "a:0"),
		Entry("moves stuck replicas", stuck(placed(dynamic(6, 9, 1, 1), 4, 2), 2), "a:2, b:3, c:1"),
	)

	DescribeTable("aggregated", places,
		Entry("takes the fewest members", aggregated(12, 10, 8, 3), "a:7, b:5"),
		Entry("takes the roomiest", aggregated(3, 3, 8, 3), "b:3"),
		Entry("grows where it is", placed(aggregated(5, 3, 99, 0), 2), "a:5"),
		Entry("spills over", placed(aggregated(6, 1, 3, 9), 2), "a:2, c:4"),
		Entry("shrinks into its largest", placed(aggregated(5, 0, 0, 0), 4, 5, 1), "b:5"),
		Entry("gathers when rebalanced", afresh(placed(aggregated(4, 0, 3, 0), 2, 2)), "b:4"),
	)

	It("says what the members lack, in words that do not move with their room", func() {
		const why = "0 of 3 members fit: 2 lack cpu (a, b), 1 has not reported its capacity (c); together they have room for fewer than 9 replicas"
		expectDecision(abc, dynamic(9, 0, 0), "", "Unschedulable", why)
		expectDecision(abc, dynamic(9, 3, 5), "", "Unschedulable", why)
		expectDecision(abc, placed(aggregated(9, 1, 1), 2), "a:2", "Unschedulable", why+"; the last placement is kept")
		expectDecision(fleet{member("a"), member("b"), member("c", tainted("x", corev1.TaintEffectNoSchedule))}, dynamic(1, 0, 0), "", "Unschedulable",
			"0 of 3 members fit: 2 lack cpu (a, b), 1 is tainted x:NoSchedule (c)")
	})

	It("adds no replicas to a member that is not ready, and takes none from it", func() {
		expectDecision(fleet{member("a", unready), member("b")}, placed(dynamic(4, 99, 2), 2), "a:2, b:2", "", "placed")
		tolerant := dynamic(2, 99, 2)
		tolerant.Placement.ClusterTolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		expectDecision(fleet{member("a", unready), member("b")}, tolerant, "b:2", "", "placed")
	})

	It("moves as many stuck replicas as there is room for", func() {
		const why = "placed, but some replicas cannot be scheduled, and no other member has room for them"
		expectDecision(abc, stuck(placed(dynamic(6, 0, 1, 0), 4, 2), 3), "a:3, b:3", "", why)
		expectDecision(abc, stuck(placed(dynamic(6, 0, 0, 0), 4, 2), 3), "a:4, b:2", "", why)
		places(stuck(placed(divided(6), 4, 2), 3), "a:4, b:2")
	})

	It("loses no error, whether or not the others fit, and also once it has settled", func() {
		broken := func(want scheduler.Demand, free int32) scheduler.Demand {
			want.Estimate = func(member string) estimator.Result {
				if member == "a" {
					return estimator.Result{Code: estimator.Failed, Reason: "GPUs", Cause: "bad card"}
				}
				return estimator.Result{Replicas: free, Code: estimator.Lacks, Reason: "cpu", Skipped: "Node n: bad label"}
			}
			return want
		}
		const a, b = "1 could not be checked for GPUs: bad card (a)", "1 has a Node that could not be checked: Node n: bad label (b)"
		expectDecision(abc[:2], broken(dynamic(1), 1), "b:1", "", "placed, but "+a+", "+b)
		expectDecision(abc[:2], with(broken(dynamic(1), 0), func(d *scheduler.Demand) { d.Current = []scheduler.Share{{Name: "b", Replicas: 1}} }), "b:1", "", "placed, but "+a+", "+b)
		expectDecision(abc[:2], broken(dynamic(1), 0), "", "Unschedulable", "0 of 2 members fit: "+a+", 1 lacks cpu (b); "+b)
		Expect(scheduler.Place(abc[:2], broken(dynamic(1), 1)).Verdicts).To(HaveExactElements(
			And(HaveField("Rejection", scheduler.Rejection{Code: scheduler.Failed, Reason: "GPUs", Cause: "bad card"}), HaveField("Placed", false)),
			And(HaveField("Rejection", BeZero()), HaveField("Estimate.Replicas", int32(1)), HaveField("Share", int32(1)), HaveField("Placed", true))))
	})

	DescribeTable("with affinity groups", func(want scheduler.Demand, shares, group string, failed int) {
		expectDecision(abc, want, shares, "", "placed in the affinity group "+group)
		Expect(scheduler.Place(abc, want).Failed).To(HaveLen(failed))
	},
		Entry("takes the first", grouped(duplicated(1), "", "b", "a"), "b:1", "b", 0),
		Entry("passes over one with no member, and one with no room", grouped(dynamic(2, 1, 9, 9), "", "z", "a", "c"), "c:2", "c", 2),
		Entry("stays in the one that it uses", grouped(placed(dynamic(3, 9, 9), 2), "a", "b", "a"), "a:3", "a", 0),
		Entry("goes round to an earlier one", grouped(placed(dynamic(3, 0, 9), 2), "a", "b", "a"), "b:3", "b", 1),
		Entry("starts from the first if its own is gone", grouped(duplicated(1), "gone", "c", "b"), "c:1", "c", 0),
		Entry("leaves one where its replicas are stuck", stuck(grouped(placed(dynamic(2, 0, 9), 2), "a", "a", "b"), 1), "b:2", "b", 1),
	)

	It("says why each affinity group failed", func() {
		expectDecision(abc[:2], grouped(dynamic(1, 0, 0), "", "z", "b"), "", "Unschedulable",
			"in the affinity group z, 0 of 2 members fit: 2 are outside the cluster affinity (a, b); "+
				"in the affinity group b, 0 of 2 members fit: 1 lacks cpu (b), 1 is outside the cluster affinity (a)")
	})

	It("joins and avoids other workloads, and leaves no member for them", func() {
		peers := scheduler.Peers{Group: "app=x", Workloads: []scheduler.Peer{{Name: "p", Members: sets.New("a", "b")}, {Name: "q", Members: sets.New("b")}}}
		together, apart := func(d *scheduler.Demand) { d.Together = peers }, func(d *scheduler.Demand) { d.Apart = peers }
		places(with(duplicated(1), together), "b:1")
		places(with(duplicated(1), apart), "c:1")
		places(with(placed(duplicated(1), 1), apart), "a:1, c:1")
		expectDecision(abc, with(with(duplicated(1), together), apart), "", "NoClusterFit",
			"0 of 3 members fit: 2 lack a workload of the affinity group app=x (a, c), 1 has a workload of the anti-affinity group app=x (b)")
	})

	It("leaves a member that it is evicted from, though it has settled there", func() {
		places(with(placed(divided(4), 2, 2), func(d *scheduler.Demand) { d.Evicted = map[string]string{"a": "Drain"} }), "b:2, c:2")
	})
})
