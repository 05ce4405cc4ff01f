//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// Settle waits until the fleet is as it must be once faults have stopped.
func (f *Testbed) Settle(ctx context.Context, namespace string) {
	GinkgoHelper()
	f.CatchUp(ctx)
	Eventually(ctx, func() []string { return f.Checker.Unsettled(namespace) }).Should(BeEmpty())
	f.Record("settled")
}

func listed(counts map[string]int) (text string) {
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		text += fmt.Sprintf("\n%6d  %s", counts[name], name)
	}
	return text
}

var _ = Describe("A fleet under faults", Label("storm"), Ordered, ContinueOnFailure, func() {
	var fleet *Testbed
	met, judged := map[string]int{}, map[string]int{}
	BeforeAll(func(ctx SpecContext) { fleet = startFleet(ctx, quick) })
	AfterAll(func() {
		var total int
		for _, count := range met {
			total += count
		}
		AddReportEntry("In all", fmt.Sprintf("%d faults were met:%s\nThe checker saw:%s", total, listed(met), listed(judged)))
		// A run in which the faults miss the product proves nothing. In a short one, some may strike while the manager is down.
		Expect(len(met)).To(BeNumerically(">", len(kinds)/2), "too few kinds of fault were met")
		if drawn := len(strings.Fields(*seeds)) * *faults; drawn >= 375 {
			Expect(total).To(BeNumerically(">=", drawn*4/5), "too few of the faults were met")
			Expect(met).To(HaveLen(len(kinds)))
			for _, seen := range []string{
				"members seen to fail", "moves: TaintUntolerated", "moves: Failback", "deleted: it was replaced", "staged revisions delivered",
				"bound claims left by their workload", "moves of ready replicas", "indexes run", "deleted: its member was drained", "deleted: its member was unjoined",
			} {
				Expect(judged).To(HaveKey(seen))
			}
		}
	})
	AfterEach(func(ctx SpecContext) {
		if fleet == nil {
			return
		}
		fleet.CatchUp(ctx)
		for name, count := range fleet.Checker.Tally() {
			judged[name] += count
		}
		found := append(fleet.Checker.Violations(), fleet.Crashes()...)
		// A failure here would be hidden by an earlier one.
		GinkgoWriter.Println(strings.Join(found, "\n"))
		Expect(found).To(BeEmpty(), "the steps and the history are in %s", *logs)
	})

	for i, text := range strings.Fields(*seeds) {
		It("destroys nothing, and settles, with seed "+text, func(ctx SpecContext) {
			seed, err := strconv.ParseUint(text, 10, 64)
			Expect(err).NotTo(HaveOccurred())
			namespace := fmt.Sprintf("run%d-seed%d", i+1, seed)
			plan := newPlan(seed, *faults, namespace)
			Expect(newPlan(seed, *faults, namespace).storm).To(WithTransform(script, Equal(script(plan.storm))), "a seed must decide every step")

			fleet.Record("SEED " + text)
			fleet.Prepare(ctx, namespace)
			fleet.Do(ctx, plan.opening)
			fleet.Settle(ctx, namespace)

			By("the storm")
			for name, count := range fleet.Storm(ctx, plan.storm) {
				met[name] += count
			}
			fleet.Do(ctx, plan.closing)

			By("settling")
			start := time.Now()
			fleet.Settle(ctx, namespace)
			AddReportEntry("Settled after", time.Since(start).Round(100*time.Millisecond).String())
			Eventually(ctx, func() map[string]int { return fleet.WritesWithin(ctx, *quiet) }).Should(BeEmpty(), endlessWrites)
			if i == len(strings.Fields(*seeds))-1 && *silence > 0 {
				// This is longer than any retry's back-off. The warning about a contested object is repeated every five minutes by design.
				// So it appears in only a few of these spans, while a write loop appears in all of them.
				Eventually(ctx, func() map[string]int { return fleet.WritesWithin(ctx, *silence) }).Within(5*time.Minute).Should(BeEmpty(), endlessWrites)
			}
			Expect(fleet.Checker.Unsettled(namespace)).To(BeEmpty())

			By("deleting every template")
			fleet.Do(ctx, plan.clearing)
			fleet.Settle(ctx, namespace)
		})
	}
})

func script(steps []step) string { return fmt.Sprint(steps) }
