package member

import (
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/navarch-io/navarch/pkg/internal/mirror"
)

// slimInformer never holds more than a page of whole objects. slim may be given its own result.
func slimInformer(source *cache.ListWatch, kind runtime.Object, slim cache.TransformFunc) cache.SharedIndexInformer {
	paged := &cache.ListWatch{ListWithContextFunc: mirror.Paged(source.ListWithContextFunc, slim), WatchFuncWithContext: source.WatchFuncWithContext}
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

func onChange[T any](informer cache.SharedIndexInformer, listener func(before, after *T)) (cache.ResourceEventHandlerRegistration, error) {
	return informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { listener(nil, object.(*T)) },
		UpdateFunc: func(before, after any) { listener(before.(*T), after.(*T)) },
		DeleteFunc: func(object any) {
			if last, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = last.Obj
			}
			listener(object.(*T), nil)
		},
	})
}
