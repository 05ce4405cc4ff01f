package apply_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("A copy that has lost the record of Navarch's fields", func() {
	BeforeEach(start)

	both := func() string { return manifest("ConfigMap", ns, "lost", `,"data":{"key":"1","old":"1"}`) }
	get := func(ctx context.Context) *corev1.ConfigMap {
		return harness.Get[corev1.ConfigMap](ctx, Default, member, ns, "lost")
	}
	cleared := func(ctx context.Context) { member.Merge(ctx, get(ctx), `{"metadata":{"managedFields":[{}]}}`) }
	applyAs := func(ctx context.Context, manager string, object *unstructured.Unstructured) {
		Expect(member.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner(manager))).To(Succeed())
	}

	DescribeTable("loses a key that the hub removed meanwhile", func(ctx SpecContext, lose func(context.Context)) {
		work := makeWork(ctx, "lost", both())
		awaitApplied(ctx, work)
		restart(ctx, func() {
			lose(ctx)
			rewrite(ctx, work, configMap("lost", "2"))
		})
		awaitValue(ctx, "lost", "2")
		Expect(get(ctx).Data).NotTo(HaveKey("old"))
	},
		Entry("with no managedFields", cleared),
		Entry("with only another manager's entry", func(ctx context.Context) {
			member.Merge(ctx, get(ctx), `{"metadata":{"labels":{"local":"x"}}}`)
			got := get(ctx)
			got.ManagedFields = got.ManagedFields[1:]
			Expect(member.Update(ctx, got)).To(Succeed())
			Expect(get(ctx).ManagedFields).To(ConsistOf(Not(HaveField("Manager", names.FieldManager))))
		}),
		Entry("when an earlier release has applied it again since", func(ctx context.Context) {
			cleared(ctx)
			again, got := decoded(both()), get(ctx)
			again.SetLabels(got.Labels)
			again.SetAnnotations(got.Annotations)
			applyAs(ctx, names.FieldManager, again)
		}),
	)

	It("gets the record back at once, and keeps what the member has added", func(ctx SpecContext) {
		work := makeWork(ctx, "lost", both())
		awaitApplied(ctx, work)
		member.Merge(ctx, get(ctx), `{"data":{"local":"1"}}`)
		cleared(ctx)
		Eventually(ctx, func() []metav1.ManagedFieldsEntry { return get(ctx).ManagedFields }).ShouldNot(BeEmpty())

		rewrite(ctx, work, configMap("lost", "2"))
		awaitValue(ctx, "lost", "2")
		Expect(get(ctx).Data).To(Equal(map[string]string{"key": "2", "local": "1"}))
	})

	It("loses a variable beside repeats, and keeps the annotation of a restart", func(ctx SpecContext) {
		before, after := withContainer(repeatedEnv), withContainer(`env: [{name: MODE, value: a}, {name: MODE, value: b}]`)
		work := makeWork(ctx, "web", inNamespace(before))
		awaitAsCreated(ctx, before)
		awaitApplied(ctx, work)
		restart(ctx, func() {
			editCopy(ctx, before, "/spec/template/metadata/annotations", `{kubectl.kubernetes.io/restartedAt: today}`)
			editCopy(ctx, before, "/metadata/managedFields", `[{}]`)
			rewrite(ctx, work, inNamespace(after))
		})
		want := decoded(after)
		Expect(unstructured.SetNestedField(want.Object, "today", "spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt")).To(Succeed())
		text, err := want.MarshalJSON()
		Expect(err).NotTo(HaveOccurred())
		awaitAsCreated(ctx, string(text))
	})
})
