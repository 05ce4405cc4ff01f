package scheduler_test

import (
	"fmt"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

type (
	cluster  = clusterv1alpha1.Cluster
	fleet    = []*cluster
	affinity = policyv1alpha1.ClusterAffinity
	trait    = func(*cluster)
)

func member(name string, traits ...trait) *cluster {
	c := &cluster{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: clusterv1alpha1.ClusterStatus{
		Conditions:     []metav1.Condition{{Type: "Ready", Status: metav1.ConditionTrue}},
		APIEnablements: []clusterv1alpha1.APIEnablement{{GroupVersion: "apps/v1", Resources: []clusterv1alpha1.APIResource{{Kind: "Deployment"}}}},
	}}
	for _, give := range traits {
		give(c)
	}
	return c
}

func leaving(c *cluster) { c.DeletionTimestamp = new(metav1.Now()) }
func unready(c *cluster) { c.Status.Conditions[0].Status = metav1.ConditionFalse }
func noAPIs(c *cluster)  { c.Status.APIEnablements = nil }

func tainted(key string, effect corev1.TaintEffect) trait {
	return func(c *cluster) { c.Spec.Taints = append(c.Spec.Taints, corev1.Taint{Key: key, Effect: effect}) }
}

func duplicated(replicas int32, only ...string) scheduler.Demand {
	return scheduler.Demand{
		Kind: appsv1.SchemeGroupVersion.WithKind("Deployment"), HasReplicas: true, Replicas: replicas,
		Placement: policyv1alpha1.Placement{ClusterAffinity: &affinity{ClusterNames: only}},
	}
}

func divided(replicas int32, weights ...policyv1alpha1.StaticClusterWeight) scheduler.Demand {
	want := duplicated(replicas)
	want.Placement.ReplicaScheduling = &policyv1alpha1.ReplicaSchedulingStrategy{
		ReplicaSchedulingType: policyv1alpha1.ReplicaSchedulingTypeDivided, WeightPreference: &policyv1alpha1.ClusterPreferences{StaticWeightList: weights},
	}
	return want
}

func weight(value int64, members ...string) policyv1alpha1.StaticClusterWeight {
	return policyv1alpha1.StaticClusterWeight{Weight: value, TargetCluster: affinity{ClusterNames: members}}
}

// placed gives a demand its current shares, for a, b and so on.
func placed(want scheduler.Demand, replicas ...int32) scheduler.Demand {
	for i, count := range replicas {
		want.Current = append(want.Current, scheduler.Share{Name: string(rune('a' + i)), Replicas: count})
	}
	return want
}

func afresh(want scheduler.Demand) scheduler.Demand {
	want.Afresh = true
	return want
}

func edited(want scheduler.Demand) scheduler.Demand {
	want.Edited = true
	return want
}

var _ = Describe("Place", func() {
	abc, gpu := fleet{member("a"), member("b"), member("c")}, tainted("gpu", corev1.TaintEffectNoSchedule)
	whole, tolerant := divided(0, weight(1, "a")), duplicated(1)
	whole.HasReplicas = false
	tolerant.Placement.ClusterTolerations = []corev1.Toleration{{Key: "gpu", Operator: corev1.TolerationOpExists}}

	DescribeTable("where some member fits", func(members fleet, want scheduler.Demand, shares string) {
		decision := scheduler.Place(members, want)
		Expect(decision.Fits).To(BeTrue())
		Expect(scheduler.Describe(decision.Shares, want.HasReplicas)).To(Equal(shares))
	},
		Entry("duplicates", abc, duplicated(2, "c", "a"), "a:2, c:2"),
		Entry("sends a kind with no replicas to all, whatever the weights", abc, whole, "a, b, c"),
		Entry("takes a member's largest weight", abc, divided(6, weight(2, "b"), weight(1, "a", "b")), "a:2, b:4"),
		Entry("weighs all alike if no weight matches", abc, divided(3, weight(5, "z")), "a:1, b:1, c:1"),
		Entry("leaves out a member whose share is 0", abc, divided(1, weight(9, "b"), weight(1, "a")), "b:1"),
		Entry("leaves settled shares alone", abc, placed(divided(3), 3), "a:3"),
		Entry("divides them afresh when asked", abc, afresh(placed(divided(3), 3)), "a:1, b:1, c:1"),
		Entry("divides them afresh when the placement is edited", abc, edited(placed(divided(3), 3)), "a:1, b:1, c:1"),
		Entry("scales up towards the weights, taking from none", abc, placed(divided(5), 3), "a:3, b:1, c:1"),
		Entry("scales down towards the weights, giving to none", abc, placed(divided(4), 5, 1), "a:3, b:1"),
		Entry("replaces the share of a member that leaves", fleet{member("a", leaving), member("b")}, placed(divided(2), 1, 1), "b:2"),
		Entry("keeps the objects, and adds none, at 0", abc, placed(divided(0), 1, 1), "a:0, b:0"),
		Entry("keeps them at 0 when asked afresh", abc, afresh(placed(divided(0), 0, 0)), "a:0, b:0"),
		Entry("sends what starts at 0 to every weighted member", abc, divided(0, weight(1, "b", "c")), "b:0, c:0"),
		Entry("keeps duplicates at 0", abc, placed(duplicated(0, "a"), 4), "a:0"),
		Entry("keeps a target that is tainted, unready and lists no APIs", fleet{member("a", gpu, unready, noAPIs)}, placed(duplicated(2), 1), "a:2"),
		Entry("drops a target outside the affinity", abc, placed(duplicated(1, "b"), 1, 1), "b:1"),
		Entry("honours tolerations", fleet{member("a", gpu), member("b", gpu, tainted("x", corev1.TaintEffectNoExecute))}, tolerant, "a:1"),
		Entry("passes over PreferNoSchedule", fleet{member("a", tainted("x", corev1.TaintEffectPreferNoSchedule))}, duplicated(1), "a:1"),
		Entry("goes by Ready while the health taint lags", fleet{member("a", unready), member("b", tainted(clusterv1alpha1.TaintClusterNotReady, "NoSchedule"))}, duplicated(1), "b:1"),
	)

	broken := duplicated(1)
	broken.Placement.ClusterAffinity.LabelSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "a", Operator: "Near"}}}
	DescribeTable("where none fits", func(members fleet, want scheduler.Demand, shares, message string) {
		decision := scheduler.Place(members, want)
		Expect(decision.Fits).To(BeFalse())
		Expect(scheduler.Describe(decision.Shares, true)).To(Equal(shares))
		Expect(decision.Message()).To(Equal(message))
	},
		Entry("with no members", nil, placed(duplicated(1), 1), "", "0 of 0 members fit: join one with `navarch join`"),
		Entry("keeps the last placement, less who leaves", fleet{member("a"), member("b", leaving)}, placed(duplicated(5, "z"), 2, 2), "a:2",
			"0 of 2 members fit: 1 is leaving (b), 1 is outside the cluster affinity (a); the last placement is kept"),
		Entry("counts each cause, commonest first", fleet{member("e", noAPIs), member("a", gpu), member("b", gpu), member("c", gpu), member("d", gpu)}, divided(1), "",
			"0 of 5 members fit: 4 are tainted gpu:NoSchedule (a, b, c, …), 1 lacks apps/v1 Deployment (e)"),
		Entry("gives the error of a check that failed", abc[:1], broken, "", `0 of 1 members fit: 1 could not be checked for the cluster affinity: "Near" is not a valid label selector operator (a)`),
	)

	It("names a wanted member that lacks the API, and no member that is not wanted", func() {
		members := fleet{member("a"), member("b", noAPIs), member("c")}
		Expect(scheduler.Place(members, duplicated(1, "a")).Message()).To(Equal("placed"))
		Expect(scheduler.Place(members, duplicated(1, "a", "b")).Message()).To(Equal("placed, but 1 lacks apps/v1 Deployment (b)"))
	})

	It("depends on no order, adds up, and stands by its result", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g := NewWithT(t)
			var members fleet
			var weights []policyv1alpha1.StaticClusterWeight
			for i := range rapid.IntRange(0, 6).Draw(t, "members") {
				name := string(rune('a' + i))
				members = append(members, member(name, rapid.SliceOfN(rapid.SampledFrom([]trait{leaving, unready, noAPIs, gpu}), 0, 1).Draw(t, "traits")...))
				weights = append(weights, weight(rapid.Int64Range(0, 3).Draw(t, "weight"), name))
			}
			want := placed(divided(rapid.Int32Range(0, 9).Draw(t, "replicas"), weights...), rapid.SliceOfN(rapid.Int32Range(0, 3), 0, 3).Draw(t, "current")...)
			decision := scheduler.Place(members, want)
			slices.Reverse(want.Current)
			g.Expect(scheduler.Place(rapid.Permutation(members).Draw(t, "order"), want)).To(Equal(decision))

			var sum int32
			for _, share := range decision.Shares {
				sum += share.Replicas
			}
			if decision.Fits {
				g.Expect(decision.Shares).NotTo(BeEmpty())
				g.Expect(sum).To(Equal(want.Replicas))
			}
			want.Current = decision.Shares
			g.Expect(scheduler.Place(members, want).Shares).To(Equal(decision.Shares))
		})
	})
})

var _ = Describe("Matches", func() {
	east := member("east", func(c *cluster) {
		c.Labels, c.Spec = map[string]string{"tier": "gold"}, clusterv1alpha1.ClusterSpec{Provider: "acme", Zones: []string{"z1", "z2"}}
	})
	field := func(key string, operator corev1.NodeSelectorOperator, value string) *affinity {
		return &affinity{FieldSelector: &policyv1alpha1.FieldSelector{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: []string{value}}}}}
	}
	tier := func(value string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{"tier": value}}
	}
	DescribeTable("needs every part of an affinity to agree", func(a *affinity, want bool) { Expect(scheduler.Matches(a, east)).To(Equal(want)) },
		func(a *affinity, want bool) string { return fmt.Sprint(a, want) },
		Entry(nil, nil, true),
		Entry(nil, &affinity{ClusterNames: []string{"east"}, LabelSelector: tier("gold")}, true),
		Entry(nil, &affinity{ClusterNames: []string{"east"}, LabelSelector: tier("tin")}, false),
		Entry(nil, &affinity{ClusterNames: []string{"east"}, ExcludeClusters: []string{"east"}}, false),
		Entry(nil, field("provider", "In", "acme"), true),
		Entry(nil, field("region", "In", "north"), false),
		Entry(nil, field("region", "NotIn", "north"), true),
		Entry(nil, field("zone", "In", "z2"), true),
		Entry(nil, field("zone", "NotIn", "z2"), false),
	)
})
