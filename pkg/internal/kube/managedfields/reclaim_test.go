package managedfields_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
)

var _ = It("Applied owns the manifest's fields, but neither defaults nor a field that was edited after the patch", func() {
	desired := &unstructured.Unstructured{Object: parse(`{kind: A, spec: {kept: 1, patched: 1, edited: 1, zero: false, outer: {emptied: {}}}}`)}
	ours := wrote("navarch", `{f:spec: {f:kept: {}}}`)
	written := entries{ours, wrote(managedfields.Patcher, `{f:spec: {f:patched: {}, f:edited: {}, f:default: {}}}`)}
	current := entries{ours, wrote(managedfields.Patcher, `{f:spec: {f:patched: {}, f:default: {}}}`), wrote("tool", `{f:spec: {f:edited: {}}}`)}
	after, err := managedfields.Applied(desired, written, current)
	Expect(err).NotTo(HaveOccurred())
	Expect(paths(managedfields.Ours(after))).To(ConsistOf(".spec.kept", ".spec.patched", ".spec.zero", ".spec.outer.emptied"))
	Expect(after).To(ConsistOf(HaveField("Manager", "tool"), HaveField("Manager", "navarch")))
})
