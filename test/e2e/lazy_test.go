package e2e

import (
	"context"
	"fmt"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

var _ = Describe("Lazy activation", func() {
	const moveTo = `{"spec":{"placement":{"clusterAffinity":{"clusterNames":[%q]}}}}`
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })

	lazy := func(policy *Policy) *Policy {
		policy.Spec.ActivationPreference = policyv1alpha1.LazyActivation
		return policy
	}
	awaitMark := func(ctx context.Context, name, policy string) {
		GinkgoHelper()
		Await(ctx, hub, ns, name, func(g Gomega, c *corev1.ConfigMap) { g.Expect(claimant(c)).To(Equal(policy)) })
	}
	staysIn := func(ctx context.Context, name string, member *Cluster) {
		GinkgoHelper()
		Consistently(ctx, func(g Gomega) []string { return configMapHolders(ctx, g, ns, name) }).Should(ConsistOf(member.Name))
	}

	It("holds a new policy and its edits back until a user edits the template, or Lazy is removed", func(ctx SpecContext) {
		older, policy := newConfigMap(ns, "older", "1"), lazy(newPolicy(ns, "lazy", on(m1), configMaps))
		hub.Make(ctx, older, policy, newConfigMap(ns, "newer", "1"))
		awaitClaim(ctx, ns, "newer", "lazy", m1)
		awaitMark(ctx, "older", "lazy")
		hub.Merge(ctx, older, `{"metadata":{"labels":{"note.karmada.io/x":"not-an-edit"}}}`)
		staysUnbound(ctx, older)

		hub.Merge(ctx, policy, moveTo, m2.Name)
		hub.Merge(ctx, older, `{"data":{"key":"2"}}`)
		awaitClaim(ctx, ns, "older", "lazy", m2)
		Expect(Get[corev1.ConfigMap](ctx, Default, hub, ns, "older").Annotations).NotTo(HaveKey("navarch.io/lazy-hold"))
		staysIn(ctx, "newer", m1)

		hub.Merge(ctx, policy, `{"spec":{"activationPreference":null}}`)
		awaitClaim(ctx, ns, "newer", "lazy", m2)
	})

	It("takes a Deployment over without moving it, though the marks raise its generation and status comes in", func(ctx SpecContext) {
		web := newDeployment(ns, "web", 1)
		hub.Make(ctx, newPolicy(ns, "eager", on(m1), deployments), web)
		Await(ctx, hub, ns, "web", hasReady(1))

		hub.Make(ctx, lazy(withPriority(1, policyv1alpha1.PreemptAlways, newPolicy(ns, "lazy", on(m2), Selector{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}))))
		Await(ctx, hub, ns, "web", func(g Gomega, d *appsv1.Deployment) { g.Expect(claimant(d)).To(Equal("lazy")) })
		hub.Kubectl(ctx, "-n", ns, "rollout", "status", "deployment/web", "--timeout=30s").OK()
		Consistently(ctx, func(g Gomega) map[string]int32 { return shares(Get[Binding](ctx, g, hub, ns, "web-deployment")) }).Should(Equal(map[string]int32{m1.Name: 1}))

		hub.Kubectl(ctx, "-n", ns, "scale", "deployment/web", "--replicas=2").OK()
		Await(ctx, m2, ns, "web", hasReady(2))
		AwaitGone[appsv1.Deployment](ctx, m1, ns, "web")
	})

	It("does not count an edit made before the policy came", func(ctx SpecContext) {
		template, old := newConfigMap(ns, "a", "1"), newPolicy(ns, "old", on(m1), configMaps)
		hub.Make(ctx, old, template)
		awaitClaim(ctx, ns, "a", "old", m1)
		Expect(hub.Delete(ctx, old)).To(Succeed())
		awaitClaim(ctx, ns, "a", "", m1)
		hub.Merge(ctx, template, `{"data":{"key":"2"}}`)

		hub.Make(ctx, lazy(newPolicy(ns, "lazy", on(m2), configMaps)))
		awaitMark(ctx, "a", "lazy")
		staysIn(ctx, "a", m1)
		hub.Merge(ctx, template, `{"data":{"key":"3"}}`)
		awaitClaim(ctx, ns, "a", "lazy", m2)
	})

	It("activates nothing at a restart, and misses no edit made while the manager was down", func(ctx SpecContext) {
		held, heldThenEdited := teamConfigMap(ns, "held", "a"), teamConfigMap(ns, "held-edited", "a")
		edited, policy := teamConfigMap(ns, "edited", "a"), lazy(newPolicy(ns, "lazy", on(m1), configMapsOfTeam("a")))
		hub.Make(ctx, held, heldThenEdited, policy, teamConfigMap(ns, "settled", "a"), edited)
		awaitClaim(ctx, ns, "settled", "lazy", m1)
		awaitClaim(ctx, ns, "edited", "lazy", m1)
		awaitMark(ctx, "held", "lazy")
		awaitMark(ctx, "held-edited", "lazy")
		hub.Merge(ctx, policy, moveTo, m2.Name)

		before := teamConfigMap(ns, "before", "b")
		fleet.RestartManager(ctx, func() {
			hub.Merge(ctx, edited, `{"data":{"key":"2"}}`)
			hub.Merge(ctx, heldThenEdited, `{"data":{"key":"2"}}`)
			hub.Make(ctx, before, lazy(newPolicy(ns, "unseen", on(m3), configMapsOfTeam("b"))), teamConfigMap(ns, "after", "b"))
		})
		awaitClaim(ctx, ns, "edited", "lazy", m2)
		awaitClaim(ctx, ns, "held-edited", "lazy", m2)
		awaitClaim(ctx, ns, "after", "unseen", m3)
		awaitMark(ctx, "before", "unseen")
		staysUnbound(ctx, held, before)
		awaitClaim(ctx, ns, "settled", "lazy", m1)
	})

	It("applies a policy to the template that follows it in one kubectl apply", func(ctx SpecContext) {
		for round, member := range []*Cluster{m1, m2, m3, m1} {
			hub.Kubectl(ctx, "-n", ns, "apply", "-f", "-").Stdin(fmt.Sprintf(`
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: lazy}
spec:
  activationPreference: Lazy
  resourceSelectors: [{apiVersion: v1, kind: ConfigMap}]
  placement: {clusterAffinity: {clusterNames: [%s]}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data: {key: "%d"}
`, member.Name, round)).OK()
			awaitClaim(ctx, ns, "a", "lazy", member)
		}
	})
})
