package loop

import (
	"maps"
	"sync"
	"time"
)

// givesWayFor covers a change's trip to the members and its status' trip back.
const givesWayFor = 3 * time.Second

// Way has floods make way, in every loop that shares it, once one of them sees another tenant's change.
// Priority alone is not enough: a flood's writes also queue in the hub, where nothing can pass them.
// Fewer at once take longer in all, so a flood that is alone keeps every worker. The zero value never makes way.
type Way struct {
	// Width is how many of each loop's workers a flood keeps meanwhile.
	Width int

	mu               sync.Mutex
	flooding         map[string]time.Time
	swept, bystander time.Time
}

// Shares has a loop that goes ByTenant take part. Call it before any key is added.
func (l *Loop[K]) Shares(way *Way) *Loop[K] {
	l.tenants.way, l.queue.way = way, way
	return l
}

func (w *Way) note(tenant string, priority int, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if now.Sub(w.swept) > time.Second {
		maps.DeleteFunc(w.flooding, func(_ string, last time.Time) bool { return now.Sub(last) > floodLasts })
		w.swept = now
	}
	if priority < 0 {
		if w.flooding == nil {
			w.flooding = map[string]time.Time{}
		}
		w.flooding[tenant] = now
	} else if _, floods := w.flooding[tenant]; !floods && len(w.flooding) > 0 {
		w.bystander = now
	}
}

// full reports whether a flood should wait, with so many workers busy.
func (w *Way) full(running int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.Width > 0 && running >= w.Width && time.Since(w.bystander) < givesWayFor
}
