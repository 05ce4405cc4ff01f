package e2e

import (
	"context"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	policyIDKey          = "propagationpolicy.karmada.io/permanent-id"
	policyNameKey        = "propagationpolicy.karmada.io/name"
	clusterPolicyIDKey   = "clusterpropagationpolicy.karmada.io/permanent-id"
	clusterPolicyNameKey = "clusterpropagationpolicy.karmada.io/name"
)

// claimant names the policy that an object is marked for. Two marks would give both names.
func claimant(object metav1.Object) string {
	return object.GetAnnotations()[policyNameKey] + object.GetAnnotations()[clusterPolicyNameKey]
}

// awaitClaim waits until a policy has claimed a ConfigMap and its binding, and exactly these members have it. An empty name means no policy.
func awaitClaim(ctx context.Context, namespace, name, policy string, members ...*Cluster) *Binding {
	GinkgoHelper()
	return Await(ctx, hub, namespace, name+"-configmap", func(g Gomega, binding *Binding) {
		g.Expect(claimant(binding)).To(Equal(policy))
		g.Expect(claimant(Get[corev1.ConfigMap](ctx, g, hub, namespace, name))).To(Equal(policy))
		g.Expect(configMapHolders(ctx, g, namespace, name)).To(ConsistOf(namesOfMembers(members...)))
	})
}

func configMapHolders(ctx context.Context, g Gomega, namespace, name string) (holders []string) {
	for _, member := range fleet.Members {
		exists, err := Exists[corev1.ConfigMap](ctx, member, namespace, name)
		g.Expect(err).NotTo(HaveOccurred())
		if exists {
			holders = append(holders, member.Name)
		}
	}
	return holders
}

func namesOfMembers(members ...*Cluster) []string { return on(members...).ClusterAffinity.ClusterNames }

// awaitAdmitted waits until the manager has seen policies.
func awaitAdmitted(ctx context.Context, policies ...client.Object) {
	GinkgoHelper()
	for _, policy := range policies {
		Eventually(ctx, func(g Gomega) {
			g.Expect(hub.Get(ctx, client.ObjectKeyFromObject(policy), policy)).To(Succeed())
			g.Expect(policy.GetFinalizers()).NotTo(BeEmpty())
		}).Should(Succeed())
	}
}

func awaitEventSaying(ctx context.Context, namespace, name, reason, text string) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		g.Expect(hub.Events(ctx, g, namespace, name, reason)).To(ContainElement(HaveField("Message", ContainSubstring(text))))
	}).Should(Succeed())
}

func configMapNamed(namespace, name string) Selector {
	return Selector{APIVersion: "v1", Kind: "ConfigMap", Namespace: namespace, Name: name}
}

func configMapsOfTeam(team string) Selector {
	return Selector{APIVersion: "v1", Kind: "ConfigMap", LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"team": team}}}
}

func teamConfigMap(namespace, name, team string) *corev1.ConfigMap {
	configMap := newConfigMap(namespace, name, "1")
	configMap.Labels = map[string]string{"team": team}
	return configMap
}

func withPriority(priority int32, preemption policyv1alpha1.PreemptionBehavior, policy *Policy) *Policy {
	policy.Spec.Priority, policy.Spec.Preemption = &priority, preemption
	return policy
}

var _ = Describe("Claiming", func() {
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })

	It("gives policies, templates, bindings and Works their IDs, marks and finalizers", func(ctx SpecContext) {
		policy, template := newPolicy(ns, "p", on(m1), configMaps), newConfigMap(ns, "a", "1")
		policy.Labels = map[string]string{policyIDKey: "supplied"}
		hub.Make(ctx, policy, template)
		awaitAdmitted(ctx, policy)
		id := policy.Labels[policyIDKey]
		Expect(id).To(HaveLen(36))
		Expect(policy.Finalizers).To(ConsistOf("karmada.io/propagation-policy-controller"))
		Expect(policy.Generation).To(BeEquivalentTo(1), "the user's spec is not written to")

		binding := awaitClaim(ctx, ns, "a", "p", m1)
		for _, marked := range []client.Object{binding, Get[corev1.ConfigMap](ctx, Default, hub, ns, "a"), Get[corev1.ConfigMap](ctx, Default, m1, ns, "a")} {
			Expect(marked.GetLabels()).To(HaveKeyWithValue(policyIDKey, id))
			Expect(marked.GetAnnotations()).To(HaveKeyWithValue("propagationpolicy.karmada.io/namespace", ns))
		}
		Expect(binding.Finalizers).To(ConsistOf("karmada.io/binding-controller"))
		Expect(binding.Annotations).To(HaveKeyWithValue("policy.karmada.io/applied-placement", MatchJSON(`{"clusterAffinity":{"clusterNames":["member1"]}}`)))
		Expect(metav1.GetControllerOf(binding).UID).To(Equal(template.UID))
		Expect(binding.Spec.Resource.UID).To(Equal(template.UID))
		Expect(worksOf(ctx, Default, binding)).To(ConsistOf(And(
			HaveField("Finalizers", ConsistOf("karmada.io/execution-controller")), HaveField("Labels", HaveKey("work.karmada.io/permanent-id")))))

		By("giving a replaced policy the same ID again")
		replacement := newPolicy(ns, "p", on(m1), configMaps)
		replacement.ResourceVersion = policy.ResourceVersion
		Expect(hub.Update(ctx, replacement)).To(Succeed())
		awaitAdmitted(ctx, replacement)
		Expect(replacement.Labels).To(HaveKeyWithValue(policyIDKey, id))

		By("leaving others' labels on the binding alone")
		hub.Merge(ctx, binding, `{"metadata":{"labels":{"mine":"yes"}}}`)
		hub.Merge(ctx, template, `{"data":{"key":"2"}}`)
		Await(ctx, hub, ns, binding.Name, func(g Gomega, b *Binding) {
			g.Expect(b.Spec.Resource.ResourceVersion).To(Equal(template.ResourceVersion))
			g.Expect(b.Labels).To(HaveKey("mine"))
		})
	})

	It("releases a relabelled template at once, keeps its copies as they were, and hands it to the policy that it matches next", func(ctx SpecContext) {
		template := teamConfigMap(ns, "a", "red")
		hub.Make(ctx, newPolicy(ns, "red", on(m1), configMapsOfTeam("red")), newPolicy(ns, "blue", on(m1, m2), configMapsOfTeam("blue")), template)
		awaitClaim(ctx, ns, "a", "red", m1)
		before := Get[corev1.ConfigMap](ctx, Default, m1, ns, "a")

		hub.Merge(ctx, template, `{"metadata":{"labels":{"team":"none"}},"data":{"key":"2"}}`)
		Expect(awaitClaim(ctx, ns, "a", "", m1).Labels).NotTo(HaveKey(policyIDKey))
		Consistently(ctx, func(g Gomega) string { return Get[corev1.ConfigMap](ctx, g, m1, ns, "a").Data["key"] }).Should(Equal("1"))

		hub.Merge(ctx, template, `{"metadata":{"labels":{"team":"blue"}}}`)
		awaitClaim(ctx, ns, "a", "blue", m1, m2)
		Await(ctx, m1, ns, "a", func(g Gomega, c *corev1.ConfigMap) {
			g.Expect(c.Data["key"]).To(Equal("2"))
			g.Expect(c.UID).To(Equal(before.UID))
		})
	})

	It("keeps copies and their Pods when the policy is deleted, and lets a new one take over in place", func(ctx SpecContext) {
		running := func(g Gomega) (uids []types.UID) {
			for _, member := range fleet.Members {
				var pods corev1.PodList
				g.Expect(member.List(ctx, &pods, client.InNamespace(ns))).To(Succeed())
				g.Expect(pods.Items).To(HaveLen(1))
				uids = append(uids, Get[appsv1.Deployment](ctx, g, member, ns, "web").UID, pods.Items[0].UID)
			}
			return uids
		}
		old := newPolicy(ns, "old", divided(1, 1, 1), deployments)
		hub.Make(ctx, old, newDeployment(ns, "web", 3))
		Await(ctx, hub, ns, "web", hasReady(3))
		awaitAdmitted(ctx, old)
		before := running(Default)

		Expect(hub.Delete(ctx, old)).To(Succeed())
		AwaitGone[Policy](ctx, hub, ns, "old")
		binding := Get[Binding](ctx, Default, hub, ns, "web-deployment")
		for _, released := range []client.Object{binding, Get[appsv1.Deployment](ctx, Default, hub, ns, "web")} {
			Expect(claimant(released)).To(BeEmpty())
			Expect(released.GetLabels()).NotTo(HaveKey(policyIDKey))
		}
		Consistently(ctx, running).Should(Equal(before))

		hub.Make(ctx, newPolicy(ns, "new", divided(1, 1, 1), deployments))
		for _, member := range fleet.Members {
			Await(ctx, member, ns, "web", func(g Gomega, d *appsv1.Deployment) { g.Expect(claimant(d)).To(Equal("new")) })
		}
		hub.Kubectl(ctx, "-n", ns, "rollout", "status", "deployment/web").OK()
		Expect(running(Default)).To(Equal(before))
		Expect(Get[Binding](ctx, Default, hub, ns, "web-deployment").UID).To(Equal(binding.UID))
	})

	It("leaves the binding and the copies when a template is deleted with orphaning", func(ctx SpecContext) {
		template := newConfigMap(ns, "a", "1")
		hub.Make(ctx, newPolicy(ns, "p", on(m1), configMaps), template)
		before := awaitClaim(ctx, ns, "a", "p", m1)
		Expect(hub.Delete(ctx, template, client.PropagationPolicy(metav1.DeletePropagationOrphan))).To(Succeed())
		AwaitGone[corev1.ConfigMap](ctx, hub, ns, "a")
		Consistently(ctx, func(g Gomega) []string { return configMapHolders(ctx, g, ns, "a") }, "3s").Should(ConsistOf(m1.Name))

		hub.Make(ctx, newConfigMap(ns, "a", "2"))
		Await(ctx, m1, ns, "a", func(g Gomega, c *corev1.ConfigMap) { g.Expect(c.Data["key"]).To(Equal("2")) })
		const id = workv1alpha2.ResourceBindingPermanentIDLabel
		Expect(awaitClaim(ctx, ns, "a", "p", m1).Labels[id]).To(Equal(before.Labels[id]))
	})
})
