package e2e

import (
	"fmt"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

var _ = Describe("Capacity", func() {
	const (
		aggregated = policyv1alpha1.ReplicaDivisionPreferenceAggregated
		dynamic    = policyv1alpha1.ReplicaDivisionPreferenceWeighted
	)
	type placed = map[string]int32
	var p *plot
	BeforeEach(func(ctx SpecContext) { p = newPlot(ctx) })

	unschedulable := HaveField("Status.Conditions", ContainElement(HaveField("Reason", corev1.PodReasonUnschedulable)))
	tainted := func(key string) func(*corev1.Node) {
		return func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}} }
	}

	It("is judged Node by Node, not by a member's totals", func(ctx SpecContext) {
		p.add(ctx, m1, 10, "cpu=8 example.com/fpga=1")
		p.add(ctx, m2, 2, "cpu=16")
		p.add(ctx, m3, 1, "cpu=32 example.com/fpga=2", tainted("reserved"))
		p.awaitReported(ctx)
		hub.Make(ctx, p.policy(aggregated), p.deployment("large", 1, "cpu=12"), p.deployment("pair", 1, "example.com/fpga=2"))
		p.awaitRunning(ctx, "large", placed{"member2": 1})
		p.awaitRefused(ctx, "pair", "1 lacks free example.com/fpga (member1)", "1 has no suitable Node with example.com/fpga (member2)", "1 has its suitable Nodes tainted reserved:NoSchedule")

		hub.Merge(ctx, p.deployment("pair", 1, ""), `{"spec":{"template":{"spec":{"tolerations":[{"key":"reserved"}]}}}}`)
		p.awaitRunning(ctx, "pair", placed{"member3": 1})
	})

	It("is just what the member's scheduler then places", func(ctx SpecContext) {
		busy := p.add(ctx, m1, 2, "cpu=8")
		p.add(ctx, m1, 1, "cpu=64 memory=3Gi")
		p.add(ctx, m1, 1, "cpu=8 pods=1")
		p.add(ctx, m1, 1, "cpu=8", func(n *corev1.Node) { n.Labels["spot"] = "true" })
		control := p.add(ctx, m1, 1, "cpu=5", tainted("node-role.kubernetes.io/control-plane"))
		cordoned := p.add(ctx, m1, 1, "cpu=3", func(n *corev1.Node) { n.Spec.Unschedulable = true })
		m1.Make(ctx, p.pod("theirs", busy.Name, "cpu=3100m"))
		p.awaitReported(ctx, showsFree("cpu", "4900m"))

		// With its sidecar a replica takes 2.5 CPUs. So the open Nodes hold 3, 1, 1 and 1.
		web := p.deployment("web", 7, "cpu=2 memory=2Gi")
		spec := &web.Spec.Template.Spec
		spec.InitContainers = []corev1.Container{{
			Name: "proxy", Image: "proxy:1", RestartPolicy: new(corev1.ContainerRestartPolicyAlways), Resources: corev1.ResourceRequirements{Requests: amountsOf("cpu=500m")},
		}}
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "spot", Operator: corev1.NodeSelectorOpDoesNotExist}}}},
		}}}
		scheduled := func(count int) {
			GinkgoHelper()
			Eventually(ctx, func(g Gomega) {
				g.Expect(shares(Get[Binding](ctx, g, hub, p.ns, "web-deployment"))).To(Equal(placed{"member1": int32(count)}))
				g.Expect(p.pods(ctx, g, m1, client.MatchingLabels{"app": "web"})).To(And(HaveLen(count), HaveEach(HaveField("Spec.NodeName", Not(BeEmpty())))))
			}).Should(Succeed())
		}
		hub.Make(ctx, p.policy(dynamic), web)
		Expect(p.awaitRefused(ctx, "web", "lack").Spec.Clusters).To(BeEmpty())
		hub.Merge(ctx, web, `{"spec":{"replicas":6}}`)
		scheduled(6)

		By("and that has no room for one more either")
		extra := &corev1.Pod{ObjectMeta: named(p.ns, "extra"), Spec: *spec}
		m1.Make(ctx, extra)
		Await(ctx, m1, p.ns, "extra", func(g Gomega, pod *corev1.Pod) { g.Expect(*pod).To(unschedulable) })
		Expect(m1.Delete(ctx, extra)).To(Succeed())

		By("until a Node is uncordoned")
		hub.Merge(ctx, web, `{"spec":{"replicas":7}}`)
		p.awaitRefused(ctx, "web", "lack")
		m1.Merge(ctx, cordoned, `{"spec":{"unschedulable":false}}`)
		scheduled(7)

		By("or a TolerationPolicy will let it past a taint")
		addon := p.deployment("addon", 2, "cpu=2500m")
		addon.Spec.Template.Spec.NodeSelector[corev1.LabelHostname] = control.Name
		hub.Make(ctx, addon)
		p.awaitRefused(ctx, "addon", "tainted node-role.kubernetes.io/control-plane:NoSchedule")
		hub.Make(ctx, &v1alpha1.TolerationPolicy{ObjectMeta: named("", p.ns), Spec: v1alpha1.TolerationSpec{
			ResourceSelectors: []Selector{{APIVersion: "apps/v1", Kind: "Deployment", Namespace: p.ns, Name: "addon"}},
			WellKnown:         []v1alpha1.TaintSet{v1alpha1.ControlPlane}, When: v1alpha1.TaintPresent,
		}})
		p.awaitRunning(ctx, "addon", placed{"member1": 2})
	})

	It("is not oversold to a burst, and goes to those that wait once it is free", func(ctx SpecContext) {
		p.add(ctx, m1, 2, "cpu=8 nvidia.com/gpu=1")
		busy := p.add(ctx, m2, 1, "cpu=8 nvidia.com/gpu=4")
		theirs := p.pod("theirs", busy.Name, "nvidia.com/gpu=2")
		m2.Make(ctx, theirs)
		p.awaitReported(ctx)
		awaitSummary(ctx, m2, showsFree("nvidia.com/gpu", "2"))
		hub.Make(ctx, p.policy(dynamic))
		for i := range 6 {
			hub.Make(ctx, p.deployment(fmt.Sprint("model", i), 1, "nvidia.com/gpu=1"))
		}
		running := func(count int) func(Gomega) {
			return func(g Gomega) {
				var bindings workv1alpha2.ResourceBindingList
				g.Expect(hub.List(ctx, &bindings, client.InNamespace(p.ns))).To(Succeed())
				g.Expect(bindings.Items).To(HaveLen(6))
				var ready int
				for _, binding := range bindings.Items {
					if len(binding.Spec.Clusters) == 0 {
						g.Expect(binding.Status.Conditions).To(haveCondition("Scheduled", metav1.ConditionFalse, HaveField("Message", ContainSubstring("2 lack free nvidia.com/gpu"))))
						continue
					}
					hasReady(1)(g, Get[appsv1.Deployment](ctx, g, hub, p.ns, binding.Spec.Resource.Name))
					ready++
				}
				g.Expect(ready).To(Equal(count))
			}
		}
		Eventually(ctx, running(4)).Should(Succeed())
		Consistently(ctx, running(4)).Should(Succeed())
		Expect(m2.Delete(ctx, theirs)).To(Succeed())
		Eventually(ctx, running(6)).Should(Succeed())
	})

	It("stays booked through a restart, until the Pods have come and gone", func(ctx SpecContext) {
		p.add(ctx, m1, 1, "cpu=8 nvidia.com/gpu=2")
		p.awaitReported(ctx)
		policy, train := p.policy(aggregated), newJob(p.ns, "train")
		policy.Spec.Suspension = &policyv1alpha1.Suspension{Dispatching: new(true)}
		p.confine(&train.Spec.Template.Spec, "nvidia.com/gpu=2")
		hub.Make(ctx, policy, train)
		Await(ctx, hub, p.ns, "train-job", func(g Gomega, b *Binding) { g.Expect(shares(b)).To(HaveKey("member1")) })

		fleet.RestartManager(ctx, func() { hub.Make(ctx, p.deployment("serve", 2, "nvidia.com/gpu=1")) })
		Expect(p.awaitRefused(ctx, "serve", "1 lacks free nvidia.com/gpu").Spec.Clusters).To(BeEmpty())
		awaitSummary(ctx, m1, showsFree("nvidia.com/gpu", "2"))

		hub.Merge(ctx, policy, `{"spec":{"suspension":null}}`)
		p.awaitRunning(ctx, "serve", placed{"member1": 2})
		Expect(p.pods(ctx, Default, m1, client.MatchingLabels{"app": "train"})).To(HaveExactElements(HaveField("Status.Phase", corev1.PodSucceeded)))
	})

	It("of shared GPUs is judged card by card, and a malformed annotation costs only its Node", func(ctx SpecContext) {
		const (
			register  = "volcano.sh/node-vgpu-register"
			shared    = "cpu=8 volcano.sh/vgpu-number=20 volcano.sh/vgpu-memory=32768 volcano.sh/vgpu-cores=200"
			twoCards  = "GPU-a,10,16384,NVIDIA-Tesla T4,true,hami-core:GPU-b,10,16384,NVIDIA-Tesla T4,true,hami-core:"
			malformed = "annotation " + register + `: card 1 has "lots" for memory`
		)
		sharing := func(cards string) func(*corev1.Node) { return func(n *corev1.Node) { n.Annotations[register] = cards } }
		busy := p.add(ctx, m1, 1, shared, sharing(twoCards))
		theirs := p.pod("theirs", busy.Name, "volcano.sh/vgpu-number=2 volcano.sh/vgpu-memory=12288")
		theirs.Annotations = map[string]string{"volcano.sh/vgpu-ids-new": "GPU-a,NVIDIA,12288,0:GPU-b,NVIDIA,12288,0:"}
		m1.Make(ctx, theirs)
		broken := p.add(ctx, m2, 1, shared, sharing("GPU-a,10,lots,NVIDIA-Tesla T4,true,hami-core:"))
		p.awaitReported(ctx)
		awaitSummary(ctx, m1, showsFree("volcano.sh/vgpu-memory", "20480"))

		hub.Make(ctx, p.policy(aggregated), p.deployment("model", 1, "volcano.sh/vgpu-number=1 volcano.sh/vgpu-memory=6144"))
		p.awaitRefused(ctx, "model", "0 of 3 members fit", "1 lacks free volcano.sh/vgpu-memory (member1)", "Node "+broken.Name+": "+malformed)
		p.awaitWarning(ctx, "model", "ScheduleBindingFailed", malformed)

		By("while the member's other Nodes go on")
		p.add(ctx, m2, 1, shared, sharing(twoCards))
		Expect(p.awaitRunning(ctx, "model", placed{"member2": 1}).Status.Conditions).To(
			haveCondition("Scheduled", metav1.ConditionTrue, HaveField("Message", ContainSubstring(malformed))))
		p.awaitWarning(ctx, "model", "FitCheckFailed", malformed)
	})

	It("is limited by the namespace's quota in each member", func(ctx SpecContext) {
		p.add(ctx, m1, 1, "cpu=64")
		p.add(ctx, m2, 1, "cpu=2")
		quota := &corev1.ResourceQuota{ObjectMeta: named(p.ns, "team"), Spec: corev1.ResourceQuotaSpec{Hard: amountsOf("limits.cpu=7")}}
		m1.Make(ctx, quota)
		Await(ctx, m1, p.ns, "team", func(g Gomega, q *corev1.ResourceQuota) { g.Expect(q.Status.Used).NotTo(BeEmpty()) })
		p.awaitReported(ctx)
		awaitSummary(ctx, m1, func(g Gomega, c *v1alpha1.Capacity) {
			g.Expect(c.Quotas).To(ContainElement(HaveField("Namespace", p.ns)))
		})

		web := p.deployment("web", 5, "cpu=2")
		web.Spec.Template.Spec.Containers[0].Resources.Requests = amountsOf("cpu=1")
		hub.Make(ctx, p.policy(dynamic), web)
		p.awaitRunning(ctx, "web", placed{"member1": 3, "member2": 2})
		hub.Merge(ctx, web, `{"spec":{"replicas":6}}`)
		p.awaitRefused(ctx, "web", "1 lacks quota for limits.cpu (member1)")
		m1.Merge(ctx, quota, `{"spec":{"hard":{"limits.cpu":"8"}}}`)
		p.awaitRunning(ctx, "web", placed{"member1": 4, "member2": 2})
	})

	It("is not guessed at in a member whose Pods or quotas may not be read", func(ctx SpecContext) {
		p.add(ctx, m1, 1, "cpu=8")
		role := Get[rbacv1.ClusterRole](ctx, Default, m1, "", "navarch:karmada-cluster:member1")
		restore := func(ctx SpecContext) {
			now := Get[rbacv1.ClusterRole](ctx, Default, m1, "", role.Name)
			now.Rules = role.Rules
			Expect(m1.Update(ctx, now)).To(Succeed())
			awaitSummary(ctx, m1, func(g Gomega, c *v1alpha1.Capacity) { g.Expect(c.Problem + c.QuotaProblem).To(BeEmpty()) })
		}
		DeferCleanup(restore)
		allow := func(resources string) {
			m1.Merge(ctx, role.DeepCopy(), `{"rules":[{"verbs":["get"],"nonResourceURLs":["*"]},
				{"verbs":["*"],"apiGroups":["","apps"],"resources":["namespaces","deployments",%s]}]}`, resources)
		}
		fleet.RestartManager(ctx, func() { allow(`"nodes"`) })
		awaitSummary(ctx, m1, func(g Gomega, c *v1alpha1.Capacity) { g.Expect(c.Problem).NotTo(BeEmpty()) })
		hub.Make(ctx, p.policy(dynamic), p.deployment("web", 1, "cpu=1"))
		p.awaitRefused(ctx, "web", "could not be checked for room: Navarch may not list and watch pods")
		allow(`"nodes","pods"`)
		p.awaitRefused(ctx, "web", "could not be checked for quotas: Navarch may not list and watch resourcequotas")
		restore(ctx)
		p.awaitRunning(ctx, "web", placed{"member1": 1})
	})

	It("that turns out not to be there has its replicas moved, once", func(ctx SpecContext) {
		p.add(ctx, m1, 1, "cpu=64")
		p.add(ctx, m2, 4, "cpu=1")
		p.awaitReported(ctx)
		// A summary does not show host ports, so member1 seems to hold all three.
		web := p.deployment("web", 3, "cpu=1")
		web.Spec.Template.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
		hub.Make(ctx, p.policy(aggregated), web)
		var waiting []corev1.Pod
		Eventually(ctx, func(g Gomega) {
			waiting = p.pods(ctx, g, m1, client.MatchingFields{"spec.nodeName": ""})
			g.Expect(waiting).To(And(HaveLen(2), HaveEach(unschedulable)))
		}).Should(Succeed())
		share := func(g Gomega) placed { return shares(Get[Binding](ctx, g, hub, p.ns, "web-deployment")) }
		Consistently(ctx, share).Should(Equal(placed{"member1": 3}))

		By("after five minutes")
		patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"PodScheduled","lastTransitionTime":%q}]}}`, time.Now().Add(-6*time.Minute).UTC().Format(time.RFC3339))
		for i := range waiting {
			Expect(m1.Status().Patch(ctx, &waiting[i], client.RawPatch(types.StrategicMergePatchType, patch))).To(Succeed())
		}
		p.awaitRunning(ctx, "web", placed{"member1": 1, "member2": 2})
		awaitSummary(ctx, m1, func(g Gomega, c *v1alpha1.Capacity) {
			g.Expect(c.Stuck).To(ContainElement(And(HaveField("Namespace", p.ns), HaveField("MovedAt", Not(BeNil())))))
		})
		Expect(share(Default)).To(Equal(placed{"member1": 1, "member2": 2}))

		By("and gets no more, though it shows the same room")
		hub.Merge(ctx, web, `{"spec":{"replicas":4}}`)
		p.awaitRunning(ctx, "web", placed{"member1": 1, "member2": 3})
	})

	It("costs the hub few writes while Pods churn, and none once they stop", func(ctx SpecContext) {
		node := p.add(ctx, m1, 1, "cpu=1000 pods=1000")
		p.awaitReported(ctx)
		changes, err := hub.Watch(ctx, &v1alpha1.MemberList{}, client.InNamespace("karmada-es-member1"))
		Expect(err).NotTo(HaveOccurred())
		defer changes.Stop()
		Eventually(ctx, changes.ResultChan()).Should(Receive())

		start := time.Now()
		for i := range 50 {
			m1.Make(ctx, p.pod(fmt.Sprint("churn", i), node.Name, "cpu=1"))
		}
		last := awaitSummary(ctx, m1, showsFree("cpu", "950")).ResourceVersion
		// The harness's period is a second, and a burst is five.
		allowed, writes := 5+int(time.Since(start)/time.Second)+1, 0
		for change := range changes.ResultChan() {
			if writes++; change.Object.(*v1alpha1.Member).ResourceVersion == last {
				break
			}
		}
		Expect(writes).To(BeNumerically("<=", allowed))
		Eventually(ctx, func(g Gomega) { g.Consistently(ctx, changes.ResultChan()).ShouldNot(Receive()) }).Should(Succeed())
	})
})
