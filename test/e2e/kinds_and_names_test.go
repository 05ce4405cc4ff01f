package e2e

import (
	"context"
	"strings"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var _ = Describe("Kinds and names", func() {
	custom := func(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"namespace": namespace, "name": name}, "spec": map[string]any{"size": "small"},
		}}
	}
	// createOnceServed retries until a new CRD is served.
	createOnceServed := func(ctx context.Context, object client.Object) {
		GinkgoHelper()
		Eventually(ctx, func() error { return hub.Create(ctx, object) }).Should(Succeed())
	}
	read := func(ctx context.Context, c *Cluster, object client.Object) error {
		return c.Get(ctx, client.ObjectKeyFromObject(object), object.DeepCopyObject().(client.Object))
	}
	awaitIn := func(ctx context.Context, c *Cluster, object client.Object) {
		GinkgoHelper()
		Eventually(ctx, func() error { return read(ctx, c, object) }).Should(Succeed())
	}
	deleteAndAwait := func(ctx context.Context, c *Cluster, objects ...client.Object) {
		GinkgoHelper()
		for _, object := range objects {
			Expect(hub.Delete(ctx, object)).To(Succeed())
		}
		for _, object := range objects {
			Eventually(ctx, func() error { return read(ctx, c, object) }).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
		}
	}
	bindingOf := func(ctx context.Context, g Gomega, template client.Object) *Binding {
		var list workv1alpha2.ResourceBindingList
		var found Binding
		g.Expect(hub.List(ctx, &list, client.InNamespace(template.GetNamespace()))).To(Succeed())
		g.Expect(list.Items).To(ContainElement(HaveField("Spec.Resource.UID", template.GetUID()), &found))
		return &found
	}

	It("propagates a custom resource whose CRD comes after its policy, by a version that is not the preferred one", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		group := ns + ".example.com"
		crd := newCRD(group, "Widget")
		beta := *crd.Spec.Versions[0].DeepCopy()
		beta.Name, beta.Storage = "v1beta1", false
		crd.Spec.Versions = append(crd.Spec.Versions, beta)
		policy := newPolicy(ns, "p", on(m1), Selector{APIVersion: group + "/v1beta1", Kind: "Widget"})
		hub.Make(ctx, policy)
		awaitEventSaying(ctx, ns, "p", "SelectorMatchesNothing", "the hub does not serve it")

		hub.Make(ctx, crd)
		widget := custom(group+"/v1", "Widget", ns, "w")
		createOnceServed(ctx, widget)
		Await(ctx, hub, ns, "w-widget", func(g Gomega, b *Binding) {
			g.Expect(b.Status.Conditions).To(haveCondition("Scheduled", metav1.ConditionFalse, HaveField("Message", ContainSubstring("1 lacks "+group+"/v1 Widget (member1)"))))
		})

		By("placing it once the member has the CRD too")
		hub.Make(ctx, newClusterPolicy(ns, on(m1), Selector{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: crd.Name}))
		awaitIn(ctx, m1, widget)
		deleteAndAwait(ctx, m1, widget)
		AwaitGone[Binding](ctx, hub, ns, "w-widget")
	})

	It("keeps apart two kinds of one name in different groups", func(ctx SpecContext) {
		m1.Make(ctx, newCRD("example.com", "StatefulSet"))
		hub.Make(ctx, newCRD("example.com", "StatefulSet"))
		var builtIn, customs []client.Object
		for i := range int32(2) {
			ns, template := fleet.Namespace(ctx), podTemplate("db")
			builtIn = append(builtIn, &appsv1.StatefulSet{ObjectMeta: named(ns, "db"), Spec: appsv1.StatefulSetSpec{
				Replicas: new(i + 1), Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template,
			}})
			customs = append(customs, custom("example.com/v1", "StatefulSet", ns, "db"))
			createOnceServed(ctx, customs[i])
			hub.Make(ctx, builtIn[i], newPolicy(ns, "p", on(m1), Selector{APIVersion: "apps/v1", Kind: "StatefulSet"}, Selector{APIVersion: "example.com/v1", Kind: "StatefulSet"}))
		}
		for i, template := range customs {
			ns := template.GetNamespace()
			awaitIn(ctx, m1, template)
			m1.Kubectl(ctx, "-n", ns, "patch", "statefulsets.example.com", "db", "--subresource=status", "--type=merge", "-p", `{"status":{"from":"`+ns+`"}}`).OK()
			Eventually(ctx, func(g Gomega) {
				g.Expect(entry(g, bindingOf(ctx, g, template), m1).Status).To(HaveField("Raw", ContainSubstring(`"from":"`+ns+`"`)))
				g.Expect(Get[appsv1.StatefulSet](ctx, g, hub, ns, "db").Status.ReadyReplicas).To(BeEquivalentTo(i + 1))
			}).Should(Succeed())
		}

		kept := []client.Object{builtIn[1], customs[0], customs[1]}
		deleteAndAwait(ctx, m1, builtIn[0])
		Consistently(ctx, func(g Gomega) {
			for _, template := range kept {
				g.Expect(read(ctx, m1, template)).To(Succeed())
				g.Expect(worksOf(ctx, g, bindingOf(ctx, g, template))).To(HaveLen(1))
			}
		}).Should(Succeed())
		deleteAndAwait(ctx, m1, kept...)
	})

	It("propagates objects with the longest and oddest names", func(ctx SpecContext) {
		namespace := &corev1.Namespace{ObjectMeta: named("", strings.Repeat("n", 63))}
		stem := strings.Repeat("abcde.", 42)
		a, b := newConfigMap(namespace.Name, stem+"a", "a"), newConfigMap(namespace.Name, stem+"b", "b")
		role, odd := &rbacv1.ClusterRole{ObjectMeta: named("", "team:reader")}, &rbacv1.ClusterRole{ObjectMeta: named("", "Team Reader!")}
		roles := func(name string) Selector {
			return Selector{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRole", Name: name}
		}
		hub.Make(ctx, namespace, a, b, role, odd, newClusterPolicy("odd-names", on(), configMapNamed(namespace.Name, ""), roles(role.Name), roles(odd.Name)))

		for _, member := range fleet.Members {
			for _, template := range []*corev1.ConfigMap{a, b} {
				Expect(Await[corev1.ConfigMap](ctx, member, namespace.Name, template.Name).Data).To(Equal(template.Data))
				Eventually(ctx, func(g Gomega) bool { return entry(g, bindingOf(ctx, g, template), member).Applied }).Should(BeTrue())
			}
			awaitIn(ctx, member, role)
			awaitIn(ctx, member, odd)
		}
		Await(ctx, hub, "", "team.reader-clusterrole", func(g Gomega, binding *workv1alpha2.ClusterResourceBinding) {
			g.Expect(binding.Status.Conditions).To(haveCondition("FullyApplied", metav1.ConditionTrue))
			g.Expect(binding.Finalizers).To(ConsistOf("karmada.io/cluster-resource-binding-controller"))
			g.Expect(binding.Labels).To(HaveKey("clusterresourcebinding.karmada.io/permanent-id"))
		})

		deleteAndAwait(ctx, m1, a, role, odd)
		Expect(read(ctx, m1, b)).To(Succeed())
		deleteAndAwait(ctx, m1, b, namespace)
	})
})
