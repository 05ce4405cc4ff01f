package apply

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// index files each item under any number of keys. The zero value is ready, and safe for concurrent use.
type index[Item, Key comparable] struct {
	mu     sync.Mutex
	byKey  map[Key]sets.Set[Item]
	byItem map[Item][]Key
}

func (x *index[Item, Key]) add(item Item, key Key) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.insert(item, key)
}

func (x *index[Item, Key]) remove(item Item) { x.replace(item, func() []Key { return nil }) }

// replace calls keys while it holds the lock. So if keys reads the current state, concurrent calls leave the newest state in the index.
func (x *index[Item, Key]) replace(item Item, keys func() []Key) {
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

func (x *index[Item, Key]) find(keys ...Key) (items []Item) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, key := range keys {
		items = append(items, x.byKey[key].UnsortedList()...)
	}
	return items
}

func (x *index[Item, Key]) insert(item Item, key Key) {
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
