package interpreter_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

func withOffset(offset, spec string) string {
	return `metadata: {annotations: {navarch.io/ordinal-offset: "` + offset + `"}}, spec: {` + spec + `}`
}

var _ = DescribeTable("The ordinals of a running StatefulSet",
	func(desired, live, want string) {
		set := manifestOf(interpreter.StatefulSet, desired)
		Expect(interpreter.BuiltIn(interpreter.StatefulSet).Retain(set, manifestOf(interpreter.StatefulSet, live))).To(Succeed())
		Expect(set).To(Equal(manifestOf(interpreter.StatefulSet, want)))
	},
	Entry("stay when it is adopted", withOffset("10000", "ordinals: {start: 10000}"), "spec: {}", withOffset("0", "")),
	Entry("stay when it is adopted again", withOffset("0", ""), "spec: {ordinals: {start: 10000}}", withOffset("10000", "ordinals: {start: 10000}")),
	Entry("stay when the hub has forgotten them", "spec: {}", withOffset("10000", "ordinals: {start: 10000}"), withOffset("10000", "ordinals: {start: 10000}")),
	Entry("are repaired after an edit in the member", withOffset("0", "ordinals: {start: 1}"), withOffset("0", "ordinals: {start: 9}"), withOffset("0", "ordinals: {start: 1}")),
	Entry("follow an override", withOffset("overridden", "ordinals: {start: 0}"), withOffset("10000", "ordinals: {start: 10000}"), withOffset("overridden", "ordinals: {start: 0}")),
	Entry("follow the author of full copies", "spec: {ordinals: {start: 1}}", "spec: {ordinals: {start: 9}}", "spec: {ordinals: {start: 1}}"),
)
