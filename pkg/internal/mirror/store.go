package mirror

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"

	"github.com/navarch-io/navarch/pkg/internal/metrics"
)

// store is the side of a Kind that its reflector writes to.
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
func (s *store) Transformer() cache.TransformFunc { return (*Kind)(s).listed }

// listed is told of each item of a list.
func (k *Kind) listed(item any) (any, error) {
	if time.Since(k.began) < longestFill {
		k.lastListed.Store(new(time.Now()))
	}
	return packed(item)
}

// arriving reports whether the first list is on its way in. One that stalls, or never ends, stops counting.
func (k *Kind) arriving() bool {
	last := k.lastListed.Load()
	if last == nil || time.Since(*last) >= fillWait {
		return false
	}
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.version == ""
}

func packed(item any) (any, error) {
	if object, ok := item.(*unstructured.Unstructured); ok {
		return Pack(object)
	}
	return item, nil
}

// Replace implements cache.ReflectorStore.
func (s *store) Replace(items []any, version string) error {
	listed := map[string]map[string]*Object{}
	for _, item := range items {
		object, err := packed(item)
		if err != nil {
			return err
		}
		insert(listed, object.(*Object))
	}

	s.mu.Lock()
	// A list from before what we have seen means that the server was restored, and its word is final.
	restored := newer(s.version, version)
	var changes []Change
	for namespace, objects := range s.objects {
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
			if old := s.objects[namespace][name]; old == nil || old.ResourceVersion != object.ResourceVersion {
				changes = append(changes, Change{Old: old, New: object, Initial: s.version == ""})
			}
		}
	}
	s.objects, s.version = listed, version
	s.mu.Unlock()

	(*Kind)(s).setRefused(nil)
	s.answer()
	s.mirror.tell(changes...)
	metrics.ListedObjects.Add(float64(len(items)))
	return nil
}

func (s *store) record(item any, apply func(*Object) []Change) error {
	item, err := packed(item)
	if err != nil {
		return err
	}
	object := item.(*Object)
	s.mu.Lock()
	s.version = object.ResourceVersion
	changes := apply(object)
	s.mu.Unlock()
	s.mirror.tell(changes...)
	return nil
}

// put and remove need the lock. They ignore news that a write of ours has overtaken.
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
