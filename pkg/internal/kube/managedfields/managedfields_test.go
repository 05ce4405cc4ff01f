package managedfields_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"pgregory.net/rapid"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
)

func parse(text string) (object map[string]any) {
	GinkgoHelper()
	Expect(yaml.Unmarshal([]byte(text), &object)).To(Succeed())
	return object
}

// wrote is a manager's entry. Navarch's is an apply.
func wrote(manager, set string) metav1.ManagedFieldsEntry {
	raw, err := yaml.ToJSON([]byte("--- " + set))
	Expect(err).NotTo(HaveOccurred())
	entry := metav1.ManagedFieldsEntry{Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, FieldsV1: metav1.NewFieldsV1(string(raw))}
	if manager == "navarch" {
		entry.Operation = metav1.ManagedFieldsOperationApply
	}
	return entry
}

type entries = []metav1.ManagedFieldsEntry

func paths(set *fieldpath.Set) (all []string) {
	set.Iterate(func(path fieldpath.Path) { all = append(all, path.String()) })
	return all
}

func edited(desired, live map[string]any, ours string) (paths []string) {
	for _, edit := range managedfields.Edits(desired, live, entries{wrote("navarch", ours)}) {
		paths = append(paths, edit.Path)
	}
	return paths
}

var _ = Describe("Edits", func() {
	DescribeTable("names the field and its manager",
		func(desired, live, ours, theirs string, want ...managedfields.Edit) {
			Expect(managedfields.Edits(parse(desired), parse(live), entries{wrote("navarch", ours), wrote("tool", theirs)})).To(Equal(want))
		},
		Entry("a map's only key", `{data: {a: x}}`, `{data: {a: z, b: z}}`, `{}`, `{f:data: {f:a: {}, f:b: {}}}`, managedfields.Edit{Path: ".data.a", Manager: "tool"}),
		Entry("a key of an atomic map", `{selector: {a: x, b: x}}`, `{selector: {a: z}}`, `{}`, `{f:selector: {}}`,
			managedfields.Edit{Path: ".selector.a", Manager: "tool"}, managedfields.Edit{Path: ".selector.b", Manager: "tool", Removed: true}),
		Entry("a field of an item", `{c: [{name: a, image: x}]}`, `{c: [{name: a, image: z}]}`, `{f:c: {'k:{"name":"a"}': {.: {}, f:name: {}}}}`,
			`{f:c: {'k:{"name":"a"}': {f:image: {}}}}`, managedfields.Edit{Path: `.c[name="a"].image`, Manager: "tool"}),
		Entry("nobody, for a removal beside a key with a longer name", `{labels: {app: x, b: x}}`, `{labels: {app.io/name: z, b: x}}`, `{f:labels: {f:b: {}}}`,
			`{f:labels: {f:app.io/name: {}}}`, managedfields.Edit{Path: ".labels.app", Removed: true}),
	)

	const port = `{f:ports: {'k:{"port":80,"protocol":"TCP"}': {.: {}, f:port: {}}}}`
	DescribeTable("lists what was lost",
		func(desired, live, ours string, want ...string) {
			Expect(edited(parse(desired), parse(live), ours)).To(ConsistOf(want))
		},
		Entry("a value that the member normalised", `{cpu: "0.1"}`, `{cpu: 100m}`, `{f:cpu: {}}`),
		Entry("a zero that the member does not store", `{paused: false}`, `{}`, `{f:paused: {}}`),
		Entry("a field that the member added", `{a: 1}`, `{a: 1, b: 2}`, `{f:a: {}}`),
		Entry("our value under another manager", `{a: 1}`, `{a: 1}`, `{}`),
		Entry("the object's identity", `{kind: A, metadata: {name: b, labels: {c: d}}}`, `{}`, `{f:metadata: {f:labels: {f:c: {}}}}`),
		Entry("an empty list, which may have no owner", `{spec: {env: []}, a: null}`, `{spec: {env: [{name: x}]}}`, `{}`),
		Entry("an item whose key has a default", `{ports: [{port: 80}]}`, `{ports: [{port: 80, protocol: TCP}]}`, port),
		Entry("repeats that we own", `{env: [{name: a, value: x}, {name: a, value: z}]}`, `{env: [{name: a, value: x}, {name: a, value: z}]}`, `{f:env: {'k:{"name":"a"}': {}}}`),
		Entry("repeats in another order", `{ports: [{port: 80}, {port: 81, name: a}, {port: 81}]}`, `{ports: [{port: 80}, {port: 81}, {port: 81, name: a}]}`, port, ".ports"),
		Entry("an edit", `{a: 1}`, `{a: 2}`, `{}`, ".a"),
		Entry("a removal", `{a: 1}`, `{}`, `{}`, ".a"),
		Entry("a removed false", `{escalate: false}`, `{}`, `{}`, ".escalate"),
		Entry("a removed empty label", `{labels: {a: "", b: c}}`, `{labels: {b: c}}`, `{f:labels: {f:b: {}}}`, ".labels.a"),
		Entry("an empty selector that was narrowed", `{selector: {}}`, `{selector: {app: x}}`, `{}`, ".selector"),
		Entry("a map that lost every key", `{spec: {a: 1}}`, `{spec: {}}`, `{f:spec: {}}`, ".spec.a"),
		Entry("an item added to an atomic list", `{args: [a]}`, `{args: [a, b]}`, `{}`, ".args"),
		Entry("a removed item", `{ports: [{port: 80}, {port: 81}]}`, `{ports: [{port: 80}]}`, port, ".ports"),
	)

	It("finds exactly the keys that another manager changed or removed", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			scalar := rapid.SampledFrom([]any{"", "a", int64(0), int64(1), false, true})
			desired := rapid.MapOf(rapid.StringMatching("[a-f]"), scalar).Draw(t, "desired")
			live, ours := map[string]any{"added": "x"}, &fieldpath.Set{}
			var want []string
			for _, key := range []string{"a", "b", "c", "d", "e", "f"} {
				if desired[key] == nil {
					continue
				}
				live[key] = desired[key]
				if edit := rapid.OneOf(scalar, rapid.Just[any](nil)).Draw(t, key); edit != desired[key] {
					live[key], want = edit, append(want, "."+key)
				} else {
					ours.Insert(fieldpath.MakePathOrDie(key))
				}
			}
			encoded, err := ours.ToJSON()
			NewWithT(t).Expect(err).NotTo(HaveOccurred())
			NewWithT(t).Expect(edited(desired, live, string(encoded))).To(ConsistOf(want))
		})
	})
})

var _ = It("Trim keeps the stated fields, and a list whole if its length differs", func() {
	live, desired := parse(`{a: 1, b: 2, same: [{c: 1, d: 2}], longer: [{c: 1, d: 2}, 3]}`), parse(`{a: 0, z: 0, same: [{c: 0}], longer: [{c: 0}]}`)
	Expect(managedfields.Trim(live, desired)).To(Equal(parse(`{a: 1, same: [{c: 1}], longer: [{c: 1, d: 2}, 3]}`)))
})

var _ = Describe("Written", func() {
	It("leaves out the cluster's controllers, subresources and entries that cannot be read", func() {
		scale := wrote("kubectl", `{f:c: {}}`)
		scale.Subresource = "scale"
		all := entries{wrote("helm", `{f:a: {}}`), wrote("kube-controller-manager", `{f:b: {}}`), scale, wrote("broken", `[1]`), {Manager: "empty"}}
		Expect(paths(managedfields.Written(all))).To(ConsistOf(".a"))
	})
})

var _ = Describe("Adopt", func() {
	DescribeTable("moves the authors' fields, and no more when repeated",
		func(before func() entries, want ...string) {
			desired := &unstructured.Unstructured{Object: parse(`{metadata: {labels: {app: x}}, spec: {size: 1}}`)}
			live := &unstructured.Unstructured{Object: parse(`{metadata: {labels: {app: x, local: x, old: x}, annotations: {resourcetemplate.karmada.io/managed-labels: old}}}`)}
			live.SetManagedFields(before())
			for range 2 {
				after, err := managedfields.Adopt(desired, live)
				Expect(err).NotTo(HaveOccurred())
				Expect(paths(managedfields.Ours(after))).To(ConsistOf(want))
				Expect(paths(managedfields.Written(after))).To(Equal(paths(managedfields.Written(live.GetManagedFields()))), "no field may lose its last owner")
				live.SetManagedFields(after)
			}
		},
		Entry("the only writer's", func() entries { return entries{wrote("tool", `{f:spec: {f:extra: {}}}`)} }, ".spec.extra"),
		Entry("not an injector's", func() entries {
			return entries{wrote("tool", `{f:spec: {f:size: {}, f:extra: {}}}`), wrote("injector", `{f:spec: {f:bundle: {}}}`)}
		}, ".spec.size", ".spec.extra"),
		Entry("not an injector's, when a hub was the author", func() entries {
			return entries{wrote("navarch", `{f:spec: {f:size: {}}}`), wrote("injector", `{f:spec: {f:bundle: {}}}`)}
		}, ".spec.size"),
		Entry("kubectl's, but not a restart, whose removal would be another", func() entries {
			return entries{wrote("kubectl-edit", `{f:spec: {f:extra: {}}}`), wrote("kubectl-rollout", `{f:spec: {f:restartedAt: {}}}`)}
		}, ".spec.extra"),
		Entry("not the cluster's", func() entries { return entries{wrote("kube-controller-manager", `{f:spec: {f:size: {}}}`)} }),
		Entry("of the metadata, only what the manifest or Karmada names", func() entries {
			return entries{wrote("tool", `{f:metadata: {f:finalizers: {}, f:labels: {f:app: {}, f:local: {}, f:old: {}}}, f:status: {f:x: {}}}`)}
		}, ".metadata.labels.app", ".metadata.labels.old"),
	)
})
