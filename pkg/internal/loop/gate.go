package loop

import (
	"iter"
	"slices"
	"time"
)

const (
	// longestWait keeps a trickle of each rank going, whatever holds it back.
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
	l.queue.gate.backlog = backlog
	return l
}

// HoldsFloods slows batches and floods to a trickle for as long as while is true.
func (l *Loop[K]) HoldsFloods(while func() bool) *Loop[K] {
	l.queue.gate.holdFloods = while
	return l
}

// HoldsRechecks does the same for rechecks.
func (l *Loop[K]) HoldsRechecks(while func() bool) *Loop[K] {
	l.queue.gate.holdRechecks = while
	return l
}

// gate slows down the ranks below changes. It never holds a change or an urgent key.
type gate struct {
	backlog                  *Backlog
	way                      *Way
	holdFloods, holdRechecks func() bool

	// takenAt is when a key of each rank was last taken.
	takenAt map[int]time.Time
	// caughtUp is when the last key of a flood was taken.
	caughtUp time.Time
}

func holds(while func() bool) bool { return while != nil && while() }

// held lists the ranks from which no key may be taken now.
func (g *gate) held(now time.Time, floodsHeld, rechecksHeld bool, running iter.Seq[step]) (ranks []int) {
	var active int
	for s := range running {
		if now.Sub(s.began) < stuckAfter {
			active++
		}
		rechecksHeld = rechecksHeld || s.Rank == recheckRank && now.Sub(s.began) < recheckAlone
	}
	if floodsHeld || g.way != nil && g.way.full(active) {
		ranks = append(ranks, batchRank, floodRank)
	} else if now.Sub(g.caughtUp) < gatherFor {
		ranks = append(ranks, floodRank)
	}
	if rechecksHeld {
		ranks = append(ranks, recheckRank)
	}
	return slices.DeleteFunc(ranks, func(rank int) bool { return now.Sub(g.takenAt[rank]) >= longestWait })
}

// taken notes that a key was handed out. last says that it left the queue empty.
func (g *gate) taken(rank int, now time.Time, last bool) {
	g.takenAt[rank] = now
	if last && rank == floodRank && now.Sub(g.caughtUp) >= gatherFor {
		g.caughtUp = now
	}
}
