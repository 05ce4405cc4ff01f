package syncmap

import "sync"

// Listeners is a list of functions that do not block. The zero value is ready, and safe for concurrent use.
type Listeners[E any] struct {
	mu  sync.Mutex
	all []func(E)
}

// Add subscribes listener to every later event.
func (l *Listeners[E]) Add(listener func(E)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = append(l.all, listener)
}

// Notify calls each listener in turn.
func (l *Listeners[E]) Notify(event E) {
	l.mu.Lock()
	all := l.all
	l.mu.Unlock()
	for _, listener := range all {
		listener(event)
	}
}
