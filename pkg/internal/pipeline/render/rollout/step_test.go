package rollout_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

var _ = Describe("Step", func() {
	const canary = "{name: canary, clusters: {clusterNames: [a, z]}, soak: 1m}"
	const gated = "stages: [" + canary + ", {name: rest, approval: Manual, soak: 1m}]"

	DescribeTable("starts as many members as maxConcurrent says", func(limit, want string) {
		w := newWorld(Default, "stages: [{name: all, soak: 1m, maxConcurrent: "+limit+"}]", "a", "b", "c")
		w.change("second")
		Expect(w.members()).To(Equal(want))
	},
		Entry(nil, "null", "a:2:Updating b:2:Updating c:2:Updating"),
		Entry(nil, "2", "a:2:Updating b:2:Updating c:1:Pending"),
		Entry(nil, "66%", "a:2:Updating b:1:Pending c:1:Pending"),
		Entry(nil, "1%", "a:2:Updating b:1:Pending c:1:Pending"),
	)

	It("passes a member only after its whole soak, and puts unmatched members last", func() {
		w := newWorld(Default, "stages: ["+canary+"]", "a", "b")
		w.change("second")
		w.after(time.Second)
		Expect(w.wake).To(BeTemporally("==", w.facts.Now.Add(time.Minute)))
		w.after(time.Minute - time.Millisecond)
		Expect(w.members()).To(Equal("a:2:Soaking b:1:Pending"))
		w.after(time.Millisecond)
		Expect(w.status).To(And(HaveField("Phase", v1alpha1.RolloutComplete), HaveField("GoodRevision", int64(2))))
	})

	It("rolls back the stages that had passed, and a superseded revision with them", func() {
		w := newWorld(Default, gated, "a", "b")
		w.change("second")
		w.after(0)
		w.after(time.Minute)
		w.change(broken)
		w.after(10*time.Minute - time.Second)
		Expect(w.members()).To(Equal("a:3:Updating b:1:Pending"))
		w.after(time.Second)
		Expect(w.members()).To(Equal("a:1:Failed b:1:Pending"))
		Expect(rollout.Summary(&w.status)).To(Equal("revision 3 failed in a (stage canary): it was not healthy within 10m0s: it crashes; the members are rolled back to revision 1"))
		Expect(w.status.History).To(HaveExactElements(
			HaveField("Outcome", v1alpha1.RolloutComplete), HaveField("Outcome", v1alpha1.RolloutSuperseded), HaveField("Outcome", v1alpha1.RolloutRolledBack)))
	})

	It("does not take a canary that has a superseded revision's content for proof of it", func() {
		w := newWorld(Default, gated, "a", "b")
		w.change(broken)
		w.change(broken)
		Expect(w.members()).To(Equal("a:3:Updating b:1:Pending"))
	})

	It("needs no gate for a return to the last good content", func() {
		w := newWorld(Default, gated, "a", "b")
		w.change(broken)
		w.change("first")
		Expect(w.members()).To(Equal("a:3:Unchanged b:3:Unchanged"))
		Expect(w.status.Phase).To(Equal(v1alpha1.RolloutComplete))
	})

	DescribeTable("in the soak", func(health rollout.MemberHealth, atOnce, afterDeadline string) {
		w := newWorld(Default, "onFailure: Pause, "+gated, "a", "b")
		w.change("second")
		w.after(0)
		w.sights["a"] = health
		w.after(time.Second)
		Expect(w.status.Reason).To(Equal(atOnce))
		w.after(10 * time.Minute)
		Expect(w.status.Reason).To(Equal(afterDeadline))
		Expect(w.members()).To(Equal("a:2:Failed b:1:Pending"))
	},
		Entry("fails a member that turns unhealthy", rollout.MemberHealth{Unhealthy: true}, rollout.ReasonUnhealthy, rollout.ReasonUnhealthy),
		Entry("gives one that was scaled a deadline", rollout.MemberHealth{Unhealthy: true, Shape: "larger"}, rollout.ReasonUpdating, rollout.ReasonDeadline),
		Entry("gives one of unknown health a deadline", rollout.MemberHealth{}, rollout.ReasonUpdating, rollout.ReasonDeadline),
	)

	It("stops the clocks of a member that is away, and of a manager that was", func() {
		w := newWorld(Default, gated, "a", "b")
		w.change(broken)
		w.cut("a")
		w.after(time.Hour)
		Expect(w.status.Reason).To(Equal(rollout.ReasonWaiting))
		w.place("a")
		w.after(0)
		w.facts.WatchingSince = w.facts.Now.Add(time.Hour)
		w.after(time.Hour + 9*time.Minute)
		Expect(w.status.Reason).To(Equal(rollout.ReasonUpdating))
		w.after(time.Minute)
		Expect(w.status.Reason).To(Equal(rollout.ReasonDeadline))
	})

	It("lets one member go alone once the canary is skipped, and does not end with none tried", func() {
		w := newWorld(Default, "onUnreachable: Skip, stages: ["+canary+"]", "a", "b", "c")
		w.cut("a")
		w.change(broken)
		Expect(w.members()).To(Equal("a:1:Skipped b:2:Updating c:1:Pending"))
		w.cut("b")
		w.cut("c")
		w.after(time.Hour)
		Expect(w.status).To(And(HaveField("Phase", v1alpha1.RolloutProgressing), HaveField("Reason", rollout.ReasonWaiting)))
	})

	It("asks for approval when a member joins a manual stage that was passed while it was empty", func() {
		w := newWorld(Default, "onUnreachable: Skip, stages: ["+canary+", {name: rest, approval: Manual}]", "a")
		w.cut("a")
		w.change("second")
		w.place("b")
		w.after(0)
		Expect(w.members()).To(Equal("a:1:Skipped b:1:Pending"))
		Expect(w.status.Reason).To(Equal(rollout.ReasonAwaitingApproval))
	})

	It("never skips a member that is paused", func() {
		w := newWorld(Default, "onUnreachable: Skip, stages: ["+canary+"]", "a", "b")
		w.facts.Targets["a"] = rollout.Target{Stage: "canary", UnavailableReason: "the member is paused"}
		w.change("second")
		Expect(w.members()).To(Equal("a:1:Pending b:1:Pending"))
	})

	It("fails when the canary is evicted for being unhealthy", func() {
		w := newWorld(Default, "stages: ["+canary+"]", "a", "b")
		w.change(broken)
		delete(w.facts.Targets, "a")
		w.facts.Evicted["a"] = true
		w.after(0)
		Expect(w.members()).To(Equal("b:1:Pending"))
		Expect(w.status.Message).To(ContainSubstring("failed in a (stage canary): it was evicted"))
	})

	It("gives a new member what its stage has passed, even while paused and superseded", func() {
		w := newWorld(Default, gated, "a", "b")
		w.change("second")
		w.after(0)
		w.after(time.Minute)
		w.facts.Requested.Paused = true
		w.change("third")
		w.place("z")
		w.place("c")
		w.after(0)
		Expect(w.members()).To(Equal("a:2:Pending b:1:Pending c:1:Pending z:2:Pending"))
	})

	It("starts no deadline for a member whose prerequisite is held back", func() {
		w := newWorld(Default, "stages: [{name: all, maxConcurrent: 1}]", "a", "b")
		w.blocked["a"] = "its ConfigMap has not come"
		w.change("second")
		w.after(time.Hour)
		Expect(w.members()).To(Equal("a:1:Pending b:2:Passed"))
		Expect(w.status.Message).To(HaveSuffix("for a: its ConfigMap has not come"))
	})

	It("goes back one revision with an undo, and no further unless told where", func() {
		w := newWorld(Default, "stages: [{name: all}]", "a")
		for _, content := range []string{"second", "third"} {
			w.change(content)
			w.after(0)
		}
		to, _ := rollout.Previous(&w.status)
		w.facts.Requested.Undo = &v1alpha1.Undo{From: 3, To: to}
		w.after(0)
		Expect(w.members()).To(Equal("a:2:RolledBack"))
		to, _ = rollout.Previous(&w.status)
		Expect(to).To(Equal(int64(2)))
		w.facts.Requested.Undo.To = 1
		w.after(0)
		Expect(w.members()).To(Equal("a:1:RolledBack"))
		w.change("fourth")
		w.after(0)
		Expect(w.members()).To(Equal("a:4:Passed"))
	})

	DescribeTable("does not complete when the members that it holds back leave the placement", func(spec string, paused bool, reason string) {
		w := newWorld(Default, spec, "a", "b")
		w.change("second")
		delete(w.facts.Targets, "b")
		w.facts.Requested.Paused = paused
		w.after(0)
		w.after(time.Hour)
		Expect(w.status.Reason).To(Equal(reason))
		w.place("b")
		w.after(0)
		Expect(w.members()).To(Equal("a:2:Passed b:1:Pending"))
	},
		Entry("by a gate", gated, false, rollout.ReasonAwaitingApproval),
		Entry("by a pause", "stages: ["+canary+"]", true, rollout.ReasonPaused),
	)

	It("does not count the time that a scaled member was unhealthy as soak", func() {
		w := newWorld(Default, gated, "a", "b")
		w.change("second")
		w.after(0)
		w.sights["a"] = rollout.MemberHealth{Unhealthy: true, Shape: "larger"}
		w.after(10 * time.Second)
		delete(w.sights, "a")
		w.after(5 * time.Minute)
		Expect(w.members()).To(HavePrefix("a:2:Soaking"))
		w.after(50 * time.Second)
		Expect(w.members()).To(HavePrefix("a:2:Passed"))
	})

	It("takes no proof from a member that runs nothing, and does not make such members queue", func() {
		w := newWorld(Default, "stages: ["+canary+", {name: rest, soak: 1m}]", "a", "b", "c", "d")
		w.idle["a"], w.idle["d"] = true, true
		w.change("second")
		w.after(0)
		w.after(time.Minute)
		Expect(w.members()).To(Equal("a:2:Passed b:2:Soaking c:1:Pending d:2:Soaking"))
	})
})
