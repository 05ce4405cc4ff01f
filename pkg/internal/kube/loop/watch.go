package loop

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Event is a change of an object. Old is nil for a new object, and New is nil for a deleted one.
type Event[T runtime.Object] struct {
	Old, New T
	// Object is the latest state that was seen.
	Object           T
	Created, Deleted bool
	// Initial marks an object that existed before the watch began.
	Initial bool
}

// Edited reports whether anything but status may have changed.
func (e Event[T]) Edited() bool {
	if e.Created || e.Deleted {
		return true
	}
	// An informer can only hold objects that have metadata.
	before, _ := meta.Accessor(e.Old)
	after, _ := meta.Accessor(e.New)
	return before.GetGeneration() != after.GetGeneration() || !SameMetadata(before, after)
}

// Watch calls listener for every object of a kind, and for every later change. The first call may come before Watch returns.
func Watch[T client.Object](ctx context.Context, informers cache.Informers, kind T, listener func(Event[T])) error {
	informer, err := informers.GetInformer(ctx, kind)
	if err == nil {
		_, err = informer.AddEventHandler(Handler(listener))
	}
	if err != nil {
		return fmt.Errorf("watching %T: %w", kind, err)
	}
	return nil
}

// WatchEdits is Watch for the events that are Edited. It skips a change of status alone.
func WatchEdits[T client.Object](ctx context.Context, informers cache.Informers, kind T, listener func(Event[T])) error {
	return Watch(ctx, informers, kind, func(e Event[T]) {
		if e.Edited() {
			listener(e)
		}
	})
}

// Handler passes the notifications of an informer to listener as typed events.
func Handler[T runtime.Object](listener func(Event[T])) toolscache.ResourceEventHandler {
	return toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(object any, initial bool) {
			listener(Event[T]{New: object.(T), Object: object.(T), Created: true, Initial: initial})
		},
		UpdateFunc: func(old, object any) { listener(Event[T]{Old: old.(T), New: object.(T), Object: object.(T)}) },
		DeleteFunc: func(object any) {
			if last, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
				object = last.Obj
			}
			listener(Event[T]{Old: object.(T), Object: object.(T), Deleted: true})
		},
	}
}

// SameMetadata compares the metadata that controllers act on.
func SameMetadata(a, b metav1.Object) bool {
	return a.GetUID() == b.GetUID() && a.GetDeletionTimestamp().Equal(b.GetDeletionTimestamp()) &&
		maps.Equal(a.GetLabels(), b.GetLabels()) && maps.Equal(a.GetAnnotations(), b.GetAnnotations()) &&
		slices.Equal(a.GetFinalizers(), b.GetFinalizers()) && len(a.GetOwnerReferences()) == len(b.GetOwnerReferences())
}

// Peek reads an object from a cache without a deep copy, so the caller must not change it. It returns nil if there is none.
func Peek[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, key client.ObjectKey) (P, error) {
	object := P(new(T))
	if err := reader.Get(ctx, key, object, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}
