package loop

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
)

const (
	// A tenant's batch is behind single changes, and its flood behind that.
	batchPriority   = -1
	floodPriority   = -2
	recheckPriority = handler.LowPriority
)

// Transit is about the longest that one change takes to reach its members, if nothing else is going on.
const Transit = 60 * time.Millisecond

// AddAhead queues a change before all of a lower priority. Add's is 0.
func (l *Loop[K]) AddAhead(priority int, key K) {
	l.queue.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, key)
}

// RecheckAfter is Recheck for later.
func (l *Loop[K]) RecheckAfter(delay time.Duration, key K) {
	l.queue.AddWithOpts(priorityqueue.AddOpts{After: delay, Priority: new(recheckPriority)}, key)
}

// Echo is Recheck for what is most likely our own write. It lets the change that the write was part of arrive first.
func (l *Loop[K]) Echo(key K) { l.RecheckAfter(Transit, key) }
