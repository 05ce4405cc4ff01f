package binding

import (
	"maps"
	"sync"
	"time"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

const (
	// maxYield is how long a template lets those of a higher priority in its own namespace go first.
	maxYield = time.Minute
	// maxYieldToOthers is the same for other namespaces. It is short, so that a priority lets no tenant hold up another.
	maxYieldToOthers = time.Second
)

// unschedulableQueue knows which templates wait for capacity, and lets those of higher priority take capacity first.
// Priorities in the work queue are not enough for that, because several workers run at once.
// Nothing is stored, since a restart reconciles every binding. It is safe for concurrent use.
type unschedulableQueue struct {
	// enqueue has a template reconciled, and requestFlush has flush called soon. Neither may block or call this queue.
	enqueue      func(ref names.Ref, priority int64)
	requestFlush func()

	mu sync.Mutex
	// sequence orders the events in this queue. grownAt is when capacity last grew, and flushedAt when the last flush began.
	sequence, grownAt, flushedAt int
	// unflushed counts the templates that the last flush enqueued and that have not been reconciled since.
	unflushed int
	// flushDeferred is set if a flush has been put off until unflushed is 0.
	flushDeferred bool
	// waiting has the priority of each template that has found too little capacity.
	waiting map[names.Ref]int64
	// pending are the templates that have been enqueued, and that those of lower priority must wait for.
	pending map[names.Ref]pendingTemplate
	// byNamespace counts the pending templates, and retries counts those among them that wait for capacity.
	byNamespace map[string]priorityCounts
	retries     priorityCounts
	// yielding are the templates that have let others go first since their last attempt.
	yielding map[names.Ref]yieldingTemplate
}

type pendingTemplate struct {
	priority int64
	since    int
	retry    bool
}

type yieldingTemplate struct {
	priority int64
	since    time.Time
	// blockers are the counts that it waits on. They are nil once it has been enqueued again.
	blockers priorityCounts
}

// priorityCounts says how many templates have each priority.
type priorityCounts map[int64]int

// add changes a count, and reports whether that removed the last template of the priority.
func (c priorityCounts) add(priority int64, by int) (emptied bool) {
	c[priority] += by
	if c[priority] == 0 {
		delete(c, priority)
		return true
	}
	return false
}

func (c priorityCounts) anyAbove(priority int64) bool {
	for other := range c {
		if other > priority {
			return true
		}
	}
	return false
}

func newUnschedulableQueue(enqueue func(names.Ref, int64), requestFlush func()) *unschedulableQueue {
	return &unschedulableQueue{
		enqueue: enqueue, requestFlush: requestFlush,
		waiting: map[names.Ref]int64{}, pending: map[names.Ref]pendingTemplate{}, yielding: map[names.Ref]yieldingTemplate{},
		byNamespace: map[string]priorityCounts{}, retries: priorityCounts{},
	}
}

// capacityGrew notes that some member may have more available capacity.
func (q *unschedulableQueue) capacityGrew() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.grownAt = q.next()
	if len(q.waiting) > 0 {
		q.requestFlush()
	}
}

// flush enqueues all that waits for capacity. It is put off until the templates of the last flush have all been
// reconciled, or else members whose capacity changes often would keep the low priorities from ever being tried.
func (q *unschedulableQueue) flush() {
	q.mu.Lock()
	q.flushDeferred = q.unflushed > 0
	var flushed map[names.Ref]int64
	if !q.flushDeferred {
		q.flushedAt, flushed = q.next(), maps.Clone(q.waiting)
	}
	for ref, priority := range flushed {
		q.setPending(ref, priority, q.flushedAt)
	}
	q.mu.Unlock()
	for ref, priority := range flushed {
		q.enqueue(ref, priority)
	}
}

// expect makes those of lower priority wait for a template that the caller is about to enqueue.
func (q *unschedulableQueue) expect(ref names.Ref, priority int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.setPending(ref, priority, q.next())
}

// yield returns 0 if a template may be placed now. Otherwise it returns the longest time that the template has to wait,
// and enqueues it as soon as those ahead of it are done. In other namespaces, only templates that wait for capacity are ahead.
func (q *unschedulableQueue) yield(ref names.Ref, priority int64, now time.Time) time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	if own, pending := q.pending[ref]; pending && own.priority != priority {
		q.setPending(ref, priority, own.since)
	}
	since := now
	if earlier, yielded := q.yielding[ref]; yielded {
		since = earlier.since
	}
	blockers, left := q.byNamespace[ref.Namespace], maxYield-now.Sub(since)
	if left <= 0 || !blockers.anyAbove(priority) {
		blockers, left = q.retries, maxYieldToOthers-now.Sub(since)
	}
	if left <= 0 || !blockers.anyAbove(priority) {
		return 0
	}
	q.yielding[ref] = yieldingTemplate{priority: priority, since: since, blockers: blockers}
	return left
}

// begin starts a reconcile, and returns the ticket for end.
func (q *unschedulableQueue) begin() (ticket int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.next()
}

// end finishes a reconcile that did not yield. The ticket shows which events came too late for that reconcile.
func (q *unschedulableQueue) end(ref names.Ref, ticket int, waitsForCapacity bool, priority int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.yielding, ref)
	if old, pending := q.pending[ref]; pending && old.since < ticket {
		delete(q.pending, ref)
		q.count(ref, old, -1)
	}
	if !waitsForCapacity {
		delete(q.waiting, ref)
		return
	}
	q.waiting[ref] = priority
	if q.grownAt > ticket {
		q.requestFlush()
	}
}

func (q *unschedulableQueue) next() int {
	q.sequence++
	return q.sequence
}

func (q *unschedulableQueue) setPending(ref names.Ref, priority int64, since int) {
	old, replaces := q.pending[ref]
	_, retry := q.waiting[ref]
	q.pending[ref] = pendingTemplate{priority: priority, since: since, retry: retry}
	// The new entry is counted first, so that nothing is woken by a count that is 0 only for a moment.
	q.count(ref, q.pending[ref], 1)
	if replaces {
		q.count(ref, old, -1)
	}
}

// count adds a pending template to the counts, or takes it out and wakes what has waited for it.
func (q *unschedulableQueue) count(ref names.Ref, p pendingTemplate, by int) {
	if p.since == q.flushedAt {
		q.unflushed += by
	}
	if q.unflushed == 0 && q.flushDeferred {
		q.flushDeferred = false
		q.requestFlush()
	}
	if q.byNamespace[ref.Namespace] == nil {
		q.byNamespace[ref.Namespace] = priorityCounts{}
	}
	emptied := q.byNamespace[ref.Namespace].add(p.priority, by)
	if len(q.byNamespace[ref.Namespace]) == 0 {
		delete(q.byNamespace, ref.Namespace)
	}
	if p.retry && q.retries.add(p.priority, by) || emptied {
		q.wakeUnblocked()
	}
}

func (q *unschedulableQueue) wakeUnblocked() {
	for ref, y := range q.yielding {
		if y.blockers != nil && !y.blockers.anyAbove(y.priority) {
			y.blockers = nil
			q.yielding[ref] = y
			q.enqueue(ref, y.priority)
		}
	}
}
