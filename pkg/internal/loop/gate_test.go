package loop_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/loop"
)

var _ = Describe("A loop with keys that rank behind changes", func() {
	var queue *loop.Loop[string]
	var done chan string
	var held atomic.Bool
	BeforeEach(func() {
		queue = loop.New[string]("test", 4).ByTenant(func(key string) string { return strings.Split(key, "/")[0] })
		done = make(chan string, 4000)
		held.Store(true)
	})
	run := func(step func(ctx context.Context, key string) error) {
		ctx, cancel := context.WithCancel(context.Background())
		stopped, finished := make(chan error), done
		DeferCleanup(func() {
			cancel()
			Eventually(stopped).Should(Receive(Succeed()))
		})
		go func() {
			stopped <- queue.Run(ctx, func(ctx context.Context, key string) error {
				err := step(ctx, key)
				if err == nil {
					finished <- key
				}
				return err
			})
		}()
	}
	succeed := func(context.Context, string) error { return nil }
	many := func(add func(...string)) {
		for i := range 2000 {
			add(fmt.Sprint("many/", i))
		}
	}
	count := func() int { return len(done) }

	DescribeTable("holds them to a trickle that changes pass, until it is told otherwise", func(fill func()) {
		fill()
		run(succeed)
		// Each change waits for the one before, so at the pace of the trickle they would not finish.
		var changes, others int
		queue.Add("0/change")
		Eventually(func() int {
			for len(done) > 0 {
				if strings.HasPrefix(<-done, "many/") {
					others++
				} else if changes++; changes < 500 {
					queue.Add(fmt.Sprint(changes, "/change"))
				}
			}
			return changes
		}).WithPolling(time.Millisecond).Should(Equal(500))
		Expect(others).To(BeNumerically("<", 1000))
		before := count()
		Eventually(count).Should(BeNumerically(">", before))
		Consistently(count).Within(500 * time.Millisecond).Should(BeNumerically("<", 100))
		held.Store(false)
		Eventually(count).Should(Equal(2000 - others))
	},
		Entry("a flood", func() { many(queue.HoldsFloods(held.Load).Add) }),
		Entry("rechecks", func() { many(queue.HoldsRechecks(held.Load).Recheck) }),
	)

	DescribeTable("narrows a flood only when another loop has another tenant's change", func(tenant, overlaps string) {
		way := &loop.Way{Width: 1}
		many(queue.Shares(way).Add)
		other := loop.New[string]("test", 1).ByTenant(func(key string) string { return key }).Shares(way)
		var running, together atomic.Int32
		other.Add(tenant)
		run(func(context.Context, string) error {
			defer running.Add(-1)
			if running.Add(1) > 1 {
				together.Add(1)
			}
			<-time.After(200 * time.Microsecond)
			return nil
		})
		Eventually(count).Should(Equal(2000))
		// The trickle lets a few through.
		Expect(together.Load()).To(BeNumerically(overlaps, 200))
	},
		Entry("such as a quiet one's", "quiet", "<"),
		Entry("and not for its own", "many", ">"),
		Entry("nor for one that is nobody's", "", ">"),
	)

	It("lets a flood gather once it has caught up with it", func() {
		many(queue.Add)
		run(succeed)
		Eventually(count).WithPolling(time.Millisecond).Should(Equal(2000))
		added := 2000
		Eventually(func() (waiting int) {
			queue.Add(fmt.Sprint("many/", added))
			added++
			return added - count()
		}).WithPolling(5 * time.Millisecond).Should(BeNumerically(">", 20))
		Eventually(count).Should(Equal(added))
	})

	It("runs a change again that came while it was running", func() {
		many(queue.HoldsRechecks(held.Load).Recheck)
		var steps atomic.Int32
		queue.AddUrgent("change")
		run(func(_ context.Context, key string) error {
			if key == "change" && steps.Add(1) < 500 {
				queue.AddUrgent(key)
			}
			return nil
		})
		Eventually(steps.Load).Should(BeEquivalentTo(500))
	})

	It("overlaps rechecks that wait for a server", func() {
		queue = loop.New[string]("test", 500)
		many(queue.Recheck)
		var waiting atomic.Int32
		run(func(ctx context.Context, _ string) error {
			waiting.Add(1)
			<-ctx.Done()
			return ctx.Err()
		})
		// The trickle alone would take a minute.
		Eventually(waiting.Load).Should(BeNumerically(">=", 300))
	})

	It("does not let steps that hang use up a flood's width", func() {
		way := &loop.Way{Width: 1}
		queue.Shares(way).Add("other/hangs")
		many(queue.Add)
		run(func(ctx context.Context, key string) error {
			if key == "other/hangs" {
				<-ctx.Done()
			}
			return ctx.Err()
		})
		Eventually(count).Should(Equal(2000))
	})

	It("is behind only while it gets on with a crowd of changes", func() {
		var backlog loop.Backlog
		var behind atomic.Bool
		var queued atomic.Pointer[chan struct{}]
		many(queue.Shows(&backlog).Recheck)
		run(func(ctx context.Context, _ string) error {
			if backlog.Behind() {
				behind.Store(true)
				<-ctx.Done()
			}
			if queued.Load() != nil {
				<-*queued.Load()
			}
			return ctx.Err()
		})
		Eventually(count).Should(Equal(2000))
		Expect(behind.Load()).To(BeFalse())

		queued.Store(new(make(chan struct{})))
		many(queue.Add)
		close(*queued.Load())
		Eventually(behind.Load).Should(BeTrue())
		Eventually(backlog.Behind).Should(BeFalse())
	})
})
