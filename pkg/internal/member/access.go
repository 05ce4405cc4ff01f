package member

import (
	"context"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"
)

// Forbidden returns a function that reports whether the member is refusing an informer, which must not have started.
func Forbidden(informer cache.SharedIndexInformer) func() bool {
	// The version that it had reached when it was refused. Any later one shows that it works again.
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
