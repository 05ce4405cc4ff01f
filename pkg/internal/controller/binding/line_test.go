package binding

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/names"
)

var _ = Describe("The line for room", func() {
	var l *line
	now := time.Now()
	high, low := names.Ref{Name: "high"}, names.Ref{Name: "low"}
	called := func() map[names.Ref]int64 {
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
		Expect(called()).To(Equal(map[names.Ref]int64{low: 0}))
	})

	It("holds a low priority back until a high one has had its turn, though that fails again", func() {
		Expect(l.behind(low, 0, now)).To(BeFalse())
		Expect(called()).To(HaveLen(2))
		Expect(l.behind(low, 0, now)).To(BeTrue())
		Expect(l.behind(high, 9, now)).To(BeFalse())
		l.leave(high, l.enter(), true, 9)
		Expect(l.behind(low, 0, now)).To(BeFalse())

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
		Expect(l.behind(low, 0, now)).To(BeTrue())
	})

	It("does not hold a template behind its own earlier priority", func() {
		l.expect(high, 9)
		Expect(l.behind(high, 1, now)).To(BeFalse())
	})

	It("holds nothing behind another namespace's new templates, whatever their priority", func() {
		l.expect(names.Ref{Namespace: "flood", Name: "new"}, 1000)
		Expect(l.behind(low, 0, now)).To(BeFalse())
	})

	DescribeTable("lets a higher priority that waits for room go first only for a time", func(namespace string, limit time.Duration) {
		ref := names.Ref{Namespace: namespace, Name: "new"}
		Expect(called()).To(HaveLen(2))
		Expect(l.behind(ref, 0, now)).To(BeTrue())
		Expect(l.behind(ref, 0, now.Add(limit-1))).To(BeTrue())
		Expect(l.behind(ref, 0, now.Add(limit))).To(BeFalse())
	},
		Entry("in its own namespace", high.Namespace, time.Minute),
		Entry("in another", "other", time.Second),
	)
})
