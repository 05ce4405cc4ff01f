package deliver

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/internal/order"
)

// waiters remembers what each waiting Work has looked at, so that a change wakes those that it concerns and no others.
type waiters struct {
	mu     sync.Mutex
	byKey  map[order.Key]sets.Set[string]
	byWork map[string][]order.Key
}

func newWaiters() *waiters {
	return &waiters{byKey: map[order.Key]sets.Set[string]{}, byWork: map[string][]order.Key{}}
}

// outcomeOf is the key of how another Work's delivery went.
func outcomeOf(work string) order.Key { return order.Key("outcome " + work) }

// note comes before the look, so that no change falls between the two.
func (w *waiters) note(work string, key order.Key) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byKey[key] == nil {
		w.byKey[key] = sets.New[string]()
	}
	if !w.byKey[key].Has(work) {
		w.byKey[key].Insert(work)
		w.byWork[work] = append(w.byWork[work], key)
	}
}

func (w *waiters) forget(work string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, key := range w.byWork[work] {
		if w.byKey[key].Delete(work).Len() == 0 {
			delete(w.byKey, key)
		}
	}
	delete(w.byWork, work)
}

func (w *waiters) on(keys ...order.Key) (works []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, key := range keys {
		works = append(works, w.byKey[key].UnsortedList()...)
	}
	return works
}
