package binding_test

import (
	"context"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("The reason why a template does not reach its binding", func() {
	const blocked = "navarch.io/blocked"
	var policy *claim.Policy
	var template *corev1.ConfigMap
	withFleet()
	BeforeEach(func() {
		policy, template = newPolicy(ns, "p", "a", 0, harness.ConfigMaps), harness.NewConfigMap(ns, "x", "1")
	})
	stored := func(ctx context.Context, g Gomega) *corev1.ConfigMap {
		return harness.Get[corev1.ConfigMap](ctx, g, env.Hub, ns, "x")
	}
	awaitReason := func(ctx context.Context, reason, text string) *corev1.ConfigMap {
		GinkgoHelper()
		Eventually(ctx, hasEvent(ctx, ns, "x", "ApplyPolicyFailed", text)).Should(Succeed())
		found := stored(ctx, Default)
		Expect(found.Annotations).To(HaveKeyWithValue(blocked, And(ContainSubstring(`"reason":"`+reason+`"`), ContainSubstring(text))))
		return found
	}
	needsOverride := func() *policyv1alpha1.OverridePolicy {
		policy.Spec.DependentOverrides = []string{"local"}
		return &policyv1alpha1.OverridePolicy{ObjectMeta: harness.Named(ns, "local")}
	}

	It("is stored once for a missing PriorityClass, and goes when the class is created", func(ctx SpecContext) {
		policy.Spec.SchedulePriority = &policyv1alpha1.SchedulePriority{PriorityClassSource: policyv1alpha1.KubePriorityClass, PriorityClassName: ns}
		env.Hub.Make(ctx, policy, template)
		version := awaitReason(ctx, "MissingPriorityClass", "which the hub does not have").ResourceVersion
		restart(ctx, func() {})
		staysUnbound(ctx, template)
		Expect(stored(ctx, Default).ResourceVersion).To(Equal(version))

		env.Hub.Make(ctx, &schedulingv1.PriorityClass{ObjectMeta: harness.Named("", ns), Value: 7})
		Expect(awaitClaim(ctx, ns, "x", "p", "a").Spec.SchedulePriorityValue()).To(BeEquivalentTo(7))
		Expect(stored(ctx, Default).Annotations).NotTo(HaveKey(blocked))
	})

	It("is stored for a missing override policy, and goes when that is created", func(ctx SpecContext) {
		override := needsOverride()
		env.Hub.Make(ctx, policy, template)
		Expect(claimant(awaitReason(ctx, "MissingOverrides", "waits for OverridePolicy "+ns+"/local"))).To(BeEmpty())
		env.Hub.Make(ctx, override)
		awaitClaim(ctx, ns, "x", "p", "a")
		Expect(stored(ctx, Default).Annotations).NotTo(HaveKey(blocked))
	})

	It("goes before the policy that it is about, even if that is deleted while the manager is down", func(ctx SpecContext) {
		needsOverride()
		env.Hub.Make(ctx, policy, template)
		awaitReason(ctx, "MissingOverrides", "waits for OverridePolicy")
		awaitSeen(ctx, policy)
		restart(ctx, func() { Expect(env.Hub.Delete(ctx, policy)).To(Succeed()) })
		harness.AwaitGone[claim.Policy](ctx, env.Hub, ns, "p")
		harness.Await(ctx, env.Hub, ns, "x", func(g Gomega, c *corev1.ConfigMap) { g.Expect(c.Annotations).To(BeEmpty()) })
	})

	It("does not count as the edit that activates a Lazy policy", func(ctx SpecContext) {
		override := needsOverride()
		env.Hub.Make(ctx, template, lazy(policy))
		awaitReason(ctx, "MissingOverrides", "waits for OverridePolicy")
		env.Hub.Make(ctx, override)
		awaitMark(ctx, "x", "p")
		staysUnbound(ctx, template)
	})

	It("is stored for a stale binding, which still gets the policy's suspension", func(ctx SpecContext) {
		env.Hub.Make(ctx, policy, template)
		awaitClaim(ctx, ns, "x", "p", "a")
		env.Hub.Merge(ctx, template, `{"metadata":{"annotations":{"navarch.io/on-drift":"Ignore"}}}`)
		awaitReason(ctx, "InvalidAnnotation", "navarch.io/on-drift")
		env.Hub.Merge(ctx, policy, `{"spec":{"suspension":{"dispatching":true},"placement":{"clusterAffinity":{"clusterNames":["b"]}}}}`)
		suspended := harness.Await(ctx, env.Hub, ns, "x-configmap", func(g Gomega, b *hub.Binding) { g.Expect(b.Spec.Suspension).NotTo(BeNil()) })
		Expect(harness.Shares(suspended)).To(Equal(shares{"a": 0}))

		env.Hub.Merge(ctx, template, `{"metadata":{"annotations":{"navarch.io/on-drift":null}}}`)
		awaitClaim(ctx, ns, "x", "p", "b")
		Expect(stored(ctx, Default).Annotations).NotTo(HaveKey(blocked))
	})
})
