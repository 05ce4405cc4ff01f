package loop

import (
	"context"
	"fmt"
	"sync"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
)

type subscribersKey struct{}

// subscribers gathers RunAll's listeners, so that each informer has one handler for them all. A handler costs two goroutines,
// which each event has to pass through, and a buffer.
type subscribers struct {
	mu sync.Mutex
	// waiting is nil once they have started.
	waiting map[cache.Informer]handlers
}

func subscribe(ctx context.Context, informer cache.Informer, handler toolscache.ResourceEventHandler) error {
	if all, ok := ctx.Value(subscribersKey{}).(*subscribers); ok {
		all.mu.Lock()
		defer all.mu.Unlock()
		if all.waiting != nil {
			all.waiting[informer] = append(all.waiting[informer], handler)
			return nil
		}
	}
	_, err := informer.AddEventHandler(handler)
	return err
}

func (s *subscribers) start() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for informer, all := range s.waiting {
		if _, err := informer.AddEventHandler(all); err != nil {
			return fmt.Errorf("subscribing to the hub's changes: %w", err)
		}
	}
	s.waiting = nil
	return nil
}

type handlers []toolscache.ResourceEventHandler

func (all handlers) OnAdd(object any, initial bool) {
	for _, handler := range all {
		handler.OnAdd(object, initial)
	}
}

func (all handlers) OnUpdate(old, object any) {
	for _, handler := range all {
		handler.OnUpdate(old, object)
	}
}

func (all handlers) OnDelete(object any) {
	for _, handler := range all {
		handler.OnDelete(object)
	}
}
