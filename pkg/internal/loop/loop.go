// Package loop builds controllers with Navarch's rules for retries and for what goes first.
package loop

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Loop is a controller whose requests are keys of type K. Keys may be added before it runs.
type Loop[K comparable] struct {
	name    string
	workers int
	queue   *queue[K]
	// tenants is nil if all keys are alike.
	tenants  *tenants[K]
	sleepers sleepers[K]
}

// New returns a Loop. Loops of one name, such as every member's, share their metrics.
func New[K comparable](name string, workers int) *Loop[K] {
	return &Loop[K]{name: name, workers: workers, queue: newQueue[K](name, clock.RealClock{})}
}

// Add queues a change.
func (l *Loop[K]) Add(keys ...K) {
	for _, key := range keys {
		l.AddWithPriority(0, key)
	}
}

// add counts a change, and queues its key if that is awake.
func (l *Loop[K]) add(key K, priority int64, awake bool) {
	at := l.position(key, changeRank, priority)
	if l.tenants != nil {
		at.Rank = l.tenants.note(key, at.Tenant, l.queue.clock.Now(), awake)
	}
	if awake {
		l.queue.add(key, at)
	}
}

// AddAfter queues a change for later. Adding it again meanwhile does not put it off further.
func (l *Loop[K]) AddAfter(delay time.Duration, key K) {
	l.queue.addAfter(delay, key, l.position(key, changeRank, 0))
}

// Recheck queues keys that probably need nothing, behind changes.
func (l *Loop[K]) Recheck(keys ...K) {
	for _, key := range keys {
		l.queue.add(key, l.position(key, recheckRank, 0))
	}
}

// Notice is Recheck for what was there before a watch began, and Add for the rest.
func (l *Loop[K]) Notice(initial bool, keys ...K) {
	if initial {
		l.Recheck(keys...)
	} else {
		l.Add(keys...)
	}
}

// Run reconciles until ctx ends and the workers have returned. An error is logged and retried with back-off.
func (l *Loop[K]) Run(ctx context.Context, step func(context.Context, K) error) error {
	logger := lazily(log.FromContext(ctx).WithValues("controller", l.name))
	c, err := controller.NewTypedUnmanaged(l.name, controller.TypedOptions[K]{
		SkipNameValidation:      new(true),
		MaxConcurrentReconciles: l.workers,
		ReconciliationTimeout:   2 * time.Minute,
		NewQueue:                func(string, workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K] { return l.queue },
		LogConstructor: func(key *K) logr.Logger {
			if key == nil {
				return logger.V(1)
			}
			return logger.WithValues("object", fmt.Sprint(*key))
		},
		Reconciler: reconcile.TypedFunc[K](func(stepCtx context.Context, key K) (reconcile.Result, error) {
			if l.tenants != nil {
				l.tenants.taken(key)
			}
			l.sleepers.remove(key)
			var again later
			switch err := step(stepCtx, key); {
			case err == nil || ctx.Err() != nil:
				return reconcile.Result{}, nil
			case errors.As(err, &again):
				if errors.As(err, new(asleep)) {
					l.sleepers.add(key)
				}
				return reconcile.Result{RequeueAfter: time.Duration(again)}, nil
			case Raced(err):
				return reconcile.Result{RequeueAfter: 50 * time.Millisecond}, nil
			default:
				return reconcile.Result{}, err
			}
		}),
	})
	if err != nil {
		return err
	}
	return c.Start(ctx)
}

// Controller is something that watches, and then acts.
type Controller interface {
	// Watch subscribes to changes, and returns the function that acts on them until its ctx ends.
	Watch(ctx context.Context) (Runner, error)
}

// Runner runs until ctx ends.
type Runner func(ctx context.Context) error

// Runner is Run with its step chosen.
func (l *Loop[K]) Runner(step func(context.Context, K) error) Runner {
	return func(ctx context.Context) error { return l.Run(ctx, step) }
}

// RunAll has the controllers subscribe in order, and only then runs them, so that none misses what a later one sets off.
func RunAll(ctx context.Context, controllers ...Controller) error {
	group, ctx := errgroup.WithContext(ctx)
	runners, all := make([]Runner, len(controllers)), &subscribers{waiting: map[cache.Informer]handlers{}}
	ctx = context.WithValue(ctx, subscribersKey{}, all)
	for i, c := range controllers {
		var err error
		if runners[i], err = c.Watch(ctx); err != nil {
			return err
		}
	}
	if err := all.start(); err != nil {
		return err
	}
	for _, run := range runners {
		group.Go(func() error { return run(ctx) })
	}
	return group.Wait()
}

// Raced reports whether a write lost to another, so that reading again will mend it.
func Raced(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

type later time.Duration

func (l later) Error() string { return "again in " + time.Duration(l).String() }

// After is what a step returns to run again later, when nothing has failed.
func After(delay time.Duration) error { return later(max(delay, time.Millisecond)) }
