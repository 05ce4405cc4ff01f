package events

import (
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"
)

// repeatAfter is how long a repeat of an event on the same object is dropped.
const repeatAfter = 5 * time.Minute

// limiter decides which events are worth a write. Each reason has its own budget, so that one cannot crowd out another.
type limiter struct {
	mu      sync.Mutex
	recent  *lru.Cache
	budgets map[string]*rate.Limiter
}

func newLimiter() *limiter {
	return &limiter{recent: lru.New(4096), budgets: map[string]*rate.Limiter{}}
}

func (l *limiter) allow(now time.Time, object *corev1.ObjectReference, kind, reason, message string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := subject(object) + reason + message
	if last, ok := l.recent.Get(key); ok && now.Sub(last.(time.Time)) < repeatAfter {
		return false
	}
	budget := l.budgets[kind+reason]
	if budget == nil {
		budget = rate.NewLimiter(0.4, 30)
		if kind == corev1.EventTypeWarning {
			budget = rate.NewLimiter(20, 500)
		}
		l.budgets[kind+reason] = budget
	}
	if !budget.AllowN(now, 1) {
		return false
	}
	l.recent.Add(key, now)
	return true
}

// subject identifies an object. A binding that was written by hand may name its template without a UID.
func subject(object *corev1.ObjectReference) string {
	return strings.Join([]string{string(object.UID), object.Kind, object.Namespace, object.Name, ""}, "/")
}
