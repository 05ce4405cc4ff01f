package member

import (
	"context"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

// slimInformer returns an informer that stores only what slim returns, and holds at most one page of whole objects while it lists.
// slim must accept its own result as input.
func slimInformer(source *cache.ListWatch, kind runtime.Object, slim cache.TransformFunc) cache.SharedIndexInformer {
	paged := &cache.ListWatch{ListWithContextFunc: dynamiccache.Paged(source.ListWithContextFunc, slim), WatchFuncWithContext: source.WatchFuncWithContext}
	informer := cache.NewSharedIndexInformer(paged, kind, 0, nil)
	utilruntime.Must(informer.SetTransform(slim))
	return informer
}

func contents[T any](informer cache.SharedIndexInformer) []T {
	stored := informer.GetStore().List()
	typed := make([]T, len(stored))
	for i, object := range stored {
		typed[i] = object.(T)
	}
	return typed
}

func onChange[T runtime.Object](informer cache.SharedIndexInformer, listener func(before, after T)) (cache.ResourceEventHandlerRegistration, error) {
	return informer.AddEventHandler(loop.Handler(func(e loop.Event[T]) { listener(e.Old, e.New) }))
}

// Forbidden returns a function that reports whether the member forbids an informer's requests. Call it before the informer starts.
func Forbidden(informer cache.SharedIndexInformer) func() bool {
	// This is the informer's resource version when it was refused. Any later version shows that it works again.
	var refusedAt atomic.Pointer[string]
	utilruntime.Must(informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, reflector *cache.Reflector, err error) {
		if apierrors.IsForbidden(err) {
			refusedAt.Store(new(informer.LastSyncResourceVersion()))
		}
		cache.DefaultWatchErrorHandler(ctx, reflector, err)
	}))
	return func() bool {
		at := refusedAt.Load()
		return at != nil && *at == informer.LastSyncResourceVersion()
	}
}
