package loop

import (
	"maps"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
)

// agedAfter is how long lower ranks and priorities wait before they get a share of the turns.
const agedAfter = 200 * time.Millisecond

// queue is client-go's work queue, which drops duplicates, runs delays and keeps the metrics, in the order of a FairQueue.
type queue[K comparable] struct {
	workqueue.TypedRateLimitingInterface[K]
	ready   workqueue.TypedInterface[K]
	backoff workqueue.TypedRateLimiter[K]
	clock   clock.WithTicker
	// urgent reports whether a key is part of a failover or a drain.
	urgent func(K) bool
	gate   gate
	// changed tells the waiting worker to look again.
	changed chan struct{}

	// taking is held by the one worker that is taking a key.
	taking sync.Mutex

	// mu is held for each call of ready that reaches the storage.
	mu    sync.Mutex
	order FairQueue[K]
	// popped has the key, if any, that ready is about to hand out.
	popped []K
	// pending has the keys that were added and are yet to be taken, and delayed those that will be added later.
	pending, delayed map[K]Position
	running          map[K]step
}

// step is a key that a worker holds.
type step struct {
	Position
	began time.Time
}

func newQueue[K comparable](name string, clock clock.WithTicker) *queue[K] {
	q := &queue[K]{
		clock: clock, urgent: func(K) bool { return false }, changed: make(chan struct{}, 1), order: FairQueue[K]{AgedAfter: agedAfter},
		backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[K](50*time.Millisecond, 20*time.Second),
		pending: map[K]Position{}, delayed: map[K]Position{}, running: map[K]step{}, gate: gate{takenAt: map[int]time.Time{}},
	}
	q.ready = workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[K]{Name: name, Queue: storage[K]{q}})
	q.TypedRateLimitingInterface = workqueue.NewTypedRateLimitingQueueWithConfig(q.backoff, workqueue.TypedRateLimitingQueueConfig[K]{
		DelayingQueue: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[K]{Name: name, Clock: clock, Queue: afterDelay[K]{q.ready, q}}),
	})
	return q
}

// add queues a key now, in place of any later time. It keeps the highest position that it has been given.
func (q *queue[K]) add(key K, at Position) {
	if q.urgent(key) {
		at.Rank = urgentRank
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.ShuttingDown() {
		return
	}
	if later, delayed := q.delayed[key]; delayed {
		raise(q.pending, key, later)
		delete(q.delayed, key)
	}
	raise(q.pending, key, at)
	q.ready.Add(key)
	q.signal()
}

// addAfter queues a key later, unless it is due sooner.
func (q *queue[K]) addAfter(delay time.Duration, key K, at Position) {
	q.mu.Lock()
	_, pending := q.pending[key]
	raise(q.delayed, key, at)
	q.mu.Unlock()
	if pending || delay <= 0 {
		q.add(key, at)
	} else {
		q.AddAfter(key, delay)
	}
}

func raise[K comparable](positions map[K]Position, key K, at Position) {
	if old, known := positions[key]; !known || at.above(old) {
		positions[key] = at
	}
}

// AddWithOpts implements priorityqueue.PriorityQueue. Only the controller calls it, to retry a running key, which keeps its position.
func (q *queue[K]) AddWithOpts(options priorityqueue.AddOpts, keys ...K) {
	for _, key := range keys {
		delay := options.After
		if options.RateLimited {
			delay = q.backoff.When(key)
		}
		q.addAfter(delay, key, q.stepOf(key).Position)
	}
}

func (q *queue[K]) stepOf(key K) step {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.running[key]
}

// GetWithPriority implements priorityqueue.PriorityQueue.
func (q *queue[K]) GetWithPriority() (key K, rank int, shutdown bool) {
	q.taking.Lock()
	defer q.taking.Unlock()
	for !q.ShuttingDown() {
		if key, rank, ok := q.take(); ok {
			if q.gate.backlog != nil && rank >= floodRank && q.crowded() {
				q.gate.backlog.Note()
			}
			return key, rank, false
		}
		// Nothing announces the end of a hold.
		var poll <-chan time.Time
		if q.Len() > 0 {
			poll = q.clock.After(recheckAlone)
		}
		select {
		case <-q.changed:
		case <-poll:
		}
	}
	return key, 0, true
}

// take hands out the next key that the gate does not hold.
func (q *queue[K]) take() (key K, rank int, ok bool) {
	floodsHeld, rechecksHeld := holds(q.gate.holdFloods), holds(q.gate.holdRechecks)
	q.mu.Lock()
	defer q.mu.Unlock()
	now := q.clock.Now()
	key, at, ok := q.order.Pop(now, q.gate.held(now, floodsHeld, rechecksHeld, maps.Values(q.running))...)
	if !ok {
		return key, 0, false
	}
	q.popped = append(q.popped, key)
	q.ready.Get()
	// A map keeps the memory that a flood took.
	if delete(q.pending, key); len(q.pending) == 0 {
		q.pending = map[K]Position{}
	}
	q.running[key] = step{at, now}
	q.gate.taken(at.Rank, now, q.order.Len() == 0)
	return key, at.Rank, true
}

// Done implements priorityqueue.PriorityQueue.
func (q *queue[K]) Done(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.running, key)
	q.ready.Done(key)
	q.signal()
}

// Len counts the keys that are ready.
func (q *queue[K]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.order.Len()
}

// ShutDown implements priorityqueue.PriorityQueue.
func (q *queue[K]) ShutDown() {
	q.TypedRateLimitingInterface.ShutDown()
	q.signal()
}

func (q *queue[K]) crowded() bool { return q.Len() > crowd && !holds(q.gate.holdRechecks) }

func (q *queue[K]) signal() {
	select {
	case q.changed <- struct{}{}:
	default:
	}
}

// afterDelay receives the keys whose delay is over.
type afterDelay[K comparable] struct {
	workqueue.TypedInterface[K]
	queue *queue[K]
}

// Add ignores a key that was queued in the meantime.
func (a afterDelay[K]) Add(key K) {
	a.queue.mu.Lock()
	at, delayed := a.queue.delayed[key]
	a.queue.mu.Unlock()
	if delayed {
		a.queue.add(key, at)
	}
}

// storage is the workqueue.Queue of ready. The queue's mutex is held whenever it is called.
type storage[K comparable] struct{ queue *queue[K] }

func (s storage[K]) Push(key K)  { s.queue.order.Push(key, s.queue.pending[key], s.queue.clock.Now()) }
func (s storage[K]) Touch(key K) { s.Push(key) }
func (s storage[K]) Len() int    { return s.queue.order.Len() + len(s.queue.popped) }

func (s storage[K]) Pop() K {
	key := s.queue.popped[0]
	s.queue.popped = s.queue.popped[:0]
	return key
}
