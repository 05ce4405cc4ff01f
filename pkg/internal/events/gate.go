package events

import (
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"
)

// repeatAfter is how long the same event on the same object is left out.
const repeatAfter = 5 * time.Minute

// gate decides which events are worth a write. Each reason has its own budget, so that one cannot crowd out another.
type gate struct {
	mu      sync.Mutex
	recent  *lru.Cache
	budgets map[string]*rate.Limiter
}

func newGate() *gate { return &gate{recent: lru.New(4096), budgets: map[string]*rate.Limiter{}} }

// spent reports whether admit would refuse any event of a reason.
func (g *gate) spent(now time.Time, kind, reason string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	budget := g.budgets[kind+reason]
	return budget != nil && budget.TokensAt(now) < 1
}

func (g *gate) admit(now time.Time, object *corev1.ObjectReference, kind, reason, message string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	key := subject(object) + reason + message
	if last, ok := g.recent.Get(key); ok && now.Sub(last.(time.Time)) < repeatAfter {
		return false
	}
	budget := g.budgets[kind+reason]
	if budget == nil {
		if budget = rate.NewLimiter(0.4, 30); kind == corev1.EventTypeWarning {
			budget = rate.NewLimiter(20, 500)
		}
		g.budgets[kind+reason] = budget
	}
	if !budget.AllowN(now, 1) {
		return false
	}
	g.recent.Add(key, now)
	return true
}

// subject identifies an object. A binding that was written by hand may name its template without a UID.
func subject(object *corev1.ObjectReference) string {
	return strings.Join([]string{string(object.UID), object.Kind, object.Namespace, object.Name, ""}, "/")
}
