package loop

import (
	"cmp"
	"container/list"
	"slices"
	"time"
)

// agedShare means that one turn in this many goes to a lower rank or priority that has waited too long.
const agedShare = 4

// Position says where a key stands in a FairQueue.
type Position struct {
	// Rank orders the keys of all tenants, the highest first.
	Rank int
	// Tenant is the namespace that the key belongs to. Within a rank, tenants take turns.
	Tenant string
	// Priority orders one tenant's keys within a rank, the highest first.
	Priority int64
}

func (p Position) above(other Position) bool {
	return cmp.Or(cmp.Compare(p.Rank, other.Rank), cmp.Compare(p.Priority, other.Priority)) > 0
}

// FairQueue orders keys by their Position, and then by arrival. It starves no key. It is not safe for concurrent use.
type FairQueue[K comparable] struct {
	// AgedAfter is how long a rank, or one of a tenant's priorities, waits before it shares the turns of those above it.
	AgedAfter time.Duration

	ranks   levels[rank]
	entries map[K]entry
	// lastTenant had the latest turn.
	lastTenant string
}

type entry struct {
	Position
	element *list.Element
}

type rank struct {
	// turns holds each *tenantKeys, the next to be served first.
	turns   list.List
	tenants map[string]*list.Element
}

type tenantKeys struct {
	name       string
	priorities levels[list.List]
}

// Len counts the keys.
func (q *FairQueue[K]) Len() int { return len(q.entries) }

// Push adds a key. One that is already queued moves only if the new position is higher.
func (q *FairQueue[K]) Push(key K, at Position, now time.Time) {
	if old, queued := q.entries[key]; queued && !at.above(old.Position) {
		return
	}
	q.Remove(key)
	r := q.ranks.ensure(int64(at.Rank), now)
	if r.tenants == nil {
		r.tenants = map[string]*list.Element{}
	}
	if r.tenants[at.Tenant] == nil {
		last := r.turns.Back()
		r.tenants[at.Tenant] = r.turns.PushBack(&tenantKeys{name: at.Tenant})
		// The tenant that was just served does not go again before a newcomer.
		if last != nil && last.Value.(*tenantKeys).name == q.lastTenant {
			r.turns.MoveToBack(last)
		}
	}
	if q.entries == nil {
		q.entries = map[K]entry{}
	}
	q.entries[key] = entry{at, r.tenants[at.Tenant].Value.(*tenantKeys).priorities.ensure(at.Priority, now).PushBack(key)}
}

// Remove takes a key out, if it is queued.
func (q *FairQueue[K]) Remove(key K) {
	e, queued := q.entries[key]
	if !queued {
		return
	}
	delete(q.entries, key)
	// An empty map would keep all the memory that it has ever used.
	if len(q.entries) == 0 {
		q.entries = nil
	}
	r := q.ranks.find(int64(e.Rank))
	own := r.tenants[e.Tenant].Value.(*tenantKeys)
	keys := own.priorities.find(e.Priority)
	if keys.Remove(e.element); keys.Len() == 0 {
		own.priorities.drop(e.Priority)
	}
	if len(own.priorities.all) == 0 {
		r.turns.Remove(r.tenants[e.Tenant])
		delete(r.tenants, e.Tenant)
	}
	if len(r.tenants) == 0 {
		q.ranks.drop(int64(e.Rank))
	}
}

// Pop takes out the key whose turn it is. ok is false if there is none.
func (q *FairQueue[K]) Pop(now time.Time) (key K, at Position, ok bool) {
	aged := now.Add(-q.AgedAfter)
	r := q.ranks.next(aged)
	if r == nil {
		return key, at, false
	}
	own := r.turns.Front().Value.(*tenantKeys)
	r.turns.MoveToBack(r.turns.Front())
	key = own.priorities.next(aged).Front().Value.(K)
	at, q.lastTenant = q.entries[key].Position, own.name
	q.Remove(key)
	return key, at, true
}

// levels are the ranks, or the priorities, that have keys.
type levels[T any] struct {
	// all is sorted with the highest level first.
	all  []*level[T]
	turn int
}

type level[T any] struct {
	value int64
	// since is when the level was last empty.
	since    time.Time
	lastTurn int
	content  T
}

func (l *levels[T]) search(value int64) (int, bool) {
	return slices.BinarySearchFunc(l.all, value, func(one *level[T], value int64) int { return cmp.Compare(value, one.value) })
}

func (l *levels[T]) find(value int64) *T {
	i, _ := l.search(value)
	return &l.all[i].content
}

func (l *levels[T]) ensure(value int64, now time.Time) *T {
	i, found := l.search(value)
	if !found {
		l.all = slices.Insert(l.all, i, &level[T]{value: value, since: now, lastTurn: l.turn})
	}
	return &l.all[i].content
}

func (l *levels[T]) drop(value int64) {
	i, _ := l.search(value)
	l.all = slices.Delete(l.all, i, i+1)
}

// next gives a turn to the highest level. Every agedShare turns, it prefers the level that
// was served least recently among those that have had keys since before aged.
func (l *levels[T]) next(aged time.Time) *T {
	var chosen *level[T]
	shared := (l.turn+1)%agedShare == 0
	for _, one := range l.all {
		if chosen == nil || shared && !one.since.After(aged) && one.lastTurn < chosen.lastTurn {
			chosen = one
		}
	}
	if chosen == nil {
		return nil
	}
	l.turn++
	chosen.lastTurn = l.turn
	return &chosen.content
}
