package member

import (
	"context"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

// Informer watches one kind of the core API in a member. The objects that it returns are its own, and must not be changed.
type Informer[T runtime.Object] struct {
	cache.SharedIndexInformer
	// refusedAt is the resource version at which the member last forbade a request. Any later version shows that it works again.
	refusedAt atomic.Pointer[string]
}

// NewInformer returns an Informer that runs from when the member first comes online until ctx ends. It stores only what trim returns,
// and holds at most one page of whole objects while it lists. If trim returns the type that it takes, it must accept its own result.
func NewInformer[W, T runtime.Object](ctx context.Context, c *Connection, kind W, resource string, selector fields.Selector, trim func(W) T) *Informer[T] {
	transform := func(object any) (any, error) {
		if whole, ok := object.(W); ok {
			return trim(whole), nil
		}
		return object, nil
	}
	source := cache.NewListWatchFromClient(c.Client.CoreV1().RESTClient(), resource, metav1.NamespaceAll, selector)
	paged := &cache.ListWatch{ListWithContextFunc: dynamiccache.Paged(source.ListWithContextFunc, transform), WatchFuncWithContext: source.WatchFuncWithContext}
	i := &Informer[T]{SharedIndexInformer: cache.NewSharedIndexInformer(paged, kind, 0, cache.Indexers{})}
	utilruntime.Must(i.SetTransform(transform))
	utilruntime.Must(i.SetWatchErrorHandlerWithContext(func(ctx context.Context, reflector *cache.Reflector, err error) {
		if apierrors.IsForbidden(err) {
			i.refusedAt.Store(new(i.LastSyncResourceVersion()))
		}
		cache.DefaultWatchErrorHandler(ctx, reflector, err)
	}))
	c.OnOnline(sync.OnceFunc(func() { go i.RunWithContext(ctx) }))
	return i
}

// All returns every object.
func (i *Informer[T]) All() []T {
	stored := i.GetStore().List()
	typed := make([]T, len(stored))
	for n, object := range stored {
		typed[n] = object.(T)
	}
	return typed
}

// Get returns the object with a key, or nil.
func (i *Informer[T]) Get(key string) T {
	stored, _, _ := i.GetStore().GetByKey(key)
	object, _ := stored.(T)
	return object
}

// OnChange calls listener for every object and every later change. before is nil for a new object, and after for one that is gone.
func (i *Informer[T]) OnChange(listener func(before, after T)) cache.ResourceEventHandlerRegistration {
	// Only an informer that has stopped refuses a handler, and it has no more changes to report.
	registration, _ := i.AddEventHandler(loop.Handler(func(e loop.Event[T]) { listener(e.Old, e.New) }))
	return registration
}

// Forbidden reports whether the member refuses to list or watch the kind.
func (i *Informer[T]) Forbidden() bool {
	at := i.refusedAt.Load()
	return at != nil && *at == i.LastSyncResourceVersion()
}
