package lua_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/lua"
)

var runner = lua.New()

// eval runs the body of a function of a and b, which are JSON, and returns its first result as JSON. The body starts on line 1.
func eval(body string, args ...string) (string, error) {
	var inputs []any
	for _, arg := range args {
		inputs = append(inputs, json.RawMessage(arg))
	}
	results, _, err := runner.Await(context.Background(), "function F(a, b) "+body+"\nend", "F", inputs...)
	if err != nil {
		return "", err
	}
	raw, err := json.Marshal(results[0])
	return string(raw), err
}

func failsAt(line int, message string) OmegaMatcher {
	return WithTransform(func(err error) *interpreter.ScriptError {
		failure, _ := errors.AsType[*interpreter.ScriptError](err)
		return failure
	}, And(Not(BeNil()), HaveField("Line", line), HaveField("Message", ContainSubstring(message))))
}

var _ = Describe("A script", func() {
	DescribeTable("returns", func(body, want string, args ...string) { Expect(eval(body, args...)).To(Equal(want)) },
		Entry("lists that count from 1", `return a[1] .. #a`, `"x2"`, `["x","y"]`),
		Entry("nil for null", `return a.k == nil`, `true`, `{"k":null}`),
		Entry("empty tables as they came", `return {x = a.list, y = a.map}`, `{"x":[],"y":{}}`, `{"list":[],"map":{}}`),
		Entry("new empty tables as the input has them", `return {list = {}, map = {}, other = {}}`, `{"list":[],"map":{}}`, `{"list":[1]}`, `{"map":{"k":1}}`),
		Entry("a list that it emptied", `table.remove(a.list) return a`, `{"list":[]}`, `{"list":[1]}`),
		Entry("an empty table at the top", `return {}`, `{}`),
		Entry("a large number unrounded", `return a`, `{"n":9007199254740993}`, `{"n":9007199254740993}`),
		Entry("whole numbers and fractions", `return {6 / 2, 1 / 4}`, `[3,0.25]`),
		Entry("keys in a steady order", `local s = "" for k in pairs(a) do s = s .. k end return s`, `"abcdef"`, `{"f":1,"e":1,"d":1,"c":1,"b":1,"a":1}`),
		Entry("with the string library", `local n = 0 for _ in ("a b"):gmatch("%a") do n = n + 1 end return string.format("%d", n)`, `"2"`),
		Entry("with the clock", `return os.date("!%Y-%m-%d", 86400) .. type(require("os").time())`, `"1970-01-02number"`),
		Entry("no way out", `return {io, debug, coroutine, channel, package, os.execute, os.getenv, os.remove, os.exit, require("os").execute}`, `{}`),
		Entry("a sum of quantities", `return require("kube").resourceAdd("500m", nil, "1", 2)`, `"3500m"`),
		Entry("quantities as numbers", `local q = require("kube").getResourceQuantity return {q("700m"), q("1Ki"), q(nil)}`, `[0.7,1024,0]`),
		Entry("a Pod's requirements", `return require("kube").accuratePodRequirements(a)`, `{"nodeClaim":{"nodeSelector":{"k":"v"}},"resourceRequest":{"cpu":"1500m"}}`,
			`{"spec":{"nodeSelector":{"k":"v"},"containers":[{"resources":{"requests":{"cpu":1}}},{"resources":{"limits":{"cpu":"500m"}}}]}}`),
		Entry("a table to add to, for a Pod that requires nothing", `local r = require("kube").accuratePodRequirements(a) r.priorityClassName = "p" return r`,
			`{"priorityClassName":"p"}`, `{"spec":{"containers":[{"resources":{}}]}}`),
		Entry("a Pod's dependencies", `return require("kube").getPodDependencies(a)`, `[{"apiVersion":"v1","kind":"ServiceAccount","name":"robot","namespace":"default"}]`,
			`{"spec":{"serviceAccountName":"robot","volumes":[{"emptyDir":{}}]}}`),
	)

	It("gives back any JSON as it came", func() {
		var value *rapid.Generator[any]
		value = rapid.Deferred(func() *rapid.Generator[any] {
			return rapid.OneOf(rapid.Bool().AsAny(), rapid.String().AsAny(), rapid.Int64Range(math.MinInt64, math.MaxInt64).AsAny(), rapid.Just(0.5).AsAny(),
				rapid.SliceOfN(value, 0, 3).AsAny(), rapid.MapOfN(rapid.String(), value, 0, 3).AsAny())
		})
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			raw, _ := json.Marshal(map[string]any{"v": value.Draw(t, "value")})
			NewWithT(t).Expect(eval("return a", string(raw))).To(Equal(string(raw)))
		})
	})

	DescribeTable("fails with its line", func(body string, line int, message string) {
		_, err := eval(body)
		Expect(err).To(failsAt(line, message))
		Expect(eval("return 1")).To(Equal("1"))
	},
		Entry("on nil", "\nreturn a.spec.replicas", 2, "attempt to index a non-table object(nil) with key 'spec'"),
		Entry("on error()", "\n\nerror('100% wrong')", 3, "100% wrong"),
		Entry("on an error with no position", "\nerror('bare', 0)", 2, "bare"),
		Entry("on a thrown table", "\nerror({})", 2, "it threw a table"),
		Entry("on bad syntax", "\nreturn 1 +* 2", 2, "it does not compile: syntax error near '*'"),
		Entry("on a missing end", "\nif a then", 3, "at the end of the script"),
		Entry("on a stray break", "\nbreak", 2, "it does not compile"),
		Entry("on a module that is not there", "\nrequire('io')", 2, `there is no module "io"`),
		Entry("on a bad quantity", "\nrequire('kube').resourceAdd('lots')", 2, `"lots" is not a quantity`),
		Entry("on a negative quantity", "\nrequire('kube').getResourceQuantity('-1')", 2, "negative"),
		Entry("on a long string argument", "local s = 'x' for i = 1, 20 do s = s .. s end\nreturn s:upper()", 2, "at most 1000000"),
		Entry("on endless recursion", "local function f()\nreturn 1 + f() end f()", 2, "overflow"),
		Entry("on an endless loop", "\n\nwhile true do end", 3, "it ran for more than 1s"),
		Entry("on a loop that catches its interruption", "\nwhile true do pcall(function() while true do end end) end", 2, "it ran for more than 1s"),
		Entry("on a pattern that backtracks", "local s = 'a' for i = 1, 12 do s = s .. s end\nstring.find(s, '.*.*.*.*.*.*b')\n", 2, "it ran for more than 1s"),
	)

	DescribeTable("may not return", func(body, message string) {
		_, err := eval(body)
		Expect(err).To(failsAt(0, message))
	},
		Entry("a function", "return {spec = {f = print}}", "its result has a function at spec.f"),
		Entry("a cycle", "local t = {} t.t = t return t", "contains itself"),
		Entry("a mixed table", "return {1, k = 2}", "both a list and a map"),
		Entry("odd keys", "return {[0] = 1}", "neither strings nor 1, 2, 3"),
		Entry("infinity", "return {n = 1 / 0}", "not finite at n"),
		Entry("too much", "local s = 'x' for i = 1, 23 do s = s .. s end return s", "larger than 4 MiB"),
	)

	It("is refused the functions that load code or see past tables", func() {
		for name := range strings.FieldsSeq("string.gsub string.rep string.dump collectgarbage dofile load loadfile loadstring getfenv setfenv getmetatable setmetatable rawequal rawget rawset module newproxy") {
			_, err := eval(name + "()")
			Expect(err).To(failsAt(1, name+" is not available"))
		}
	})

	It("shares nothing with the next call", func() {
		for range 2 {
			Expect(eval(`local kube = require("kube") local clean = not (seen or string.seen or kube.seen) seen, string.seen, kube.seen = 1, 1, 1 return clean`)).To(Equal("true"))
		}
	})

	It("prints to the caller, and is checked without being called", func() {
		const source = `function F() print("n", 1) error("no") end`
		_, printed, err := runner.Await(context.Background(), source, "F")
		Expect(err).To(failsAt(1, "no"))
		Expect(printed).To(Equal("n\t1\n"))
		Expect(runner.Check(context.Background(), source, "F")).To(Succeed())
		Expect(runner.Check(context.Background(), source, "G")).To(failsAt(0, "does not define the global function G"))
	})

	It("stops waiting for a script when the context ends", func() {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		const endless = "function F() repeat until false end"
		Expect(runner.Run(ctx, endless, "F")).Error().To(MatchError(lua.ErrBusy))
		Expect(runner.Await(ctx, endless, "F")).Error().To(MatchError(context.Canceled))
	})

	It("holds only the caller whose call is running, before it is known to be slow", func() {
		errs := make(chan error, 3)
		for n := range cap(errs) {
			go func() {
				_, err := runner.Run(context.Background(), "function F() while true do end end", "F", n)
				errs <- err
			}()
		}
		Expect([]error{<-errs, <-errs, <-errs}).To(ConsistOf(Equal(lua.ErrBusy), Equal(lua.ErrBusy), failsAt(1, "it ran for more than 1s")))
	})

	It("holds up no caller once it has gone over a limit, and still answers for other objects", func() {
		const source = "function F(n)\nwhile n > 0 do end return n end"
		run := func(n int) error {
			_, err := runner.Run(context.Background(), source, "F", n)
			return err
		}
		Expect(run(1)).To(failsAt(2, "it ran for more than 1s"))
		Expect(run(2)).To(And(MatchError(lua.ErrBusy), MatchError(ContainSubstring("line 2"))))
		Expect(run(1)).To(failsAt(2, "it ran for more than 1s"), "a failure is remembered, and needs no turn")
		Expect(eval("return 1")).To(Equal("1"))
		Eventually(run).WithArguments(2).WithTimeout(20 * time.Second).Should(failsAt(2, "it ran for more than 1s"))
		Eventually(run).WithArguments(0).WithTimeout(20 * time.Second).Should(Succeed())
	})
})

func BenchmarkCall(b *testing.B) {
	labels := map[string]any{}
	for i := range 100 {
		labels[fmt.Sprint("key-", i)] = "value"
	}
	for b.Loop() {
		if _, err := runner.Run(context.Background(), "function F(o) o.spec.replicas = 2 return o end", "F", map[string]any{"spec": labels}); err != nil {
			b.Fatal(err)
		}
	}
}
