package loop

import (
	"sync"
	"time"
)

// Traffic tells whether some class of writes is in a burst. It goes by writes that have finished, so a
// member that hangs holds nothing up. The zero value is ready.
type Traffic struct {
	mu     sync.Mutex
	recent [16]time.Time
	oldest int
}

// Note counts one write.
func (t *Traffic) Note() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recent[t.oldest] = time.Now()
	t.oldest = (t.oldest + 1) % len(t.recent)
}

// Busy reports whether more than 20 writes a second are being made.
func (t *Traffic) Busy() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Since(t.recent[t.oldest]) < 800*time.Millisecond
}

// Pace is the order of writes: changes on their way to members, then Works' status, then the totals.
type Pace struct {
	Delivery, Reports Traffic
	// A flood is fed in no faster than its Works and its status are written. Running ahead would deliver nothing
	// sooner, and status would fall ever further behind.
	Works, Status Backlog
	// Way is shared by the loops that write to the hub.
	Way Way
}

// Busy reports whether either is in a burst.
func (p *Pace) Busy() bool { return p.Delivery.Busy() || p.Reports.Busy() }
