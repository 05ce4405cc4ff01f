package syncmap

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Index files each item under any number of keys. The zero value is ready, and safe for concurrent use.
type Index[Item, Key comparable] struct {
	mu     sync.Mutex
	byKey  map[Key]sets.Set[Item]
	byItem map[Item][]Key
}

// Add files an item under one more key.
func (x *Index[Item, Key]) Add(item Item, key Key) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.insert(item, key)
}

// Remove takes an item from under all its keys.
func (x *Index[Item, Key]) Remove(item Item) { x.Replace(item, func() []Key { return nil }) }

// Replace calls keys while it holds the lock. So if keys reads the current state, concurrent calls leave the newest state in the index.
func (x *Index[Item, Key]) Replace(item Item, keys func() []Key) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, key := range x.byItem[item] {
		if x.byKey[key].Delete(item).Len() == 0 {
			delete(x.byKey, key)
		}
	}
	delete(x.byItem, item)
	for _, key := range keys() {
		x.insert(item, key)
	}
}

// Find returns the items under each of the keys.
func (x *Index[Item, Key]) Find(keys ...Key) (items []Item) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, key := range keys {
		items = append(items, x.byKey[key].UnsortedList()...)
	}
	return items
}

func (x *Index[Item, Key]) insert(item Item, key Key) {
	if x.byKey == nil {
		x.byKey, x.byItem = map[Key]sets.Set[Item]{}, map[Item][]Key{}
	}
	if x.byKey[key] == nil {
		x.byKey[key] = sets.New[Item]()
	}
	if !x.byKey[key].Has(item) {
		x.byKey[key].Insert(item)
		x.byItem[item] = append(x.byItem[item], key)
	}
}
