// Package mirror keeps live copies of the objects of any kinds in one API server.
//
// It differs from an informer in three ways that controllers here rely on: a read says when the copy
// cannot be trusted, a read sees our own writes at once, and objects are held as compressed JSON.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/navarch-io/navarch/pkg/internal/catalog"
	"github.com/navarch-io/navarch/pkg/internal/ledger"
)

// ErrNotSynced says that the first list of a kind has not arrived, so nothing is known of its objects.
var ErrNotSynced = errors.New("still listing the objects of that kind")

// ErrSyncInProgress is ErrNotSynced while the objects of that list keep coming.
var ErrSyncInProgress = fmt.Errorf("%w", ErrNotSynced)

// startLasts bounds Starting, so that a kind which is first named later slows nothing else.
const startLasts = time.Minute

// Change is an object before and after. Old is nil for a new one, and New for one that is gone.
// They are the same when only the trust in the copy has changed.
type Change struct {
	Old, New *Object
	// Initial marks what was there before the watch began.
	Initial bool
}

// Object is the latest state that was seen.
func (c Change) Object() *Object {
	if c.New != nil {
		return c.New
	}
	return c.Old
}

// Mirror watches each kind from when it is first asked for.
type Mirror struct {
	ctx      context.Context
	client   dynamic.Interface
	selector string

	mu        sync.RWMutex
	kinds     map[schema.GroupVersionResource]*Kind
	listeners ledger.Listeners[Change]
	// began is when the first kind was asked for.
	began atomic.Pointer[time.Time]
}

// New mirrors the objects that match a label selector, until ctx ends.
func New(ctx context.Context, client dynamic.Interface, selector string) *Mirror {
	return &Mirror{ctx: ctx, client: client, selector: selector, kinds: map[schema.GroupVersionResource]*Kind{}}
}

// Listen adds a function that is told of every later change. It must not block.
func (m *Mirror) Listen(listener func(Change)) { m.listeners.Add(listener) }

// Watch returns the copy of one kind, starting it if need be.
func (m *Mirror) Watch(resource catalog.Resource) *Kind {
	m.mu.RLock()
	kind := m.kinds[resource.GroupVersionResource]
	m.mu.RUnlock()
	if kind != nil {
		return kind
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.kinds[resource.GroupVersionResource] == nil {
		m.began.CompareAndSwap(nil, new(time.Now()))
		m.kinds[resource.GroupVersionResource] = startKind(m, resource)
	}
	return m.kinds[resource.GroupVersionResource]
}

// Starting reports whether the mirror is new, and the first list of some kind is on its way in.
func (m *Mirror) Starting() bool {
	began := m.began.Load()
	return began != nil && time.Since(*began) < startLasts && slices.ContainsFunc(m.Kinds(), (*Kind).arriving)
}

// Kinds lists what is being watched.
func (m *Mirror) Kinds() []*Kind {
	m.mu.RLock()
	defer m.mu.RUnlock()
	kinds := make([]*Kind, 0, len(m.kinds))
	for _, kind := range m.kinds {
		kinds = append(kinds, kind)
	}
	return kinds
}

// Retain stops watching the kinds that fail a test. Their objects are not reported as gone.
func (m *Mirror) Retain(keep func(catalog.Resource) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, kind := range m.kinds {
		if !keep(kind.Resource) {
			kind.stop()
			delete(m.kinds, key)
		}
	}
}

func (m *Mirror) tell(changes ...Change) {
	for _, change := range changes {
		m.listeners.Notify(change)
	}
}
