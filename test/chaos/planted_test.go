//go:build chaos

package chaos

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/test/harness"
)

// bug is an edit of a file under pkg/internal, the rule that must catch it, and a pattern that tells its finding from those of other bugs.
type bug struct{ does, file, right, wrong, caughtAs, about string }

var bugs = []bug{
	{
		"deletes the old copy before its replacement is healthy", "bind/eviction.go",
		`slices.Equal(before, spec.Clusters) && healthy(binding, "")`, `binding != nil`, unaskedDeletion, "/s(ingle|tandby)-",
	},
	{
		"takes another hub's objects", "render/member.go",
		`return OtherHub`, `return Inherited`, foreignTouched, "-contested",
	},
	{
		"gives a revision to every stage at once", "rollout/advance.go",
		`if !s.pass(i) {`, `for j := range s.Members { s.Members[j].Revision = s.Revision }; if !s.pass(i) {`, stageSkipped, "-staged",
	},
	{
		"does not update custom resources", "permember/deliver/apply.go",
		`live *mirror.Object) error {`, `live *mirror.Object) error { if live.Ref.Kind == "Widget" { return nil };`, mismatch, "Widget .* it has app",
	},
	{
		"shows one member's ready replicas for the sum", "aggregate/deployment.go",
		`status.ReadyReplicas += `, `status.ReadyReplicas = `, wrongTotals, "it shows",
	},
	{
		"lets a Work go without its copy", "permember/deliver/withdraw.go",
		`kind, err := d.anyVersion(ctx, gvk)`, `if gvk.Kind == "Widget" { return nil }; kind, err := d.anyVersion(ctx, gvk)`, orphaned, "Widget .* nothing sends it there",
	},
	{
		"writes a status that has not changed", "controller/status/template.go",
		`case status == nil:`, `case status == nil:
		_, _ = template.kind.UpdateStatus(ctx, template.Unstructured)
		return requeue(time.Second)`, endlessWrites, "deployments in hub",
	},
	{
		"removes a claim as it does any other dependency", "volume/volume.go",
		`kind == interpret.PersistentVolumeClaim || `, ``, claimLost, "/s(ingle-claim|tandby-kept)",
	},
	{
		"lowers a share before the replicas that move are ready", "bind/shift.go",
		`if missing <= 0 {`, `if missing <= want.Replicas {`, readyFell, `to [1-9]\d*: Deployment \w+/weighted-`,
	},
	{
		"divides an Indexed Job", "interpret/replicas.go",
		`"completionMode") == "Indexed"`, `"completionMode") == "indexed"`, ranTwice, "/indexed-",
	},
}

// buildWithBugs makes the manager from edited copies of its files. The source stays as it is.
func buildWithBugs(ctx context.Context) {
	GinkgoHelper()
	dir, replace := GinkgoT().TempDir(), map[string]string{}
	for _, b := range bugs {
		path, err := filepath.Abs(filepath.Join("pkg", "internal", b.file))
		Expect(err).NotTo(HaveOccurred())
		source, err := os.ReadFile(path)
		Expect(err).NotTo(HaveOccurred())
		Expect(strings.Contains(string(source), b.right)).To(BeTrue(), "%s no longer has %q: plant the bug that %s anew", b.file, b.right, b.does)
		Expect(replace).NotTo(HaveKey(path), "a file takes one bug")
		replace[path] = filepath.Join(dir, strings.ReplaceAll(b.file, "/", "-"))
		Expect(os.WriteFile(replace[path], []byte(strings.Replace(string(source), b.right, b.wrong, 1)), 0o600)).To(Succeed())
	}
	overlay, err := json.Marshal(object{"Replace": replace})
	Expect(err).NotTo(HaveOccurred())
	Expect(os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600)).To(Succeed())
	harness.Run(ctx, nil, "go", "build", "-overlay", filepath.Join(dir, "overlay.json"), "-ldflags=-s -w", "-o", *managerPath, "./cmd/navarch-manager").Within(20 * time.Minute).OK()
}

var _ = Describe("The checker catches a manager that", Label("planted"), Ordered, ContinueOnFailure, func() {
	var findings []string
	BeforeAll(func(ctx SpecContext) {
		buildWithBugs(ctx)
		fleet := startFleet(ctx, quick)
		const namespace = "planted"
		// A correct manager satisfies each rule sooner or later, so only problems that last are counted.
		lasting := func() []string {
			found := fleet.Checker.Unsettled(namespace)
			for range 20 {
				pass(ctx, time.Second)
				still := fleet.Checker.Unsettled(namespace)
				found = slices.DeleteFunc(found, func(problem string) bool { return !slices.Contains(still, problem) })
			}
			return found
		}
		plan := newPlan(1, 125, namespace)
		fleet.Prepare(ctx, namespace)
		fleet.Do(ctx, plan.opening)
		Eventually(ctx, func() []string { return fleet.Checker.Unsettled(namespace) }).ShouldNot(ContainElement(HaveSuffix("it is missing")))
		// The workload's own broken revisions may be superseded before any member gets them.
		staged := ref{hubName, deploymentKind, namespace, "pinned-staged"}
		fleet.Hub.Merge(ctx, app{name: staged.name}.template(namespace), `{"spec": {"template": {"spec": {"containers": [{"name": "main", "image": "%s0"}]}}}}`, brokenImage)
		Eventually(ctx, func() string { return fleet.Checker.Now()[staged.in(stages[staged.name][0])].content }).Should(HavePrefix(brokenImage))
		// Run the workload with no faults, so that only a bug can cause a finding.
		fleet.Storm(ctx, slices.DeleteFunc(plan.storm, func(s step) bool { return s.fault != nil }))
		fleet.Do(ctx, plan.closing)
		findings = lasting()
		if writes := fleet.WritesWithin(ctx, *quiet); len(writes) > 0 {
			findings = append(findings, endlessWrites+":"+listed(writes))
		}
		fleet.Do(ctx, plan.clearing)
		findings = slices.Concat(findings, lasting(), fleet.Checker.Violations())
	})

	for _, b := range bugs {
		It(b.does, func() {
			var caught []string
			Expect(findings).To(ContainElement(And(HavePrefix(b.caughtAs), MatchRegexp(b.about)), &caught))
			AddReportEntry("Caught as", strings.SplitN(caught[0], "\n  ", 2)[0])
		})
	}
})
