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
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

// watcher is a loop.Controller made of a function.
type watcher func() (loop.Runner, error)

func (w watcher) Watch(context.Context) (loop.Runner, error) { return w() }

var _ = Describe("A loop", func() {
	var queue *loop.Loop[string]
	var clock *clocktesting.FakeClock
	var logged, runs atomic.Int32
	conflict := fmt.Errorf("writing: %w", apierrors.NewConflict(corev1.Resource("pods"), "a", nil))
	BeforeEach(func() {
		clock = clocktesting.NewFakeClock(time.Now())
		queue = loop.New[string]("test", 1, clock)
		logged.Store(0)
		runs.Store(0)
	})
	// run lasts until the spec ends or calls the result, which waits for Run to return.
	run := func(reconciler reconcile.TypedFunc[string]) (stop func()) {
		ctx, cancel := context.WithCancel(logr.NewContext(context.Background(), funcr.New(func(_, _ string) { logged.Add(1) }, funcr.Options{})))
		ended := make(chan struct{})
		go func() {
			defer GinkgoRecover()
			defer close(ended)
			Expect(queue.Run(ctx, reconciler)).To(Succeed())
		}()
		stop = func() {
			cancel()
			Eventually(ended).Should(BeClosed())
		}
		DeferCleanup(stop)
		return stop
	}
	// returning reconciles one key, with the given outcome the first few times and with success after that.
	returning := func(times int32, result reconcile.Result, err error) {
		queue.Enqueue("a")
		run(func(context.Context, string) (reconcile.Result, error) {
			if runs.Add(1) > times {
				return reconcile.Result{}, nil
			}
			return result, err
		})
	}
	runsAfter := func(step time.Duration) func() int32 {
		return func() int32 { clock.Step(step); return runs.Load() }
	}

	It("takes changes before rechecks, and a key that waits only once", func() {
		queue.EnqueueEvent(true, "old", "edited")
		queue.EnqueueEvent(false, "new", "edited", "new")
		taken := make(chan string, 5)
		run(func(_ context.Context, key string) (reconcile.Result, error) {
			taken <- key
			return reconcile.Result{}, nil
		})
		Eventually(taken).Should(HaveLen(3))
		Expect([]string{<-taken, <-taken, <-taken}).To(HaveExactElements("new", "edited", "old"))
		Consistently(taken).ShouldNot(Receive())
	})

	DescribeTable("reconciles a key again", func(result reconcile.Result, err error, logs int) {
		returning(1, result, err)
		Eventually(runsAfter(time.Hour)).Should(BeEquivalentTo(2))
		Expect(logged.Load()).To(BeEquivalentTo(logs))
	},
		Entry("after an error, which it logs", reconcile.Result{}, errors.New("denied"), 1),
		Entry("after a conflict, quietly", reconcile.Result{}, conflict, 0),
		Entry("after an error that is joined with a conflict, which it logs", reconcile.Result{}, errors.Join(conflict, errors.New("denied")), 1),
		Entry("after an error that comes with a requeue, which it logs", loop.RequeueAfter(time.Hour), errors.New("denied"), 1),
		Entry("when it asks for that with no delay", loop.RequeueAfter(0), nil, 0),
	)

	It("logs a conflict that lasts, and backs off", func() {
		returning(1000, reconcile.Result{}, conflict)
		Eventually(runsAfter(time.Hour)).Should(BeNumerically(">=", 20))
		Expect(logged.Load()).To(BeNumerically(">=", 10))
		before := runs.Load()
		Consistently(runsAfter(100 * time.Millisecond)).WithTimeout(300 * time.Millisecond).WithPolling(10 * time.Millisecond).Should(BeNumerically("<=", before+1))
	})

	It("does not let the back-off of a lasting error make a requeue late", func() {
		returning(1000, loop.RequeueAfter(2*time.Second), errors.New("denied"))
		Eventually(runsAfter(time.Hour)).Should(BeNumerically(">=", 20))
		before, start := runs.Load(), clock.Now()
		Eventually(runsAfter(500 * time.Millisecond)).WithTimeout(time.Minute).Should(BeNumerically(">=", before+10))
		// Ten back-offs would take 200 seconds.
		Expect(clock.Since(start)).To(BeNumerically("<", 2*time.Minute))
	})

	It("requeues by its clock, and does not make a change wait for that", func() {
		returning(2, loop.RequeueAfter(time.Hour), nil)
		Eventually(runs.Load).Should(BeEquivalentTo(1))
		clock.Step(59 * time.Minute)
		Consistently(runs.Load).Should(BeEquivalentTo(1))
		queue.Enqueue("a")
		Eventually(runs.Load).Should(BeEquivalentTo(2))
		Eventually(runsAfter(time.Hour)).Should(BeEquivalentTo(3))
	})

	It("stops once its reconciles have, without logging their cancellation or starting more", func() {
		var returned atomic.Bool
		queue.Enqueue("a", "b")
		stop := run(func(ctx context.Context, _ string) (reconcile.Result, error) {
			runs.Add(1)
			<-ctx.Done()
			returned.Store(true)
			return reconcile.Result{}, ctx.Err()
		})
		Eventually(runs.Load).Should(BeEquivalentTo(1))
		stop()
		Expect(returned.Load()).To(BeTrue())
		Expect([]int32{runs.Load(), logged.Load()}).To(HaveExactElements(int32(1), int32(0)))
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

var _ = Describe("A debouncer", func() {
	var clock *clocktesting.FakeClock
	var debouncer *loop.Debouncer[string]
	BeforeEach(func() {
		clock = clocktesting.NewFakeClock(time.Now())
		debouncer = loop.NewDebouncer[string](clock, loop.DebounceOptions{Idle: 100 * time.Millisecond, Max: 5 * time.Second})
	})

	It("counts from the first change, and starts again after a write", func() {
		debouncer.Start("a")
		clock.Step(60 * time.Millisecond)
		debouncer.Start("a")
		Expect(debouncer.Delay("a", false)).To(Equal(40 * time.Millisecond))
		clock.Step(40 * time.Millisecond)
		Expect(debouncer.Delay("a", false)).To(BeZero())
		debouncer.Done("a")
		Expect(debouncer.Delay("a", false)).To(Equal(100 * time.Millisecond))
	})

	It("waits for its maximum while busy, in a few steps", func() {
		began, steps := clock.Now(), 0
		for wait := debouncer.Delay("a", true); wait > 0; wait = debouncer.Delay("a", true) {
			clock.Step(wait)
			steps++
		}
		Expect(clock.Since(began)).To(Equal(5 * time.Second))
		Expect(steps).To(BeNumerically("<", 10))
	})

	It("stops waiting when it is no longer busy", func() {
		clock.Step(debouncer.Delay("a", true))
		Expect(debouncer.Delay("a", true)).NotTo(BeZero())
		Expect(debouncer.Delay("a", false)).To(BeZero())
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
