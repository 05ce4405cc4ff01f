package loop_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/internal/loop"
)

// watcher is a loop.Controller made of a function.
type watcher func() (loop.Runner, error)

func (w watcher) Watch(context.Context) (loop.Runner, error) { return w() }

var _ = Describe("A loop", func() {
	var queue *loop.Loop[string]
	var logged atomic.Int32
	BeforeEach(func() { queue = loop.New[string]("test", 1) })
	// run lasts until the spec ends or calls the result, which waits for Run to return.
	run := func(step func(context.Context, string) error) (stop func()) {
		logged.Store(0)
		ctx, cancel := context.WithCancel(logr.NewContext(context.Background(), funcr.New(func(_, _ string) { logged.Add(1) }, funcr.Options{})))
		ended := make(chan struct{})
		go func() {
			defer GinkgoRecover()
			defer close(ended)
			Expect(queue.Run(ctx, step)).To(Succeed())
		}()
		stop = func() {
			cancel()
			Eventually(ended).Should(BeClosed())
		}
		DeferCleanup(stop)
		return stop
	}

	It("takes changes before rechecks, and a key that waits only once", func() {
		queue.Notice(true, "old", "edited")
		queue.Notice(false, "new", "edited", "new")
		taken := make(chan string, 5)
		run(func(_ context.Context, key string) error { taken <- key; return nil })
		Eventually(taken).Should(HaveLen(3))
		Expect([]string{<-taken, <-taken}).To(ConsistOf("new", "edited"))
		Expect(<-taken).To(Equal("old"))
		Consistently(taken).ShouldNot(Receive())
	})

	DescribeTable("runs a step again", func(first func() error, logs OmegaMatcher) {
		var runs atomic.Int32
		queue.Add("a")
		run(func(context.Context, string) error {
			if runs.Add(1) == 1 {
				return first()
			}
			return nil
		})
		Eventually(runs.Load).Should(BeEquivalentTo(2))
		Expect(logged.Load()).To(logs)
	},
		Entry("after an error, which it logs", func() error { return errors.New("denied") }, Not(BeZero())),
		Entry("after a lost race, quietly", func() error {
			return fmt.Errorf("writing: %w", apierrors.NewConflict(corev1.Resource("pods"), "a", nil))
		}, BeZero()),
		Entry("when it asks to, even with no delay", func() error { return loop.After(0) }, BeZero()),
	)

	It("does not keep a change waiting for a later run", func() {
		var runs atomic.Int32
		queue.Add("a")
		run(func(context.Context, string) error { runs.Add(1); return loop.After(time.Hour) })
		Eventually(runs.Load).Should(BeEquivalentTo(1))
		queue.Add("a")
		Eventually(runs.Load).Should(BeEquivalentTo(2))
	})

	It("stops once its steps have, without logging their cancellation, and then ignores keys", func() {
		var started, returned atomic.Bool
		queue.Add("a")
		stop := run(func(ctx context.Context, _ string) error {
			started.Store(true)
			<-ctx.Done()
			returned.Store(true)
			return ctx.Err()
		})
		Eventually(started.Load).Should(BeTrue())
		stop()
		queue.Add("b")
		Expect(returned.Load()).To(BeTrue())
		Expect(logged.Load()).To(BeZero())
	})
})

var _ = Describe("RunAll", func() {
	It("runs controllers once all watch, and stops the rest when one fails", func(ctx SpecContext) {
		var watching atomic.Int32
		patient := watcher(func() (loop.Runner, error) {
			watching.Add(1)
			return func(ctx context.Context) error { <-ctx.Done(); return nil }, nil
		})
		failing := watcher(func() (loop.Runner, error) {
			return func(context.Context) error { return fmt.Errorf("%d watch", watching.Load()) }, nil
		})
		Expect(loop.RunAll(ctx, failing, patient, patient)).To(MatchError("2 watch"))
	}, SpecTimeout(time.Minute))
})

var _ = Describe("A holder", func() {
	It("counts from the first wish to write, so that further changes cannot put a write off for ever", func() {
		var holder loop.Holder[string]
		Expect(holder.Hold("a", time.Hour)).To(MatchError("again in 1s"))
		Eventually(func() error { return holder.Hold("a", 200*time.Millisecond) }).Should(Succeed())
		Expect(holder.Hold("b", 200*time.Millisecond)).NotTo(Succeed())
		holder.Done("a")
		Expect(holder.Hold("a", 200*time.Millisecond)).NotTo(Succeed())
	})
})

var _ = It("holds, unasked, only a key that has begun", func() {
	var holder loop.Holder[string]
	Expect(holder.Held("a", time.Hour)).To(Succeed())
	Expect(holder.Held("a", time.Hour)).To(Succeed())
	holder.Begin("a")
	Expect(holder.Held("a", time.Hour)).To(MatchError("again in 1s"))
	Expect(holder.Held("a", 0)).To(Succeed())
	Expect([]bool{holder.Overdue("a", 0), holder.Overdue("a", time.Hour), holder.Overdue("b", 0)}).To(HaveExactElements(true, false, false))
})

var _ = Describe("Traffic", func() {
	It("is busy during a burst, and not for a few writes or once it is over", func() {
		var traffic loop.Traffic
		for range 15 {
			traffic.Note()
		}
		Expect(traffic.Busy()).To(BeFalse())
		Eventually(func() bool { traffic.Note(); return traffic.Busy() }).Should(BeTrue())
		Eventually(traffic.Busy).Should(BeFalse())
	})
})

var _ = DescribeTable("An update is an edit", func(change func(*corev1.Pod), edited bool) {
	old := &corev1.Pod{}
	updated := old.DeepCopy()
	change(updated)
	Expect(loop.Event[*corev1.Pod]{Old: old, New: updated}.Edited()).To(Equal(edited))
},
	Entry("not of the status", func(p *corev1.Pod) { p.ResourceVersion, p.Status.Phase = "2", corev1.PodRunning }, false),
	Entry("of the spec", func(p *corev1.Pod) { p.Generation++ }, true),
	Entry("of a label", func(p *corev1.Pod) { p.Labels = map[string]string{"a": ""} }, true),
	Entry("of an annotation", func(p *corev1.Pod) { p.Annotations = map[string]string{"a": ""} }, true),
	Entry("of the finalizers", func(p *corev1.Pod) { p.Finalizers = []string{"a"} }, true),
	Entry("that starts a deletion", func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) }, true),
	Entry("that stands for a missed deletion", func(p *corev1.Pod) { p.UID = "2" }, true),
)
