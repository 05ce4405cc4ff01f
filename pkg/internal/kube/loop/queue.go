package loop

import (
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
)

// The ranks of a Loop's keys, the lowest first.
const (
	recheckRank = iota
	changeRank
	urgentRank
)

// agedAfter is how long lower ranks and priorities wait before they get a share of the turns.
const agedAfter = 200 * time.Millisecond

// queue is client-go's work queue with a FairQueue as its storage. client-go drops duplicates, runs the delays and keeps the metrics.
// Its methods take no position, so the position of each key is kept here.
type queue[K comparable] struct {
	workqueue.TypedDelayingInterface[K]
	ready       workqueue.TypedInterface[K]
	clock       clock.PassiveClock
	namespaceOf func(K) string
	urgent      func(K) bool
	depths      []*Depth

	// mu guards the rest. ready calls the storage with its own lock held, so never call ready while holding mu.
	mu    sync.Mutex
	order FairQueue[K]
	// These have the keys that wait for their delay to end, that wait for a worker, and that a worker holds.
	delayed, pending, running map[K]Position
	// queued counts the changes in order by namespace, and total is their sum.
	queued map[string]int
	total  int
	// movedAt is when a key was last handed out, or when the queue was last empty.
	movedAt time.Time
}

func newQueue[K comparable](name string, clock clock.WithTicker) *queue[K] {
	q := &queue[K]{
		clock: clock, namespaceOf: func(K) string { return "" }, urgent: func(K) bool { return false }, queued: map[string]int{},
		order: FairQueue[K]{AgedAfter: agedAfter}, delayed: map[K]Position{}, pending: map[K]Position{}, running: map[K]Position{},
	}
	q.ready = workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[K]{Name: name, Queue: storage[K]{q}})
	q.TypedDelayingInterface = workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[K]{
		Name: name, Clock: clock, Queue: afterDelay[K]{q.ready, q},
	})
	return q
}

// enqueue queues each key once, at the earliest time and the highest position that it has been given.
func (q *queue[K]) enqueue(delay time.Duration, rank int, priority int64, keys ...K) {
	for _, key := range keys {
		at := Position{Rank: rank, Tenant: q.namespaceOf(key), Priority: priority}
		if delay <= 0 && q.urgent(key) {
			at.Rank = urgentRank
		}
		q.mu.Lock()
		_, pending := q.pending[key]
		raise(q.delayed, key, at)
		if delay <= 0 || pending {
			raise(q.pending, key, q.delayed[key])
			delete(q.delayed, key)
			q.mu.Unlock()
			q.ready.Add(key)
		} else {
			q.mu.Unlock()
			q.TypedDelayingInterface.AddAfter(key, delay)
		}
	}
}

func raise[K comparable](positions map[K]Position, key K, at Position) {
	if old, known := positions[key]; !known || at.above(old) {
		positions[key] = at
	}
}

// AddAfter is how controller-runtime requeues a key that it is reconciling. The key keeps its position.
func (q *queue[K]) AddAfter(key K, delay time.Duration) {
	at := q.runningAt(key)
	q.enqueue(delay, at.Rank, at.Priority, key)
}

// Done implements workqueue.TypedInterface.
func (q *queue[K]) Done(key K) {
	q.mu.Lock()
	delete(q.running, key)
	q.mu.Unlock()
	q.ready.Done(key)
}

// ShutDown implements workqueue.TypedInterface.
func (q *queue[K]) ShutDown() {
	for _, depth := range q.depths {
		depth.queues.Delete(q)
	}
	q.TypedDelayingInterface.ShutDown()
}

func (q *queue[K]) changes(namespace string) (own, total int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.clock.Since(q.movedAt) > stalledAfter {
		return 0, 0
	}
	return q.queued[namespace], q.total
}

func (q *queue[K]) runningAt(key K) Position {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.running[key]
}

// afterDelay receives the keys whose delay has ended.
type afterDelay[K comparable] struct {
	workqueue.TypedInterface[K]
	queue *queue[K]
}

// Add ignores a key that was enqueued without a delay in the meantime.
func (a afterDelay[K]) Add(key K) {
	a.queue.mu.Lock()
	at, delayed := a.queue.delayed[key]
	a.queue.mu.Unlock()
	if delayed {
		a.queue.enqueue(0, at.Rank, at.Priority, key)
	}
}

// storage implements workqueue.Queue.
type storage[K comparable] struct{ *queue[K] }

func (s storage[K]) Push(key K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.order.Len() == 0 {
		s.movedAt = s.clock.Now()
	}
	s.count(s.order.entries[key].Position, -1)
	s.order.Push(key, s.pending[key], s.clock.Now())
	s.count(s.order.entries[key].Position, 1)
}

func (s storage[K]) count(at Position, change int) {
	if at.Rank == recheckRank {
		return
	}
	s.total += change
	s.queued[at.Tenant] += change
	if s.queued[at.Tenant] == 0 {
		delete(s.queued, at.Tenant)
	}
}

func (s storage[K]) Touch(key K) { s.Push(key) }

func (s storage[K]) Len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.order.Len()
}

func (s storage[K]) Pop() K {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.movedAt = s.clock.Now()
	key, at, _ := s.order.Pop(s.movedAt)
	s.count(at, -1)
	s.running[key] = at
	delete(s.pending, key)
	return key
}
