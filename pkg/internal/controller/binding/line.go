package binding

import (
	"cmp"
	"maps"
	"sync"
	"time"

	"github.com/navarch-io/navarch/pkg/internal/names"
)

const (
	// longestYield is how long a binding lets those of a higher priority in its namespace go first.
	longestYield = time.Minute
	// yieldToOthers is the same for other namespaces' bindings that wait for room.
	yieldToOthers = time.Second
)

// line knows which templates wait for room, and has those of higher priority take room first. A restart refills it,
// since every binding is looked at then. The zero value is ready, and safe for concurrent use.
type line struct {
	mu sync.Mutex
	// clock orders what happens here. grownAt is when room last grew, and calledAt when the waiting were last called for that.
	clock, grownAt, calledAt int
	// waiting has the priority of each template that has found too little room.
	waiting map[names.Ref]int64
	// due are queued and have not had their turn.
	due map[names.Ref]turn
	// dueIn counts them by namespace and priority, and dueForRoom counts those among them that wait for room.
	dueIn      map[string]counts
	dueForRoom counts
	// yielding has the time from which each template has let others go first.
	yielding map[names.Ref]time.Time
}

type turn struct {
	priority int64
	since    int
	forRoom  bool
}

// counts says how many templates have each priority.
type counts map[int64]int

func (c counts) add(priority int64, by int) {
	if c[priority] += by; c[priority] == 0 {
		delete(c, priority)
	}
}

func (c counts) anyAbove(priority int64) bool {
	for other := range c {
		if other > priority {
			return true
		}
	}
	return false
}

// grow notes that some member may have more room, and reports whether anything waits for that.
func (l *line) grow() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.grownAt = l.tick()
	return len(l.waiting) > 0
}

// call makes all that wait due, and returns their priorities. It is refused until the last call has been
// answered, so that busy members cannot keep the low priorities from their turn.
func (l *line) call() (waiting map[names.Ref]int64, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, turn := range l.due {
		if turn.since == l.calledAt {
			return nil, false
		}
	}
	l.calledAt = l.tick()
	for ref, priority := range l.waiting {
		l.setDue(ref, priority, l.calledAt)
	}
	return maps.Clone(l.waiting), true
}

// expect makes due a template that is about to be queued.
func (l *line) expect(ref names.Ref, priority int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.setDue(ref, priority, l.tick())
}

// behind reports whether a template must let one of a higher priority go first. Of other namespaces' templates
// only those count that already wait for room, so that a priority lets no flood delay other tenants.
func (l *line) behind(ref names.Ref, priority int64, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if own, due := l.due[ref]; due && own.priority != priority {
		l.setDue(ref, priority, own.since)
	}
	since := cmp.Or(l.yielding[ref], now)
	waited := now.Sub(since)
	behind := waited < longestYield && l.dueIn[ref.Namespace].anyAbove(priority) || waited < yieldToOthers && l.dueForRoom.anyAbove(priority)
	if behind {
		l.yielding[ref] = since
	}
	return behind
}

// enter starts a template's turn, and returns the ticket for leave.
func (l *line) enter() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tick()
}

// leave ends a turn, and reports whether the template waits for room that may have come meanwhile.
func (l *line) leave(ref names.Ref, ticket int, waits bool, priority int64) (missed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.yielding, ref)
	if turn, due := l.due[ref]; due && turn.since < ticket {
		l.dropDue(ref)
	}
	if !waits {
		delete(l.waiting, ref)
		return false
	}
	if l.waiting == nil {
		l.waiting = map[names.Ref]int64{}
	}
	l.waiting[ref] = priority
	return l.grownAt > ticket
}

func (l *line) tick() int {
	l.clock++
	return l.clock
}

func (l *line) setDue(ref names.Ref, priority int64, since int) {
	if l.due == nil {
		l.due, l.dueIn, l.dueForRoom, l.yielding = map[names.Ref]turn{}, map[string]counts{}, counts{}, map[names.Ref]time.Time{}
	}
	l.dropDue(ref)
	_, forRoom := l.waiting[ref]
	l.due[ref] = turn{priority, since, forRoom}
	l.count(ref, 1)
}

func (l *line) dropDue(ref names.Ref) {
	if _, due := l.due[ref]; due {
		l.count(ref, -1)
		delete(l.due, ref)
	}
}

func (l *line) count(ref names.Ref, by int) {
	turn := l.due[ref]
	if turn.forRoom {
		l.dueForRoom.add(turn.priority, by)
	}
	if l.dueIn[ref.Namespace] == nil {
		l.dueIn[ref.Namespace] = counts{}
	}
	if l.dueIn[ref.Namespace].add(turn.priority, by); len(l.dueIn[ref.Namespace]) == 0 {
		delete(l.dueIn, ref.Namespace)
	}
}
