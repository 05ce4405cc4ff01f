package loop

import (
	"sync"
	"time"
)

// sharedFor is how long after a change its tenant is taken to have more to make.
const sharedFor = 5 * time.Minute

// Way has floods make way, in every loop that shares it, while more than one tenant is making changes.
// Priority alone is not enough: a flood's writes also queue in the hub, where nothing can pass them.
// Fewer at once take about a seventh longer, so a tenant who is alone keeps every worker. The zero value never makes way.
type Way struct {
	// Width is how many of each loop's workers a flood keeps meanwhile.
	Width int

	mu     sync.Mutex
	tenant string
	// latest is that tenant's last change, and other anyone else's.
	latest, other time.Time
}

// Shares has a loop that goes ByTenant take part. Call it before any key is added.
func (l *Loop[K]) Shares(way *Way) *Loop[K] {
	l.tenants.way, l.queue.gate.way = way, way
	return l
}

func (w *Way) note(tenant string, now time.Time) {
	// What has no tenant, such as a Namespace's Work, comes with every tenant's changes.
	if tenant == "" {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if tenant != w.tenant {
		w.tenant, w.other = tenant, w.latest
	}
	w.latest = now
}

// full reports whether a flood should wait, with so many workers busy.
func (w *Way) full(running int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.Width > 0 && running >= w.Width && time.Since(w.other) < sharedFor
}
