package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
)

var _ = Describe("Autoscalers in members", func() {
	const retain = "resourcetemplate.karmada.io/retain-replicas"
	autoscalers := Selector{APIVersion: "autoscaling/v2", Kind: "HorizontalPodAutoscaler"}
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })
	scaling := func(name string, least int32) *autoscalingv2.HorizontalPodAutoscaler {
		return &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: named(ns, name), Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: name}, MinReplicas: &least, MaxReplicas: 9,
		}}
	}
	retained := func(g Gomega, d *appsv1.Deployment) { g.Expect(d.Labels).To(HaveKeyWithValue(retain, "true")) }
	wants := func(count int32) func(Gomega, *appsv1.Deployment) {
		return func(g Gomega, d *appsv1.Deployment) { g.Expect(d.Spec.Replicas).To(HaveValue(Equal(count))) }
	}

	It("have the replicas to themselves, and the hub shows their total", func(ctx SpecContext) {
		// With no metrics, a member's autoscaler still scales up to its minimum.
		web, autoscaler := newDeployment(ns, "web", 6), scaling("web", 2)
		hub.Make(ctx, newPolicy(ns, "split", divided(1, 5), deployments, autoscalers), web, autoscaler)
		Await(ctx, hub, ns, "web", retained)
		small := Await(ctx, m1, ns, "web", retained, wants(2))
		Await(ctx, hub, ns, "web", wants(7), hasReady(7))

		By("resetting no member when a replacement of the template takes the label off")
		hub.Merge(ctx, web, `{"metadata":{"labels":{%q:null},"annotations":{"navarch.io/autoscaled-by":null}}}`, retain)
		Await(ctx, hub, ns, "web", retained)
		Consistently(ctx, func(g Gomega) { wants(5)(g, Get[appsv1.Deployment](ctx, g, m2, ns, "web")) }).Should(Succeed())

		By("keeping a member whose share of the new total would be none, also through a rollout")
		hub.Merge(ctx, autoscaler, `{"spec":{"minReplicas":1}}`)
		for _, member := range []*Cluster{m1, m2} {
			Await(ctx, member, ns, "web", func(g Gomega, a *autoscalingv2.HorizontalPodAutoscaler) {
				g.Expect(a.Spec.MinReplicas).To(HaveValue(BeEquivalentTo(1)))
			})
			member.Merge(ctx, newDeployment(ns, "web", 0), `{"spec":{"replicas":1}}`)
		}
		Await(ctx, hub, ns, "web", wants(2), hasReady(2))
		setImage(ctx, hub, web, "app:2")
		hub.Kubectl(ctx, "-n", ns, "rollout", "status", "deployment/web", "--timeout=40s").OK()
		Consistently(ctx, func(g Gomega) {
			g.Expect(Get[appsv1.Deployment](ctx, g, hub, ns, "web").Generation).To(Equal(web.Generation))
			g.Expect(Get[appsv1.Deployment](ctx, g, m1, ns, "web")).To(And(HaveField("UID", small.UID), HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(1)))))
		}).Should(Succeed())

		By("giving them back to the hub when the autoscaler goes, even while the manager is down")
		fleet.RestartManager(ctx, func() { Expect(hub.Delete(ctx, autoscaler)).To(Succeed()) })
		Await(ctx, hub, ns, "web", func(g Gomega, d *appsv1.Deployment) { g.Expect(d.Labels).NotTo(HaveKey(retain)) })
		hub.Merge(ctx, web, `{"spec":{"replicas":6}}`)
		Await(ctx, m2, ns, "web", wants(5))
	})

	It("mark only the targets of those that are propagated, and never take a user's own label off", func(ctx SpecContext) {
		own, ownScaler, moved := newDeployment(ns, "own", 1), scaling("own", 1), scaling("first", 1)
		own.Labels = map[string]string{retain: "true"}
		sent := func(name string) Selector {
			return Selector{APIVersion: autoscalers.APIVersion, Kind: autoscalers.Kind, Name: name}
		}
		hub.Make(ctx, scaling("unsent", 1), newDeployment(ns, "unsent", 1), own, ownScaler, moved, newPolicy(ns, "one", on(m1), deployments, sent("own"), sent("first")))
		Await[Binding](ctx, hub, ns, "first-horizontalpodautoscaler")
		hub.Make(ctx, newDeployment(ns, "first", 1), newDeployment(ns, "second", 1))
		Await(ctx, hub, ns, "first", retained)

		Expect(hub.Delete(ctx, ownScaler)).To(Succeed())
		hub.Merge(ctx, moved, `{"spec":{"scaleTargetRef":{"name":"second"}}}`)
		Await(ctx, hub, ns, "second", retained)
		Await(ctx, hub, ns, "first", func(g Gomega, d *appsv1.Deployment) { g.Expect(d.Labels).NotTo(HaveKey(retain)) })
		retained(Default, Get[appsv1.Deployment](ctx, Default, hub, ns, "own"))
		Expect(Get[appsv1.Deployment](ctx, Default, hub, ns, "unsent").Labels).NotTo(HaveKey(retain))
	})
})
