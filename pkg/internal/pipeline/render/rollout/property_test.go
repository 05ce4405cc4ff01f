package rollout_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

var _ = It("keeps its promises whatever happens in whatever order, and ends once nothing is in its way", func() {
	rapid.Check(GinkgoT(), func(t *rapid.T) {
		g, fleet := NewWithT(t), []string{"a", "b", "c", "d", "e"}
		failure, unreachable := rapid.SampledFrom([]string{"Rollback", "Pause"}).Draw(t, "onFailure"), rapid.SampledFrom([]string{"Wait", "Skip"}).Draw(t, "onUnreachable")
		w := newWorld(g, "onFailure: "+failure+", onUnreachable: "+unreachable+", stages: [{name: canary, clusters: {clusterNames: [a]}, soak: 1m}, "+
			"{name: next, clusters: {clusterNames: [b, c]}, maxConcurrent: 1, soak: 1m}, {name: rest, approval: Manual}]", "a", "b", "d")
		// allowed has the content that may be behind the gate: what was approved, or has been complete.
		allowed := map[string]bool{"first": true}
		anyMember := func() string { return rapid.SampledFrom(fleet).Draw(t, "member") }
		var before rollout.Status
		t.Repeat(map[string]func(*rapid.T){
			"change": func(t *rapid.T) { w.change(rapid.SampledFrom([]string{"first", "x", "y", broken}).Draw(t, "content")) },
			"wait": func(t *rapid.T) {
				w.facts.Now = w.facts.Now.Add(time.Duration(rapid.IntRange(0, 11).Draw(t, "minutes")) * time.Minute)
			},
			"place":  func(*rapid.T) { w.place(anyMember()) },
			"remove": func(*rapid.T) { delete(w.facts.Targets, anyMember()) },
			"pause":  func(*rapid.T) { w.facts.Requested.Paused = !w.facts.Requested.Paused },
			"cut": func(*rapid.T) {
				if member := anyMember(); w.facts.Targets[member].Stage != "" {
					w.cut(member)
				}
			},
			"approve": func(*rapid.T) { w.facts.Approvers["rest"], allowed[w.content[w.status.Revision]] = "ann", true },
			"undo": func(*rapid.T) {
				if to, ok := rollout.Previous(&w.status); ok {
					w.facts.Requested.Undo = &v1alpha1.Undo{From: w.status.Revision, To: to}
				}
			},
			"": func(*rapid.T) {
				before = *w.status.DeepCopy()
				w.step()
				if w.status.Phase == v1alpha1.RolloutComplete {
					allowed[w.content[w.status.Revision]] = true
				}
				var started, underWay int
				for _, member := range w.status.Members {
					g.Expect(rollout.Record(&w.status, member.Revision)).NotTo(BeNil(), w.stored())
					g.Expect(rollout.Record(&w.status, member.GoodRevision)).NotTo(BeNil(), w.stored())
					if member.Stage == "rest" {
						g.Expect(allowed).To(HaveKey(w.content[member.Revision]), w.stored())
					}
					if w.status.Phase == v1alpha1.RolloutRolledBack {
						g.Expect(member.Revision).To(Equal(w.status.GoodRevision), w.stored())
					}
					if member.Stage == "next" && (member.State == v1alpha1.ProgressUpdating || member.State == v1alpha1.ProgressSoaking) {
						underWay++
						if was := rollout.Member(&before, member.Name); was != nil && was.Revision != member.Revision {
							started++
						}
					}
				}
				if started > 0 {
					g.Expect(underWay).To(Equal(1), w.stored())
					g.Expect(w.facts.Requested.Paused).To(BeFalse())
					if canary := rollout.Member(&w.status, "a"); canary != nil {
						g.Expect(canary.State).To(BeElementOf(v1alpha1.ProgressPassed, v1alpha1.ProgressSkipped, v1alpha1.ProgressUnchanged), w.stored())
					}
				}
				g.Expect(len(w.status.History)).To(BeNumerically("<=", 3+len(fleet)+3))
			},
		})

		for _, member := range fleet {
			w.place(member)
		}
		w.facts.Requested.Paused = false
		w.change("last")
		w.facts.Approvers["rest"] = "ann"
		for range fleet {
			w.after(time.Minute)
		}
		g.Expect(w.members()).To(Equal(fmt.Sprintf("a:%d:Passed b:%[1]d:Passed c:%[1]d:Passed d:%[1]d:Passed e:%[1]d:Passed", w.status.Revision)))
		g.Expect(len(w.status.History)).To(BeNumerically("<=", 3))
	})
})
