package loop

import (
	"errors"
	"slices"
	"sync"
	"time"
)

// calmCheck is how often it is asked whether a burst is over.
const calmCheck = 250 * time.Millisecond

// Linger is how long a finalizer whose work is done may stay, so that a burst of deletions reaches the members first.
const Linger = 45 * time.Second

// Holder puts writes off, so that several changes cost one write and a burst is delivered first.
// The zero value is ready.
type Holder[K comparable] struct {
	mu    sync.Mutex
	holds map[K]hold
	// watching is set while the end of a burst is awaited.
	watching bool
}

type hold struct {
	since           time.Time
	parked, excused bool
}

// Begin says that a write for key may be wanted from now, so that the time in the queue counts. Done must follow.
func (h *Holder[K]) Begin(key K) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.begin(key)
}

// Hold returns After until a write for key has been wanted for the given time, and from then on nil.
func (h *Holder[K]) Hold(key K, patience time.Duration) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.begin(key).wait(patience)
}

// Held is Hold for a key that has begun, and nil for any other.
func (h *Holder[K]) Held(key K, patience time.Duration) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if held, begun := h.holds[key]; begun {
		return held.wait(patience)
	}
	return nil
}

// Overdue reports whether a write for key has been wanted for the given time.
func (h *Holder[K]) Overdue(key K, patience time.Duration) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	held, begun := h.holds[key]
	return begun && held.wait(patience) == nil
}

func (h hold) wait(patience time.Duration) error {
	if left := patience - time.Since(h.since); left > 0 {
		// Look again soon: the caller's patience may shrink.
		return After(min(left, time.Second))
	}
	return nil
}

// Yield is Hold for as long as busy is true. Thousands may wait, so none looks again by itself: all are queued once the burst is over.
// A Holder yields for one queue and one busy. An urgent key does not wait.
func (h *Holder[K]) Yield(queue *Loop[K], key K, patience time.Duration, busy func() bool) error {
	if !busy() || queue.queue.stepOf(key).Rank == urgentRank {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	held := h.begin(key)
	left := patience - time.Since(held.since)
	held.excused = held.excused || queue.tenants != nil && queue.tenants.excused(key, time.Now())
	held.parked = left > 0 && !held.excused
	if h.holds[key] = held; !held.parked {
		return nil
	}
	if !h.watching {
		h.watching = true
		time.AfterFunc(calmCheck, func() { h.wake(queue, busy) })
	}
	return After(left)
}

// Sleep is Yield for a step that would only come to this again, whatever changed meanwhile. So Add leaves its key waiting,
// unless it is a bystander's, which may be excused the next time.
func (h *Holder[K]) Sleep(queue *Loop[K], key K, patience time.Duration, busy func() bool) error {
	err := h.Yield(queue, key, patience, busy)
	if wait, waits := errors.AsType[later](err); waits && (queue.tenants == nil || queue.tenants.floods(key, time.Now())) {
		return asleep{wait}
	}
	return err
}

// Done says that key's status is up to date.
func (h *Holder[K]) Done(key K) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.holds, key)
}

func (h *Holder[K]) begin(key K) hold {
	if h.holds == nil {
		h.holds = map[K]hold{}
	}
	if _, known := h.holds[key]; !known {
		h.holds[key] = hold{since: time.Now()}
	}
	return h.holds[key]
}

// wake queues what is parked, the oldest first.
func (h *Holder[K]) wake(queue *Loop[K], busy func() bool) {
	if busy() {
		time.AfterFunc(calmCheck, func() { h.wake(queue, busy) })
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	var parked []K
	for key, held := range h.holds {
		if held.parked {
			parked = append(parked, key)
		}
	}
	slices.SortFunc(parked, func(a, b K) int { return h.holds[a].since.Compare(h.holds[b].since) })
	for _, key := range parked {
		queue.add(key, 0, true)
	}
	h.watching = false
}
