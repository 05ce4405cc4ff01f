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
}

// Holder puts status writes off, so that several changes cost one write and a burst is delivered first.
// The zero value is ready.
type Holder[K comparable] struct {
	mu    sync.Mutex
	since map[K]time.Time
}

// Hold returns After until a write for key has been wanted for the given time, and from then on nil.
func (h *Holder[K]) Hold(key K, patience time.Duration) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.since == nil {
		h.since = map[K]time.Time{}
	}
	if h.since[key].IsZero() {
		h.since[key] = time.Now()
	}
	if left := patience - time.Since(h.since[key]); left > 0 {
		// Look again soon: the caller's patience shrinks when the burst ends.
		return After(min(left, time.Second))
	}
	return nil
}

// Done says that key's status is up to date.
func (h *Holder[K]) Done(key K) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.since, key)
}
