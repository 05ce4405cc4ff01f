package rollout_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

var _ = Describe("A rollout that loses its policy", func() {
	const stages = "stages: [{name: empty, clusters: {clusterNames: [luna]}}, {name: canary, clusters: {clusterNames: [a]}, soak: 1m}, {name: rest, soak: 1m}]"
	var w *world
	BeforeEach(func() { w = newWorld(Default, stages, "a", "b") })
	lose := func() (restore func()) {
		rules := w.facts.Rules
		w.facts.Rules, w.facts.OnHold = rollout.HoldRules(&w.status), true
		w.after(0)
		return func() { w.facts.Rules, w.facts.OnHold = rules, false }
	}

	It("keeps a failed revision from its members, and from a new one", func() {
		w.change(broken)
		w.after(10 * time.Minute)
		Expect(rollout.Unfinished(&w.status)).To(BeTrue())
		lose()
		w.place("c")
		w.after(time.Hour)
		Expect(w.members()).To(Equal("a:1:Failed b:1:Pending c:1:Pending"))
	})

	It("stands still, and soaks afresh when the policy is back", func() {
		w.change("second")
		w.after(time.Second)
		restore := lose()
		w.after(time.Hour)
		Expect(w.members()).To(Equal("a:2:Updating b:1:Pending"))
		Expect(w.status.Reason).To(Equal(rollout.ReasonNoPolicy))
		restore()
		w.after(0)
		Expect(w.members()).To(Equal("a:2:Soaking b:1:Pending"))
	})

	It("can still be undone", func() {
		w.change("second")
		lose()
		w.facts.Requested.Undo = &v1alpha1.Undo{From: 2}
		w.after(0)
		Expect(w.members()).To(Equal("a:1:RolledBack b:1:Pending"))
	})

	It("needs no hold once every member has the revision", func() {
		Expect(rollout.Unfinished(&w.status)).To(BeFalse())
		w.change("second")
		w.after(0)
		Expect(rollout.Unfinished(&w.status)).To(BeTrue())
		w.after(time.Minute)
		Expect(w.members()).To(Equal("a:2:Passed b:2:Soaking"))
		Expect(rollout.Unfinished(&w.status)).To(BeFalse())
	})
})
