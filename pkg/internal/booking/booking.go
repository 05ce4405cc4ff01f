// Package booking holds capacity from when it is promised until the member reports it, so that a burst does not oversell.
//
// What is booked is each binding's share, less what the member's summary says it has counted. Both are stored on the hub,
// so a restart loses nothing. Only a decision whose binding is still being written is held in memory.
package booking

import (
	"maps"
	"slices"
	"sync"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/fit"
	"github.com/navarch-io/navarch/pkg/internal/ledger"
)

// Book is safe for concurrent use. The zero value is ready.
type Book struct {
	mu       sync.Mutex
	members  map[string]*member
	bindings map[types.NamespacedName]*account
	// stuckIn has only the members that report stuck replicas.
	stuckIn map[string][]v1alpha1.StuckWorkload

	grown ledger.Listeners[string]
	stuck ledger.Listeners[types.NamespacedName]
}

// member is one member's summary and promises.
type member struct {
	reported *fit.Member
	promises map[types.NamespacedName]fit.Promise
	// open are the promises that reported does not count yet.
	open map[types.NamespacedName]fit.Promise
	// booked is reported with those. It is nil when it must be worked out again.
	booked *fit.Member
}

// Of returns a Book of what is stored, none of which may be changed afterwards.
func Of(members []*v1alpha1.Member, bindings []*workv1alpha2.ResourceBinding) *Book {
	b := &Book{}
	for _, object := range members {
		b.SetMember(object.Name, object)
	}
	for _, binding := range bindings {
		b.Observe(binding)
	}
	return b
}

// Listen adds a function, which must not block, that is told of each member whose room may have grown.
func (b *Book) Listen(listener func(member string)) { b.grown.Add(listener) }

// ListenStuck adds a function, which must not block, that is told of each binding with stuck replicas whenever any room may have grown.
func (b *Book) ListenStuck(listener func(binding types.NamespacedName)) { b.stuck.Add(listener) }

// SetMember takes a member's latest Member, which must not be changed afterwards, or nil if it has gone.
func (b *Book) SetMember(name string, object *v1alpha1.Member) {
	reported := fit.NewMember(object)
	b.change(func() []string {
		m := b.member(name)
		delete(b.stuckIn, name)
		m.reported, m.booked, m.open = reported, nil, map[types.NamespacedName]fit.Promise{}
		for key, promise := range m.promises {
			if !reported.Counts(promise) {
				m.open[key] = promise
			}
		}
		if reported == nil {
			b.dropIfEmpty(name)
			return nil
		}
		if stuck := object.Status.Capacity.Stuck; len(stuck) > 0 {
			b.stuckIn[name] = stuck
		}
		return []string{name}
	})
}

// change runs edit under the lock, and then tells of the members that it says may have more room.
func (b *Book) change(edit func() (grown []string)) {
	var grown []string
	var stuck [][]v1alpha1.StuckWorkload
	func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if grown = edit(); len(grown) > 0 {
			stuck = slices.Collect(maps.Values(b.stuckIn))
		}
	}()
	for _, name := range grown {
		b.grown.Notify(name)
	}
	for _, workloads := range stuck {
		for _, w := range workloads {
			b.stuck.Notify(types.NamespacedName{Namespace: w.Namespace, Name: w.Name})
		}
	}
}

func (b *Book) member(name string) *member {
	if b.members == nil {
		b.members, b.stuckIn = map[string]*member{}, map[string][]v1alpha1.StuckWorkload{}
	}
	if b.members[name] == nil {
		b.members[name] = &member{promises: map[types.NamespacedName]fit.Promise{}, open: map[types.NamespacedName]fit.Promise{}}
	}
	return b.members[name]
}

func (b *Book) dropIfEmpty(name string) {
	if m := b.members[name]; m.reported == nil && len(m.promises) == 0 {
		delete(b.members, name)
	}
}

// promise replaces what a binding has been promised in a member, and reports whether that may have freed room.
func (b *Book) promise(name string, binding types.NamespacedName, promise fit.Promise) (freed bool) {
	m := b.member(name)
	before := m.promises[binding]
	same := before.Workload != nil && promise.Workload != nil && before.Workload.Same(promise.Workload)
	if same && before.Pods == promise.Pods {
		return false
	}
	_, wasOpen := m.open[binding]
	delete(m.open, binding)
	m.booked = nil
	if promise.Pods == 0 {
		delete(m.promises, binding)
		b.dropIfEmpty(name)
	} else if m.promises[binding] = promise; !m.reported.Counts(promise) {
		m.open[binding] = promise
	}
	return wasOpen && (!same || promise.Pods < before.Pods)
}

// Rooms is the fleet as one decision sees it. It is of no use after that.
type Rooms struct{ book *Book }

// Room is how many more replicas a member can take.
func (r Rooms) Room(name string, w *fit.Workload) fit.Result {
	var booked *fit.Member
	if m := r.book.members[name]; m != nil && m.reported != nil {
		if m.booked == nil {
			m.booked = m.reported.With(slices.Collect(maps.Values(m.open)))
		}
		booked = m.booked
	}
	return booked.Room(w)
}

// Stuck is how many of its share in a member have long been unschedulable.
func (r Rooms) Stuck(name string, w *fit.Workload, share int32) int32 {
	if m := r.book.members[name]; m != nil {
		return m.reported.Stuck(w, share)
	}
	return 0
}
