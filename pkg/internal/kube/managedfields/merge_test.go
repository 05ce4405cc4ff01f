package managedfields_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
)

func merge(desired, live map[string]any, all ...metav1.ManagedFieldsEntry) *managedfields.Merged {
	object := &unstructured.Unstructured{Object: live}
	object.SetManagedFields(all)
	return managedfields.Merge(&unstructured.Unstructured{Object: desired}, object)
}

var _ = Describe("Merge", func() {
	const a, b = `'k:{"name":"a"}': {.: {}, f:name: {}, f:v: {}}`, `'k:{"name":"b"}': {.: {}, f:name: {}}`
	DescribeTable("gives what an apply would",
		func(desired, live, ours, theirs, want string) {
			got := merge(parse(desired), parse(live), wrote("navarch", ours), wrote("tool", theirs)).Without(nil).Object
			delete(got, "metadata")
			Expect(got).To(Equal(parse(want)))
		},
		Entry("only our fields go", `{m: {a: 2}}`, `{m: {a: 1, ours: 1, shared: 1, theirs: 1, free: 1}}`, `{f:m: {f:a: {}, f:ours: {}, f:shared: {}}}`,
			`{f:m: {f:shared: {}, f:theirs: {}}}`, `{m: {a: 2, shared: 1, theirs: 1, free: 1}}`),
		Entry("a map of ours goes with its defaults", `{}`, `{m: {ours: 1, free: 1}}`, `{f:m: {f:ours: {}}}`, `{}`, `{}`),
		Entry("their part of a map stays", `{}`, `{m: {ours: 1, theirs: 1}}`, `{f:m: {f:ours: {}}}`, `{f:m: {f:theirs: {}}}`, `{m: {theirs: 1}}`),
		Entry("atomic values are replaced", `{m: {a: 1}, l: [1]}`, `{m: {b: 1}, l: [1, 2]}`, `{f:l: {}}`, `{f:m: {}}`, `{m: {a: 1}, l: [1]}`),
		Entry("admission's part of an empty map stays", `{resources: {}, podSelector: {}}`, `{resources: {a: 1}, podSelector: {a: 1}}`,
			`{f:resources: {}, f:podSelector: {}}`, `{}`, `{resources: {a: 1}, podSelector: {}}`),
		Entry("their item stays behind the one that it followed", `{l: [{name: c}, {name: a, v: 2}, {name: d}]}`, `{l: [{name: a, v: 1, free: 1}, {name: b}]}`,
			`{f:l: {`+a+`}}`, `{f:l: {`+b+`}}`, `{l: [{name: c}, {name: a, v: 2, free: 1}, {name: b}, {name: d}]}`),
		Entry("repeats are replaced together", `{l: [{name: a, v: 2}, {name: a}]}`, `{l: [{name: a, v: 1, free: 1}, {name: b}]}`,
			`{f:l: {`+a+`}}`, `{f:l: {`+b+`}}`, `{l: [{name: a, v: 2}, {name: b}, {name: a}]}`),
		Entry("an item that nobody owns is not doubled", `{l: [{name: a}, {name: c, v: 2}]}`, `{l: [{name: a, v: 1}, {name: c, v: 1}]}`,
			`{f:l: {`+a+`}}`, `{}`, `{l: [{name: a}, {name: c, v: 2}]}`),
	)

	It("finds exactly the fields that clash, and none if the manifest itself is at fault", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			var clashing []string
			for _, path := range []string{".far.a", ".far.c", ".near.a", ".near.b", ".near.d"} {
				if rapid.Bool().Draw(t, path) {
					clashing = append(clashing, path)
				}
			}
			merged := merge(parse(`{near: {x: 1}, far: {x: 1}}`), parse(`{near: {a: 1, b: 1, c: 1, d: 1}, far: {a: 1, b: 1, c: 1}}`))
			found := merged.Clashing([]string{"near.x"}, func(without []string) bool {
				return len(clashing) > 0 && !slices.ContainsFunc(clashing, func(path string) bool { return !slices.Contains(without, path) })
			})
			NewWithT(t).Expect(found).To(ConsistOf(clashing))
		})
	})
})
