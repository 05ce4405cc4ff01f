package loop

import (
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
)

const (
	// longestWait keeps a trickle going whatever holds it back. It also finds a change whose delay has run out, of which the gate is not told.
	longestWait = 200 * time.Millisecond
	// recheckAlone is how long a recheck keeps the next one waiting. Most only compute, and many at once would starve the
	// watches. One that takes longer is waiting for a server.
	recheckAlone = 10 * time.Millisecond
	// stuckAfter is when a step stops counting against a flood's width.
	stuckAfter = time.Second
	// gatherFor is how long a loop that has caught up with a flood lets more of it gather. Servers do much less work for writes that come together.
	gatherFor = 400 * time.Millisecond
	// crowd is how many keys may be ready before a loop counts as behind.
	crowd = 64
)

// Crowded reports whether many keys are ready, other than because they are held.
func (l *Loop[K]) Crowded() bool { return l.queue.crowded() }

// Shows has the loop say when it is behind. Call it, and the two below, before the loop runs.
func (l *Loop[K]) Shows(backlog *Backlog) *Loop[K] {
	l.queue.backlog = backlog
	return l
}

// HoldsFloods slows batches and floods to a trickle for as long as while is true.
func (l *Loop[K]) HoldsFloods(while func() bool) *Loop[K] {
	l.queue.holdFloods = while
	return l
}

// HoldsRechecks does the same for rechecks.
func (l *Loop[K]) HoldsRechecks(while func() bool) *Loop[K] {
	l.queue.holdRechecks = while
	return l
}

// gate has workers wait before they take a key that ranks behind changes. Waiting with the key in hand would leave no worker for a change.
// The queue does not show what is next, so the gate goes by the last key taken and the changes added since.
type gate[K comparable] struct {
	priorityqueue.PriorityQueue[K]
	backlog                  *Backlog
	way                      *Way
	holdFloods, holdRechecks func() bool
	// stirred says that the waiting worker should look again.
	stirred chan struct{}

	// turn is held by the one worker that is taking a key.
	turn sync.Mutex

	mu sync.Mutex
	// next is the highest priority that is known to be ready.
	next int
	// running has the keys that workers hold.
	running map[K]*step
	last    K
	takenAt time.Time
	// caughtUp is when the last key of a flood was taken.
	caughtUp time.Time
}

type step struct {
	began time.Time
	// again is the highest priority with which its key has been added meanwhile.
	again int
}

func newGate[K comparable](queue priorityqueue.PriorityQueue[K]) *gate[K] {
	return &gate[K]{PriorityQueue: queue, stirred: make(chan struct{}, 1), running: map[K]*step{}}
}

// AddWithOpts implements priorityqueue.PriorityQueue.
func (g *gate[K]) AddWithOpts(options priorityqueue.AddOpts, keys ...K) {
	g.PriorityQueue.AddWithOpts(options, keys...)
	if options.After > 0 || options.RateLimited {
		return
	}
	var priority int
	if options.Priority != nil {
		priority = *options.Priority
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, key := range keys {
		if s := g.running[key]; s != nil {
			s.again = max(s.again, priority)
		} else {
			g.expect(priority)
		}
	}
}

// Done implements priorityqueue.PriorityQueue.
func (g *gate[K]) Done(key K) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.PriorityQueue.Done(key)
	if s := g.running[key]; s != nil {
		g.expect(s.again)
	}
	delete(g.running, key)
	g.stir()
}

// GetWithPriority implements priorityqueue.PriorityQueue.
func (g *gate[K]) GetWithPriority() (key K, priority int, shutdown bool) {
	g.turn.Lock()
	defer g.turn.Unlock()
	for !g.ShuttingDown() && !g.opens() {
		select {
		case <-g.stirred:
		case <-time.After(recheckAlone):
		}
	}
	if key, priority, shutdown = g.PriorityQueue.GetWithPriority(); shutdown {
		return key, priority, true
	}
	if g.backlog != nil && priority >= floodPriority && g.crowded() {
		g.backlog.Note()
	}
	last := priority == floodPriority && g.Len() == 0
	g.mu.Lock()
	defer g.mu.Unlock()
	if last && time.Since(g.caughtUp) >= gatherFor {
		g.caughtUp = time.Now()
	}
	g.next, g.last, g.takenAt = max(g.next, priority), key, time.Now()
	g.running[key] = &step{began: g.takenAt, again: recheckPriority}
	return key, priority, false
}

// opens reports whether a key may be taken now. If so, what was expected counts as taken.
func (g *gate[K]) opens() bool {
	floodsHeld, rechecksHeld := g.holdFloods != nil && g.holdFloods(), g.holdRechecks != nil && g.holdRechecks()
	g.mu.Lock()
	defer g.mu.Unlock()
	_, running := g.running[g.last]
	var waits bool
	switch waited := time.Since(g.takenAt); {
	case g.next > batchPriority || waited >= longestWait:
	case g.next >= floodPriority:
		waits = floodsHeld || g.next == floodPriority && time.Since(g.caughtUp) < gatherFor || g.way != nil && g.way.full(g.active())
	default:
		waits = rechecksHeld || running && waited < recheckAlone
	}
	if !waits {
		g.next = recheckPriority
	}
	return !waits
}

func (g *gate[K]) crowded() bool {
	return g.Len() > crowd && (g.holdRechecks == nil || !g.holdRechecks())
}

// active counts the steps that are not stuck.
func (g *gate[K]) active() (count int) {
	for _, s := range g.running {
		if time.Since(s.began) < stuckAfter {
			count++
		}
	}
	return count
}

func (g *gate[K]) expect(priority int) {
	if priority > g.next {
		g.next = priority
		g.stir()
	}
}

func (g *gate[K]) stir() {
	select {
	case g.stirred <- struct{}{}:
	default:
	}
}
