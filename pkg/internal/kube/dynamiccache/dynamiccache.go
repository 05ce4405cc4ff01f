// Package dynamiccache caches the objects of any kinds in one API server. Each kind is filled by a client-go Reflector.
//
// It uses its own store in place of an informer's, for two guarantees that controllers rely on:
// a read fails when the cache cannot be trusted, and a read sees our own writes at once.
package dynamiccache

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/utils/clock"

	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
)

// ErrNotSynced says that the first list of a kind has not arrived, so nothing is known about its objects.
var ErrNotSynced = errors.New("still listing the objects of that kind")

// ErrSyncInProgress is the ErrNotSynced of a kind whose first list is still arriving.
var ErrSyncInProgress = fmt.Errorf("%w", ErrNotSynced)

// Change is an object before and after a change. Old is nil for a new object, and New is nil for a deleted one.
// They are the same pointer when the cache has only stopped or started being trusted.
type Change struct {
	Old, New *Object
	// Initial marks an object that existed before the watch began.
	Initial bool
}

// Object is the latest state that was seen.
func (c Change) Object() *Object {
	if c.New != nil {
		return c.New
	}
	return c.Old
}

// Cache holds the caches of one API server. It starts to watch a kind when that is first asked for.
type Cache struct {
	ctx      context.Context
	client   dynamic.Interface
	selector string
	clock    clock.PassiveClock

	mu        sync.Mutex
	kinds     map[schema.GroupVersionResource]*Kind
	listeners syncmap.Listeners[Change]
}

// New caches the objects that match a label selector, until ctx ends.
func New(ctx context.Context, client dynamic.Interface, selector string, clock clock.PassiveClock) *Cache {
	return &Cache{ctx: ctx, client: client, selector: selector, clock: clock, kinds: map[schema.GroupVersionResource]*Kind{}}
}

// Listen adds a function that is told of every later change, in order within each kind. It must not block, or write through a Kind.
func (m *Cache) Listen(listener func(Change)) { m.listeners.Add(listener) }

// Watch returns the cache of one kind, and starts it if necessary.
func (m *Cache) Watch(resource discovery.Resource) *Kind {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.kinds[resource.GroupVersionResource] == nil {
		m.kinds[resource.GroupVersionResource] = startKind(m, resource)
	}
	return m.kinds[resource.GroupVersionResource]
}

// Kinds lists what is being watched.
func (m *Cache) Kinds() []*Kind {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.kinds))
}

// Retain stops watching the kinds for which keep is false. Their objects are not reported as deleted.
func (m *Cache) Retain(keep func(discovery.Resource) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, kind := range m.kinds {
		if !keep(kind.Resource) {
			kind.stop()
			delete(m.kinds, key)
		}
	}
}
