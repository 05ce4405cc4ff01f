package binding

import (
	"maps"
	"sync"

	"github.com/navarch-io/navarch/pkg/internal/names"
)

// line knows which templates wait for room, and has those of higher priority take room first. A restart refills it,
// since every binding is looked at then. The zero value is ready, and safe for concurrent use.
type line struct {
	mu sync.Mutex
	// clock orders what happens here. grownAt is when room last grew, and calledAt when the waiting were last called for that.
	clock, grownAt, calledAt int
	// waiting has the priority of each template that has found too little room.
	waiting map[names.Ref]int32
	// due are queued and have not had their turn, and dueAt counts them by priority.
	due   map[names.Ref]turn
	dueAt map[int32]int
}

type turn struct {
	priority int32
	since    int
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
func (l *line) call() (waiting map[names.Ref]int32, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, turn := range l.due {
		if turn.since == l.calledAt {
			return nil, false
		}
	}
	l.calledAt = l.tick()
	for ref, priority := range l.waiting {
		l.setDue(ref, turn{priority, l.calledAt})
	}
	return maps.Clone(l.waiting), true
}

// expect makes due a template that is about to be queued.
func (l *line) expect(ref names.Ref, priority int32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.setDue(ref, turn{priority, l.tick()})
}

// behind reports whether another template of a higher priority is due.
func (l *line) behind(ref names.Ref, priority int32) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if own, due := l.due[ref]; due && own.priority != priority {
		l.setDue(ref, turn{priority, own.since})
	}
	for other := range l.dueAt {
		if other > priority {
			return true
		}
	}
	return false
}

// enter starts a template's turn, and returns the ticket for leave.
func (l *line) enter() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tick()
}

// leave ends a turn, and reports whether the template waits for room that may have come meanwhile.
func (l *line) leave(ref names.Ref, ticket int, waits bool, priority int32) (missed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if turn, due := l.due[ref]; due && turn.since < ticket {
		l.dropDue(ref)
	}
	if !waits {
		delete(l.waiting, ref)
		return false
	}
	if l.waiting == nil {
		l.waiting = map[names.Ref]int32{}
	}
	l.waiting[ref] = priority
	return l.grownAt > ticket
}

func (l *line) tick() int {
	l.clock++
	return l.clock
}

func (l *line) setDue(ref names.Ref, next turn) {
	if l.due == nil {
		l.due, l.dueAt = map[names.Ref]turn{}, map[int32]int{}
	}
	l.dropDue(ref)
	l.due[ref] = next
	l.dueAt[next.priority]++
}

func (l *line) dropDue(ref names.Ref) {
	if turn, due := l.due[ref]; due {
		delete(l.due, ref)
		if l.dueAt[turn.priority]--; l.dueAt[turn.priority] == 0 {
			delete(l.dueAt, turn.priority)
		}
	}
}
