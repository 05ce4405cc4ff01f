package mirror

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var _ = Describe("A packed object", func() {
	written := func(manager, operation, text string) *unstructured.Unstructured {
		entry := map[string]any{"manager": manager, "operation": operation, "fieldsV1": map[string]any{"f:data": map[string]any{}}}
		return &unstructured.Unstructured{Object: map[string]any{
			"metadata": map[string]any{"name": "a", "managedFields": []any{entry}},
			"data":     map[string]any{"text": text, "count": int64(3)},
		}}
	}

	DescribeTable("comes back whole, whatever is packed or unpacked after it", func(size int) {
		original := written("kubectl", "Update", strings.Repeat("é", size))
		first, err := Pack(original)
		Expect(err).NotTo(HaveOccurred())
		early := first.Unpack()
		second, err := Pack(written("helm", "Update", strings.Repeat("z", size+1)))
		Expect(err).NotTo(HaveOccurred())
		Expect(second.Unpack()).NotTo(Equal(original))
		Expect([]*unstructured.Unstructured{early, first.Unpack()}).To(HaveEach(original))
	},
		Entry("within a page", 100),
		Entry("beyond one", len(page{})),
	)

	DescribeTable("knows whether Navarch applied it", func(manager, operation string, applied bool) {
		Expect(Pack(written(manager, operation, ""))).To(HaveField("Applied", applied))
	},
		Entry("by our apply", "navarch", "Apply", true),
		Entry("not by our update", "navarch", "Update", false),
		Entry("nor by another's apply", "kubectl", "Apply", false),
	)
})
