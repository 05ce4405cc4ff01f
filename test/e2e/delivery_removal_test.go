package e2e

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/test/harness"
)

func isReleased[T any, P harness.Object[T]](g Gomega, object *T) {
	g.Expect(P(object).GetLabels()).NotTo(HaveKey(ContainSubstring("karmada.io")))
	g.Expect(P(object).GetAnnotations()).NotTo(HaveKey(Or(ContainSubstring("karmada.io"), Equal("navarch.io/hub"))))
	g.Expect(P(object).GetDeletionTimestamp()).To(BeNil())
}

func isTerminating(g Gomega, namespace *corev1.Namespace) {
	g.Expect(namespace.DeletionTimestamp).NotTo(BeNil())
}

var _ = Describe("Delivery's removals", func() {
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })

	It("preserves a deleted template's copies without their marks, though not one that the placement has left", func(ctx SpecContext) {
		web, policy := newDeployment(ns, "web", 2), newPolicy(ns, "all", on(m1, m2), deployments)
		policy.Spec.PreserveResourcesOnDeletion = new(true)
		hub.Make(ctx, policy, web)
		binding := awaitAppliedIn(ctx, m2, ns, "web-deployment")
		before := Await[appsv1.Deployment](ctx, m1, ns, "web")

		hub.Merge(ctx, policy, `{"spec":{"placement":{"clusterAffinity":{"clusterNames":["member1"]}}}}`)
		AwaitGone[appsv1.Deployment](ctx, m2, ns, "web")

		Expect(hub.Delete(ctx, web)).To(Succeed())
		Eventually(ctx, currentWorks(ctx, binding)).Should(BeEmpty())
		after := Await(ctx, m1, ns, "web", isReleased[appsv1.Deployment])
		Expect(after.UID).To(Equal(before.UID))
		Expect(after.Spec).To(Equal(before.Spec))
	})

	It("says what it waits for while a member refuses a deletion, and then finishes", func(ctx SpecContext) {
		settings := newConfigMap(ns, "settings", "hub")
		hub.Make(ctx, newPolicy(ns, "all", on(m1, m2), configMaps), settings)
		binding := awaitAppliedIn(ctx, m1, ns, "settings-configmap")
		probe := func(ctx context.Context) error { return m1.Delete(ctx, settings, client.DryRunAll) }
		lift := m1.Refuse(ctx, ns, "configmaps", "not today", probe, admissionv1.Delete)

		Expect(hub.Delete(ctx, settings)).To(Succeed())
		AwaitGone[corev1.ConfigMap](ctx, m2, ns, "settings")
		Eventually(ctx, currentWorks(ctx, binding)).Should(ConsistOf(HaveField("Status.Conditions",
			haveCondition("Applied", metav1.ConditionFalse, HaveField("Reason", "DeleteFailed"), HaveField("Message", ContainSubstring("not today"))))))

		By("deleting its Namespace, which has to wait too")
		Expect(hub.Delete(ctx, &corev1.Namespace{ObjectMeta: named("", ns)})).To(Succeed())
		Eventually(ctx, func(g Gomega) {
			g.Expect(hub.Kubectl(ctx, "-n", "karmada-es-member1", "get", "works", "-o", "jsonpath={..message}").OK()).
				To(MatchRegexp(`Namespace %s: waiting for ConfigMap %[1]s/settings`, ns))
		}).WithPolling(time.Second).Should(Succeed())

		lift(ctx)
		Eventually(ctx, currentWorks(ctx, binding)).Should(BeEmpty())
		Await(ctx, m1, "", ns, isTerminating)
	})

	It("brings back a Work that was deleted or edited by hand", func(ctx SpecContext) {
		hub.Make(ctx, newPolicy(ns, "all", on(m1), configMaps), newConfigMap(ns, "settings", "hub"))
		binding := awaitAppliedIn(ctx, m1, ns, "settings-configmap")
		work := worksOf(ctx, Default, binding)[0]
		Expect(hub.Delete(ctx, &work)).To(Succeed())
		again := Await(ctx, hub, work.Namespace, work.Name, func(g Gomega, w *Work) {
			g.Expect(w.UID).NotTo(Equal(work.UID))
			g.Expect(w.Status.Conditions).To(haveCondition("Applied", metav1.ConditionTrue))
		})
		Await(ctx, m1, ns, "settings", holdsValue("hub"))

		hub.Merge(ctx, again, `{"spec":{"suspendDispatching":true}}`)
		Await(ctx, hub, work.Namespace, work.Name, func(g Gomega, w *Work) { g.Expect(w.Spec.SuspendDispatching).To(BeNil()) })
	})

	It("replaces a template in the other members while one is cut off, and there on its return", func(ctx SpecContext) {
		old, next := newDeployment(ns, "web", 1), newDeployment(ns, "web", 2)
		hub.Make(ctx, newPolicy(ns, "all", on(), deployments), old)
		Await(ctx, hub, ns, "web", hasReady(3))
		work := workFor(ctx, Default, ns, "web-deployment", m1)
		restore := fleet.Cut(m1, Hanging)
		Expect(hub.Delete(ctx, old)).To(Succeed())
		hub.Make(ctx, next)
		isNext := func(g Gomega, d *appsv1.Deployment) {
			g.Expect(d.Annotations).To(HaveKeyWithValue("resourcetemplate.karmada.io/uid", string(next.UID)))
		}
		Eventually(ctx, func(g Gomega) {
			isNext(g, Get[appsv1.Deployment](ctx, g, m2, ns, "web"))
			isNext(g, Get[appsv1.Deployment](ctx, g, m3, ns, "web"))
		}).WithTimeout(beforeAnyTimeout).Should(Succeed())
		fleet.AwaitReady(ctx, m1, false)
		Await(ctx, hub, work.Namespace, work.Name, func(g Gomega, w *Work) { g.Expect(w.DeletionTimestamp).NotTo(BeNil()) })

		restore(ctx)
		Await(ctx, m1, ns, "web", isNext, hasReady(2))
		Await(ctx, hub, ns, "web", hasReady(6))
	})

	It("sends no finalizer, and respects a member's own", func(ctx SpecContext) {
		guarded := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ns + "-guarded", Finalizers: []string{"example.com/guard"}}}
		hub.Make(ctx, guarded)
		Expect(Await[corev1.Namespace](ctx, m2, "", guarded.Name).Finalizers).To(BeEmpty())
		own := Await[corev1.Namespace](ctx, m1, "", guarded.Name)
		m1.Merge(ctx, own, `{"metadata":{"finalizers":["example.com/local"]}}`)
		hub.Merge(ctx, guarded, `{"metadata":{"finalizers":null}}`)
		Expect(hub.Delete(ctx, guarded)).To(Succeed())

		AwaitGone[corev1.Namespace](ctx, m2, "", guarded.Name)
		Expect(Await(ctx, m1, "", guarded.Name, isTerminating).Finalizers).To(ConsistOf("example.com/local"))
		m1.Merge(ctx, own, `{"metadata":{"finalizers":null}}`)
		AwaitGone[corev1.Namespace](ctx, m1, "", guarded.Name)
	})

	It("keeps a Namespace or CRD where it holds someone else's objects", func(ctx SpecContext) {
		crd := newCRD(ns+".example.com", "Widget")
		widget := func(name string) *unstructured.Unstructured {
			return &unstructured.Unstructured{Object: map[string]any{
				"apiVersion": crd.Spec.Group + "/v1", "kind": "Widget", "metadata": map[string]any{"namespace": ns, "name": name},
			}}
		}
		hub.Make(ctx, crd, newPolicy(ns, "all", on(m1, m3), Selector{APIVersion: crd.Spec.Group + "/v1", Kind: "Widget"}),
			newClusterPolicy(ns, on(m1, m3), Selector{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: crd.Name}))
		Eventually(ctx, hub.Create).WithArguments(widget("ours")).Should(Succeed())
		awaitAppliedIn(ctx, m1, ns, "ours-widget")
		awaitAppliedIn(ctx, m3, ns, "ours-widget")
		m1.Make(ctx, widget("theirs"))
		operator := &rbacv1.ClusterRole{ObjectMeta: named("", ns)}
		m2.Make(ctx, operator)
		owned := newConfigMap(ns, "theirs", "local")
		owned.OwnerReferences = []metav1.OwnerReference{{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRole", Name: ns, UID: operator.UID}}
		m2.Make(ctx, owned)
		DeferCleanup(func(ctx SpecContext) {
			Expect(m1.Delete(ctx, crd)).To(Succeed())
			for _, member := range []*Cluster{m1, m2} {
				Expect(client.IgnoreNotFound(member.Delete(ctx, &corev1.Namespace{ObjectMeta: named("", ns)}))).To(Succeed())
			}
		})

		Expect(hub.Delete(ctx, crd)).To(Succeed())
		Expect(hub.Delete(ctx, &corev1.Namespace{ObjectMeta: named("", ns)})).To(Succeed())
		AwaitGone[apiextensionsv1.CustomResourceDefinition](ctx, m3, "", crd.Name)
		Await(ctx, m1, "", crd.Name, isReleased[apiextensionsv1.CustomResourceDefinition])
		Await(ctx, m3, "", ns, isTerminating)
		Await(ctx, m1, "", ns, isReleased[corev1.Namespace])
		Await(ctx, m2, "", ns, isReleased[corev1.Namespace])
		Expect(m1.Get(ctx, client.ObjectKey{Namespace: ns, Name: "theirs"}, widget(""))).To(Succeed())
		Eventually(ctx, currentEvents(ctx, hub, "default", m1.Name, "DeletionSkipped")).Should(ContainElement(HaveField("Message", ContainSubstring(ns+"/theirs"))))

		By("adopting the Namespace again when the hub has it again")
		hub.Make(ctx, &corev1.Namespace{ObjectMeta: named("", ns)})
		Await(ctx, m1, "", ns, func(g Gomega, n *corev1.Namespace) { g.Expect(n.Annotations).To(HaveKey("navarch.io/hub")) })
	})
})
