package deliver

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/internal/names"
)

// interlock keeps an object's removal apart from the arrival of what rests on it. Each looks at the other before it
// writes, so at the same time both would find the way clear. Nobody waits while holding anything, so it cannot deadlock.
type interlock struct {
	mu       sync.Mutex
	freed    sync.Cond
	restedOn map[names.Ref]int
	leaving  sets.Set[names.Ref]
}

func newInterlock() *interlock {
	l := &interlock{restedOn: map[names.Ref]int{}, leaving: sets.New[names.Ref]()}
	l.freed.L = &l.mu
	return l
}

// restOn waits until none of the objects is being removed, and keeps it so until done is called.
func (l *interlock) restOn(refs []names.Ref) (done func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for slices.ContainsFunc(refs, l.leaving.Has) {
		l.freed.Wait()
	}
	for _, ref := range refs {
		l.restedOn[ref]++
	}
	return l.release(func() {
		for _, ref := range refs {
			if l.restedOn[ref]--; l.restedOn[ref] == 0 {
				delete(l.restedOn, ref)
			}
		}
	})
}

// remove waits until nothing that rests on an object is arriving, and keeps it so until done is called.
func (l *interlock) remove(ref names.Ref) (done func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.restedOn[ref] > 0 || l.leaving.Has(ref) {
		l.freed.Wait()
	}
	l.leaving.Insert(ref)
	return l.release(func() { l.leaving.Delete(ref) })
}

func (l *interlock) release(undo func()) func() {
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		undo()
		l.freed.Broadcast()
	}
}
