package hub

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// written knows which of our writes of one kind the cache has yet to show. A nil one knows of none.
type written struct {
	cache cache.Cache
	kind  client.Object

	starting  sync.Mutex
	following atomic.Bool
	// listed returns the version of the latest list, if the cache tells.
	listed func() string

	mu sync.Mutex
	// seen is the latest version in the cache.
	seen    string
	pending map[client.ObjectKey]unseen
	// progress is closed at the cache's next change, if anyone waits for that.
	progress chan struct{}
}

type unseen struct {
	version string
	uid     types.UID
	// removed is set for a deletion, which may leave no version to wait for.
	removed types.UID
}

// follow must come before any write.
func (w *written) follow(ctx context.Context) error {
	if w == nil || w.following.Load() {
		return nil
	}
	informer, err := w.cache.GetInformer(ctx, w.kind)
	if err != nil {
		return fmt.Errorf("watching %T: %w", w.kind, err)
	}
	w.starting.Lock()
	defer w.starting.Unlock()
	if !w.following.Load() {
		w.listed = func() string { return "" }
		if whole, ok := informer.(toolscache.SharedIndexInformer); ok {
			w.listed = whole.GetStore().LastStoreSyncResourceVersion
		}
		_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { w.see(object.(client.Object), false) },
			UpdateFunc: func(_, object any) { w.see(object.(client.Object), false) },
			DeleteFunc: func(object any) {
				if last, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
					object = last.Obj
				}
				w.see(object.(client.Object), true)
			},
		})
		w.following.Store(err == nil)
	}
	return err
}

func (w *written) see(object client.Object, gone bool) {
	w.change(client.ObjectKeyFromObject(object), func(u *unseen) {
		// A deletion that a new list reveals has the last version that was seen.
		if w.reach(object.GetResourceVersion()); gone && u.uid == object.GetUID() {
			w.reach(u.version)
		}
	})
}

func (w *written) reach(version string) {
	if later(version, w.seen) {
		w.seen = version
	}
}

// stored records the version that a write has given an object.
func (w *written) stored(key client.ObjectKey, uid types.UID, version string) {
	w.change(key, func(u *unseen) {
		if later(version, u.version) {
			u.uid, u.version = uid, version
		}
	})
}

// removed records a deletion.
func (w *written) removed(key client.ObjectKey, uid types.UID) {
	w.change(key, func(u *unseen) { u.removed = uid })
}

func (w *written) change(key client.ObjectKey, edit func(*unseen)) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	u := w.pending[key]
	if edit(&u); w.shows(key, u) {
		delete(w.pending, key)
	} else {
		w.pending[key] = u
	}
	if w.progress != nil {
		close(w.progress)
		w.progress = nil
	}
}

func (w *written) shows(key client.ObjectKey, u unseen) bool {
	if behind := later(u.version, w.seen); behind || u.removed == "" {
		return !behind
	}
	object := w.kind.DeepCopyObject().(client.Object)
	// follow has waited for the cache to fill, so this does not block.
	return w.cache.Get(context.Background(), key, object, client.UnsafeDisableDeepCopy) != nil || object.GetUID() != u.removed
}

// await returns once the cache shows the writes to an object that had returned before the call.
func (w *written) await(ctx context.Context, key client.ObjectKey) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	u := w.pending[key]
	for !w.shows(key, u) {
		if w.progress == nil {
			w.progress = make(chan struct{})
		}
		progress := w.progress
		w.mu.Unlock()
		var listed string
		select {
		case <-progress:
		case <-ctx.Done():
		case <-time.After(time.Second):
			// What came and went while the watch was broken has no event.
			listed = w.listed()
		}
		if w.mu.Lock(); ctx.Err() != nil {
			return fmt.Errorf("waiting for the cache to show our write of %s: %w", key, ctx.Err())
		}
		w.reach(listed)
	}
	if w.pending[key] == u {
		delete(w.pending, key)
	}
	return nil
}

// awaitAll is await for every object.
func (w *written) awaitAll(ctx context.Context) error {
	w.mu.Lock()
	keys := slices.Collect(maps.Keys(w.pending))
	w.mu.Unlock()
	for _, key := range keys {
		if err := w.await(ctx, key); err != nil {
			return err
		}
	}
	return nil
}

// later counts no version as before any other.
func later(version, than string) bool {
	if version == "" || than == "" {
		return version != ""
	}
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order > 0
}
