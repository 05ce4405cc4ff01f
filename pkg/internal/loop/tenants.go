package loop

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// A tenant floods a queue by adding more than these allow.
	fairRate, fairBurst = 20, 50
	// floodLasts outlasts any hold of status, so that what was queued in a flood is still part of it when its turn comes.
	floodLasts = 30 * time.Second
	// batchFrom is how many of a tenant's changes may wait before its next goes behind single ones.
	// The rate alone would miss a flood that an earlier loop feeds in slowly.
	batchFrom = 4
)

// ByTenant has tenants take turns, and puts the changes of one who floods the loop behind everyone else's.
// Call it before any key is added.
func (l *Loop[K]) ByTenant(tenantOf func(K) string) *Loop[K] {
	l.tenants = &tenants[K]{of: tenantOf, seen: map[string]*tenant{}, queued: map[K]*tenant{}, bystanders: rate.NewLimiter(5, 5)}
	return l
}

type tenants[K comparable] struct {
	of func(K) string
	// bystanders is the writes that those who do not flood may make in another's burst. It is limited, as a burst may be of many tenants.
	bystanders *rate.Limiter
	way        *Way

	mu     sync.Mutex
	seen   map[string]*tenant
	queued map[K]*tenant
	swept  time.Time
}

type tenant struct {
	budget          *rate.Limiter
	added, exceeded time.Time
	queued          int
}

// note counts a change, and returns its rank.
func (t *tenants[K]) note(key K, name string, now time.Time, queued bool) int {
	if t.way != nil {
		t.way.note(name, now)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if now.Sub(t.swept) > floodLasts {
		maps.DeleteFunc(t.seen, func(_ string, old *tenant) bool { return old.queued == 0 && now.Sub(old.added) > floodLasts })
		t.swept = now
	}
	one := t.seen[name]
	if one == nil {
		one = &tenant{budget: rate.NewLimiter(fairRate, fairBurst)}
		t.seen[name] = one
	}
	if queued && t.queued[key] == nil {
		t.queued[key] = one
		one.queued++
	}
	if one.added = now; !one.budget.AllowN(now, 1) {
		one.exceeded = now
	}
	switch {
	// For a second more, or the flood would go first twenty times a second.
	case now.Sub(one.exceeded) < time.Second || one.queued > fairBurst:
		return floodRank
	case one.queued > batchFrom:
		return batchRank
	}
	return changeRank
}

// taken says that a key's turn has come.
func (t *tenants[K]) taken(key K) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if one := t.queued[key]; one != nil {
		one.queued--
		if delete(t.queued, key); len(t.queued) == 0 {
			// A map keeps the room that a flood took.
			t.queued = map[K]*tenant{}
		}
	}
}

// excused reports whether a key need not wait for a burst, which is none of its tenant's making.
func (t *tenants[K]) excused(key K, now time.Time) bool {
	return !t.floods(key, now) && t.bystanders.AllowN(now, 1)
}

// floods reports whether a key's tenant has lately added more than its share.
func (t *tenants[K]) floods(key K, now time.Time) bool {
	name := t.of(key)
	t.mu.Lock()
	defer t.mu.Unlock()
	one := t.seen[name]
	return one != nil && now.Sub(one.exceeded) < floodLasts
}
