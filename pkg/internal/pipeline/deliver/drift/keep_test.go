package drift_test

import (
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/deliver/drift"
)

var _ = Describe("The member's part", func() {
	object := func(annotations, spec string) *unstructured.Unstructured {
		made := &unstructured.Unstructured{}
		Expect(yaml.Unmarshal([]byte("{kind: Pool, metadata: {name: a, annotations: {"+annotations+"}}, spec: {"+spec+"}}"), made)).To(Succeed())
		return made
	}

	DescribeTable("has a default only once this hub has delivered the object", func(annotations, want string) {
		desired, work := object("navarch.io/hub: ours", "mode: fast"), &workv1alpha1.Work{}
		for _, field := range interpreter.Fields(desired) {
			if field.Path.String() == "/spec/mode" {
				names.Annotate(work, v1alpha1.DefaultsAnnotation, field.ID())
			}
		}
		Expect(drift.KeepMembersPart(desired, object(annotations, "mode: slow"), work)).To(Succeed())
		Expect(desired.Object["spec"]).To(HaveKeyWithValue("mode", want))
	}, Entry(nil, "navarch.io/hub: ours", "slow"), Entry(nil, "navarch.io/hub: other", "fast"), Entry(nil, "", "fast"))

	It("costs a write when it changes, but not when a copy first gets one", func() {
		work := &workv1alpha1.Work{}
		names.Annotate(work, v1alpha1.SteeredFieldsAnnotation, "/spec/mode")
		desired, old := object("a: b", "mode: fast"), object("a: b", "mode: slow")
		old.SetManagedFields([]metav1.ManagedFieldsEntry{{
			Manager: names.FieldManager, Operation: metav1.ManagedFieldsOperationApply, FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:annotations":{"f:a":{}}}}`),
		}})
		Expect(drift.KeepMembersPart(desired, old, work)).To(Succeed())
		Expect(drift.HubUnchanged(desired, old, true)).To(BeTrue())
		Expect(drift.Of(desired, old)).To(BeNil())
		Expect(drift.HubUnchanged(object("a: b", "mode: fast"), desired, true)).To(BeFalse())
	})

	It("is named in the report of a drift if it matches no field", func() {
		const annotation = `navarch.io/member-fields: "/spec/mode, /spec/sise"`
		Expect(drift.Of(object(annotation, "mode: a, size: 1"), object(annotation, "mode: a, size: 2")).String()).
			To(ContainSubstring(`has "/spec/sise", which matches no field`))
	})
})
