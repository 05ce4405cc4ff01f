package e2e

import (
	"context"
	"maps"
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/test/harness"
)

// editAs sends a strategic merge patch under a field manager's name.
func editAs(ctx context.Context, c *Cluster, manager string, object client.Object, patch string) {
	GinkgoHelper()
	Expect(c.Patch(ctx, object, client.RawPatch(types.StrategicMergePatchType, []byte(patch)), client.FieldOwner(manager))).To(Succeed())
}

func holdsValue(value string) func(Gomega, *corev1.ConfigMap) {
	return func(g Gomega, c *corev1.ConfigMap) { g.Expect(c.Data).To(HaveKeyWithValue("key", value)) }
}

var _ = Describe("Delivery and ownership", func() {
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })

	It("marks Works and members' objects as Karmada's clients expect", func(ctx SpecContext) {
		web, policy := newDeployment(ns, "web", 1), newPolicy(ns, "all", on(m1), deployments)
		web.Labels = map[string]string{"team": "shop"}
		hub.Make(ctx, policy, web)
		binding := awaitAppliedIn(ctx, m1, ns, "web-deployment")
		works := worksOf(ctx, Default, binding)
		Expect(works).To(HaveLen(1))
		work := works[0]
		Expect(work.Namespace).To(Equal("karmada-es-member1"))
		Expect(work.Finalizers).To(ConsistOf("karmada.io/execution-controller"))
		Expect(work.OwnerReferences).To(BeEmpty())
		Expect(work.Status.Conditions).To(And(
			haveCondition("Applied", metav1.ConditionTrue, HaveField("Reason", "AppliedSuccessful")),
			haveCondition("Dispatching", metav1.ConditionTrue, HaveField("Reason", "Dispatching"))))

		got := Get[appsv1.Deployment](ctx, Default, m1, ns, "web")
		Expect(got.Labels).To(Equal(map[string]string{
			"team": "shop", "karmada.io/managed": "true",
			"work.karmada.io/permanent-id":              work.Labels["work.karmada.io/permanent-id"],
			"resourcebinding.karmada.io/permanent-id":   binding.Labels["resourcebinding.karmada.io/permanent-id"],
			"propagationpolicy.karmada.io/permanent-id": Get[Policy](ctx, Default, hub, ns, "all").Labels["propagationpolicy.karmada.io/permanent-id"],
		}))
		for key, value := range map[string]string{
			"resourcebinding.karmada.io/namespace": ns, "resourcebinding.karmada.io/name": binding.Name, "work.karmada.io/conflict-resolution": "abort",
		} {
			Expect(work.Annotations).To(HaveKeyWithValue(key, value))
			Expect(got.Annotations).To(HaveKeyWithValue(key, value))
		}
		for key, value := range map[string]string{
			"work.karmada.io/namespace": work.Namespace, "work.karmada.io/name": work.Name,
			"propagationpolicy.karmada.io/namespace": ns, "propagationpolicy.karmada.io/name": "all",
			"resourcetemplate.karmada.io/uid":            string(web.UID),
			"resourcetemplate.karmada.io/managed-labels": strings.Join(slices.Sorted(maps.Keys(got.Labels)), ","),
		} {
			Expect(got.Annotations).To(HaveKeyWithValue(key, value))
		}
		Expect(got.Annotations).To(HaveKey("navarch.io/hub"))
		Expect(got.ManagedFields).To(ContainElement(And(HaveField("Manager", "navarch"), HaveField("Operation", metav1.ManagedFieldsOperationApply))))
	})

	It("neither changes nor deletes a stranger, until the template asks to overwrite it", Label("skew"), func(ctx SpecContext) {
		kept, taken := newConfigMap(ns, "kept", "local"), newConfigMap(ns, "taken", "local")
		m1.Make(ctx, kept, taken)
		template := newConfigMap(ns, "taken", "hub")
		hub.Make(ctx, newPolicy(ns, "all", on(m1, m2), configMaps), newConfigMap(ns, "kept", "hub"), template)
		binding := awaitUnappliedIn(ctx, m1, ns, "kept-configmap", ContainSubstring("conflictResolution: Overwrite"))
		awaitAppliedIn(ctx, m2, ns, "kept-configmap")
		Eventually(ctx, currentEvents(ctx, hub, ns, "kept", "SyncFailed")).ShouldNot(BeEmpty())
		awaitUnappliedIn(ctx, m1, ns, "taken-configmap", ContainSubstring("conflict"))

		By("sending no more writes while it retries")
		before := harness.Applies(ctx, m1.Config)["configmaps"]
		hub.Merge(ctx, newConfigMap(ns, "kept", ""), `{"data":{"key":"again"}}`)
		Await(ctx, m2, ns, "kept", holdsValue("again"))
		awaitUnappliedIn(ctx, m1, ns, "kept-configmap", ContainSubstring("conflict"))
		Expect(harness.Applies(ctx, m1.Config)["configmaps"]).To(Equal(before))

		Expect(hub.Delete(ctx, newConfigMap(ns, "kept", ""))).To(Succeed())
		Eventually(ctx, currentWorks(ctx, binding)).Should(BeEmpty())
		Expect(Get[corev1.ConfigMap](ctx, Default, m1, ns, "kept").ResourceVersion).To(Equal(kept.ResourceVersion))

		hub.Merge(ctx, template, `{"metadata":{"annotations":{"work.karmada.io/conflict-resolution":"overwrite"}}}`)
		Expect(Await(ctx, m1, ns, "taken", holdsValue("hub")).UID).To(Equal(taken.UID))
	})

	It("adopts in place: Pods keep running, the old author's fields go, and a controller's stay", Label("skew"), func(ctx SpecContext) {
		local := newDeployment(ns, "web", 2)
		local.Spec.MinReadySeconds = 1
		Expect(m1.Create(ctx, local, client.FieldOwner("some-installer"))).To(Succeed())
		editAs(ctx, m1, "injector", local, `{"spec":{"template":{"spec":{"containers":[{"name":"sidecar","image":"proxy:1"}]}}}}`)
		m1.Kubectl(ctx, "-n", ns, "rollout", "restart", "deployment/web").OK()
		before := Await(ctx, m1, ns, "web", hasReady(2), func(g Gomega, d *appsv1.Deployment) {
			g.Expect(d.Status).To(And(HaveField("ObservedGeneration", d.Generation), HaveField("Replicas", int32(2)), HaveField("UpdatedReplicas", int32(2))))
		})

		policy := newPolicy(ns, "all", on(m1), deployments)
		policy.Spec.ConflictResolution = policyv1alpha1.ConflictOverwrite
		hub.Make(ctx, policy, newDeployment(ns, "web", 2))
		awaitAppliedIn(ctx, m1, ns, "web-deployment")
		after := Await(ctx, m1, ns, "web", func(g Gomega, d *appsv1.Deployment) { g.Expect(d.Status.ObservedGeneration).To(Equal(d.Generation)) })
		Expect(after.UID).To(Equal(local.UID))
		Expect(after.Spec.MinReadySeconds).To(BeZero())
		Expect(after.Spec.Template).To(Equal(before.Spec.Template))
		const rollout = "deployment.kubernetes.io/revision"
		Expect(after.Annotations).To(HaveKeyWithValue(rollout, before.Annotations[rollout]))
	})

	It("takes over what Karmada delivered, in place", Label("skew"), func(ctx SpecContext) {
		old := newConfigMap(ns, "settings", "karmada")
		old.Data["stale"] = "x"
		old.Labels = map[string]string{"karmada.io/managed": "true", "stale": "x"}
		old.Annotations = map[string]string{"resourcetemplate.karmada.io/managed-labels": "karmada.io/managed,stale"}
		Expect(m1.Create(ctx, old, client.FieldOwner("karmada-controller-manager"))).To(Succeed())
		editAs(ctx, m1, "someone", old, `{"metadata":{"labels":{"local":"x"}}}`)

		hub.Make(ctx, newPolicy(ns, "all", on(m1), configMaps), newConfigMap(ns, "settings", "hub"))
		got := Await(ctx, m1, ns, "settings", holdsValue("hub"))
		Expect(got.UID).To(Equal(old.UID))
		Expect(got.Data).To(HaveLen(1))
		Expect(got.Labels).To(And(HaveKey("local"), Not(HaveKey("stale"))))
	})

	It("repairs drift, and leaves alone what the member added", Label("skew"), func(ctx SpecContext) {
		web := newDeployment(ns, "web", 1)
		web.Spec.Template.Spec.NodeSelector = map[string]string{"kubernetes.io/os": "linux"}
		web.Spec.Template.Spec.AutomountServiceAccountToken = new(false)
		hub.Make(ctx, newPolicy(ns, "all", on(m1), deployments), web)
		binding := awaitAppliedIn(ctx, m1, ns, "web-deployment")
		want := Get[appsv1.Deployment](ctx, Default, m1, ns, "web")
		editAs(ctx, m1, "injector", want, `{"metadata":{"labels":{"local":"x"}},"spec":{"minReadySeconds":1}}`)

		for _, patch := range []string{
			`{"spec":{"replicas":3}}`,
			`{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"other:1"}]}}}}`,
			`{"spec":{"template":{"spec":{"nodeSelector":null}}}}`,
			`{"spec":{"template":{"spec":{"automountServiceAccountToken":null}}}}`,
			`{"metadata":{"annotations":{"work.karmada.io/name":null}}}`,
		} {
			By(patch)
			editAs(ctx, m1, "kubectl-edit", want.DeepCopy(), patch)
			Await(ctx, m1, ns, "web", func(g Gomega, d *appsv1.Deployment) {
				g.Expect(d.Spec).To(Equal(want.Spec))
				g.Expect(d.Labels).To(Equal(want.Labels))
				g.Expect(d.Annotations).To(HaveKey("work.karmada.io/name"))
			})
		}

		By("deleting it")
		Expect(m1.Delete(ctx, want)).To(Succeed())
		Await(ctx, m1, ns, "web", func(g Gomega, d *appsv1.Deployment) { g.Expect(d.UID).NotTo(Equal(want.UID)) })
		Eventually(ctx, currentWorks(ctx, binding)).Should(ConsistOf(HaveField("Status.Conditions",
			haveCondition("Applied", metav1.ConditionTrue, HaveField("Reason", "ReCreateSuccessful")))))
	})

	It("repairs a selector that was empty and has been narrowed", Label("skew"), func(ctx SpecContext) {
		hub.Make(ctx, newPolicy(ns, "all", on(m1), Selector{APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy"}),
			&networkingv1.NetworkPolicy{ObjectMeta: named(ns, "deny-all")})
		awaitAppliedIn(ctx, m1, ns, "deny-all-networkpolicy")
		m1.Merge(ctx, &networkingv1.NetworkPolicy{ObjectMeta: named(ns, "deny-all")}, `{"spec":{"podSelector":{"matchLabels":{"app":"none"}}}}`)
		Await(ctx, m1, ns, "deny-all", func(g Gomega, p *networkingv1.NetworkPolicy) { g.Expect(p.Spec.PodSelector.MatchLabels).To(BeEmpty()) })
	})

	It("writes nothing to a suspended member, goes on reporting it, and catches up afterwards", func(ctx SpecContext) {
		web, policy := newDeployment(ns, "web", 1), newPolicy(ns, "all", on(m1, m2), deployments)
		hub.Make(ctx, policy, web)
		Await(ctx, hub, ns, "web", hasReady(2))
		binding := Get[Binding](ctx, Default, hub, ns, "web-deployment")
		suspend := func(suspension string, members ...*Cluster) {
			GinkgoHelper()
			hub.Merge(ctx, policy, `{"spec":{"suspension":%s}}`, suspension)
			Eventually(ctx, func(g Gomega) {
				for _, work := range worksOf(ctx, g, binding) {
					status := metav1.ConditionTrue
					if slices.ContainsFunc(members, func(m *Cluster) bool { return work.Namespace == "karmada-es-"+m.Name }) {
						status = metav1.ConditionFalse
					}
					g.Expect(work.Status.Conditions).To(haveCondition("Dispatching", status))
				}
			}).Should(Succeed())
		}

		By("suspending one member")
		suspend(`{"dispatchingOnClusters":{"clusterNames":["member1"]}}`, m1)
		setImage(ctx, hub, web, "app:2")
		Await(ctx, m2, ns, "web", runsImage("app:2"))
		m1.Kubectl(ctx, "-n", ns, "scale", "deployment/web", "--replicas=3").OK()
		Await(ctx, hub, ns, "web", hasReady(4))
		awaitUnappliedIn(ctx, m1, ns, binding.Name, ContainSubstring("suspended"))
		runsImage("app:1")(Default, Get[appsv1.Deployment](ctx, Default, m1, ns, "web"))

		By("suspending all")
		suspend(`{"dispatchingOnClusters":null,"dispatching":true}`, m1, m2)
		Expect(m2.Delete(ctx, newDeployment(ns, "web", 0))).To(Succeed())
		Await(ctx, hub, ns, "web", hasReady(3))
		Consistently(ctx, func() (bool, error) { return Exists[appsv1.Deployment](ctx, m2, ns, "web") }).Should(BeFalse())

		By("resuming")
		suspend("null")
		for _, member := range []*Cluster{m1, m2} {
			Await(ctx, member, ns, "web", runsImage("app:2"), hasReady(1))
		}

		By("deleting while suspended")
		suspend(`{"dispatching":true}`, m1, m2)
		Expect(hub.Delete(ctx, web)).To(Succeed())
		AwaitGone[appsv1.Deployment](ctx, m1, ns, "web")
	})
})
