package loop

import "sync"

// sleepers are the keys whose step has said that nothing which happens to them meanwhile can matter. The zero value is ready.
type sleepers[K comparable] struct {
	mu   sync.Mutex
	keys map[K]struct{}
}

// asleep is later, for a key that Add need not queue until then.
type asleep struct{ later }

func (a asleep) Unwrap() error { return a.later }

func (s *sleepers[K]) add(key K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keys == nil {
		s.keys = map[K]struct{}{}
	}
	s.keys[key] = struct{}{}
}

func (s *sleepers[K]) has(key K) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, has := s.keys[key]
	return has
}

func (s *sleepers[K]) remove(key K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A map keeps the room that a flood took.
	if delete(s.keys, key); len(s.keys) == 0 {
		s.keys = nil
	}
}
