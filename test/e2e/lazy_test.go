package e2e

import (
	"fmt"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
)

var _ = Describe("Lazy activation", func() {
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })

	lazy := func(policy *Policy) *Policy {
		policy.Spec.ActivationPreference = policyv1alpha1.LazyActivation
		return policy
	}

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
