package binding

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/internal/loop"
)

// requeue is returned in place of an error to have a key reconciled again after a delay.
type requeue time.Duration

func (r requeue) Error() string { return "requeue after " + time.Duration(r).String() }

// withRequeue turns a requeue into a reconcile.Result, unless it is joined with a real error.
func withRequeue[K comparable](reconciler func(context.Context, K) error) reconcile.TypedFunc[K] {
	return func(ctx context.Context, key K) (reconcile.Result, error) {
		err := reconciler(ctx, key)
		if joined, ok := err.(interface{ Unwrap() []error }); ok && len(joined.Unwrap()) == 1 {
			err = joined.Unwrap()[0]
		}
		if delay, ok := err.(requeue); ok {
			return loop.RequeueAfter(time.Duration(delay)), nil
		}
		return reconcile.Result{}, err
	}
}
