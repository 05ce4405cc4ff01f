package interpreter_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

var _ = DescribeTable("Keep takes from the member",
	func(text, desired, live, want string) {
		paths, err := interpreter.ParseFieldPaths(text, "Pod")
		Expect(err).NotTo(HaveOccurred())
		object, got := manifestOf(interpreter.Pod, desired), manifestOf(interpreter.Pod, live)
		interpreter.Keep(object, got, paths)
		Expect(object).To(Equal(manifestOf(interpreter.Pod, want)))
		Expect(got).To(Equal(manifestOf(interpreter.Pod, live)))
	},
	Entry("only the named fields", "/s/a,\n Pod:/s/b Job:/s/c", `s: {a: 1, b: 1, c: 1, d: null}`, `s: {a: 2, b: 2, c: 2, e: 2}`, `s: {a: 2, b: 2, c: 1, d: null}`),
	Entry("a key with a slash", "/metadata/labels/a.io~1b", `metadata: {labels: {a.io/b: x}}`, `metadata: {labels: {a.io/b: z}}`, `metadata: {labels: {a.io/b: z}}`),
	Entry("a removal, with the map that it empties", "/s/m/*", `s: {a: 1, m: {b: 1}}`, `s: {a: 1}`, `s: {a: 1}`),
	Entry("an addition", "/s/m/b", `s: {a: 1}`, `s: {m: {b: 2, c: 2}}`, `s: {a: 1, m: {b: 2}}`),
	Entry("nothing for a part that is new to it", "/s/m/b /l/*/b", `s: {m: {a: 1, b: 1}}, l: [{name: x, b: 1}]`, `s: {}, l: [{name: z, b: 2}]`, `s: {m: {a: 1, b: 1}}, l: [{name: x, b: 1}]`),
	Entry("nothing from a value of another type", "/s/a /l/*/a", `s: 1, l: [{a: 1}, 2]`, `s: {a: 2}, l: [3, {a: [4]}, 5]`, `s: 1, l: [{a: [4]}, 2]`),
	Entry("by an item's name, wherever it is", "/l/[name=x]/a /l/1/b",
		`l: [{name: x, a: 1, b: 1}, {name: z, a: 1, b: 1}]`, `l: [{name: added}, {name: z, a: 2, b: 2}, {name: x, a: 3, b: 3}]`, `l: [{name: x, a: 3, b: 1}, {name: z, a: 1, b: 2}]`),
	Entry("by a number", "/l/[port=80]/a", `l: [{port: 80, a: 1}, {port: 81, a: 1}]`, `l: [{port: 81, a: 2}, {port: 80, a: 3}]`, `l: [{port: 80, a: 3}, {port: 81, a: 1}]`),
	Entry("by the rest of an item that has no name", "/l/*/w",
		`l: [{h: new, w: 0}, {h: a, w: 100}, {h: b, w: 0}]`, `l: [{h: a, w: 80}, {h: b, w: 20}]`, `l: [{h: new, w: 0}, {h: a, w: 80}, {h: b, w: 20}]`),
	Entry("by its place if the rest has changed", "/l/*/w", `l: [{h: a, w: 100}, {h: c, w: 0}]`, `l: [{h: a, w: 80}, {h: b, w: 20}]`, `l: [{h: a, w: 80}, {h: c, w: 20}]`),
	Entry("whole items, in its order", "/l/[name=x] /l/[name=z]", `l: [{name: a}, {name: z}]`, `l: [{name: x}, {name: b}]`, `l: [{name: x}, {name: a}]`),
)

var _ = DescribeTable("ParseFieldPaths refuses",
	func(text, remedy string) {
		Expect(interpreter.ParseFieldPaths("/spec/a, "+text, "Pod")).Error().To(MatchError(ContainSubstring(remedy)))
	},
	Entry(nil, ".spec.replicas", "such as /spec/replicas"),
	Entry(nil, "Job:/spec/containers[0]/image", "such as /spec/replicas"),
	Entry(nil, "/spec//a", "such as /spec/replicas"),
	Entry(nil, "/metadata/name", "name a field of the content"),
	Entry(nil, "/metadata/labels/a.io/b", "~1 for a /"),
	Entry(nil, "/metadata/annotations/navarch.io~1manifest-hash", "not Navarch's"),
	Entry("a long list", strings.Repeat("/a,", 2000), "shorten it"),
)
