package loop

import (
	"fmt"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"
)

var _ = ginkgo.Describe("A loop's queue in a flood", func() {
	var l *Loop[string]
	var depth *Depth
	var clock *clocktesting.FakeClock
	ginkgo.BeforeEach(func() {
		clock = clocktesting.NewFakeClock(time.Now())
		depth = &Depth{}
		l = New[string]("test", 1, clock).CountIn(depth)
		l.ByNamespace(func(key string) string { return strings.Split(key, "/")[0] }).UrgentIf(func(key string) bool { return strings.HasSuffix(key, "/evicted") })
		ginkgo.DeferCleanup(l.queue.ShutDown)
		for i := range 1000 {
			l.EnqueueWithPriority(1000, fmt.Sprint("flood/", i))
		}
	})
	take := func(count int) (keys []string) {
		for range count {
			if l.queue.Len() > 0 {
				key, _ := l.queue.Get()
				keys = append(keys, key)
				l.queue.Done(key)
			}
		}
		return keys
	}

	ginkgo.It("takes an urgent key first, however it was added and whoever's it is", func() {
		l.Enqueue("quiet/edited", "flood/evicted")
		l.Recheck("quiet/evicted")
		l.EnqueueUrgent("flood/999")
		Expect(take(3)).To(ConsistOf("flood/evicted", "quiet/evicted", "flood/999"))
	})

	ginkgo.It("does not let the flood's priority delay another tenant", func() {
		l.Enqueue("quiet/edited")
		Expect(take(2)).To(ContainElement("quiet/edited"))
	})

	ginkgo.It("lets two floods take turns", func() {
		take(100)
		for i := range 100 {
			l.Enqueue(fmt.Sprint("second/", i))
		}
		Expect(take(200)).To(ContainElement("second/99"))
	})

	ginkgo.It("gets to a recheck once that has aged", func() {
		l.Recheck("quiet/old")
		Expect(take(100)).NotTo(ContainElement("quiet/old"))
		clock.Step(agedAfter)
		Expect(take(agedShare)).To(ContainElement("quiet/old"))
	})

	ginkgo.It("hands out a delayed key on time, and as urgent if it is urgent by then", func() {
		l.RecheckAfter(time.Minute, 0, "quiet/evicted")
		Expect(take(10)).NotTo(ContainElement("quiet/evicted"))
		Eventually(func() int { clock.Step(time.Minute); return l.queue.Len() }).Should(Equal(991))
		Expect(take(1)).To(ConsistOf("quiet/evicted"))
	})

	ginkgo.It("keeps an urgent key's rank when it is requeued", func() {
		l.EnqueueUrgent("flood/999")
		key, _ := l.queue.Get()
		Expect(l.IsUrgent(key)).To(BeTrue())
		l.queue.AddAfter(key, 0)
		l.queue.Done(key)
		Expect(take(1)).To(ConsistOf("flood/999"))
	})

	ginkgo.It("is not counted while it hands out nothing", func() {
		clock.Step(stalledAfter + time.Second)
		Expect(depth.Total()).To(BeZero())
		take(1)
		Expect(depth.Total()).To(Equal(999))
	})

	ginkgo.It("counts each namespace's waiting changes once, and no rechecks", func() {
		l.Recheck("quiet/old", "quiet/edited")
		l.Enqueue("quiet/edited", "quiet/edited")
		l.EnqueueUrgent("flood/0")
		Expect([]int{depth.Queued("quiet"), depth.Queued("flood"), depth.Total()}).To(HaveExactElements(1, 1000, 1001))
		take(1002)
		Expect([]int{depth.Queued("quiet"), depth.Queued("flood"), depth.Total()}).To(HaveEach(0))
	})
})
