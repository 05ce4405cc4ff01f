package e2e

import (
	"context"
	"fmt"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	configv1alpha1 "github.com/karmada-io/api/config/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var _ = Describe("Replicas that move", func() {
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })
	runs := func(count int32) func(Gomega, *appsv1.Deployment) {
		return func(g Gomega, d *appsv1.Deployment) {
			g.Expect(d.Spec.Replicas).To(HaveValue(Equal(count)))
			hasReady(count)(g, d)
		}
	}
	keeps := func(ctx context.Context, member *Cluster, count int32) {
		GinkgoHelper()
		Consistently(ctx, func(g Gomega) { runs(count)(g, Get[appsv1.Deployment](ctx, g, member, ns, "web")) }).Should(Succeed())
	}
	limitPods := func(ctx context.Context, member *Cluster, most string) *corev1.ResourceQuota {
		GinkgoHelper()
		Await[corev1.Namespace](ctx, member, "", ns)
		member.Make(ctx, &corev1.ResourceQuota{ObjectMeta: named(ns, "pods"), Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse(most)}}})
		return Await(ctx, member, ns, "pods", func(g Gomega, q *corev1.ResourceQuota) { g.Expect(q.Status.Used).NotTo(BeEmpty()) })
	}
	weights := func(first, second int) string {
		return fmt.Sprintf(`placement: {replicaScheduling: {weightPreference: {staticWeightList: [
			{weight: %d, targetCluster: {clusterNames: [member1]}}, {weight: %d, targetCluster: {clusterNames: [member2]}}]}}}`, first, second)
	}
	// autoscale propagates web with an autoscaler, and scales each member's copy as that would.
	autoscale := func(ctx context.Context, counts map[*Cluster]int32) *Policy {
		GinkgoHelper()
		policy := newPolicy(ns, "web", divided(1, 1, 1), deployments, Selector{APIVersion: "autoscaling/v2", Kind: "HorizontalPodAutoscaler"})
		hub.Make(ctx, policy, newDeployment(ns, "web", 3), &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: named(ns, "web"), Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}, MaxReplicas: 20,
		}})
		var total int32
		for member, count := range counts {
			copied := Await(ctx, member, ns, "web", func(g Gomega, d *appsv1.Deployment) {
				g.Expect(d.Labels).To(HaveKey("resourcetemplate.karmada.io/retain-replicas"))
			})
			member.Merge(ctx, copied, `{"spec":{"replicas":%d}}`, count)
			total += count
		}
		Await(ctx, hub, ns, "web", runs(total))
		return policy
	}

	It("leave the old member one by one, as they become ready in the new one", func(ctx SpecContext) {
		limitPods(ctx, m2, "2")
		hub.Kubectl(ctx, "-n", ns, "apply", "-f", "-").Stdin(plannedPolicy("placement: {clusterAffinity: {clusterNames: [member1]}, replicaScheduling: {}}")).OK()
		web := newDeployment(ns, "web", 6)
		hub.Make(ctx, web)
		Await(ctx, hub, ns, "web", hasReady(6))

		edit := plannedPolicy(weights(1, 5))
		Expect(planOf(ctx, edit, "-n", ns).Changes).To(ContainElement(And(
			HaveField("Member", m1.Name), HaveField("ReplicasAfter", HaveValue(BeEquivalentTo(1))), HaveField("Note", ContainSubstring("step by step")))))
		hub.Kubectl(ctx, "-n", ns, "apply", "-f", "-").Stdin(edit).OK()
		Await(ctx, m2, ns, "web", hasReady(2))
		Await(ctx, m1, ns, "web", runs(4))
		keeps(ctx, m1, 4)
		awaitScheduledSaying(ctx, ns, "web-deployment", "member1 goes down to 1")
		Expect(fleet.Navarch(ctx, "explain", "deployment/web", "-n", ns).OK()).To(ContainSubstring("goes down to 1"))
		Expect(planOf(ctx, edit, "-n", ns).Changes).To(BeEmpty())

		By("scaling down in the meantime")
		hub.Merge(ctx, web, `{"spec":{"replicas":2}}`)
		awaitScheduled(ctx, ns, "web", scheduledAs{m2.Name: 2})
		Await(ctx, hub, ns, "web", runs(2))
	})

	It("are taken over in full from a tainted member, whatever the members' autoscalers have made of their shares", func(ctx SpecContext) {
		autoscale(ctx, map[*Cluster]int32{m1: 4, m2: 1, m3: 3})
		DeferCleanup(fleet.Untaint)
		fleet.Navarch(ctx, "taint", m1.Name, "broken:NoExecute").OK()
		AwaitGone[appsv1.Deployment](ctx, m1, ns, "web")
		for _, member := range []*Cluster{m2, m3} {
			runs(4)(Default, Get[appsv1.Deployment](ctx, Default, member, ns, "web"))
		}
		Await(ctx, hub, ns, "web", runs(8))
		keeps(ctx, hub, 8)

		By("leaving the count to the autoscaler again")
		m2.Merge(ctx, newDeployment(ns, "web", 0), `{"spec":{"replicas":2}}`)
		Await(ctx, hub, ns, "web", runs(6))
		keeps(ctx, m2, 2)
	})

	It("follow new weights under an autoscaler, and keep their total", func(ctx SpecContext) {
		policy := autoscale(ctx, map[*Cluster]int32{m1: 4, m2: 1, m3: 1})
		Expect(hub.Get(ctx, client.ObjectKeyFromObject(policy), policy)).To(Succeed())
		policy.Spec.Placement = divided(1, 4, 1)
		Expect(hub.Update(ctx, policy)).To(Succeed())
		Await(ctx, m1, ns, "web", runs(1))
		runs(4)(Default, Get[appsv1.Deployment](ctx, Default, m2, ns, "web"))
		Await(ctx, hub, ns, "web", runs(6))
		keeps(ctx, hub, 6)
	})

	It("do not follow a Lazy policy's change because an autoscaler has changed the total", func(ctx SpecContext) {
		policy := autoscale(ctx, map[*Cluster]int32{m1: 1, m2: 1, m3: 1})
		hub.Merge(ctx, policy, `{"spec":{"activationPreference":"Lazy"}}`)
		m1.Merge(ctx, newDeployment(ns, "web", 0), `{"spec":{"replicas":2}}`)
		Await(ctx, hub, ns, "web", runs(4))

		hub.Merge(ctx, policy, `{"spec":{"placement":{"clusterAffinity":{"clusterNames":["member2"]}}}}`)
		m1.Merge(ctx, newDeployment(ns, "web", 0), `{"spec":{"replicas":3}}`)
		Await(ctx, hub, ns, "web", hasReady(5))
		Consistently(ctx, func(g Gomega) scheduledAs { return shares(Get[Binding](ctx, g, hub, ns, "web-deployment")) }).Should(HaveLen(3))
	})

	It("are ready elsewhere before an unjoin removes them", func(ctx SpecContext) {
		autoscale(ctx, map[*Cluster]int32{m1: 1, m2: 1, m3: 2})
		DeferCleanup(func(ctx SpecContext) {
			if joined, _ := Exists[clusterv1alpha1.Cluster](ctx, hub, "", m3.Name); !joined {
				fleet.Join(ctx, m3)
			}
			fleet.Untaint(ctx)
		})
		quota := limitPods(ctx, m2, "1")
		Expect(fleet.Navarch(ctx, "unjoin", m3.Name, "--dry-run").OK()).To(MatchRegexp(`(?s)To be started in other members first.*Deployment \S+/web`))
		Expect(fleet.Navarch(ctx, "unjoin", m3.Name, "--yes", "--wait=3s").Fails()).To(And(ContainSubstring(ns+"/web"), ContainSubstring("uncordon")))
		keeps(ctx, m3, 2)

		Expect(m2.Delete(ctx, quota)).To(Succeed())
		fleet.Navarch(ctx, "unjoin", m3.Name, "--yes").OK()
		for _, member := range []*Cluster{m1, m2} {
			runs(2)(Default, Get[appsv1.Deployment](ctx, Default, member, ns, "web"))
		}
		Await(ctx, hub, ns, "web", runs(4))
	})
})

var _ = Describe("A divided custom workload", func() {
	It("keeps its shares when the hub comes to prefer another version, and when its rule is deleted", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		crd := newCRD(ns+".example.com", "Gadget")
		gadgets := serveKind(ctx, crd, m1, m2)
		gadget, rule := newCustom(gadgets, ns, "g", "size: 3"), newCustomization(ns, gadgets)
		rule.Spec.Customizations.ReplicaResource = &configv1alpha1.ReplicaResourceRequirement{LuaScript: "function GetReplicas(o) return o.spec.size end"}
		rule.Spec.Customizations.ReplicaRevision = &configv1alpha1.ReplicaRevision{LuaScript: "function ReviseReplica(o, n) o.spec.size = n return o end"}
		hub.Make(ctx, rule, newPolicy(ns, "all", divided(2, 1), gadgets), gadget)
		awaitCustom(ctx, m1, gadget, "spec.size", "2")
		awaitCustom(ctx, m2, gadget, "spec.size", "1")
		has := func(size int) {
			GinkgoHelper()
			Consistently(ctx, func(g Gomega) any { return readCustom(ctx, g, m2, gadget).Object["spec"] }).Should(HaveKeyWithValue("size", BeEquivalentTo(size)))
		}

		for _, c := range []*Cluster{m1, m2, hub} {
			Eventually(ctx, func(g Gomega) {
				live := Get[apiextensionsv1.CustomResourceDefinition](ctx, g, c, "", crd.Name)
				next := live.Spec.Versions[0]
				next.Name, next.Storage = "v2", false
				live.Spec.Versions = append(live.Spec.Versions, next)
				g.Expect(c.Update(ctx, live)).To(Succeed())
			}).Should(Succeed())
		}
		Await(ctx, hub, ns, "g-gadget", func(g Gomega, b *Binding) { g.Expect(b.Spec.Resource.APIVersion).To(HaveSuffix("/v2")) })
		has(1)
		hub.Merge(ctx, gadget, `{"spec":{"size":6}}`)
		awaitCustom(ctx, m2, gadget, "spec.size", "2")

		Expect(hub.Delete(ctx, rule)).To(Succeed())
		awaitEventSaying(ctx, ns, "g", "GetReplicasFailed", "members keep their shares")
		has(2)
	})
})
