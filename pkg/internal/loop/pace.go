package loop

import (
	"sync"
	"sync/atomic"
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

// Backlog tells whether some loops are behind with their changes. It goes by keys that they take, so one that hangs holds nothing up.
// The zero value is ready.
type Backlog struct{ seen atomic.Pointer[time.Time] }

// Note says that one of them has just found a crowd waiting.
func (b *Backlog) Note() { b.seen.Store(new(time.Now())) }

// Behind reports whether one of the loops has just found a crowd waiting.
func (b *Backlog) Behind() bool {
	seen := b.seen.Load()
	return seen != nil && time.Since(*seen) < longestWait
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
