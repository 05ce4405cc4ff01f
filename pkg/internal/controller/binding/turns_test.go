package binding

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/internal/names"
)

var _ = Describe("Turns to evict", func() {
	It("come at the rate, the most urgent first, and are not spent on those that have left", func() {
		t := newTurns(0.01)
		ask := func(name string, class int, priority int32) bool {
			return t.ask(types.NamespacedName{Name: name}, urgency{template: names.Ref{Name: name}, class: class, priority: priority})
		}
		Expect(ask("first", 0, 0)).To(BeTrue())
		Expect(ask("first", 0, 0)).To(BeTrue(), "again, after a write that failed")
		Expect([]bool{ask("failback", -1, 9), ask("config", 0, 0), ask("early", 1, 0), ask("gone", 1, 9), ask("late", 1, 0), ask("vital", 1, 5), ask("early", 1, 0)}).To(HaveEach(BeFalse()))
		t.leave(types.NamespacedName{Name: "gone"})

		now := time.Now()
		for _, name := range []string{"vital", "early", "late", "config", "failback"} {
			_, wait, ok := t.next(now)
			Expect(ok).To(BeFalse())
			Expect(wait).To(BeNumerically("~", 100*time.Second, 10*time.Second))
			now = now.Add(wait)
			template, _, _ := t.next(now)
			Expect(template.Name).To(Equal(name))
			Expect(ask(name, 0, 0)).To(BeTrue())
		}
	})
})
