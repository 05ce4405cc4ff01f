package controllertest

import (
	"context"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

// KeepQueued makes a Depth count a waiting change of a namespace, as in a burst, until the spec ends or calls stop.
func (e *Env) KeepQueued(ctx context.Context, depth *loop.Depth, namespace string) (stop func()) {
	ginkgo.GinkgoHelper()
	// The only worker holds the first key. The queue's clock stands still, so the queue never counts as stalled.
	queue := loop.New[int]("burst", 1, clocktesting.NewFakeClock(e.Clock.Now())).ByNamespace(func(int) string { return namespace }).CountIn(depth)
	queue.Enqueue(1, 2)
	stop = e.process.run(queue.Runner(func(ctx context.Context, _ int) (reconcile.Result, error) {
		<-ctx.Done()
		return reconcile.Result{}, nil
	}))
	Eventually(ctx, func() int { return depth.Queued(namespace) }).Should(Equal(1))
	return stop
}
