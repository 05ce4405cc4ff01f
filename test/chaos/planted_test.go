//go:build chaos

package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/test/harness"
)

// bug is an edit of a source file, the rule that must catch it, and a pattern that distinguishes its finding from those of other bugs.
type bug struct{ does, file, right, wrong, caughtAs, about string }

var bugs = []bug{
	{
		"deletes the old copy before its replacement is healthy", "eviction.go",
		`slices.Equal(before, spec.Clusters) && Healthy(m.binding)`, `m.binding != nil`, unaskedDeletion, "/s(ingle|tandby)-",
	},
	{
		"takes another hub's objects", "ownership.go",
		`return OtherHub`, `return Inherited`, foreignTouched, "-contested",
	},
	{
		"gives a revision to every stage at once", "advance.go",
		`if !s.pass(i) {`, `for j := range s.Members { s.Members[j].Revision = s.Revision }; if !s.pass(i) {`, stageSkipped, "-staged",
	},
	{
		"does not update custom resources", "apply.go",
		`live *dynamiccache.Object) (*blocked, error) {`, `live *dynamiccache.Object) (*blocked, error) { if live.Ref.Kind == "Widget" { return nil, nil };`, mismatch, "Widget .* it has app",
	},
	{
		"shows one member's ready replicas for the sum", "deployment.go",
		`status.ReadyReplicas += `, `status.ReadyReplicas = `, wrongTotals, "it shows",
	},
	{
		"lets a Work go without its copy", "remove.go",
		`kind, err := servedKind(ctx, r.member, t.kind)`, `if t.kind.Kind == "Widget" { return nil, nil }; kind, err := servedKind(ctx, r.member, t.kind)`, orphaned, "Widget .* nothing sends it there",
	},
	{
		"writes a status that has not changed", "template.go",
		`if status == nil {`, `if status == nil {
		_, _ = template.kind.UpdateStatus(ctx, template.Unstructured)
		err = dynamiccache.ErrNotSynced`, endlessWrites, "deployments in hub",
	},
	{
		"removes a claim as it does any other dependency", "volume.go",
		`kind == interpreter.PersistentVolumeClaim || `, ``, claimLost, "/s(ingle-claim|tandby-kept)",
	},
	{
		"lowers a share before the replicas that move are ready", "shift.go",
		`if missing <= 0 {`, `if missing <= want.Replicas {`, readyFell, `to [1-9]\d*: Deployment \w+/weighted-`,
	},
	{
		"divides an Indexed Job", "replicas.go",
		`"completionMode") == "Indexed"`, `"completionMode") == "indexed"`, ranTwice, "/indexed-",
	},
}

// find returns the one file under pkg/internal that has the bug's file name and the text to replace.
func (b bug) find() (path, source string) {
	GinkgoHelper()
	root, err := filepath.Abs(filepath.Join("pkg", "internal"))
	Expect(err).NotTo(HaveOccurred())
	var found []string
	Expect(filepath.WalkDir(root, func(candidate string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != b.file {
			return err
		}
		content, err := os.ReadFile(candidate)
		if strings.Contains(string(content), b.right) {
			found, source = append(found, candidate), string(content)
		}
		return err
	})).To(Succeed())
	Expect(found).To(HaveLen(1), "one file named %s must have %q: plant the bug that %s again", b.file, b.right, b.does)
	return found[0], source
}

// This runs with every storm, so that a change to the code cannot leave the rarely run planted bugs behind unnoticed.
var _ = It("Each planted bug still has its place in the source", Label("storm", "planted"), func() {
	for _, b := range bugs {
		b.find()
	}
})

// buildWithBugs makes the manager from edited copies of its files. The source stays as it is.
func buildWithBugs(ctx context.Context) {
	GinkgoHelper()
	dir, replace := GinkgoT().TempDir(), map[string]string{}
	for i, b := range bugs {
		path, source := b.find()
		Expect(replace).NotTo(HaveKey(path), "a file takes one bug")
		replace[path] = filepath.Join(dir, fmt.Sprint(i, b.file))
		Expect(os.WriteFile(replace[path], []byte(strings.Replace(source, b.right, b.wrong, 1)), 0o600)).To(Succeed())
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
