package drift_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/deliver/drift"
)

var _ = Describe("A drift", func() {
	web := names.Ref{Kind: "Deployment", Namespace: "shop", Name: "web"}

	It("is described by field manager, with a bounded number of fields", func() {
		d := &drift.Drift{Object: web}
		Expect(d.String()).To(Equal("someone deleted Deployment shop/web"))
		d.Edits = []managedfields.Edit{{Path: ".a", Manager: "x\n"}, {Path: ".b", Removed: true}}
		for i := range 5 {
			d.Edits = append(d.Edits, managedfields.Edit{Path: fmt.Sprint(".c", i), Manager: "x\n"})
		}
		Expect(d.String()).To(Equal(`"x\n" changed .a, .c0, .c1, .c2 and someone removed .b and 2 more of Deployment shop/web`))
	})

	It("that is a fight over replicas names the label that ends it", func() {
		d := &drift.Drift{Object: web, Edits: []managedfields.Edit{{Path: ".spec.replicas", Manager: "keda"}}}
		Expect(d.FightMessage()).To(And(ContainSubstring(`fight with the field manager "keda"`), ContainSubstring("retain-replicas=true")))
	})
})

var _ = Describe("A backoff", func() {
	// fight has something undo each repair after a delay, and returns the time of the last repair and the waits.
	fight := func(s *drift.Backoff, rounds int, reaction time.Duration) (now time.Time, waits []time.Duration) {
		now = time.Unix(1e9, 0)
		for range rounds {
			now = now.Add(reaction)
			wait := s.Drifted(now)
			now, waits = now.Add(wait), append(waits, wait)
			s.Repaired(now)
		}
		return now, waits
	}

	It("slows repairs after ten, and is over once the object is left alone", func() {
		var s drift.Backoff
		last, waits := fight(&s, 14, 0)
		Expect(waits[9:]).To(HaveExactElements(time.Duration(0), 10*time.Second, 20*time.Second, 30*time.Second, 30*time.Second))
		Expect(s.InSync(last.Add(time.Second))).To(Equal(9 * time.Second))
		Expect(s.InSync(last.Add(10 * time.Second))).To(BeZero())
		Expect(s.Drifted(last.Add(time.Hour))).To(BeZero())
		Expect(s.Fighting()).To(BeFalse())
	})

	It("notices an opponent of any pace up to five minutes, and outlasts its pauses", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			var s drift.Backoff
			reaction := time.Duration(rapid.IntRange(0, 600).Draw(t, "seconds")) * time.Second
			last, _ := fight(&s, 12, reaction)
			NewWithT(t).Expect(s.Fighting()).To(Equal(reaction <= 5*time.Minute))
			NewWithT(t).Expect(s.InSync(last) >= max(reaction, time.Second)).To(Equal(s.Fighting()))
		})
	})
})
