// Package loop runs controllers on controller-runtime, with a work queue that is fair between namespaces.
package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	// A failed reconcile is retried after firstRetry, and then after twice as long each time, up to slowestRetry.
	firstRetry, slowestRetry = 50 * time.Millisecond, 20 * time.Second
	// quietConflicts is how many conflicts in a row are blamed on a stale cache, and retried without being reported.
	quietConflicts = 5
)

// Loop is a controller whose requests are keys of type K. Keys may be enqueued before it runs.
type Loop[K comparable] struct {
	name    string
	workers int
	queue   *queue[K]
}

// New returns a Loop whose delays all run on clock. Loops with the same name share their metrics.
func New[K comparable](name string, workers int, clock clock.WithTicker) *Loop[K] {
	return &Loop[K]{name: name, workers: workers, queue: newQueue[K](name, clock)}
}

// ByNamespace makes namespaces take turns, so that many changes in one do not delay another. Call it before any key is enqueued.
func (l *Loop[K]) ByNamespace(namespaceOf func(K) string) *Loop[K] {
	l.queue.namespaceOf = namespaceOf
	return l
}

// UrgentIf puts a key before every change if urgent is true when the key is enqueued. It is for failover and drain.
// urgent must only read caches. Call UrgentIf before any key is enqueued.
func (l *Loop[K]) UrgentIf(urgent func(K) bool) *Loop[K] {
	l.queue.urgent = urgent
	return l
}

// CountIn makes each depth count the changes that wait for a worker. Call it before any key is enqueued.
func (l *Loop[K]) CountIn(depths ...*Depth) *Loop[K] {
	l.queue.depths = append(l.queue.depths, depths...)
	for _, depth := range depths {
		depth.queues.Store(l.queue, nil)
	}
	return l
}

// Enqueue queues keys that have changed.
func (l *Loop[K]) Enqueue(keys ...K) { l.queue.enqueue(0, changeRank, 0, keys...) }

// EnqueueAfter queues a change after a delay. Enqueueing the key again does not make the delay longer.
func (l *Loop[K]) EnqueueAfter(delay time.Duration, key K) {
	l.queue.enqueue(delay, changeRank, 0, key)
}

// EnqueueUrgent queues keys before every change.
func (l *Loop[K]) EnqueueUrgent(keys ...K) { l.queue.enqueue(0, urgentRank, 0, keys...) }

// EnqueueWithPriority queues a change before the changes of its namespace that have a lower priority. Enqueue uses priority 0.
func (l *Loop[K]) EnqueueWithPriority(priority int64, key K) {
	l.queue.enqueue(0, changeRank, priority, key)
}

// EnqueueEvent is Recheck for an object that existed before its watch began, and Enqueue for any later event.
func (l *Loop[K]) EnqueueEvent(initial bool, keys ...K) {
	if initial {
		l.Recheck(keys...)
	} else {
		l.Enqueue(keys...)
	}
}

// Recheck queues keys that probably need nothing, behind the changes.
func (l *Loop[K]) Recheck(keys ...K) { l.queue.enqueue(0, recheckRank, 0, keys...) }

// RecheckAfter is Recheck after a delay, which may be 0, and with a priority within the key's namespace.
func (l *Loop[K]) RecheckAfter(delay time.Duration, priority int64, key K) {
	l.queue.enqueue(delay, recheckRank, priority, key)
}

// IsUrgent reports whether a key that is being reconciled was queued as urgent.
func (l *Loop[K]) IsUrgent(key K) bool { return l.queue.runningAt(key).Rank == urgentRank }

// Run reconciles until ctx ends and the workers have returned. An error is logged, counted, and retried with back-off.
func (l *Loop[K]) Run(ctx context.Context, reconciler reconcile.TypedFunc[K]) error {
	logger := log.FromContext(ctx).WithValues("controller", l.name)
	conflicts := workqueue.NewTypedItemFastSlowRateLimiter[K](firstRetry, 0, quietConflicts)
	c, err := controller.NewTypedUnmanaged(l.name, controller.TypedOptions[K]{
		SkipNameValidation:      new(true),
		MaxConcurrentReconciles: l.workers,
		ReconciliationTimeout:   2 * time.Minute,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[K](firstRetry, slowestRetry),
		NewQueue: func(_ string, backoff workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K] {
			return workqueue.NewTypedRateLimitingQueueWithConfig(backoff, workqueue.TypedRateLimitingQueueConfig[K]{DelayingQueue: l.queue})
		},
		LogConstructor: func(key *K) logr.Logger {
			if key == nil {
				return logger.V(1)
			}
			return logger.WithValues("object", fmt.Sprint(*key))
		},
		Reconciler: reconcile.TypedFunc[K](func(reconcileCtx context.Context, key K) (reconcile.Result, error) {
			// A work queue that is shut down still hands out the keys that it has.
			if ctx.Err() != nil {
				return reconcile.Result{}, nil
			}
			result, err := reconciler(reconcileCtx, key)
			if err == nil || ctx.Err() != nil {
				conflicts.Forget(key)
				return result, nil
			}
			if result.RequeueAfter > 0 {
				// controller-runtime ignores the result that comes with an error, and its back-off would make a deadline late.
				l.queue.AddAfter(key, max(result.RequeueAfter, time.Second))
			}
			if onlyConflicts(err) {
				if delay := conflicts.When(key); delay > 0 {
					return RequeueAfter(delay), nil
				}
			}
			return reconcile.Result{}, err
		}),
	})
	if err != nil {
		return err
	}
	return c.Start(ctx)
}

// RequeueAfter is the result that has a key reconciled again. Unlike a plain Result, it also does so if delay is not positive.
func RequeueAfter(delay time.Duration) reconcile.Result {
	return reconcile.Result{RequeueAfter: max(delay, time.Millisecond)}
}

// Sleep waits for a time on clock, and reports false if ctx ends first. It is for goroutines that are not reconcilers.
func Sleep(ctx context.Context, clock clock.Clock, delay time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-clock.After(delay):
		return true
	}
}

// IsConflict reports whether a write lost to another write, so that it may succeed after a new read.
func IsConflict(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

// onlyConflicts is IsConflict for every one of the errors that err joins.
func onlyConflicts(err error) bool {
	var joined interface{ Unwrap() []error }
	if errors.As(err, &joined) {
		return !slices.ContainsFunc(joined.Unwrap(), func(one error) bool { return !onlyConflicts(one) })
	}
	return IsConflict(err)
}

// Controller is something that watches, and then reconciles.
type Controller interface {
	// Watch subscribes to changes, and returns the function that reconciles them.
	Watch(ctx context.Context) (Runner, error)
}

// Runner runs until ctx ends.
type Runner func(ctx context.Context) error

// Runner returns the function that calls Run with reconciler.
func (l *Loop[K]) Runner(reconciler reconcile.TypedFunc[K]) Runner {
	return func(ctx context.Context) error { return l.Run(ctx, reconciler) }
}

// Together returns a Runner that runs all the runners at once. The first error stops the others, and is returned when they have stopped.
func Together(runners ...Runner) Runner {
	return func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		for _, run := range runners {
			group.Go(func() error { return run(ctx) })
		}
		return group.Wait()
	}
}

// RunAll runs the controllers once all have subscribed, so that none misses a change that another one makes.
func RunAll(ctx context.Context, controllers ...Controller) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	runners := make([]Runner, len(controllers))
	for i, c := range controllers {
		run, err := c.Watch(ctx)
		if err != nil {
			return err
		}
		runners[i] = run
	}
	return Together(runners...)(ctx)
}
