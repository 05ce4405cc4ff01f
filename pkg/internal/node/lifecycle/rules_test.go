package lifecycle_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/node/lifecycle"
	"github.com/navarch-io/navarch/pkg/internal/node/provider"
)

var _ = Describe("The safety rules", func() {
	var w *world
	BeforeEach(func() { w = newWorld(10) })
	reason := func(condition string) string { return meta.FindStatusCondition(w.last.Conditions, condition).Reason }

	It("delete after answers that span two minutes, and say when beforehand", func() {
		w.fail(absent, "n0")
		Expect(w.run(1)).To(BeEmpty())
		Expect(w.last.Decisions).To(HaveExactElements(And(HaveField("Next", "delete it"), HaveField("At", w.Now.Add(2*time.Minute)))))
		Expect(w.run(3)).To(BeEmpty())
		Expect(w.run(1)).To(ConsistOf("n0"))
	})

	It("need three answers, however far apart", func() {
		w.evaluator.Spec.PollInterval.Duration = time.Hour
		w.fail(absent, "n0")
		Expect(w.run(2)).To(BeEmpty())
		Expect(w.run(1)).To(ConsistOf("n0"))
	})

	DescribeTable("start counting again after", func(interrupt func()) {
		w.fail(absent, "n0")
		Expect(w.run(4)).To(BeEmpty())
		interrupt()
		w.says["n0"] = absent
		Expect(w.run(4)).To(BeEmpty())
		Expect(w.run(1)).To(ConsistOf("n0"))
	},
		Entry("an error", func() { w.says["n0"] = failing; w.run(1) }),
		Entry("another verdict", func() { w.says["n0"] = exists; w.run(1) }),
		Entry("the Node was Ready between two rounds", func() { w.node("n0").NotReadySince = w.Now.Add(-30 * time.Minute) }),
		Entry("the Node was made again under its name", func() { w.node("n0").UID = "another" }),
		Entry("a round in which no witness answered", func() {
			for name := range w.says {
				w.says[name] = failing
			}
			w.says["n0"] = absent
			w.run(1)
			for name := range w.says {
				w.says[name] = exists
			}
		}),
	)

	DescribeTable("wait for", func(young func(*lifecycle.Node), rounds int) {
		w.fail(deleted, "n0")
		young(w.node("n0"))
		Expect(w.run(rounds - 1)).To(BeEmpty())
		Expect(w.run(1)).To(ConsistOf("n0"))
	},
		Entry("five minutes unready", func(n *lifecycle.Node) { n.NotReadySince = w.Now }, 10),
		Entry("ten minutes of age", func(n *lifecycle.Node) { n.Created = w.Now }, 20),
	)

	DescribeTable("never delete a Node", func(change func(*lifecycle.Node), why string) {
		w.fail(deleted, "n0")
		change(w.node("n0"))
		Expect(w.run(50)).To(BeEmpty())
		Expect(w.last.Decisions[0].Cause + w.last.Decisions[0].Next).To(ContainSubstring(why))
	},
		Entry("with no providerID", func(n *lifecycle.Node) { n.Machine.ProviderID = "" }, "no providerID"),
		Entry("of another provider", func(n *lifecycle.Node) { n.Machine.ProviderID = "aws:///a/i-1" }, "another provider"),
		Entry("of another region", func(n *lifecycle.Node) { n.Region = "south" }, "region south"),
		Entry("once found in another account", func(n *lifecycle.Node) { n.Scope = "cloud/north/theirs" }, "found in cloud/north/theirs"),
		Entry("that has opted out", func(n *lifecycle.Node) { n.Ignored = true }, v1alpha1.NodeLifecycleKey),
		Entry("of the control plane", func(n *lifecycle.Node) { n.ControlPlane = true }, "control-plane"),
		Entry("whose Lease is fresh", func(*lifecycle.Node) { w.leases["n0"] = lifecycle.Lease{Known: true, Renewed: w.Now.Add(time.Hour)} }, "being renewed"),
		Entry("whose Lease cannot be read", func(*lifecycle.Node) { w.leases["n0"] = lifecycle.Lease{} }, "cannot be read"),
	)

	It("never delete a Ready Node, and delete a control-plane one only if told to", func() {
		w.says["n0"], w.node("n1").ControlPlane, w.evaluator.Spec.IncludeControlPlane = deleted, true, true
		w.fail(deleted, "n1")
		Expect(w.run(50)).To(ConsistOf("n1"))
	})

	It("stop, even with no Node unready, when a Ready Node is absent, and go on once it is found", func() {
		w.says["n9"] = absent
		w.run(1)
		Expect(reason(v1alpha1.ConditionScopeVerified)).To(Equal("ReadyNodeAbsent"))
		w.fail(deleted, "n0")
		w.fail(stopped, "n1")
		Expect(w.run(50)).To(BeEmpty())
		Expect(w.node("n1").Taints).To(BeEmpty())

		w.says["n9"] = exists
		Expect(w.run(6)).To(ConsistOf("n0"))
		Expect(w.node("n9").Scope).To(Equal(account{}.Scope()))
	})

	It("remember a Node that ran while the account did not have it, through a restart", func() {
		w.says["n9"] = absent
		w.run(4)
		w.fail(absent, "n9")
		w.evaluator = &lifecycle.Evaluator{Spec: defaults(), Account: account{}}
		Expect(w.run(50)).To(BeEmpty())
	})

	It("remember it under Report too, and then trust only what they have seen in the account", func() {
		w.says["n9"], w.says["n8"] = absent, failing
		w.run(4)
		w.node("n9").Scope = ""
		w.fail(absent, "n9", "n8", "n0")
		next := &lifecycle.Evaluator{Spec: defaults(), Account: account{}}
		next.Inherit(w.evaluator)
		w.evaluator = next
		Expect(w.run(50)).To(ConsistOf("n0"))
	})

	It("do not let one Node that never gets a verdict speak for the provider", func() {
		w.says["n3"] = failing
		for range 30 {
			w.run(1)
			Expect(w.last.Conditions).To(HaveEach(HaveField("Status", metav1.ConditionTrue)))
		}
	})

	It("judge a Lease as of when it was read, however long the round took", func() {
		w.evaluator.Spec.OutOfService = true
		w.fail(stopped, "n0")
		w.run(10)
		w.leases["n0"] = lifecycle.Lease{Known: true, Renewed: w.Now}
		w.run(1)
		w.Now = w.Now.Add(time.Hour)
		Expect(w.evaluator.Decide(w.Input).Decisions[0].WantTaints).To(ConsistOf(lifecycle.ShutdownTaint))
	})

	DescribeTable("hold a verdict only for the Node that it was reached on", func(change func(*lifecycle.Node)) {
		w.fail(absent, "n0")
		judged := *w.node("n0")
		Expect(judged.Unchanged(judged)).To(BeTrue())
		change(w.node("n0"))
		Expect(judged.Unchanged(*w.node("n0"))).To(BeFalse())
	},
		Entry("made again", func(n *lifecycle.Node) { n.UID = "another" }),
		Entry("Ready again", func(n *lifecycle.Node) { n.Ready = true }),
		Entry("Ready in between", func(n *lifecycle.Node) { n.NotReadySince = w.Now }),
		Entry("opted out", func(n *lifecycle.Node) { n.Ignored = true }),
	)

	It("delete the Node of a machine that was seen to go just before its Node noticed", func() {
		w.says["n9"], w.leases["n9"] = absent, lifecycle.Lease{Known: true, Renewed: w.Now}
		w.run(2)
		w.fail(absent, "n9")
		Expect(w.run(5)).To(ConsistOf("n9"))
	})

	It("verify the account with a Node from the Node's own zone", func() {
		w.node("n0").Zone, w.node("n1").Zone, w.says["n1"] = "b", "b", failing
		w.fail(absent, "n0")
		Expect(w.run(50)).To(BeEmpty())
		w.says["n1"] = exists
		Expect(w.run(5)).To(ConsistOf("n0"))
	})

	Describe("the breaker", func() {
		It("allows a fifth of the Nodes, rounded up, to be absent", func() {
			w = newWorld(11)
			w.fail(absent, "n0", "n1", "n2")
			Expect(w.run(5)).To(HaveLen(3))
			w.fail(absent, "n3")
			Expect(w.run(50)).To(BeEmpty())
			Expect(reason(v1alpha1.ConditionDeletionsAllowed)).To(Equal("BreakerOpen"))

			By("staying open when errors hide some of them")
			w.says["n1"], w.says["n2"] = failing, failing
			Expect(w.run(50)).To(BeEmpty())
		})

		It("opens at 55% unready, yet passes what is stated to be gone", func() {
			w.fail(exists, "n2", "n3", "n4", "n5")
			w.fail(absent, "n0")
			w.fail(deleted, "n1")
			Expect(w.run(50)).To(ConsistOf("n1"))
		})

		DescribeTable("is released for the Nodes that were unready", func(offset time.Duration, passed int) {
			w.fail(absent, "n0", "n1", "n2", "n3")
			w.node("n3").NotReadySince = w.Now.Add(-10 * time.Minute)
			w.Released = w.Now.Add(offset)
			Expect(w.run(10)).To(HaveLen(passed))
		}, Entry("just now", time.Duration(0), 4), Entry("before one failed", -20*time.Minute, 3), Entry("in the future", time.Hour, 0))

		It("forgets a release after a day", func() {
			w.fail(absent, "n0", "n1", "n2")
			w.Released, w.Now = w.Now, w.Now.Add(24*time.Hour)
			Expect(w.run(10)).To(BeEmpty())
		})
	})

	It("allow one deletion in ten seconds and ten in an hour", func() {
		var times []time.Time
		for i := range 10 {
			times = append(times, w.Now.Add(time.Duration(i)*time.Minute))
		}
		Expect(w.evaluator.NextDeletion(nil)).To(BeZero())
		Expect(w.evaluator.NextDeletion(times[:9])).To(Equal(times[8].Add(10 * time.Second)))
		Expect(w.evaluator.NextDeletion(times)).To(Equal(times[0].Add(time.Hour)))
	})

	DescribeTable("taint a stopped machine's Node", func(verdict provider.Verdict, asked, outOfService bool) {
		w.evaluator.Spec.OutOfService = asked
		w.fail(verdict, "n0")
		Expect(w.run(10)).To(BeEmpty())
		Expect(w.node("n0").Taints).To(ConsistOf(lifecycle.ShutdownTaint))
		w.run(1)
		earned := w.node("n0").Taints
		Expect(slices.Contains(earned, corev1.TaintNodeOutOfService)).To(Equal(outOfService))

		for _, next := range []provider.Verdict{failing, verdict} {
			w.says["n0"] = next
			w.run(1)
			Expect(w.node("n0").Taints).To(Equal(earned))
		}
		w.says["n0"] = exists
		w.run(1)
		Expect(w.node("n0").Taints).To(BeEmpty())
	},
		Entry("with shutdown alone by default", stopped, false, false),
		Entry("out-of-service after five minutes, if asked", stopped, true, true),
		Entry("never out-of-service if it may resume", suspended, true, false),
	)

	It("record every Ready Node's account a few at a time, and then ask about one a round", func() {
		w = newWorld(100)
		w.run(1)
		Expect(len(w.asked)).To(BeNumerically("<=", 31))
		w.run(3)
		Expect(w.Nodes).To(HaveEach(HaveField("Scope", account{}.Scope())))
		w.asked = nil
		w.run(1)
		Expect(w.asked).To(HaveLen(1))
	})
})

var _ = Describe("SetTaints", func() {
	It("removes only what it added", func() {
		theirs := corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "by-hand", Effect: corev1.TaintEffectNoExecute}
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}, Spec: corev1.NodeSpec{Taints: []corev1.Taint{theirs}}}
		lifecycle.SetTaints(node, []string{lifecycle.ShutdownTaint, corev1.TaintNodeOutOfService}, time.Now())
		Expect(node.Spec.Taints).To(HaveExactElements(theirs, corev1.Taint{Key: lifecycle.ShutdownTaint, Effect: corev1.TaintEffectNoSchedule}))
		lifecycle.SetTaints(node, nil, time.Now())
		Expect(node.Spec.Taints).To(HaveExactElements(theirs))
		Expect(node.Annotations).To(BeEmpty())
	})
})
