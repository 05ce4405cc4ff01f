package binding

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/names"
)

var _ = Describe("The line for room", func() {
	var l *line
	high, low := names.Ref{Name: "high"}, names.Ref{Name: "low"}
	called := func() map[names.Ref]int32 {
		waiting, _ := l.call()
		return waiting
	}
	BeforeEach(func() {
		l = &line{}
		Expect(l.grow()).To(BeFalse())
		l.leave(high, l.enter(), true, 9)
		l.leave(low, l.enter(), true, 0)
	})

	It("calls only those that still wait", func() {
		l.leave(high, l.enter(), false, 9)
		Expect(l.grow()).To(BeTrue())
		Expect(called()).To(Equal(map[names.Ref]int32{low: 0}))
	})

	It("holds a low priority back until a high one has had its turn, though that fails again", func() {
		Expect(l.behind(low, 0)).To(BeFalse())
		Expect(called()).To(HaveLen(2))
		Expect(l.behind(low, 0)).To(BeTrue())
		Expect(l.behind(high, 9)).To(BeFalse())
		l.leave(high, l.enter(), true, 9)
		Expect(l.behind(low, 0)).To(BeFalse())

		By("calling nobody again before the low one has had its own")
		Expect(called()).To(BeNil())
		l.leave(low, l.enter(), true, 0)
		Expect(called()).To(HaveLen(2))
	})

	It("loses neither room nor a call that came during a turn", func() {
		ticket := l.enter()
		l.grow()
		Expect(called()).To(HaveLen(2))
		Expect(l.leave(high, ticket, true, 9)).To(BeTrue())
		Expect(l.behind(low, 0)).To(BeTrue())
	})

	It("does not hold a template behind its own earlier priority", func() {
		l.expect(high, 9)
		Expect(l.behind(high, 1)).To(BeFalse())
	})
})
