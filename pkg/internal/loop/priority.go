package loop

import "time"

// The ranks of a Loop's keys, the lowest first.
const (
	recheckRank = iota
	// A tenant's batch is behind single changes, and its flood behind that.
	floodRank
	batchRank
	changeRank
	urgentRank
)

// Transit is about the longest that one change takes to reach its members, if nothing else is going on.
const Transit = 60 * time.Millisecond

// UrgentIf ranks a key above every change whenever urgent is true as it is queued, and exempts it from waiting for a burst to end.
// It is for failover and drain. urgent must only read caches. Call it before any key is added.
func (l *Loop[K]) UrgentIf(urgent func(K) bool) *Loop[K] {
	l.queue.urgent = urgent
	return l
}

// AddUrgent queues keys above every change.
func (l *Loop[K]) AddUrgent(keys ...K) {
	for _, key := range keys {
		l.queue.add(key, l.position(key, urgentRank, 0))
	}
}

// AddWithPriority queues a change before those of the same tenant that have a lower priority. Add's is 0.
func (l *Loop[K]) AddWithPriority(priority int64, key K) {
	l.add(key, priority, !l.sleepers.has(key) || l.queue.urgent(key))
}

// RecheckWithPriority is Recheck after a delay, which may be 0, and with a priority among the tenant's keys.
func (l *Loop[K]) RecheckWithPriority(delay time.Duration, priority int64, key K) {
	l.queue.addAfter(delay, key, l.position(key, recheckRank, priority))
}

// Echo is Recheck for what is most likely our own write. It lets the change that the write was part of arrive first.
func (l *Loop[K]) Echo(key K) { l.RecheckWithPriority(Transit, 0, key) }

func (l *Loop[K]) position(key K, rank int, priority int64) Position {
	at := Position{Rank: rank, Priority: priority}
	if l.tenants != nil {
		at.Tenant = l.tenants.of(key)
	}
	return at
}
