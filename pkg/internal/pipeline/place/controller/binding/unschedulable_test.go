package binding

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

var _ = Describe("The unschedulable queue", func() {
	var q *unschedulableQueue
	var enqueued map[names.Ref]int64
	var flushRequested bool
	now := time.Now()
	high, low := names.Ref{Name: "high"}, names.Ref{Name: "low"}
	// by returns what an action enqueues.
	by := func(action func()) map[names.Ref]int64 {
		enqueued, flushRequested = map[names.Ref]int64{}, false
		action()
		return enqueued
	}
	BeforeEach(func() {
		q = newUnschedulableQueue(func(ref names.Ref, priority int64) { enqueued[ref] = priority }, func() { flushRequested = true })
		by(q.capacityGrew)
		Expect(flushRequested).To(BeFalse())
		q.end(high, q.begin(), true, 9)
		q.end(low, q.begin(), true, 0)
	})

	It("flushes only those that still wait", func() {
		q.end(high, q.begin(), false, 9)
		q.capacityGrew()
		Expect(flushRequested).To(BeTrue())
		Expect(by(q.flush)).To(Equal(map[names.Ref]int64{low: 0}))
	})

	It("holds a low priority back until a high one has been tried, even in vain, and then enqueues it", func() {
		Expect(q.yield(low, 0, now)).To(BeZero())
		Expect(by(q.flush)).To(HaveLen(2))
		Expect(q.yield(low, 0, now)).To(Equal(maxYield))
		Expect(q.yield(high, 9, now)).To(BeZero())
		Expect(by(func() { q.end(high, q.begin(), true, 9) })).To(Equal(map[names.Ref]int64{low: 0}))
		Expect(q.yield(low, 0, now)).To(BeZero())

		By("putting the next flush off until the low one has been tried too")
		Expect(by(q.flush)).To(BeEmpty())
		Expect(flushRequested).To(BeFalse())
		q.end(low, q.begin(), true, 0)
		Expect(flushRequested).To(BeTrue())
		Expect(by(q.flush)).To(HaveLen(2))
	})

	It("loses neither capacity nor a flush that came during a reconcile", func() {
		ticket := q.begin()
		q.capacityGrew()
		Expect(by(q.flush)).To(HaveLen(2))
		q.end(high, ticket, true, 9)
		Expect(flushRequested).To(BeTrue())
		Expect(q.yield(low, 0, now)).NotTo(BeZero())
	})

	It("does not hold a template behind its own earlier priority, and enqueues those that were", func() {
		q.expect(high, 9)
		Expect(q.yield(low, 5, now)).NotTo(BeZero())
		Expect(by(func() { Expect(q.yield(high, 1, now)).To(BeZero()) })).To(HaveKey(low))
	})

	It("holds nothing behind another namespace's new templates, whatever their priority", func() {
		q.expect(names.Ref{Namespace: "flood", Name: "new"}, 1000)
		Expect(q.yield(low, 0, now)).To(BeZero())
	})

	DescribeTable("lets a higher priority that waits for capacity go first only for a time", func(namespace string, limit time.Duration) {
		ref := names.Ref{Namespace: namespace, Name: "new"}
		Expect(by(q.flush)).To(HaveLen(2))
		Expect(q.yield(ref, 0, now)).To(Equal(limit))
		Expect(q.yield(ref, 0, now.Add(limit-1))).To(Equal(time.Nanosecond))
		Expect(q.yield(ref, 0, now.Add(limit))).To(BeZero())
	},
		Entry("in its own namespace", high.Namespace, time.Minute),
		Entry("in another", "other", time.Second),
	)
})
