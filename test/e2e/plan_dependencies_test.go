package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

var _ = Describe("Planning dependencies", func() {
	It("shows one that only an override names, in that member alone", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		const override = `{apiVersion: policy.karmada.io/v1alpha1, kind: OverridePolicy, metadata: {name: key}, spec: {
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}], overrideRules: [{targetCluster: {clusterNames: [member2]},
  overriders: {plaintext: [{path: /spec/template/spec/imagePullSecrets, operator: add, value: [{name: key}]}]}}]}}`
		key := func(value string) string {
			return "{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {password: " + value + "}}\n"
		}
		web, secret := "Deployment "+ns+"/web ", "Secret "+ns+"/key "
		policy := plannedPolicy("propagateDeps: true, placement: {clusterAffinity: {clusterNames: [member1, member2]}}")
		hub.Kubectl(ctx, "apply", "-n", ns, "-f", "-").Stdin(policy + plannedDeployment(1, plainPod) + key("a")).OK()
		Await(ctx, hub, ns, "web", hasReady(2))

		Expect(planOf(ctx, "---\n"+override, "-n", ns).rows()).To(ConsistOf(web+"member2 Change", secret+"member2 Create"))
		hub.Kubectl(ctx, "apply", "-n", ns, "-f", "-").Stdin("---\n" + override).OK()
		Await[corev1.Secret](ctx, m2, ns, "key")
		Expect(planOf(ctx, key("b"), "-n", ns).rows()).To(ConsistOf(secret + "member2 Change"))
	})
})
