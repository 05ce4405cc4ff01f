package interpret_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/command/interpret"
)

const (
	rule  = "../../../../examples/kinds/rule.yaml"
	cache = "../../../../examples/kinds/cache.yaml"
	live  = `{apiVersion: kinds.example.com/v1, kind: Cache, metadata: {name: sessions}, spec: {shards: 2, paused: true}, status: {serving: 2}}`
)

func runInterpret(stdin string, args ...string) (out, printed string, err error) {
	var stdout, stderr bytes.Buffer
	c := interpret.NewCommand()
	c.SilenceUsage, c.SilenceErrors = true, true
	c.SetArgs(append([]string{}, args...))
	c.SetIn(strings.NewReader(stdin))
	c.SetOut(&stdout)
	c.SetErr(&stderr)
	err = c.Execute()
	return stdout.String(), stderr.String(), err
}

func withHealth(script string) string {
	return `{apiVersion: config.karmada.io/v1alpha1, kind: ResourceInterpreterCustomization, metadata: {name: mine},
  spec: {target: {apiVersion: kinds.example.com/v1, kind: Cache}, customizations: {healthInterpretation: {luaScript: "` + script + `"}}}}`
}

var _ = Describe("navarch interpret", func() {
	It("runs every operation that one object allows", func() {
		Expect(runInterpret("", "-f", rule, "-f", cache)).To(MatchYAML(`{subject: Cache sessions, replicas: 3, replicaRequirements: {resourceRequest: {cpu: 100m}},
  status: {serving: 0}, healthy: false, dependencies: [{apiVersion: v1, kind: ConfigMap, namespace: default, name: cache-settings}]}`))
	})

	DescribeTable("runs one operation", func(stdin, flags, want string) {
		Expect(runInterpret(stdin, strings.Fields("-o json -f "+rule+" --desired-file "+cache+" "+flags)...)).To(
			WithTransform(func(out string) string { return strings.Join(strings.Fields(out), "") }, ContainSubstring(want)))
	},
		Entry("by Karmada's name", "", "--operation interpretReplica", `"replicas":3`),
		Entry("to revise", "", "--operation ReviseReplica --desired-replica 0", `"shards":0`),
		Entry("to retain", live, "--operation Retain --observed-file -", `"metadata":{"name":"sessions"},"spec":{"paused":true`),
		Entry("on the observed object", live, "--operation InterpretHealth --observed-file -", `"healthy":true`),
		Entry("on entries", "{clusterName: a, status: {serving: 1}}\n---\n[{clusterName: b, status: {serving: 2}}, {clusterName: c}]", "--status-file -", `"aggregatedStatus":{"serving":3}`),
		Entry("on a binding", "{kind: ResourceBinding, status: {aggregatedStatus: [{clusterName: a, status: {serving: 4}}]}}", "--status-file -", `"aggregatedStatus":{"serving":4}`),
		Entry("on no entries", "[]", "--status-file -", `"aggregatedStatus":{"serving":0}`),
	)

	It("runs the bundled and built-in rules with no customization", func() {
		Expect(runInterpret("{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, metadata: {name: a}, spec: {tasks: [{name: ps, replicas: 2}]}}\n---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: b}, spec: {replicas: 7}}",
			"-f", "-")).To(And(ContainSubstring("name: ps"), ContainSubstring("replicas: 7")))
	})

	It("shows what a script prints, its failure, and the other answers", func() {
		out, printed, err := runInterpret(withHealth(`function InterpretHealth(c) print(c.spec.shards)\nreturn c.status.ok end`), "-f", "-", "-f", cache)
		Expect(err).To(MatchError(HavePrefix("Cache sessions: InterpretHealth of ResourceInterpreterCustomization mine: line 2: attempt to index")))
		Expect(printed).To(Equal("InterpretHealth: 3\n"))
		Expect(out).To(And(ContainSubstring("dependencies:"), Not(ContainSubstring("healthy"))))
	})

	It("warns when the customization is for another kind", func() {
		_, printed, err := runInterpret(strings.Replace(live, "/v1", "/v2", 1), "-f", rule, "-f", "-")
		Expect(err).NotTo(HaveOccurred())
		Expect(printed).To(ContainSubstring("no customization targets kinds.example.com/v2 Cache"))
	})

	It("checks scripts, also in a file with a BOM and CRLF", func() {
		text, err := os.ReadFile(rule)
		Expect(err).NotTo(HaveOccurred())
		saved := filepath.Join(GinkgoT().TempDir(), "rule.yaml")
		Expect(os.WriteFile(saved, []byte("\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n")), 0o600)).To(Succeed())
		Expect(runInterpret("", "--check", "-f", saved)).To(MatchRegexp(`^CUSTOMIZATION +OPERATION +RESULT\n(cache +\w+ +ok\n){7}$`))
	})

	DescribeTable("refuses", func(stdin, flags, message string) {
		_, _, err := runInterpret(stdin, strings.Fields(flags)...)
		Expect(err).To(MatchError(ContainSubstring(message)))
	},
		Entry("no input", "", "", "there is no object"),
		Entry("a script that does not compile", withHealth(`\nfunction (`), "--check -f -", "line 2: it does not compile"),
		Entry("a script that another hides", withHealth(`function InterpretHealth() end`), "--check -f - -f "+rule, "mine is not used: cache has one"),
		Entry("a misspelt operation in the file", strings.Replace(withHealth("x"), "healthInterpretation", "health", 1), "--check -f -", `unknown field "spec.customizations.health"`),
		Entry("nothing to check", "", "--check -f "+cache, "no script to check"),
		Entry("a rule given twice", "", "-f "+rule+" -f "+rule, "given twice"),
		Entry("an unknown operation", "", "--operation Prune -f "+cache, "use one of GetReplicas"),
		Entry("Retain with one object", "", "--operation Retain -f "+cache, "needs both --desired-file and --observed-file"),
		Entry("replicas of a kind with none", "", "--operation GetReplicas -f "+cache, "scale subresource"),
		Entry("a negative share", "", "--desired-replica -1 -f "+cache, "0 or more"),
		Entry("an object with no name", "{apiVersion: v1, kind: Pod}", "-f -", "no metadata.name"),
		Entry("an empty file", "", "-f - -f "+cache, "- has no objects"),
		Entry("an empty status file", "", "--status-file - -f "+cache, "it is empty"),
		Entry("two kinds", "{apiVersion: v1, kind: Pod}", "--observed-file - --desired-file "+cache, "give one kind"),
		Entry("a bare status", "serving: 1", "--status-file - -f "+cache, "entry 1 has no clusterName"),
		Entry("standard input twice", "", "-f - --status-file -", "only one file"),
	)
})
