package place_test

import (
	"fmt"
	"time"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

var _ = Describe("A batch workload", func() {
	// batch is a story whose kind's rule tells phases.
	batch := func(placement, settings, failbackAfter string) *story {
		s := newStory(1, placement, settings, failbackAfter)
		s.subject.Rule = interpreter.NewRule(interpreter.Deployment, interpreter.Definition{Scripts: []interpreter.Script{{Operation: interpreter.InterpretPhase}}}, nil)
		s.web.ResourceVersion = "1"
		return s
	}
	reach := func(s *story, phase interpreter.Phase) {
		s.web.Status = workv1alpha2.ResourceBindingStatus{}
		for _, share := range s.web.Spec.Clusters {
			item := workv1alpha2.AggregatedStatusItem{ClusterName: share.Name, Applied: true, Health: workv1alpha2.ResourceHealthy}
			if phase == interpreter.Failed {
				item.Health = workv1alpha2.ResourceUnhealthy
			}
			item.Status = &runtime.RawExtension{Raw: fmt.Appendf(nil, "{%q:%q}", interpreter.PhaseKey, phase)}
			s.web.Status.AggregatedStatus = append(s.web.Status.AggregatedStatus, item)
		}
	}
	drain := func(s *story) { s.taint("a", "navarch.io/drain", "") }
	force := func(s *story) { s.taint("a", "navarch.io/drain", "force") }
	outage := func(s *story) { s.fail("a") }
	edit := func(s *story) { s.from.Policy = source("web", 1, only("b")).Policy }

	DescribeTable("in its first member", func(phase interpreter.Phase, event func(*story), want string) {
		s := batch(groups, "", "")
		if phase != "" {
			reach(s, phase)
		}
		event(s)
		s.after(0)
		s.after(time.Hour)
		Expect(scheduler.Describe(s.web.Spec.Clusters, false)).To(Equal(want))
	},
		Entry("leaves in a drain before it has started", interpreter.Pending, drain, "b"),
		Entry("stays in a drain while it runs", interpreter.Running, drain, "a"),
		Entry("stays in a drain until the member has reported", interpreter.Phase(""), drain, "a"),
		Entry("leaves in a forced drain while it runs", interpreter.Running, force, "b"),
		Entry("is removed, and not replaced, by a forced drain once it has ended", interpreter.Succeeded, force, ""),
		Entry("leaves in an outage while it runs", interpreter.Running, outage, "b"),
		Entry("stays in an outage once it has ended", interpreter.Failed, outage, "a"),
		Entry("follows an edit before it has started", interpreter.Pending, edit, "b"),
		Entry("stays through an edit while it runs", interpreter.Running, edit, "a"),
		Entry("stays through an edit once it has ended", interpreter.Succeeded, edit, "a"),
	)

	It("follows an edit if its member refuses it", func() {
		s := batch(groups, "", "")
		s.web.Status.AggregatedStatus = []workv1alpha2.AggregatedStatusItem{{ClusterName: "a", AppliedMessage: "forbidden", Health: workv1alpha2.ResourceUnknown}}
		edit(s)
		Expect(s.after(0)).To(HavePrefix("b:1"))
	})

	It("is neither failed back nor rebalanced while it runs", func() {
		s := batch(groups, "", "1m")
		s.fail("a")
		Expect(s.after(0)).To(HavePrefix("b:1"))
		s.revive("a")
		s.web.Spec.GracefulEvictionTasks = nil
		reach(s, interpreter.Running)
		Expect(s.after(time.Hour)).To(Equal("b:1"))
		s.web.Spec.RescheduleTriggeredAt = new(metav1.NewTime(s.Now))
		Expect(s.after(0)).To(Equal("b:1"))
		Expect(s.message()).To(And(ContainSubstring("group second"), ContainSubstring("b keeps it, as it has started there")))
	})

	It("is not moved by application failover once it has failed in one of its members", func() {
		s := batch(only("a, b"), "application: {decisionConditions: {tolerationSeconds: 1}}", "")
		reach(s, interpreter.Running)
		s.web.Status.AggregatedStatus[0].Health, s.web.Status.AggregatedStatus[0].Status.Raw = workv1alpha2.ResourceUnhealthy, []byte(`{"navarch.io/phase":"Failed"}`)
		s.after(0)
		Expect(s.after(time.Hour)).To(Equal("a:1, b:1"))
	})

	It("is not placed again when the member that finished it has left the fleet", func() {
		s := batch(groups, "", "")
		reach(s, interpreter.Succeeded)
		s.after(0)
		s.Clusters, s.web.Status = s.Clusters[1:], workv1alpha2.ResourceBindingStatus{}
		s.after(0)
		Expect(s.after(0)).To(BeEmpty())
	})

	It("can fail over again once it has been resumed", func() {
		s := batch(groups, "", "")
		reach(s, interpreter.Failed)
		s.after(0)
		reach(s, interpreter.Running)
		s.fail("a")
		Expect(s.after(0)).To(HavePrefix("b:1"))
	})

	DescribeTable("that is an Indexed Job goes whole to one member, and fails over whole", func(placement string) {
		s := newStory(6, placement, "", "")
		s.web, s.subject.HasCompletions, s.subject.Indexed = nil, true, true
		Expect(s.after(0)).To(MatchRegexp(`^[abc]:6$`))
		Expect(s.message()).To(ContainSubstring("an Indexed Job goes whole to one member"))
		s.fail(s.web.Spec.Clusters[0].Name)
		Expect(s.after(0)).To(MatchRegexp(`^[abc]:6 \([abc] TaintUntolerated\)$`))
	},
		Entry("by weight", evenly),
		Entry("by room", dynamic),
		Entry("under a spread that asks for more", evenly+", spreadConstraints: [{minGroups: 2, maxGroups: 3}]"),
	)

	It("that is an Indexed Job waits if no one member has room for it", func() {
		s := newStory(150, dynamic, "", "")
		s.web, s.subject.HasCompletions, s.subject.Indexed = nil, true, true
		Expect(s.after(0)).To(BeEmpty())
		Expect(s.message()).To(ContainSubstring("an Indexed Job goes whole to one member"))
	})

	It("that is an Indexed Job and was divided earlier keeps its shares", func() {
		s := newStory(7, evenly, "", "")
		before := s.after(0)
		s.subject.HasCompletions, s.subject.Indexed = true, true
		Expect(s.after(0)).To(Equal(before))
		Expect(s.message()).To(ContainSubstring("cannot complete"))
	})
})
