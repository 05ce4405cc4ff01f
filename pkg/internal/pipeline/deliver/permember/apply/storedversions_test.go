package apply_test

import (
	"fmt"
	"strings"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("Retiring a version of a CRD", func() {
	BeforeEach(start)

	version := func(name string, storage bool, field string) string {
		return fmt.Sprintf(`{"name":%q,"served":true,"storage":%t,"schema":{"openAPIV3Schema":{"type":"object","properties":{%q:{"type":"integer"}}}}}`, name, storage, field)
	}
	group := func() string { return ns + ".example.com" }
	crd := func(versions ...string) string {
		return fmt.Sprintf(`{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"widgets.%[1]s"},
			"spec":{"group":%[1]q,"scope":"Namespaced","names":{"kind":"Widget","plural":"widgets"},"versions":[%[2]s]}}`, group(), strings.Join(versions, ","))
	}
	widget := func(version, rest string) *unstructured.Unstructured {
		return decoded(sample(group()+"/"+version, "Widget", rest))
	}
	deliverOld := func(ctx SpecContext) *Work {
		work := makeWork(ctx, "widgets", crd(version("v1alpha1", true, "size")))
		Eventually(ctx, func() error {
			return member.Apply(ctx, client.ApplyConfigurationFromUnstructured(widget("v1alpha1", "size: 3")), client.FieldOwner("local"))
		}).Should(Succeed())
		return work
	}

	DescribeTable("rewrites the member's objects first", func(ctx SpecContext, seesEveryStep bool) {
		work := deliverOld(ctx)
		if seesEveryStep {
			rewrite(ctx, work, crd(version("v1alpha1", false, "size"), version("v1", true, "size")))
			awaitApplied(ctx, work)
		}
		rewrite(ctx, work, crd(version("v1", true, "size")))
		awaitNotApplied(ctx, work, "DependencyWaiting", "v1alpha1")
		env.FastForward(ctx, 500*time.Millisecond, func(g Gomega) {
			g.Expect(conditionsOf(ctx, g, work)).To(harness.HaveCondition(workv1alpha1.WorkApplied, metav1.ConditionTrue))
		})
		got := harness.Get[apiextensionsv1.CustomResourceDefinition](ctx, Default, member, "", "widgets."+group())
		Expect(got.Spec.Versions).To(HaveLen(1))
		Expect(got.Status.StoredVersions).To(ConsistOf("v1"))

		// An object that is still stored in the old version can be neither read nor applied.
		object := widget("v1", "")
		Eventually(ctx, func() error {
			return member.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("other"))
		}).Should(Succeed())
		Expect(object.Object).To(HaveKeyWithValue("size", int64(3)))
		Expect(object.GetManagedFields()).To(ConsistOf(HaveField("APIVersion", group()+"/v1")))
	}, Entry("in a member that saw every step", true), Entry("in a member that missed the new storage version", false))

	It("is refused if the member's objects would lose a field", func(ctx SpecContext) {
		work := deliverOld(ctx)
		rewrite(ctx, work, crd(version("v1", true, "length")))
		awaitNotApplied(ctx, work, "AppliedFailed", "v1 lacks the field .size")
		Expect(harness.Get[apiextensionsv1.CustomResourceDefinition](ctx, Default, member, "", "widgets."+group()).Spec.Versions).To(HaveLen(1))
	})
})
