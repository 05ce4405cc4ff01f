// Package ledger passes the outcome of a step from the controller that took it to the one that reports it.
//
// So a status has one writer and one write, and is written even while the step fails or hangs.
// A ledger is empty after a restart: a reader with no entry keeps what the status already says.
package ledger

import (
	"reflect"
	"sync"
)

// Ledger holds the latest outcome for each key. The zero value is ready, and safe for concurrent use.
type Ledger[K comparable, V any] struct {
	mu        sync.RWMutex
	entries   map[K]V
	listeners Listeners[K]
}

// Listen adds a function that is told when a key's outcome changes. It must not block.
func (l *Ledger[K, V]) Listen(listener func(K)) { l.listeners.Add(listener) }

// Post records an outcome, which must not be changed afterwards.
func (l *Ledger[K, V]) Post(key K, outcome V) {
	l.mu.Lock()
	old, had := l.entries[key]
	if l.entries == nil {
		l.entries = map[K]V{}
	}
	l.entries[key] = outcome
	l.mu.Unlock()
	if !had || !reflect.DeepEqual(old, outcome) {
		l.listeners.Tell(key)
	}
}

// Get returns a key's outcome.
func (l *Ledger[K, V]) Get(key K) (outcome V, ok bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	outcome, ok = l.entries[key]
	return outcome, ok
}

// Keys lists the keys whose outcome passes a test.
func (l *Ledger[K, V]) Keys(test func(V) bool) []K {
	l.mu.RLock()
	defer l.mu.RUnlock()
	var keys []K
	for key, outcome := range l.entries {
		if test(outcome) {
			keys = append(keys, key)
		}
	}
	return keys
}

// Forget drops a key.
func (l *Ledger[K, V]) Forget(key K) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.entries, key)
}
