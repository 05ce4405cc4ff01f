package aggregate_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/aggregate"
)

// says is the report of a healthy target, with a status in YAML.
func says(status string) aggregate.Report {
	raw, err := yaml.YAMLToJSON([]byte(status))
	if err != nil {
		panic(err)
	}
	report := runs(0, string(raw))
	report.Health = workv1alpha2.ResourceHealthy
	return report
}

func ailing(report aggregate.Report) aggregate.Report {
	report.Health = workv1alpha2.ResourceUnhealthy
	return report
}

// merged is a custom resource's status, as JSON, after each of the totals in turn. It checks that each settles.
func merged(g Gomega, steps ...aggregate.Totals) []byte {
	widget := &unstructured.Unstructured{}
	kind := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}
	widget.SetGroupVersionKind(kind)
	widget.SetGeneration(generation)
	for _, totals := range steps {
		totals.Rule = interpreter.NewRule(kind.GroupKind(), interpreter.Definition{CRD: true, StatusSubresource: true, StatusReplicasPath: ".status.pool.size"}, nil)
		status, err := aggregate.Template(widget, totals)
		g.Expect(err).NotTo(HaveOccurred())
		if status != nil {
			widget.Object["status"] = status
			widget.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "navarch", Subresource: "status"}})
		}
		totals.Now = totals.Now.Add(time.Hour)
		g.Expect(aggregate.Template(widget, totals)).To(BeNil(), "the status does not settle")
	}
	raw, err := json.Marshal(widget.Object["status"])
	g.Expect(err).NotTo(HaveOccurred())
	return raw
}

var _ = Describe("The general rule", func() {
	const ready, unready = `conditions: [{type: Ready, status: "True", message: fine}]`, `conditions: [{type: Ready, status: "False", reason: Broken, message: no disk}]`
	const full = `{observedGeneration: 9, readyReplicas: 2, phase: Running, conditions: [{type: Ready, status: "True"}]}`
	stale := divided(unreachable(0))
	stale.KeepStale = true

	DescribeTable("gives", func(want string, steps ...aggregate.Totals) { Expect(merged(Default, steps...)).To(MatchYAML(want)) },
		Entry("nothing before any member has a status", `null`, divided(awaited(0), unreachable(0))),
		Entry("one member's status, in the template's generation", `{observedGeneration: 5, port: 80, parents: [{observedGeneration: "5"}]}`,
			divided(says(`{observedGeneration: 9, port: 80, parents: [{observedGeneration: "9"}]}`))),
		Entry("an earlier generation while the member's controller lags", `observedGeneration: 4`, divided(says(`{observedGeneration: 8, navarch.io/generation: 9}`))),
		Entry("an earlier generation while one member has old content", `observedGeneration: 4`, divided(says(`observedGeneration: 1`), outdated(says(`observedGeneration: 9`)))),
		Entry("sums of counts, and no others", `{readyReplicas: 3, failed: 1, pool: {size: 7}, port: 80, size: 1}`,
			divided(says(`{readyReplicas: 1, pool: {size: 3}, port: 80, size: 1}`), says(`{readyReplicas: 2, failed: 1, pool: {size: 4}, port: 81, size: 1, url: x}`))),
		Entry("the other fields of a member in trouble", `{phase: Broken, replicas: 3}`, divided(says(`{phase: Running, replicas: 2}`), ailing(says(`{phase: Broken, replicas: 1}`)))),
		Entry("one member's counts under PerMember", `replicas: 1`, perMember(says(`replicas: 2`), ailing(says(`replicas: 1`)))),
		Entry("no counts under PerMember while a member has none", `replicas: 0`, perMember(says(`replicas: 2`), unreachable(0))),
		Entry("the counts but not the conditions of a copy that is leaving", `{replicas: 3, `+ready+`}`,
			divided(leftOver(`{"replicas":1,"conditions":[{"type":"Stalled","status":"True"}]}`), says(`{replicas: 2, `+ready+`}`))),
		Entry("True when all say so", ready, divided(says(ready), says(ready))),
		Entry("False when one does", `conditions: [{type: Ready, status: "False", reason: Broken, message: "m2: no disk"}]`, divided(says(ready), says(unready), unreachable(0))),
		Entry("Unknown for a member that is dark", `conditions: [{type: Ready, status: Unknown, reason: MemberUnreachable, message: "m2: it cannot be reached"}]`, divided(says(ready), unreachable(0))),
		Entry("Unknown for a member that is silent", `conditions: [{type: Ready, status: Unknown, reason: NotReported, message: "m1: it has not reported this"}]`, divided(says(`{}`), says(ready))),
		Entry("trouble when one has it", `conditions: [{type: Stalled, status: "True"}]`,
			divided(says(`{}`), says(`conditions: [{type: Stalled, status: "False"}]`), says(`conditions: [{type: Stalled, status: "True"}]`))),
		Entry("no stale word once its only member is dark",
			`{observedGeneration: 4, readyReplicas: 0, conditions: [{type: Ready, status: Unknown, reason: MemberUnreachable, message: "m1: it cannot be reached"}]}`,
			divided(says(full)), divided(unreachable(0))),
		Entry("the rest too, for a schema that requires it", `{readyReplicas: 0, phase: Running}`, divided(says(`{readyReplicas: 2, phase: Running}`)), stale),
	)

	parent := func(name, controller, status, more string) string {
		return fmt.Sprintf(`{parentRef: {name: %s}, controllerName: %s, conditions: [{type: Accepted, status: %q%s}]}`, name, controller, status, more)
	}
	route := func(parents ...string) string { return "parents: [" + strings.Join(parents, ", ") + "]" }
	accepted := says(route(parent("gw", "envoy", "True", "")))
	DescribeTable("lets the worst member win", func(want string, steps ...aggregate.Totals) { Expect(merged(Default, steps...)).To(MatchYAML(want)) },
		Entry("in the conditions of a list's items", route(parent("gw", "envoy", "False", `, message: "m3: no listener"`)),
			divided(accepted, accepted, says(route(parent("gw", "istio", "False", ", message: no listener"))))),
		Entry("whatever their order", `listeners: [{name: a, conditions: [{type: Conflicted, status: "False"}]}, {name: b, conditions: [{type: Conflicted, status: "True"}]}]`, divided(
			says(`listeners: [{name: a, conditions: [{type: Conflicted, status: "False"}]}, {name: b, conditions: [{type: Conflicted, status: "False"}]}]`),
			says(`listeners: [{name: b, conditions: [{type: Conflicted, status: "True"}]}, {name: a, conditions: [{type: Conflicted, status: "False"}]}]`))),
		Entry("with a failing item that only it has", route(parent("gw", "envoy", "True", ""), parent("edge", "envoy", "False", "")),
			divided(accepted, says(route(parent("inner", "envoy", "True", ""), parent("edge", "envoy", "False", ""))))),
		Entry("when it has no items", route(parent("gw", "envoy", "Unknown", `, reason: NotReported, message: "m1: it has not reported this"`)), divided(says(route()), accepted)),
		Entry("when it is the only one, and dark", route(parent("gw", "envoy", "Unknown", `, reason: MemberUnreachable, message: "m1: it cannot be reached"`)),
			divided(accepted), divided(unreachable(0))),
		Entry("when it still runs, and another has succeeded", `jobStatus: RUNNING`, divided(says(`jobStatus: SUCCEEDED`), says(`jobStatus: RUNNING`))),
	)

	It("keeps a condition's time until its status changes", func() {
		at := func(status string, minutes int) aggregate.Totals {
			report := says(fmt.Sprintf(`conditions: [{type: Ready, status: %q, lastTransitionTime: "2000-01-01T00:00:%02dZ"}]`, status, minutes))
			totals := divided(report, report)
			totals.Now = minute(minutes).Time
			return totals
		}
		Expect(merged(Default, at("True", 1), at("True", 2))).To(ContainSubstring(minute(1).UTC().Format(time.RFC3339)))
		Expect(merged(Default, at("True", 1), at("False", 2))).To(ContainSubstring(minute(2).UTC().Format(time.RFC3339)))
	})

	It("settles, and is Ready only when every target is, whatever the members report", func() {
		reports := rapid.SliceOfN(rapid.SampledFrom([]aggregate.Report{
			says(full), says(ready), ailing(says(unready)), says(`{observedGeneration: x, readyReplicas: many, conditions: 3}`), says(`conditions: [1, {type: 2}]`),
			runs(0, "not JSON"), unreachable(0), awaited(0), leftOver(`{"conditions":[{"type":"Ready","status":"True"}]}`),
		}), 0, 4)
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g, last := NewWithT(t), reports.Draw(t, "last")
			status := string(merged(g, divided(reports.Draw(t, "first")...), divided(last...)))
			for _, report := range last {
				if report.Target && string(report.Status) != string(says(full).Status) && string(report.Status) != string(says(ready).Status) {
					g.Expect(status).NotTo(ContainSubstring(`"True"`))
				}
			}
		})
	})
})
