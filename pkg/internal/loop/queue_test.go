package loop

import (
	"fmt"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
)

var _ = ginkgo.Describe("A loop's queue in a flood", func() {
	var l *Loop[string]
	var clock *clocktesting.FakeClock
	ginkgo.BeforeEach(func() {
		clock = clocktesting.NewFakeClock(time.Now())
		l = &Loop[string]{queue: newQueue[string]("test", clock)}
		l.ByTenant(func(key string) string { return strings.Split(key, "/")[0] }).UrgentIf(func(key string) bool { return strings.HasSuffix(key, "/evicted") })
		ginkgo.DeferCleanup(l.queue.ShutDown)
		for i := range 1000 {
			l.AddWithPriority(1000, fmt.Sprint("flood/", i))
		}
	})
	take := func(count int) (keys []string) {
		for range count {
			if key, _, ok := l.queue.take(); ok {
				keys = append(keys, key)
				l.queue.Done(key)
			}
		}
		return keys
	}

	ginkgo.It("takes an urgent key first, however it was added and whoever's it is", func() {
		l.Add("quiet/edited", "flood/evicted")
		l.Recheck("quiet/evicted")
		l.AddUrgent("flood/999")
		Expect(take(3)).To(ConsistOf("flood/evicted", "quiet/evicted", "flood/999"))
	})

	ginkgo.It("does not let the flood's priority delay another tenant", func() {
		l.Add("quiet/edited")
		Expect(take(2)).To(ContainElement("quiet/edited"))
	})

	ginkgo.It("lets two floods take turns", func() {
		take(100)
		for i := range 100 {
			l.Add(fmt.Sprint("second/", i))
		}
		Expect(take(160)).To(ContainElement("second/99"))
	})

	ginkgo.It("gets to a recheck once that has aged", func() {
		l.Recheck("quiet/old")
		Expect(take(100)).NotTo(ContainElement("quiet/old"))
		clock.Step(agedAfter)
		Expect(take(agedShare)).To(ContainElement("quiet/old"))
	})

	ginkgo.It("hands out a delayed key on time while the flood is held", func() {
		l.HoldsFloods(func() bool { return true })
		take(100)
		l.Echo("quiet/evicted")
		Expect(take(1)).To(BeEmpty())
		clock.Step(Transit)
		Eventually(take).WithArguments(1).Should(ConsistOf("quiet/evicted"))
	})

	ginkgo.It("keeps an urgent key's rank when its step is retried", func() {
		l.AddUrgent("flood/999")
		key, _, _ := l.queue.take()
		l.queue.AddWithOpts(priorityqueue.AddOpts{}, key)
		l.queue.Done(key)
		Expect(take(1)).To(ConsistOf("flood/999"))
	})

	ginkgo.It("wakes an urgent key that sleeps, and does not hold its write for the burst", func() {
		var holder Holder[string]
		busy := func() bool { return true }
		l.sleepers.add("flood/evicted")
		l.Add("flood/evicted")
		key, _, _ := l.queue.take()
		Expect(key).To(Equal("flood/evicted"))
		Expect(holder.Sleep(l, key, time.Hour, busy)).To(Succeed())
	})
})
