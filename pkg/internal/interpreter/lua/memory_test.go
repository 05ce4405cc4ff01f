//go:build !race

package lua_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// The race detector's own memory counts against a child's limit, and the detector then ends the child in its own way.
var _ = DescribeTable("A script that takes too much memory fails with its line", func(body, message string) {
	_, err := eval(body)
	Expect(err).To(failsAt(2, message))
	Expect(eval("return 1")).To(Equal("1"))
},
	// On a busy machine the time may run out first.
	Entry("on a string that grows", "local s = 'x'\nwhile true do s = s .. s end", " more than "),
	Entry("on a table that grows", "local t = {}\nwhile true do t[#t + 1] = {k = 1} end", " more than "),
	Entry("on one huge allocation", "local s, t = 'x', {} for i = 1, 20 do s = s .. s end for i = 1, 5000 do t[i] = s end\nlocal all = table.concat(t)\n", "it used more than 128 MiB"),
)
