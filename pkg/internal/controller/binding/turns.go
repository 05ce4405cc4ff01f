package binding

import (
	"cmp"
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/metrics"
	"github.com/navarch-io/navarch/pkg/internal/names"
)

// turns lets bindings make their evictions at a limited rate, the most urgent first. A restart refills it, since every binding is looked at then.
type turns struct {
	mu      sync.Mutex
	limiter *rate.Limiter
	waiting map[types.NamespacedName]urgency
	// given are the bindings whose turn has come. One keeps it until its write succeeds.
	given map[types.NamespacedName]bool
	asked int
	wake  chan struct{}
}

// urgency is a binding's place in line.
type urgency struct {
	template names.Ref
	// class is highest for the failover of what runs Pods, and lowest for failback.
	class    int
	priority int32
	arrival  int
}

func urgencyOf(binding *hub.Binding, template names.Ref, failback bool) urgency {
	u := urgency{template: template, priority: binding.Spec.SchedulePriorityValue()}
	if failback {
		u.class = -1
	} else if binding.Spec.Replicas > 0 || len(binding.Spec.Components) > 0 {
		u.class = 1
	}
	return u
}

func (u urgency) precedes(other urgency) bool {
	return cmp.Or(cmp.Compare(other.class, u.class), cmp.Compare(other.priority, u.priority), cmp.Compare(u.arrival, other.arrival)) < 0
}

func newTurns(perSecond float64) *turns {
	return &turns{
		limiter: rate.NewLimiter(rate.Limit(perSecond), 1), wake: make(chan struct{}, 1),
		waiting: map[types.NamespacedName]urgency{}, given: map[types.NamespacedName]bool{},
	}
}

// ask reports whether it is a binding's turn, and otherwise puts it in line.
func (t *turns) ask(binding types.NamespacedName, u urgency) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.given[binding] || len(t.waiting) == 0 && t.limiter.Allow() {
		t.given[binding] = true
		return true
	}
	t.asked++
	u.arrival = cmp.Or(t.waiting[binding].arrival, t.asked)
	t.waiting[binding] = u
	metrics.EvictionsWaiting.Set(float64(len(t.waiting)))
	select {
	case t.wake <- struct{}{}:
	default:
	}
	return false
}

// leave is for a binding that needs no turn any more.
func (t *turns) leave(binding types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.given, binding)
	delete(t.waiting, binding)
	metrics.EvictionsWaiting.Set(float64(len(t.waiting)))
}

// next gives the first in line its turn, if the rate allows. Otherwise wait is how long that takes, or 0 if nobody waits.
func (t *turns) next(now time.Time) (template names.Ref, wait time.Duration, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.waiting) == 0 {
		return template, 0, false
	}
	if !t.limiter.AllowN(now, 1) {
		return template, time.Millisecond + time.Duration((1-t.limiter.TokensAt(now))/float64(t.limiter.Limit())*float64(time.Second)), false
	}
	var first types.NamespacedName
	for binding, u := range t.waiting {
		if first.Name == "" || u.precedes(t.waiting[first]) {
			first = binding
		}
	}
	template, t.given[first] = t.waiting[first].template, true
	delete(t.waiting, first)
	return template, 0, true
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
