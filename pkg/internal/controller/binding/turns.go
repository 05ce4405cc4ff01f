package binding

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/metrics"
	"github.com/navarch-io/navarch/pkg/internal/names"
)

// turns lets bindings make their evictions at a limited rate. Failover goes before failback, namespaces take turns,
// and each has its highest priority first. A restart refills it, since every binding is looked at then.
type turns struct {
	mu      sync.Mutex
	limiter *rate.Limiter
	waiting loop.FairQueue[eviction]
	// given are the bindings whose turn has come. One keeps it until its write succeeds.
	given map[eviction]bool
	wake  chan struct{}
}

// eviction is a binding that wants to move.
type eviction struct {
	binding  types.NamespacedName
	template names.Ref
}

func evictionOf(binding *hub.Binding) eviction {
	return eviction{types.NamespacedName{Namespace: binding.Namespace, Name: binding.Name}, names.TemplateOf(binding.Spec.Resource)}
}

func newTurns(perSecond float64) *turns {
	return &turns{
		limiter: rate.NewLimiter(rate.Limit(perSecond), 1), wake: make(chan struct{}, 1),
		waiting: loop.FairQueue[eviction]{AgedAfter: longestYield}, given: map[eviction]bool{},
	}
}

// ask reports whether it is a binding's turn, and otherwise puts it in line.
func (t *turns) ask(e eviction, priority int64, failback bool, now time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.given[e] {
		return true
	}
	at := loop.Position{Tenant: e.binding.Namespace, Priority: priority}
	if failback {
		at.Rank = -1
	}
	if t.waiting.Push(e, at, now); t.waiting.Len() == 1 && t.limiter.AllowN(now, 1) {
		t.give(now)
		return true
	}
	metrics.EvictionsWaiting.Set(float64(t.waiting.Len()))
	select {
	case t.wake <- struct{}{}:
	default:
	}
	return false
}

// leave is for a binding that needs no turn any more.
func (t *turns) leave(e eviction) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.given, e)
	t.waiting.Remove(e)
	metrics.EvictionsWaiting.Set(float64(t.waiting.Len()))
}

// next gives the first in line its turn, if the rate allows. Otherwise wait is how long that takes, or 0 if nobody waits.
func (t *turns) next(now time.Time) (template names.Ref, wait time.Duration, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.waiting.Len() == 0 {
		return template, 0, false
	}
	if !t.limiter.AllowN(now, 1) {
		return template, time.Millisecond + time.Duration((1-t.limiter.TokensAt(now))/float64(t.limiter.Limit())*float64(time.Second)), false
	}
	return t.give(now), 0, true
}

func (t *turns) give(now time.Time) names.Ref {
	first, _, _ := t.waiting.Pop(now)
	t.given[first] = true
	return first.template
}

// run calls each template whose turn has come, until ctx ends.
func (t *turns) run(ctx context.Context, call func(names.Ref)) error {
	for {
		template, wait, ok := t.next(time.Now())
		if ok {
			call(template)
			continue
		}
		var due <-chan time.Time
		if wait > 0 {
			due = time.After(wait)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-t.wake:
		case <-due:
		}
	}
}
