package loop_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

var _ = Describe("A fair queue", func() {
	var queue *loop.FairQueue[string]
	var now time.Time
	BeforeEach(func() { queue, now = &loop.FairQueue[string]{AgedAfter: time.Minute}, time.Unix(0, 0) })
	// A key's first letter is its tenant.
	push := func(rank int, priority int64, keys string) {
		for key := range strings.FieldsSeq(keys) {
			queue.Push(key, loop.Position{Rank: rank, Tenant: key[:1], Priority: priority}, now)
		}
	}
	pop := func(count int) string {
		var keys []string
		for range count {
			if key, _, ok := queue.Pop(now); ok {
				keys = append(keys, key)
			}
		}
		return strings.Join(keys, " ")
	}

	It("takes higher ranks first, and lets tenants take turns within one", func() {
		push(0, 0, "a1 a2 a3 b1 b2 c1")
		push(1, 0, "a4 a5 c2")
		Expect(pop(20)).To(Equal("a4 c2 a5 a1 b1 c1 a2 b2 a3"))
		Expect(queue.Len()).To(BeZero())
	})

	It("applies a priority only among its tenant's keys", func() {
		push(0, 0, "a1")
		push(0, 1000, "a2 a3 a4")
		push(0, -1, "b1 b2")
		Expect(pop(20)).To(Equal("a2 b1 a3 b2 a4 a1"))
	})

	It("serves a newcomer before the tenant that was just served", func() {
		push(0, 0, "a1 a2 a3")
		Expect(pop(1)).To(Equal("a1"))
		push(0, 0, "b1")
		Expect(pop(1)).To(Equal("b1"))
		push(0, 0, "b2")
		Expect(pop(20)).To(Equal("a2 b2 a3"))
	})

	It("moves a queued key up but never down, and forgets one that is removed", func() {
		push(1, 0, "a1 a2 a3 a4")
		push(0, 9, "a1")
		push(2, 0, "a3")
		queue.Remove("a2")
		queue.Remove("absent")
		Expect(pop(20)).To(Equal("a3 a1 a4"))
	})

	DescribeTable("shares every fourth turn among those that have waited too long", func(at func(level int, keys string)) {
		at(0, "a-low1 a-low2")
		at(1, "a-mid1 a-mid2")
		at(2, "a-high")
		var arrivals int
		// lower takes 16 turns while the highest level never runs empty.
		lower := func() (keys []string) {
			for range 16 {
				arrivals++
				at(2, fmt.Sprint("a-high", arrivals))
				keys = append(keys, pop(1))
			}
			return slices.DeleteFunc(keys, func(key string) bool { return strings.HasPrefix(key, "a-high") })
		}
		now = now.Add(59 * time.Second)
		Expect(lower()).To(BeEmpty())
		now = now.Add(time.Second)
		Expect(lower()).To(HaveExactElements("a-mid1", "a-low1", "a-mid2", "a-low2"))
	},
		Entry("at a lower rank", func(level int, keys string) { push(level, 0, keys) }),
		Entry("at a lower priority", func(level int, keys string) { push(0, int64(level), keys) }),
	)
})
