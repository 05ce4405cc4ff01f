package loop_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/loop"
)

var _ = Describe("A loop that a tenant floods", func() {
	var queue *loop.Loop[string]
	var done chan string
	BeforeEach(func() {
		queue = loop.New[string]("test", 1).ByTenant(func(key string) string { return strings.Split(key, "/")[0] })
		done = make(chan string, 1100)
		for i := range 1000 {
			queue.Add(fmt.Sprint("flood/", i))
		}
		queue.Add("quiet/a")
	})
	run := func(step func(key string) error) {
		ctx, cancel := context.WithCancel(context.Background())
		DeferCleanup(cancel)
		go func() {
			defer GinkgoRecover()
			Expect(queue.Run(ctx, func(_ context.Context, key string) error {
				err := step(key)
				if err == nil {
					done <- key
				}
				return err
			})).To(Succeed())
		}()
	}

	It("takes another tenant's change first", func() {
		run(func(string) error { return nil })
		Eventually(done).Should(HaveLen(1001))
		var order []string
		for range 1001 {
			order = append(order, <-done)
		}
		Expect(slices.Index(order, "quiet/a")).To(BeNumerically("<", 10))
	})

	It("puts a batch behind single changes, and ahead of the flood", func() {
		for i := range 20 {
			queue.Add(fmt.Sprint("batch/", i))
		}
		queue.Add("quiet/b")
		run(func(string) error { return nil })
		Eventually(done).Should(HaveLen(1022))
		var order []string
		for range 1022 {
			order = append(order, <-done)
		}
		Expect(slices.Index(order, "quiet/b")).To(BeNumerically("<", slices.Index(order, "batch/10")))
		Expect(slices.Index(order, "batch/19")).To(BeNumerically("<", 100))
	})

	It("holds only that tenant's writes back, unasked, until the burst is over", func() {
		var holder loop.Holder[string]
		var calm atomic.Bool
		var steps atomic.Int32
		run(func(key string) error {
			steps.Add(1)
			return holder.Yield(queue, key, time.Hour, func() bool { return !calm.Load() })
		})
		Eventually(steps.Load).Should(BeEquivalentTo(1001))
		Consistently(steps.Load).Within(1200 * time.Millisecond).Should(BeEquivalentTo(1001))
		Expect(done).To(HaveLen(1))
		Expect(<-done).To(Equal("quiet/a"))
		calm.Store(true)
		Eventually(done).Should(HaveLen(1000))
	})

	It("leaves a sleeping key alone, whatever happens to it, until the burst is over", func() {
		var holder loop.Holder[string]
		var calm atomic.Bool
		var steps atomic.Int32
		run(func(key string) error {
			steps.Add(1)
			return holder.Sleep(queue, key, time.Hour, func() bool { return !calm.Load() })
		})
		Eventually(steps.Load).Should(BeEquivalentTo(1001))
		queue.Add("flood/1", "flood/2")
		Consistently(steps.Load).Should(BeEquivalentTo(1001))
		calm.Store(true)
		Eventually(done).Should(HaveLen(1001))
		queue.Add("flood/1")
		Eventually(done).Should(HaveLen(1002))
	})

	It("lets a bystander's key try again, as it may be excused by then", func() {
		var holder loop.Holder[string]
		queue = loop.New[string]("test", 1).ByTenant(func(string) string { return "quiet" })
		run(func(key string) error { return holder.Sleep(queue, key, time.Hour, func() bool { return true }) })
		excused := map[string]bool{}
		Eventually(func() map[string]bool {
			for len(done) > 0 {
				excused[<-done] = true
			}
			for _, key := range strings.Split("abcdefgh", "") {
				if !excused[key] {
					queue.Add(key)
				}
			}
			return excused
		}).Within(20 * time.Second).ProbeEvery(250 * time.Millisecond).Should(HaveLen(8))
	})

	It("wakes a sleeping key at the end of its patience", func() {
		var holder loop.Holder[string]
		run(func(key string) error {
			return holder.Sleep(queue, key, 50*time.Millisecond, func() bool { return true })
		})
		Eventually(done).Should(HaveLen(1001))
	})

	It("does not hold back another loop's writes", func() {
		var holder loop.Holder[string]
		other := loop.New[string]("test", 1).ByTenant(func(key string) string { return key })
		Expect(holder.Yield(other, "a", time.Hour, func() bool { return true })).To(Succeed())
	})

	It("holds nothing back for longer than its patience", func() {
		var holder loop.Holder[string]
		run(func(key string) error {
			return holder.Yield(queue, key, 50*time.Millisecond, func() bool { return true })
		})
		Eventually(done).Should(HaveLen(1001))
	})
})
