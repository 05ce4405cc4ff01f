package e2e

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

var _ = Describe("An edit that moves nothing", func() {
	var ns string
	var template *corev1.ConfigMap
	var first *Binding
	BeforeEach(func(ctx SpecContext) {
		ns = fleet.Namespace(ctx)
		template = newConfigMap(ns, "a", "1")
		hub.Make(ctx, newPolicy(ns, "all", on(m1, m2), configMaps), template)
		first = Await(ctx, hub, ns, "a-configmap", func(g Gomega, b *Binding) { g.Expect(b.Status.Conditions).To(haveCondition("FullyApplied", "True")) })
	})
	edit := func(ctx context.Context, value string) { hub.Merge(ctx, template, `{"data":{"key":%q}}`, value) }
	// settlesOn returns the binding once it and the members have the value.
	settlesOn := func(ctx context.Context, value string) *Binding {
		GinkgoHelper()
		for _, member := range []*Cluster{m1, m2} {
			Await(ctx, member, ns, "a", func(g Gomega, c *corev1.ConfigMap) { g.Expect(c.Data).To(HaveKeyWithValue("key", value)) })
		}
		return Await(ctx, hub, ns, "a-configmap", func(g Gomega, b *Binding) {
			g.Expect(b.Status.Conditions).To(haveCondition("FullyApplied", "True", HaveField("ObservedGeneration", b.Generation)))
			g.Expect(worksOf(ctx, g, b)).To(HaveEach(HaveField("Annotations", HaveKeyWithValue(v1alpha1.TemplateHashAnnotation, b.Annotations[v1alpha1.TemplateHashAnnotation]))))
		})
	}

	It("reaches the members and the binding, also if it is taken back at once", func(ctx SpecContext) {
		for range 5 {
			edit(ctx, "2")
			Await(ctx, m1, ns, "a", func(g Gomega, c *corev1.ConfigMap) { g.Expect(c.Data).To(HaveKeyWithValue("key", "2")) })
			edit(ctx, "1")
			edit(ctx, "3")
			edit(ctx, "1")
			Expect(settlesOn(ctx, "1").Annotations).To(Equal(first.Annotations))
		}
		edit(ctx, "4")
		Expect(settlesOn(ctx, "4").Spec.Resource.ResourceVersion).NotTo(Equal(first.Spec.Resource.ResourceVersion))
	})

	It("stays out of the members while the hub refuses its binding, says so, and arrives once that is over", func(ctx SpecContext) {
		lift := hub.Refuse(ctx, ns, "resourcebindings", "frozen", func(ctx context.Context) error {
			return hub.Patch(ctx, first.DeepCopy(), mergePatch(`{"metadata":{"labels":{"a":"b"}}}`), client.DryRunAll)
		}, admissionv1.Update)
		edit(ctx, "2")
		Eventually(ctx, func(g Gomega) []corev1.Event { return hub.Events(ctx, g, ns, "a", "ApplyPolicyFailed") }).Should(ContainElement(HaveField("Message", ContainSubstring("frozen"))))
		Consistently(ctx, func(g Gomega) []Work { return worksOf(ctx, g, first) }).Should(HaveEach(
			HaveField("Annotations", HaveKeyWithValue(v1alpha1.TemplateHashAnnotation, first.Annotations[v1alpha1.TemplateHashAnnotation]))))
		Await(ctx, m1, ns, "a", func(g Gomega, c *corev1.ConfigMap) { g.Expect(c.Data).To(HaveKeyWithValue("key", "1")) })
		lift(ctx)
		Expect(settlesOn(ctx, "2").Annotations).NotTo(Equal(first.Annotations))
	})
})
