package estimator_test

import (
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator"
)

var _ = Describe("Promises", func() {
	DescribeTable("take room",
		func(w *estimator.Workload, want string, reservations ...estimator.Reservation) {
			member := memberOf(nodes(2, "cpu=8 nvidia.com/gpu=2", label("pool", "gpu")), nodes(2, "cpu=8", label("pool", "web")))
			Expect(verdict(member, w, reservations...)).To(HavePrefix(want))
		},
		Entry("one for one, if alike", asking("cpu=3"), "5,", reservation(3, "cpu=3")),
		Entry("all of it", asking("nvidia.com/gpu=1"), "0, then lacks free nvidia.com/gpu: what is free is promised", reservation(3, "nvidia.com/gpu=1"), reservation(1, "nvidia.com/gpu=1")),
		Entry("several for a large one", asking("cpu=1"), "28,", reservation(1, "cpu=4")),
		Entry("a whole Node for a small one, as the member may spread them", asking("cpu=8"), "1,", reservation(3, "cpu=10m")),
		Entry("none while they fit in what is left over", asking("cpu=7"), "4,", reservation(50, "cpu=10m")),
		Entry("none of another resource", asking("nvidia.com/gpu=1"), "4,", reservation(20, "cpu=1")),
		Entry("none on other Nodes", asking("cpu=8", "nodeSelector: {pool: gpu}"), "2,", reservation(9, "cpu=1", "nodeSelector: {pool: web}")),
		Entry("none if they fit nowhere", asking("cpu=1"), "32,", reservation(5, "cpu=9"), reservation(5, "cpu=1", "nodeSelector: {pool: db}")),
		Entry("no more than fit", asking("cpu=1"), "28,", reservation(1e9, "cpu=1 nvidia.com/gpu=1")),
		Entry("for each component", asking("cpu=1"), "25,", estimator.Reservation{Workload: setOf("1 cpu=1", "3 cpu=2"), Pods: 4}),
	)

	It("take only what the summary has not counted", func() {
		member, five := memberOf(nodes(1, "cpu=8", using("cpu=3"))), reservation(5, "cpu=1")
		member.Status.Capacity.Counted, _ = estimator.Pack(map[estimator.Key]estimator.Count{estimator.KeyOf("shop", "other", "id"): {Scheduled: 3, Created: 3}})
		Expect(verdict(member, asking("cpu=1"), five)).To(HavePrefix("3,"))
		Expect(estimator.NewMember(member).Counts(five)).To(BeFalse())
		Expect(estimator.NewMember(member).Counts(reservation(3, "cpu=1"))).To(BeTrue())

		By("and all of it if the count is damaged")
		member.Status.Capacity.Counted = member.Status.Capacity.Counted[:6]
		Expect(verdict(member, asking("cpu=1"), five)).To(HavePrefix("0,"))
	})

	It("are joined by the member's own waiting Pods", func() {
		member := memberOf(nodes(1, "cpu=8"))
		member.Status.Capacity.Waiting = []v1alpha1.WaitingPods{{Count: 3, Requests: list("cpu=2")}}
		Expect(verdict(member, asking("cpu=1"), reservation(1, "cpu=1"))).To(HavePrefix("1,"))
	})

	It("are counted under a key that never changes, within a bound", func() {
		Expect(fmt.Sprintf("%x", estimator.KeyOf("shop", "web-deployment", "id"))).To(Equal("41d41fe092"))
		counts := map[estimator.Key]estimator.Count{}
		for i := range 20010 {
			counts[estimator.KeyOf("shop", fmt.Sprint(i), "id")] = estimator.Count{Scheduled: 1, Created: 1}
		}
		packed, omitted := estimator.Pack(counts)
		Expect(packed).To(HaveLen(140000))
		Expect(omitted).To(BeEquivalentTo(10))
	})
})

var _ = Describe("Quotas", func() {
	withQuota := func(quota string) *v1alpha1.Member {
		member := memberOf(nodes(1, "cpu=100 memory=100Gi nvidia.com/gpu=100"))
		member.Status.Capacity.Quotas = decode[[]v1alpha1.Quota]("[{namespace: shop, name: team, " + quota + "}]")
		return member
	}
	// neighbour is a workload of another namespace.
	neighbour := func() *estimator.Workload {
		binding := bindingOf("web", template("cpu=1"))
		binding.Namespace, binding.Spec.Resource.Namespace = "neighbour", "neighbour"
		return estimator.Parse(binding, nil)
	}
	const limited = "containers: [{resources: {requests: {cpu: 500m}, limits: {cpu: 2}}}]"

	DescribeTable("limit replicas",
		func(quota string, w *estimator.Workload, want string) {
			Expect(verdict(withQuota(quota), w)).To(HavePrefix(want))
		},
		Entry(nil, "free: {requests.cpu: 2500m}", asking("cpu=1"), "2, then lacks quota for requests.cpu: ResourceQuota shop/team"),
		Entry(nil, "free: {memory: 1Gi}", asking("memory=2Gi"), "0, then lacks quota for memory"),
		Entry(nil, "free: {limits.cpu: 5}", asking("", limited), "2, then lacks quota for limits.cpu"),
		Entry(nil, "free: {requests.nvidia.com/gpu: 3}", asking("nvidia.com/gpu=1"), "3,"),
		Entry(nil, "free: {requests.nvidia.com/gpu: 0}", asking("cpu=1"), "100,"),
		Entry(nil, "free: {pods: 7, count/pods: 4}", asking(""), "4,"),
		Entry(nil, "free: {cpu: 1000}", asking("cpu=1"), "100, then lacks cpu"),
		Entry(nil, "free: {pods: 1}, scopes: [{scopeName: BestEffort, operator: Exists}]", asking(""), "1,"),
		Entry(nil, "free: {pods: 1}, scopes: [{scopeName: BestEffort, operator: Exists}]", asking("cpu=1"), "100,"),
		Entry(nil, "free: {pods: 1}, scopes: [{scopeName: NotBestEffort, operator: Exists}]", asking("cpu=1"), "1,"),
		Entry(nil, "free: {pods: 1}, scopes: [{scopeName: Terminating, operator: Exists}]", asking("cpu=1"), "100,"),
		Entry(nil, "free: {pods: 1}, scopes: [{scopeName: NotTerminating, operator: Exists}]", asking("cpu=1", "activeDeadlineSeconds: 5"), "100,"),
		Entry(nil, "free: {pods: 1}, scopes: [{scopeName: PriorityClass, operator: In, values: [high]}]", asking("cpu=1", "priorityClassName: high"), "1,"),
		Entry(nil, "free: {pods: 1}, scopes: [{scopeName: PriorityClass, operator: In, values: [high]}]", asking("cpu=1"), "100,"),
		Entry(nil, "free: {pods: 1}, scopes: [{scopeName: CrossNamespacePodAffinity, operator: Exists}]", asking("cpu=1"), "100,"),
		Entry(nil, "free: {pods: 4}", setOf("2 cpu=1", "3 cpu=1"), "0, then lacks quota for pods"),
	)

	It("are charged for promised Pods until those exist", func() {
		member := withQuota("free: {cpu: 10}")
		Expect(verdict(member, asking("cpu=1"), reservation(3, "cpu=2"))).To(HavePrefix("4,"))
		member.Status.Capacity.Counted, _ = estimator.Pack(map[estimator.Key]estimator.Count{estimator.KeyOf("shop", "other", "id"): {Created: 2}})
		Expect(verdict(member, asking("cpu=1"), reservation(3, "cpu=2"))).To(HavePrefix("8,"))
	})

	DescribeTable("bound what a namespace's promises take from another",
		func(quota, want string, reservations ...estimator.Reservation) {
			member := withQuota(quota)
			Expect(verdict(member, neighbour(), reservations...)).To(HavePrefix(want))
			slices.Reverse(reservations)
			Expect(verdict(member, neighbour(), reservations...)).To(HavePrefix(want))
		},
		Entry("by Pods", "free: {pods: 2}", "98,", reservation(1000, "cpu=1")),
		Entry("by the tightest limit", "free: {pods: 20, requests.cpu: 7}", "94,", reservation(1000, "cpu=2")),
		Entry("to nothing once it is used up", "free: {pods: 0}", "100,", reservation(1000, "cpu=1")),
		Entry("for all workloads together, the largest first", "free: {pods: 3}", "91,", reservation(1000, "cpu=1"), reservation(2, "cpu=4")),
		Entry("for components", "free: {pods: 2}", "96,", estimator.Reservation{Workload: setOf("500 cpu=1", "500 cpu=2"), Pods: 1000}),
		Entry("to nothing for Pods that lack the requests it demands", "free: {cpu: 2}", "100,", reservation(1000, "")),
		Entry("not at all within the quota", "free: {pods: 20}", "95,", reservation(5, "cpu=1")),
		Entry("not at all outside its scope", "free: {pods: 2}, scopes: [{scopeName: BestEffort, operator: Exists}]", "0,", reservation(1000, "cpu=1")),
	)

	It("leave the Pods that exist, and wait for a Node, their room", func() {
		member := withQuota("free: {pods: 0}")
		member.Status.Capacity.Counted, _ = estimator.Pack(map[estimator.Key]estimator.Count{estimator.KeyOf("shop", "other", "id"): {Scheduled: 1, Created: 4}})
		Expect(verdict(member, neighbour(), reservation(1000, "cpu=1"))).To(HavePrefix("97,"))
	})

	It("let nothing fit where they are not known", func() {
		member := memberOf(nodes(1, "cpu=8"))
		member.Status.Capacity.Omitted.Quotas = []string{"other"}
		expectVerdict(member, asking("cpu=1"), "8, then lacks cpu")
		for _, omitted := range []string{"shop", "*"} {
			member.Status.Capacity.Omitted.Quotas = []string{omitted}
			expectVerdict(member, asking("cpu=1"), "0, then has too coarse a summary to judge the namespace's quotas")
		}
		member.Status.Capacity.QuotaProblem = "forbidden"
		expectVerdict(member, asking("cpu=1"), "0, then could not be checked for quotas: forbidden")
	})
})
