package syncmap

import (
	"sync"
	"time"
)

// Stopwatch times how long each key has been waiting. The zero value is ready.
type Stopwatch[K comparable] struct{ started sync.Map }

// Start begins to time a key, unless it is timed already. It returns how long the key has been waiting.
func (s *Stopwatch[K]) Start(key K, now time.Time) time.Duration {
	started, _ := s.started.LoadOrStore(key, now)
	return now.Sub(started.(time.Time))
}

// Stop forgets a key. ok is false if it was not waiting.
func (s *Stopwatch[K]) Stop(key K, now time.Time) (waited time.Duration, ok bool) {
	started, ok := s.started.LoadAndDelete(key)
	if !ok {
		return 0, false
	}
	return now.Sub(started.(time.Time)), true
}
