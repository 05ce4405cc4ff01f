// Package syncmap passes the outcome of a step from the controller that took it to the one that reports it.
//
// This gives each status one writer, which can write it even while the step fails or hangs.
// A Map is empty after a restart, so a reader that finds no entry must keep what the status already says.
package syncmap

import (
	"reflect"
	"sync"
)

// Map holds the latest outcome for each key. The zero value is ready, and safe for concurrent use.
type Map[K comparable, V any] struct {
	mu        sync.RWMutex
	entries   map[K]V
	listeners Listeners[K]
}

// Listen adds a function that is called when a key's outcome changes. It must not block.
func (m *Map[K, V]) Listen(listener func(K)) { m.listeners.Add(listener) }

// Set records an outcome, which must not be changed afterwards.
func (m *Map[K, V]) Set(key K, outcome V) {
	m.mu.Lock()
	old, had := m.entries[key]
	if m.entries == nil {
		m.entries = map[K]V{}
	}
	m.entries[key] = outcome
	m.mu.Unlock()
	if !had || !reflect.DeepEqual(old, outcome) {
		m.listeners.Notify(key)
	}
}

// Get returns a key's outcome.
func (m *Map[K, V]) Get(key K) (outcome V, ok bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	outcome, ok = m.entries[key]
	return outcome, ok
}

// Keys lists the keys whose outcome passes a test.
func (m *Map[K, V]) Keys(test func(V) bool) []K {
	m.mu.RLock()
	defer m.mu.RUnlock()
	var keys []K
	for key, outcome := range m.entries {
		if test(outcome) {
			keys = append(keys, key)
		}
	}
	return keys
}

// Delete drops a key.
func (m *Map[K, V]) Delete(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, key)
}
