package binding_test

import (
	"context"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/test/harness"
)

// newPolicy sends what it selects to one member. With no namespace, it is a ClusterPropagationPolicy once it has been through hub.PolicyObject.
func newPolicy(namespace, name, member string, priority int32, selectors ...selector) *claim.Policy {
	policy := harness.NewPolicy(namespace, name, harness.On(member), selectors...)
	policy.Spec.Priority = &priority
	return policy
}

func lazy(policy *claim.Policy) *claim.Policy {
	policy.Spec.ActivationPreference = policyv1alpha1.LazyActivation
	return policy
}

func awaitMark(ctx context.Context, name, policy string) {
	GinkgoHelper()
	harness.Await(ctx, env.Hub, ns, name, func(g Gomega, c *corev1.ConfigMap) { g.Expect(claimant(c)).To(Equal(policy)) })
}

var _ = Describe("Claiming", func() {
	withFleet()

	It("selects by name and by label, in kube-* only where that is named, and never in reserved namespaces", func(ctx SpecContext) {
		addOn, reserved := teamConfigMap("kube-public", ns, ns), teamConfigMap("navarch-system", ns, ns)
		otherTeam, taken := teamConfigMap(ns, "other", "other"), teamConfigMap(ns, "taken", ns)
		taken.Labels["resourcetemplate.karmada.io/claimed-by"] = "someone"
		byName := configMapNamed(ns, "named")
		byName.LabelSelector = configMapsOfTeam("nobody").LabelSelector
		policy := harness.NewClusterPolicy(ns, harness.On("a"), configMapsOfTeam(ns), byName, configMapNamed("navarch-system", ns))
		env.Hub.Make(ctx, addOn, reserved, otherTeam, taken, teamConfigMap(ns, "labelled", ns), harness.NewConfigMap(ns, "named", "1"), policy)

		awaitClaim(ctx, ns, "named", ns, "a")
		binding := awaitClaim(ctx, ns, "labelled", ns, "a")
		awaitSeen(ctx, policy)
		Expect(policy.Finalizers).To(ConsistOf("karmada.io/cluster-propagation-policy-controller"))
		const id = "clusterpropagationpolicy.karmada.io/permanent-id"
		Expect(binding.Labels).To(HaveKeyWithValue(id, policy.Labels[id]))
		staysUnbound(ctx, addOn, reserved, otherTeam, taken)

		env.Hub.Make(ctx, harness.NewClusterPolicy(ns+"-add-on", harness.On("b"), configMapNamed("kube-public", ns)))
		awaitClaim(ctx, "kube-public", ns, ns+"-add-on", "b")
	})

	It("says why a selector can match nothing", func(ctx SpecContext) {
		env.Hub.Make(ctx,
			newPolicy(ns, "p", "a", 0, selector{APIVersion: "apps/v9", Kind: "Deployment"}, selector{APIVersion: "v1", Kind: "Typo"},
				selector{APIVersion: "v1", Kind: "Event"}, selector{APIVersion: "v1", Kind: "PersistentVolume"}),
			harness.NewClusterPolicy(ns, harness.On("a"), configMapNamed("navarch-system", ns), selector{APIVersion: "v1", Kind: "PersistentVolume", Namespace: ns}))
		for _, why := range []string{"serves it only as [v1]", "does not serve it", "never propagated", "use a ClusterPropagationPolicy"} {
			env.FastForward(ctx, time.Second, hasEvent(ctx, ns, "p", "SelectorMatchesNothing", why))
		}
		for _, why := range []string{"belongs to the control plane", "leave the namespace out"} {
			env.FastForward(ctx, time.Second, hasEvent(ctx, "default", ns, "SelectorMatchesNothing", why))
		}
	})

	It("prefers a namespaced policy, then priority, then the closest selector, then the first name", func(ctx SpecContext) {
		policies := []client.Object{
			hub.PolicyObject(newPolicy("", ns, "c", 100, configMapNamed(ns, "w"))),
			newPolicy(ns, "urgent", "b", 1, configMapsOfTeam("urgent")),
			newPolicy(ns, "by-name", "a", 0, configMapNamed("", "x"), configMapNamed("", "y")),
			newPolicy(ns, "by-label", "a", 0, configMapsOfTeam("red")),
			newPolicy(ns, "any-2", "b", 0, harness.ConfigMaps), newPolicy(ns, "any-1", "a", 0, harness.ConfigMaps),
		}
		env.Hub.Make(ctx, policies...)
		awaitSeen(ctx, policies...)
		env.Hub.Make(ctx, harness.NewConfigMap(ns, "w", "1"), teamConfigMap(ns, "x", "urgent"), teamConfigMap(ns, "y", "red"), teamConfigMap(ns, "z", "red"))
		awaitClaim(ctx, ns, "w", "any-1", "a")
		awaitClaim(ctx, ns, "x", "urgent", "b")
		awaitClaim(ctx, ns, "y", "by-name", "a")
		awaitClaim(ctx, ns, "z", "by-label", "a")
	})

	It("keeps a claim when a better policy comes, even if the template is replaced without its marks", func(ctx SpecContext) {
		first, better := newPolicy(ns, "first", "a", 0, harness.ConfigMaps), newPolicy(ns, "better", "b", 9, harness.ConfigMaps)
		env.Hub.Make(ctx, first, harness.NewConfigMap(ns, "x", "1"))
		awaitClaim(ctx, ns, "x", "first", "a")
		env.Hub.Make(ctx, better)
		awaitSeen(ctx, better)

		Expect(env.Hub.Update(ctx, harness.NewConfigMap(ns, "x", "2"))).To(Succeed())
		binding := awaitClaim(ctx, ns, "x", "first", "a")

		By("passing it on, with its binding, when the holder no longer matches")
		env.Hub.Merge(ctx, first, `{"spec":{"resourceSelectors":[{"apiVersion":"v1","kind":"Secret"}]}}`)
		Expect(awaitClaim(ctx, ns, "x", "better", "b").UID).To(Equal(binding.UID))
	})

	It("lets a preempting policy take from a lower one, and when the holder's priority is lowered", func(ctx SpecContext) {
		preempting := func(namespace, name, member string, priority int32) client.Object {
			policy := newPolicy(namespace, name, member, priority, configMapNamed(ns, "x"))
			policy.Spec.Preemption = policyv1alpha1.PreemptAlways
			return hub.PolicyObject(policy)
		}
		env.Hub.Make(ctx, harness.NewClusterPolicy(ns, harness.On("a"), configMapNamed(ns, "x")), harness.NewConfigMap(ns, "x", "1"))
		binding := awaitClaim(ctx, ns, "x", ns, "a")
		env.Hub.Make(ctx, preempting("", ns+"-high", "b", 100))
		awaitClaim(ctx, ns, "x", ns+"-high", "b")

		By("taking from any cluster-wide policy")
		holder := preempting(ns, "holder", "c", 5)
		env.Hub.Make(ctx, holder)
		Expect(awaitClaim(ctx, ns, "x", "holder", "c").Labels).NotTo(HaveKey("clusterpropagationpolicy.karmada.io/permanent-id"))
		Eventually(ctx, hasEvent(ctx, ns, "x", "PreemptPolicySucceed", "PropagationPolicy "+ns+"/holder took it from ClusterPropagationPolicy "+ns+"-high")).Should(Succeed())

		By("taking nothing from an equal")
		equal, lower := preempting(ns, "equal", "a", 5), preempting(ns, "a-lower", "b", 3)
		env.Hub.Make(ctx, equal, lower)
		awaitSeen(ctx, equal, lower)
		Consistently(ctx, func(g Gomega) string { return claimant(harness.Get[corev1.ConfigMap](ctx, g, env.Hub, ns, "x")) }).Should(Equal("holder"))

		env.Hub.Merge(ctx, holder, `{"spec":{"priority":1}}`)
		Expect(awaitClaim(ctx, ns, "x", "equal", "a").UID).To(Equal(binding.UID))
	})

	It("says what a deleted policy waits for when a template's marks cannot be removed", func(ctx SpecContext) {
		policy, template := newPolicy(ns, "p", "a", 0, harness.ConfigMaps), harness.NewConfigMap(ns, "x", "1")
		env.Hub.Make(ctx, policy, template)
		awaitClaim(ctx, ns, "x", "p", "a")
		awaitSeen(ctx, policy)
		lift := env.Hub.Refuse(ctx, ns, "configmaps", "frozen", func(ctx context.Context) error {
			return env.Hub.Patch(ctx, template, client.RawPatch(types.MergePatchType, []byte(`{"data":{"key":"2"}}`)), client.DryRunAll)
		}, admissionv1.Update)

		Expect(env.Hub.Delete(ctx, policy)).To(Succeed())
		Eventually(ctx, hasEvent(ctx, ns, "x", "ApplyPolicyFailed", "frozen")).Should(Succeed())
		env.FastForward(ctx, time.Second, hasEvent(ctx, ns, "p", "ReleasePending", "ConfigMap "+ns+"/x"))
		lift(ctx)
		harness.AwaitGone[claim.Policy](ctx, env.Hub, ns, "p")
		awaitClaim(ctx, ns, "x", "", "a")
	})

	It("deletes the binding of a deleted template if the garbage collector does not, unless the binding was orphaned", func(ctx SpecContext) {
		owned, orphaned := harness.NewConfigMap(ns, "owned", "1"), harness.NewConfigMap(ns, "orphaned", "1")
		orphaned.Finalizers = []string{metav1.FinalizerOrphanDependents}
		env.Hub.Make(ctx, newPolicy(ns, "p", "a", 0, harness.ConfigMaps), owned, orphaned)
		awaitClaim(ctx, ns, "owned", "p", "a")
		kept := awaitClaim(ctx, ns, "orphaned", "p", "a")

		// These are the steps of the garbage collector for a deletion that orphans.
		Expect(env.Hub.Delete(ctx, orphaned)).To(Succeed())
		env.Hub.Merge(ctx, kept, `{"metadata":{"ownerReferences":null}}`)
		env.Hub.Merge(ctx, orphaned, `{"metadata":{"finalizers":null}}`)
		Expect(env.Hub.Delete(ctx, owned)).To(Succeed())
		deletion := func(g Gomega, name string) *metav1.Time {
			return harness.Get[hub.Binding](ctx, g, env.Hub, ns, name+"-configmap").DeletionTimestamp
		}
		env.FastForward(ctx, time.Second, func(g Gomega) { g.Expect(deletion(g, "owned")).NotTo(BeNil()) })
		Consistently(ctx, deletion).WithArguments("orphaned").Should(BeNil())
	})
})

var _ = Describe("Lazy activation", func() {
	const moveTo = `{"spec":{"placement":{"clusterAffinity":{"clusterNames":[%q]}}}}`
	withFleet()
	staysIn := func(ctx context.Context, name, member string) {
		GinkgoHelper()
		Consistently(ctx, func(g Gomega) shares {
			return harness.Shares(harness.Get[hub.Binding](ctx, g, env.Hub, ns, name+"-configmap"))
		}).Should(Equal(shares{member: 0}))
	}

	It("holds a new policy and its edits back until a user edits the template, or Lazy is removed", func(ctx SpecContext) {
		older, policy := harness.NewConfigMap(ns, "older", "1"), lazy(newPolicy(ns, "lazy", "a", 0, harness.ConfigMaps))
		env.Hub.Make(ctx, older, policy, harness.NewConfigMap(ns, "newer", "1"))
		awaitClaim(ctx, ns, "newer", "lazy", "a")
		awaitMark(ctx, "older", "lazy")
		env.Hub.Merge(ctx, older, `{"metadata":{"labels":{"note.karmada.io/x":"not-an-edit"}}}`)
		staysUnbound(ctx, older)

		env.Hub.Merge(ctx, policy, moveTo, "b")
		env.Hub.Merge(ctx, older, `{"data":{"key":"2"}}`)
		awaitClaim(ctx, ns, "older", "lazy", "b")
		Expect(harness.Get[corev1.ConfigMap](ctx, Default, env.Hub, ns, "older").Annotations).NotTo(HaveKey(v1alpha1.LazyHoldAnnotation))
		staysIn(ctx, "newer", "a")

		env.Hub.Merge(ctx, policy, `{"spec":{"activationPreference":null}}`)
		awaitClaim(ctx, ns, "newer", "lazy", "b")
	})

	It("does not count an edit made before the policy came", func(ctx SpecContext) {
		template, old := harness.NewConfigMap(ns, "x", "1"), newPolicy(ns, "old", "a", 0, harness.ConfigMaps)
		env.Hub.Make(ctx, old, template)
		awaitClaim(ctx, ns, "x", "old", "a")
		Expect(env.Hub.Delete(ctx, old)).To(Succeed())
		awaitClaim(ctx, ns, "x", "", "a")
		env.Hub.Merge(ctx, template, `{"data":{"key":"2"}}`)

		env.Hub.Make(ctx, lazy(newPolicy(ns, "lazy", "b", 0, harness.ConfigMaps)))
		awaitMark(ctx, "x", "lazy")
		staysIn(ctx, "x", "a")
		env.Hub.Merge(ctx, template, `{"data":{"key":"3"}}`)
		awaitClaim(ctx, ns, "x", "lazy", "b")
	})

	It("activates nothing at a restart, and misses no edit made while the manager was down", func(ctx SpecContext) {
		held, heldThenEdited := teamConfigMap(ns, "held", "red"), teamConfigMap(ns, "held-edited", "red")
		edited, policy := teamConfigMap(ns, "edited", "red"), lazy(newPolicy(ns, "lazy", "a", 0, configMapsOfTeam("red")))
		env.Hub.Make(ctx, held, heldThenEdited, policy, teamConfigMap(ns, "settled", "red"), edited)
		awaitClaim(ctx, ns, "settled", "lazy", "a")
		awaitClaim(ctx, ns, "edited", "lazy", "a")
		awaitMark(ctx, "held", "lazy")
		awaitMark(ctx, "held-edited", "lazy")
		env.Hub.Merge(ctx, policy, moveTo, "b")

		before := teamConfigMap(ns, "before", "blue")
		restart(ctx, func() {
			env.Hub.Merge(ctx, edited, `{"data":{"key":"2"}}`)
			env.Hub.Merge(ctx, heldThenEdited, `{"data":{"key":"2"}}`)
			env.Hub.Make(ctx, before, lazy(newPolicy(ns, "unseen", "c", 0, configMapsOfTeam("blue"))), teamConfigMap(ns, "after", "blue"))
		})
		awaitClaim(ctx, ns, "edited", "lazy", "b")
		awaitClaim(ctx, ns, "held-edited", "lazy", "b")
		awaitClaim(ctx, ns, "after", "unseen", "c")
		awaitMark(ctx, "before", "unseen")
		staysUnbound(ctx, held, before)
		awaitClaim(ctx, ns, "settled", "lazy", "a")
	})
})
