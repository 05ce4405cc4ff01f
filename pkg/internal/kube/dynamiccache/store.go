package dynamiccache

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"

	"github.com/navarch-io/navarch/pkg/internal/hub/metrics"
)

// store is a Kind as its Reflector sees it.
type store Kind

// Add implements cache.ReflectorStore.
func (s *store) Add(item any) error { return s.Update(item) }

// Update implements cache.ReflectorStore.
func (s *store) Update(item any) error { return s.record(item, (*Kind)(s).put) }

// Delete implements cache.ReflectorStore.
func (s *store) Delete(item any) error { return s.record(item, (*Kind)(s).remove) }

// Resync implements cache.ReflectorStore.
func (*store) Resync() error { return nil }

// Transformer implements cache.TransformingStore, so that a streamed list is packed as it arrives.
func (s *store) Transformer() cache.TransformFunc { return (*Kind)(s).transform }

// transform packs an item of a list, and notes that the list is making progress.
func (k *Kind) transform(item any) (any, error) {
	if k.cache.clock.Since(k.began) < maxSyncTime {
		k.lastItemAt.Store(new(k.cache.clock.Now()))
	}
	return pack(item)
}

// syncInProgress reports whether the first list is arriving. A list that stalls or never ends does not count.
func (k *Kind) syncInProgress() bool {
	last := k.lastItemAt.Load()
	if last == nil || k.cache.clock.Since(*last) >= syncWait {
		return false
	}
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.version == ""
}

func pack(item any) (any, error) {
	if object, ok := item.(*unstructured.Unstructured); ok {
		return Pack(object)
	}
	return item, nil
}

// Replace implements cache.ReflectorStore.
func (s *store) Replace(items []any, version string) error {
	listed := map[string]map[string]*Object{}
	for _, item := range items {
		object, err := pack(item)
		if err != nil {
			return err
		}
		insert(listed, object.(*Object))
	}

	k := (*Kind)(s)
	k.update(func() []Change { return slices.Concat(k.replace(listed, version), k.recordRefusal(nil)) })
	metrics.ListedObjects.Add(float64(len(items)))
	return nil
}

// replace needs the lock. It keeps the objects that we have written since the list was made.
func (k *Kind) replace(listed map[string]map[string]*Object, version string) []Change {
	// If the list is older than what we have seen, the server was restored from a backup, and the list wins.
	restored := newer(k.version, version)
	var changes []Change
	for namespace, objects := range k.objects {
		for name, old := range objects {
			if !restored && newer(old.ResourceVersion, version) {
				insert(listed, old)
			} else if listed[namespace][name] == nil {
				changes = append(changes, Change{Old: old})
			}
		}
	}
	for namespace, objects := range listed {
		for name, object := range objects {
			if old := k.objects[namespace][name]; old == nil || old.ResourceVersion != object.ResourceVersion {
				changes = append(changes, Change{Old: old, New: object, Initial: k.version == ""})
			}
		}
	}
	k.objects, k.version = listed, version
	k.answer()
	return changes
}

func (s *store) record(item any, apply func(*Object) []Change) error {
	item, err := pack(item)
	if err != nil {
		return err
	}
	object := item.(*Object)
	(*Kind)(s).update(func() []Change {
		s.version = object.ResourceVersion
		return apply(object)
	})
	return nil
}

// put and remove need the lock. They ignore an event that is older than one of our own writes.
func (k *Kind) put(object *Object) []Change {
	old := k.objects[object.Namespace][object.Name]
	if old != nil && (old.ResourceVersion == object.ResourceVersion || newer(old.ResourceVersion, object.ResourceVersion)) {
		return nil
	}
	insert(k.objects, object)
	return []Change{{Old: old, New: object}}
}

func (k *Kind) remove(object *Object) []Change {
	if old := k.objects[object.Namespace][object.Name]; old == nil || newer(old.ResourceVersion, object.ResourceVersion) {
		return nil
	}
	delete(k.objects[object.Namespace], object.Name)
	if len(k.objects[object.Namespace]) == 0 {
		delete(k.objects, object.Namespace)
	}
	return []Change{{Old: object}}
}

func insert(objects map[string]map[string]*Object, object *Object) {
	if objects[object.Namespace] == nil {
		objects[object.Namespace] = map[string]*Object{}
	}
	objects[object.Namespace][object.Name] = object
}

// newer is false for versions that cannot be compared, as an aggregated API's may be. The watch alone then decides.
func newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}

const pageSize = 500

// Paged lists one page at a time, and keeps only the result of transform for each item, which must be a runtime.Object.
// If a server cannot stream a list, a Reflector would otherwise hold the whole list in memory before it transforms any item.
func Paged[L runtime.Object](list func(context.Context, metav1.ListOptions) (L, error), transform cache.TransformFunc) cache.ListWithContextFunc {
	return func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		// With a resourceVersion of 0, a server ignores the limit.
		options.ResourceVersion, options.ResourceVersionMatch, options.Limit = "", "", pageSize
		all := &internalversion.List{}
		for {
			page, err := list(ctx, options)
			if err != nil {
				return nil, err
			}
			err = meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
				kept, err := transform(item)
				if err == nil {
					all.Items = append(all.Items, kept.(runtime.Object))
				}
				return err
			})
			if err != nil {
				return nil, err
			}
			position, err := meta.ListAccessor(page)
			if err != nil {
				return nil, err
			}
			all.ResourceVersion, options.Continue = position.GetResourceVersion(), position.GetContinue()
			if options.Continue == "" {
				return all, nil
			}
		}
	}
}
