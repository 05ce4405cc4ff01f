package estimator_test

import (
	"fmt"
	"math"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator/nodesummary"
)

const (
	twoCards = "a,10,16384,NVIDIA-Tesla T4,true,hami-core:b,10,16384,NVIDIA-Tesla T4,true,hami-core:"
	vmem     = "volcano.sh/vgpu-memory="
)

func verdict(member *v1alpha1.Member, w *estimator.Workload, reservations ...estimator.Reservation) string {
	result := estimator.NewMember(member).With(reservations).Estimate(w)
	return fmt.Sprint(result.Replicas, ", then ", result)
}

func expectVerdict(member *v1alpha1.Member, w *estimator.Workload, want string) {
	Expect(verdict(member, w)).To(Equal(want))
}

var _ = Describe("Estimate", func() {
	DescribeTable("counts Node by Node", expectVerdict,
		Entry("many small Nodes hold no large replica", memberOf(nodes(10, "cpu=8")), asking("cpu=12"), "0, then lacks cpu"),
		Entry("a few large ones do", memberOf(nodes(2, "cpu=16")), asking("cpu=12"), "2, then lacks cpu"),
		Entry("less what Pods take", memberOf(nodes(1, "cpu=8", using("cpu=6500m")), nodes(1, "cpu=8", using("cpu=9"))), asking("cpu=500m"), "3, then lacks cpu"),
		Entry("each resource on the same Node", memberOf(nodes(1, "cpu=8 memory=1Gi"), nodes(2, "cpu=1 memory=8Gi")), asking("cpu=2 memory=2Gi"), "0, then lacks cpu"),
		Entry("the scarcest resource", memberOf(nodes(2, "cpu=8 memory=3Gi")), asking("cpu=1 memory=1Gi"), "6, then lacks memory"),
		Entry("Pod slots", memberOf(nodes(2, "cpu=8", using("pods=100"))), asking(""), "20, then lacks pods"),
		Entry("extended resources", memberOf(nodes(2, "cpu=8 nvidia.com/gpu=3"), nodes(5, "cpu=8")), asking("cpu=1 nvidia.com/gpu=2"), "2, then lacks free nvidia.com/gpu"),
		Entry("which are named first", memberOf(nodes(1, "cpu=1 nvidia.com/gpu=1")), asking("cpu=2 nvidia.com/gpu=2"), "0, then lacks free nvidia.com/gpu"),
		Entry("one that no Node offers", memberOf(nodes(2, "cpu=8")), asking("nvidia.com/gpu=1"), "0, then has no suitable Node with nvidia.com/gpu"),
		Entry("one that is all in use", memberOf(nodes(2, "cpu=8"), nodes(1, "cpu=8 nvidia.com/gpu=2", using("nvidia.com/gpu=2"))), asking("nvidia.com/gpu=1"), "0, then lacks free nvidia.com/gpu"),
		Entry("a request of nothing", memberOf(nodes(1, "cpu=8")), asking("cpu=4 nvidia.com/gpu=0"), "2, then lacks cpu"),
		Entry("to the byte", memberOf(nodes(1, "memory=49Ti"), nodes(1, "memory=49Ti", using("memory=1"))), asking("memory=7Ti"), "13, then lacks memory"),
		Entry("amounts beyond 64 bits", memberOf(nodes(1, "cpu=8")), asking("cpu=1e30"), "0, then lacks cpu"),
		Entry("counts beyond 32", memberOf(nodes(3, "pods=1e15")), asking(""), fmt.Sprint(math.MaxInt32, ", then lacks pods")),
		Entry("no Nodes", memberOf(), asking(""), "0, then has no Nodes"),
		Entry("none to be had", &v1alpha1.Member{Status: v1alpha1.MemberStatus{Capacity: &v1alpha1.Capacity{Problem: "forbidden"}}}, asking(""),
			"0, then could not be checked for room: forbidden"),
		Entry("no summary", &v1alpha1.Member{}, asking(""), "0, then has not reported its capacity"),
	)

	labelled := func() *v1alpha1.Member {
		return memberOf(nodes(1, "cpu=1", label("disk", "ssd"), label("gen", "3")), nodes(2, "cpu=1", label("disk", "hdd"), label("gen", "7")), nodes(4, "cpu=1"))
	}
	DescribeTable("follows node selectors and affinity",
		func(spec, want string) { Expect(verdict(labelled(), asking("cpu=1", spec))).To(HavePrefix(want)) },
		Entry(nil, "nodeSelector: {disk: hdd}", "2,"),
		Entry(nil, "nodeSelector: {disk: nvme}", "0, then has no Node that matches disk=nvme"),
		Entry(nil, "nodeSelector: {kubernetes.io/hostname: n5}", "1,"),
		Entry(nil, "nodeSelector: {kubernetes.io/hostname: n9}", "0, then has no Node that matches kubernetes.io/hostname=n9"),
		Entry(nil, "nodeName: n2", "1,"),
		Entry(nil, affinity("{matchExpressions: [{key: disk, operator: NotIn, values: [ssd]}]}"), "6,"),
		Entry(nil, affinity("{matchExpressions: [{key: gen, operator: Gt, values: ['3']}]}"), "2,"),
		Entry(nil, affinity("{matchExpressions: [{key: gen, operator: Lt, values: ['5']}]}, {matchExpressions: [{key: disk, operator: DoesNotExist}]}"), "5,"),
		Entry(nil, affinity("{matchFields: [{key: metadata.name, operator: NotIn, values: [n4]}]}"), "6,"),
		Entry(nil, affinity("{}"), "0, then has no Node that matches the node affinity"),
		Entry(nil, affinity("{matchExpressions: [{key: gen, operator: Gt, values: [old]}]}"), "0, then could not be checked for this workload: the node affinity is invalid"),
	)

	const everything = "tolerations: [{operator: Exists}]"
	DescribeTable("keeps off closed Nodes", expectVerdict,
		Entry("tainted", memberOf(nodes(1, "cpu=2", tainted("db", "NoExecute"))), asking("cpu=1"), "0, then has its suitable Nodes tainted db:NoExecute"),
		Entry("tolerated", memberOf(nodes(1, "cpu=2", tainted("db", "NoExecute"))), asking("cpu=1", "tolerations: [{key: db}]"), "2, then lacks cpu"),
		Entry("only a preference", memberOf(nodes(1, "cpu=2", tainted("db", "PreferNoSchedule"))), asking("cpu=1"), "2, then lacks cpu"),
		Entry("cordoned", memberOf(nodes(1, "cpu=2", cordoned)), asking("cpu=1"), "0, then has its suitable Nodes cordoned"),
		Entry("not Ready, and not yet tainted", memberOf(nodes(1, "cpu=2", ready("False"), tainted("a", "NoSchedule"))), asking("cpu=1"), "0, then has no suitable Node that is Ready"),
		Entry("not Ready, for what makes it so", memberOf(nodes(1, "cpu=2", ready("False"), tainted(corev1.TaintNodeNotReady, "NoExecute"))),
			asking("cpu=1", "tolerations: [{key: node.kubernetes.io/not-ready, effect: NoSchedule}]"), "2, then lacks cpu"),
		Entry("silent, whatever is tolerated", memberOf(nodes(1, "cpu=2", ready("Unknown"))), asking("cpu=1", everything), "0, then has no suitable Node that is Ready"),
		Entry("the only ones with a GPU", memberOf(nodes(1, "nvidia.com/gpu=1", tainted("gpu", "NoSchedule")), nodes(9, "cpu=1")), asking("nvidia.com/gpu=1"),
			"0, then has its suitable Nodes tainted gpu:NoSchedule"),
		Entry("beside full ones", memberOf(nodes(3, "cpu=2", tainted("control", "NoSchedule")), nodes(1, "cpu=2", using("cpu=2"))), asking("cpu=1"), "0, then lacks cpu"),
	)

	DescribeTable("allows for what a TolerationPolicy will add",
		func(policy, want string) {
			member := memberOf(nodes(1, "cpu=2", tainted("node-role.kubernetes.io/control-plane", "NoSchedule")))
			member.Spec.Tolerations = []v1alpha1.MemberToleration{{Spec: decode[v1alpha1.TolerationSpec]("{" + policy + "}")}}
			Expect(verdict(member, asking("cpu=1"))).To(HavePrefix(want))
		},
		Entry(nil, "wellKnown: [ControlPlane], when: TaintPresent, resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]", "2,"),
		Entry(nil, "wellKnown: [ControlPlane], resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, labelSelector: {matchLabels: {app: web}}}]", "2,"),
		Entry(nil, "wellKnown: [ControlPlane], resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, labelSelector: {matchLabels: {app: db}}}]", "0,"),
		Entry(nil, "wellKnown: [ControlPlane], resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, namespace: other}]", "0,"),
		Entry(nil, "wellKnown: [Pressure], resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]", "0,"),
	)

	choosing := func(key, value string) *estimator.Workload {
		made := template(vmem + "16384")
		made.Annotations = map[string]string{key: value}
		return estimator.Parse(bindingOf("web", made), nil)
	}
	DescribeTable("fits shared GPUs card by card", expectVerdict,
		Entry("4 GiB on each of two is not 6", memberOf(nodes(1, "", sharing(twoCards, "a,NVIDIA,12288,0:;b,NVIDIA,12288,0:"))), asking(vmem+"6144"), "0, then lacks free volcano.sh/vgpu-memory"),
		Entry("but holds two containers of 4", memberOf(nodes(1, "", sharing(twoCards, "a,NVIDIA,12288,0:;b,NVIDIA,12288,0:"))), asking(vmem+"4096|"+vmem+"4096"), "1, then lacks free volcano.sh/vgpu-memory"),
		Entry("a percentage, which no Node offers", memberOf(nodes(2, "", sharing(twoCards))), asking("volcano.sh/vgpu-memory-percentage=50"), "8, then lacks free volcano.sh/vgpu-memory"),
		Entry("no cards", memberOf(nodes(1, vmem+"32768")), asking(vmem+"1"), "0, then has no suitable Node with volcano.sh/vgpu-number"),
		Entry("by type", memberOf(nodes(1, "", sharing(twoCards))), choosing("nvidia.com/use-gputype", "A100"), "0, then lacks a GPU of the type or ID asked for"),
		Entry("by ID", memberOf(nodes(3, "", sharing(twoCards))), choosing("volcano.sh/vgpu-nouse-gpuuuid", "a"), "3, then lacks free volcano.sh/vgpu-memory"),
		Entry("by ID among too many", memberOf(nodes(200, "", sharing(twoCards))), choosing("volcano.sh/vgpu-use-gpuuuid", "a"), "0, then has too coarse a summary to judge GPUs by ID"),
		Entry("a malformed annotation rejects the member", memberOf(nodes(1, "", sharing("a,10")), nodes(2, "cpu=8")), asking(vmem+"1"),
			"0, then could not be checked for shared GPUs: Node n1: annotation volcano.sh/node-vgpu-register: card 1 has 2 of the 6 fields id,slots,memory,type,healthy,mode"),
		Entry("or only its Node", memberOf(nodes(1, "", sharing(twoCards, "a,NVIDIA,much,0:")), nodes(1, "", sharing(twoCards))), asking(vmem+"16384"),
			`2, then lacks free volcano.sh/vgpu-memory; left out Node n1: Pod shop/holder0: annotation volcano.sh/vgpu-ids-new: card 1 has "much" for memory, not a whole number`),
		Entry("and only for workloads that want a card", memberOf(nodes(1, "cpu=2", sharing("a,10"))), asking("cpu=1"), "2, then lacks cpu"),
	)

	It("rejects a damaged annotation of the binding", func() {
		binding := bindingOf("web", template(""))
		binding.Annotations[v1alpha1.PodDetailsAnnotation] = `{"gpu":{"asks":[{"cards":0}]}}`
		Expect(verdict(memberOf(nodes(1, "", sharing(twoCards))), estimator.Parse(binding, nil))).To(HaveSuffix("navarch.io/pod-details: its GPU amounts are out of range"))
	})

	Describe("errs towards not fitting, and says so", func() {
		It("where labels were lost", func() {
			member := memberOf(nodes(300, "cpu=1", numbered("rack"), label("disk", "ssd")))
			expectVerdict(member, asking("cpu=1", "nodeSelector: {disk: ssd}"), "300, then lacks cpu")
			expectVerdict(member, asking("cpu=1", "nodeSelector: {rack: '7'}"), "0, then has too coarse a summary to judge rack=7")
			expectVerdict(member, asking("cpu=1", affinity("{matchExpressions: [{key: rack, operator: DoesNotExist}]}")), "0, then has too coarse a summary to judge rack DoesNotExist")
			expectVerdict(member, asking("cpu=1", "nodeName: n7"), "0, then has too coarse a summary to judge metadata.name=n7")
			expectVerdict(member, asking("cpu=2", "nodeSelector: {rack: '7'}"), "0, then lacks cpu")
		})

		It("where Nodes were merged", func() {
			var taken int64
			member := memberOf(nodes(1000, "cpu=10", func(n *nodesummary.Node) { n.Used["cpu"], taken = taken, taken+10 }))
			expectVerdict(member, asking("cpu=10"), "0, then has too coarse a summary to judge cpu")
			expectVerdict(member, asking("cpu=11"), "0, then lacks cpu")
			Expect(estimator.NewMember(member).Estimate(asking("cpu=1"))).To(And(HaveField("Replicas", BeNumerically("~", 4460, 40)), HaveField("Rough", true)))
		})

		It("where Nodes or resources were left out", func() {
			var count int
			member := memberOf(nodes(40, "cpu=1", func(n *nodesummary.Node) { count++; tainted(fmt.Sprint("t", count), "NoSchedule")(n) }))
			expectVerdict(member, asking("cpu=1", "tolerations: [{key: t9}]"), "0, then has too coarse a summary to judge all Nodes")
			var many string
			for i := range 30 {
				many += fmt.Sprintf(" example.com/r%02d=1", i)
			}
			expectVerdict(memberOf(nodes(1, many)), asking("example.com/r29=1"), "0, then has too coarse a summary to judge example.com/r29")
		})
	})

	DescribeTable("fits components as a whole, in whichever order they start", expectVerdict,
		Entry("together on one Node", memberOf(nodes(1, "cpu=7")), setOf("1 cpu=1", "3 cpu=2"), "1, then lacks room for another set"),
		Entry("each alone but not together", memberOf(nodes(1, "cpu=6")), setOf("1 cpu=1", "3 cpu=2"), "0, then lacks cpu: for its component c1"),
		Entry("the small ones may spoil both Nodes", memberOf(nodes(2, "cpu=4")), setOf("1 cpu=4", "2 cpu=2"), "0, then lacks cpu: for its component c1"),
		Entry("one has no GPU", memberOf(nodes(2, "cpu=4")), setOf("1 cpu=1", "1 nvidia.com/gpu=1"), "0, then has no suitable Node with nvidia.com/gpu: for its component c2"),
		Entry("which is scaled to zero", memberOf(nodes(2, "cpu=4")), setOf("1 cpu=1", "0 nvidia.com/gpu=1"), "1, then lacks room for another set"),
	)

	It("refuses a member in which the workload is stuck, and counts its replicas once", func() {
		object := memberOf(nodes(1, "cpu=8"))
		object.Status.Capacity.Stuck = []v1alpha1.StuckWorkload{{Namespace: "shop", Name: "web", ID: "id", Keep: 3, Cause: "no port"}}
		member, web := estimator.NewMember(object), asking("cpu=1")
		expectVerdict(object, web, "0, then has replicas that stay unschedulable: no port")
		Expect([]int32{member.Stuck(web, 5), member.Stuck(web, 3), member.Stuck(web, 1)}).To(HaveExactElements(int32(2), BeZero(), BeZero()))
		Expect(member.Stuck(reservation(5, "cpu=1").Workload, 5)).To(BeZero())

		By("and still refuses it once they have been moved")
		object.Status.Capacity.Stuck[0].MovedAt = new(metav1.Now())
		expectVerdict(object, web, "0, then has replicas that stay unschedulable: no port")
		Expect(estimator.NewMember(object).Stuck(web, 5)).To(BeZero())
	})

	It("reads well of several members, and allocates nothing", func() {
		member, w := estimator.NewMember(memberOf(nodes(2, "cpu=8", label("a", "b")))).With([]estimator.Reservation{reservation(1, "cpu=1")}), asking("cpu=1", "nodeSelector: {a: b}")
		Expect(member.Estimate(asking("nvidia.com/gpu=1")).Phrase(9)).To(Equal("have no suitable Node with nvidia.com/gpu"))
		Expect(testing.AllocsPerRun(10, func() { member.Estimate(w) })).To(BeZero())
	})
})
