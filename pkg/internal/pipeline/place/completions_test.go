package place_test

import (
	"fmt"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

var _ = Describe("A Divided Job's completions", func() {
	type progress struct {
		phase     interpreter.Phase
		succeeded int32
	}
	var s *story
	var reports map[string]progress
	start := func(parallelism int, completions int32, placement string) {
		s, reports = newStory(parallelism, placement, "", ""), map[string]progress{}
		s.subject.Rule = interpreter.NewRule(interpreter.Deployment, interpreter.Definition{Scripts: []interpreter.Script{{Operation: interpreter.InterpretPhase}}}, nil)
		s.subject.HasCompletions, s.subject.Completions, s.web.ResourceVersion = true, completions, "1"
	}
	// placeAgain places the binding with the members' reports, and returns its record.
	placeAgain := func() *names.Completions {
		s.web.Status.AggregatedStatus = nil
		for member, report := range reports {
			s.web.Status.AggregatedStatus = append(s.web.Status.AggregatedStatus, workv1alpha2.AggregatedStatusItem{
				ClusterName: member, Applied: true, Status: &runtime.RawExtension{Raw: fmt.Appendf(nil, `{"navarch.io/phase":%q,"succeeded":%d}`, report.phase, report.succeeded)},
			})
		}
		s.after(0)
		return names.CompletionsOf(s.web)
	}
	unjoin := func(member string) { s.named(member).DeletionTimestamp = new(metav1.NewTime(s.Now)) }
	type shares = map[string]int32

	It("do not run again if a member leaves after finishing, even when its report goes first", func() {
		start(3, 9, evenly)
		reports["a"] = progress{interpreter.Succeeded, 3}
		placeAgain()
		delete(reports, "a")
		unjoin("a")
		Expect(placeAgain()).To(And(HaveField("Shares", shares{"b": 3, "c": 3}), HaveField("Departed", int32(3)), HaveField("Unplaced", int32(0))))
	})

	It("wait for a member to finish, and then for its old copy to go", func() {
		start(3, 9, evenly)
		reports = map[string]progress{"a": {interpreter.Running, 1}, "b": {interpreter.Running, 0}, "c": {interpreter.Running, 0}}
		unjoin("a")
		Expect(placeAgain()).To(And(HaveField("Shares", shares{"b": 3, "c": 3}), HaveField("Unplaced", int32(2))))
		Expect(s.message()).To(ContainSubstring("2 of its completions undone"))

		reports["b"], reports["c"] = progress{interpreter.Succeeded, 3}, progress{interpreter.Succeeded, 3}
		kept := placeAgain().Shares
		Expect(kept).To(HaveLen(1))
		recycled := s.outcome.Recycled
		Expect(placeAgain().Shares).To(Equal(kept))

		delete(reports, recycled)
		kept[recycled] = 2
		Expect(placeAgain()).To(And(HaveField("Shares", kept), HaveField("Departed", int32(4)), HaveField("Unplaced", int32(0))))
	})

	It("are not placed again once the Job has failed", func() {
		start(2, 4, evenly)
		left := s.web.Spec.Clusters[0].Name
		reports[left] = progress{interpreter.Failed, 1}
		unjoin(left)
		placeAgain()
		delete(reports, left)
		Expect(placeAgain()).To(And(HaveField("Shares", HaveLen(1)), HaveField("Unplaced", int32(0))))
	})

	It("fail over without those that have succeeded, and with no old copy left to run them twice", func() {
		start(1, 5, groups+", "+evenly)
		reports["a"] = progress{interpreter.Running, 2}
		s.fail("a")
		Expect(placeAgain().Shares).To(Equal(shares{"b": 3}))
		Expect(s.web.Spec.GracefulEvictionTasks).To(BeEmpty())
	})
})
