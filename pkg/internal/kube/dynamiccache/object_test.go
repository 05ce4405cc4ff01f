package dynamiccache

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

type plain bool

func (p plain) Plain() bool { return bool(p) }

var _ = Describe("A packed object", func() {
	written := func(manager, operation, text string) *unstructured.Unstructured {
		entry := map[string]any{"manager": manager, "operation": operation, "fieldsV1": map[string]any{"f:data": map[string]any{}}}
		return &unstructured.Unstructured{Object: map[string]any{
			"metadata": map[string]any{"name": "a", "managedFields": []any{entry}},
			"data":     map[string]any{"text": text, "count": int64(3)},
		}}
	}

	It("comes back whole, and leaves the original as it was", func() {
		original := written("kubectl", "Update", "é")
		original.SetLabels(map[string]string{"a": "1"})
		original.SetAnnotations(map[string]string{"resourcetemplate.karmada.io/uid": "2"})
		want := original.DeepCopy()
		packed, err := Pack(original)
		Expect(err).NotTo(HaveOccurred())
		Expect(packed.Annotations).To(Equal(want.GetAnnotations()))
		Expect([]*unstructured.Unstructured{original, packed.Unpack(), packed.UnpackFor(plain(false))}).To(HaveEach(want))

		want.SetManagedFields(nil)
		Expect(packed.UnpackFor(plain(true))).To(Equal(want))
	})

	It("is patched in its labels and annotations, at its own version", func() {
		original := written("kubectl", "Update", "")
		original.SetResourceVersion("7")
		original.SetLabels(map[string]string{"same": "1", "changed": "1", "gone": "1"})
		packed, err := Pack(original)
		Expect(err).NotTo(HaveOccurred())
		Expect(packed.PatchTo(&metav1.ObjectMeta{Labels: map[string]string{"same": "1", "changed": "2", "new": ""}})).
			To(MatchJSON(`{"metadata": {"resourceVersion": "7", "labels": {"changed": "2", "new": "", "gone": null}}}`))
	})

	It("tells a change of the fields that Navarch owns from a change of other fields", func() {
		owned := func(theirs, ours string) uint64 {
			object, err := Pack(&unstructured.Unstructured{Object: decode(fmt.Appendf(nil, `{"metadata":{"managedFields":[
				{"manager":"kubectl","operation":"Apply","fieldsV1":{%q:{}}}, {"manager":"navarch","operation":"Apply","fieldsV1":{%q:{}}}]}}`, theirs, ours))})
			Expect(err).NotTo(HaveOccurred())
			return object.Owned
		}
		Expect(owned("f:a", "f:b")).To(And(Equal(owned("f:longer", "f:b")), Not(Equal(owned("f:a", "f:c")))))
	})

	DescribeTable("is not made of an answer with broken metadata", func(answer string) {
		Expect(Pack(&unstructured.Unstructured{Object: decode([]byte(answer))})).Error().To(HaveOccurred())
	},
		Entry(nil, `{"kind":"A"}`), Entry(nil, `{"metadata":{"annotations":{"a":1}}}`), Entry(nil, `{"metadata":{"managedFields":[null]}}`),
	)

	DescribeTable("knows whether Navarch applied it", func(manager, operation string, applied bool) {
		Expect(Pack(written(manager, operation, ""))).To(HaveField("Applied", applied))
	},
		Entry("by our apply", "navarch", "Apply", true),
		Entry("not by our update", "navarch", "Update", false),
		Entry("nor by another's apply", "kubectl", "Apply", false),
	)
})
