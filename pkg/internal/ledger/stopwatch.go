package ledger

import (
	"sync"
	"time"
)

// Stopwatch times how long each key has been waiting. The zero value is ready.
type Stopwatch[K comparable] struct{ started sync.Map }

// Start does nothing for a key that is waiting already.
func (s *Stopwatch[K]) Start(key K) { s.started.LoadOrStore(key, time.Now()) }

// Stop forgets a key. ok is false if it was not waiting.
func (s *Stopwatch[K]) Stop(key K) (waited time.Duration, ok bool) {
	started, ok := s.started.LoadAndDelete(key)
	if !ok {
		return 0, false
	}
	return time.Since(started.(time.Time)), true
}
