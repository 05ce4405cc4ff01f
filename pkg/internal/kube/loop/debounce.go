package loop

import (
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
)

// DebounceOptions say how long a write waits, so that several changes cost one write. With the zero value nothing waits.
type DebounceOptions struct {
	// Idle is the wait while no deliveries are queued, and Max is the longest wait while some are.
	Idle, Max time.Duration
}

// Debouncer times the wait of each key. It counts from the first change, so that a steady stream of changes cannot delay a write for ever.
type Debouncer[K comparable] struct {
	clock   clock.PassiveClock
	options DebounceOptions
	waiting syncmap.Stopwatch[K]
}

// NewDebouncer returns a Debouncer that is safe for concurrent use.
func NewDebouncer[K comparable](clock clock.PassiveClock, options DebounceOptions) *Debouncer[K] {
	return &Debouncer[K]{clock: clock, options: options}
}

// Start begins the wait of a key before it is reconciled, so that its time in the queue counts.
func (d *Debouncer[K]) Start(key K) { d.waiting.Start(key, d.clock.Now()) }

// Delay returns 0 if it is time to write, or else how long to wait before asking again. busy says that deliveries are queued.
func (d *Debouncer[K]) Delay(key K, busy bool) time.Duration {
	waited := d.waiting.Start(key, d.clock.Now())
	if !busy {
		return max(0, d.options.Idle-waited)
	}
	// Thousands of keys may be waiting, so each asks less often the longer it has waited.
	next := max(min(waited, time.Second), d.options.Idle, firstRetry)
	return max(0, min(next, d.options.Max-waited))
}

// Done ends the wait of a key, once it is written or needs no write.
func (d *Debouncer[K]) Done(key K) { d.waiting.Stop(key, d.clock.Now()) }

// stalledAfter is how long a queue may hand out no key before Depth disregards it. A member that hangs must delay nobody's status.
const stalledAfter = 2 * time.Second

// Depth counts the changes that wait for a worker in some Loops. Rechecks and delayed keys are not counted. The zero value is ready.
type Depth struct{ queues sync.Map }

type counter interface {
	// changes counts those of one namespace, and those of all.
	changes(namespace string) (own, total int)
}

// Queued counts the changes of one namespace.
func (d *Depth) Queued(namespace string) int {
	own, _ := d.sum(namespace)
	return own
}

// Total counts the changes of all namespaces.
func (d *Depth) Total() int {
	_, total := d.sum("")
	return total
}

func (d *Depth) sum(namespace string) (own, total int) {
	for queue := range d.queues.Range {
		o, t := queue.(counter).changes(namespace)
		own, total = own+o, total+t
	}
	return own, total
}
