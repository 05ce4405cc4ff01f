// Package reservation reserves capacity from when a share is assigned until the member reports it, so that a burst does not overcommit.
//
// The reservation is each binding's share, minus what the member's summary has counted. Both are stored on the hub,
// so a restart loses nothing. Only a decision whose binding is still being written exists in memory alone.
package reservation

import (
	"maps"
	"slices"
	"sync"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator"
)

// Cache holds the members' summaries and the reservations on them. It is safe for concurrent use, and the zero value is ready.
type Cache struct {
	mu       sync.Mutex
	members  map[string]*member
	bindings map[types.NamespacedName]*account
	// stuckIn has only the members that report stuck replicas.
	stuckIn map[string][]v1alpha1.StuckWorkload

	grown syncmap.Listeners[string]
	stuck syncmap.Listeners[types.NamespacedName]
}

// member is one member's summary and reservations.
type member struct {
	reported     *estimator.Member
	reservations map[types.NamespacedName]estimator.Reservation
	// open are the reservations that reported does not count yet.
	open map[types.NamespacedName]estimator.Reservation
	// reserved is reported with the open reservations. It is nil when it must be computed again.
	reserved *estimator.Member
}

// Of returns a Cache of stored objects, which must not be changed afterwards.
func Of(members []*v1alpha1.Member, bindings []*workv1alpha2.ResourceBinding) *Cache {
	c := &Cache{}
	for _, object := range members {
		c.SetMember(object.Name, object)
	}
	for _, binding := range bindings {
		c.Observe(binding)
	}
	return c
}

// Listen adds a function that is called with each member whose available capacity may have grown. It must not block.
func (c *Cache) Listen(listener func(member string)) { c.grown.Add(listener) }

// ListenStuck adds a function that is called with each binding that has stuck replicas, whenever any capacity may have grown. It must not block.
func (c *Cache) ListenStuck(listener func(binding types.NamespacedName)) { c.stuck.Add(listener) }

// SetMember takes a member's latest Member, which must not be changed afterwards, or nil if it has gone.
func (c *Cache) SetMember(name string, object *v1alpha1.Member) {
	reported := estimator.NewMember(object)
	c.change(func() []string {
		m := c.member(name)
		delete(c.stuckIn, name)
		m.reported, m.reserved, m.open = reported, nil, map[types.NamespacedName]estimator.Reservation{}
		for key, reservation := range m.reservations {
			if !reported.Counts(reservation) {
				m.open[key] = reservation
			}
		}
		if reported == nil {
			c.dropIfEmpty(name)
			return nil
		}
		if stuck := object.Status.Capacity.Stuck; len(stuck) > 0 {
			c.stuckIn[name] = stuck
		}
		return []string{name}
	})
}

// change runs edit under the lock. Then it tells the listeners about the members that edit returns.
func (c *Cache) change(edit func() (grown []string)) {
	var grown []string
	var stuck [][]v1alpha1.StuckWorkload
	func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if grown = edit(); len(grown) > 0 {
			stuck = slices.Collect(maps.Values(c.stuckIn))
		}
	}()
	for _, name := range grown {
		c.grown.Notify(name)
	}
	for _, workloads := range stuck {
		for _, w := range workloads {
			c.stuck.Notify(types.NamespacedName{Namespace: w.Namespace, Name: w.Name})
		}
	}
}

func (c *Cache) member(name string) *member {
	if c.members == nil {
		c.members, c.stuckIn = map[string]*member{}, map[string][]v1alpha1.StuckWorkload{}
	}
	if c.members[name] == nil {
		c.members[name] = &member{reservations: map[types.NamespacedName]estimator.Reservation{}, open: map[types.NamespacedName]estimator.Reservation{}}
	}
	return c.members[name]
}

func (c *Cache) dropIfEmpty(name string) {
	if m := c.members[name]; m.reported == nil && len(m.reservations) == 0 {
		delete(c.members, name)
	}
}

// reserve replaces a binding's reservation in a member, and reports whether that may have freed capacity.
func (c *Cache) reserve(name string, binding types.NamespacedName, reservation estimator.Reservation) (freed bool) {
	m := c.member(name)
	before := m.reservations[binding]
	same := before.Workload != nil && reservation.Workload != nil && before.Workload.Same(reservation.Workload)
	if same && before.Pods == reservation.Pods {
		return false
	}
	_, wasOpen := m.open[binding]
	delete(m.open, binding)
	m.reserved = nil
	if reservation.Pods == 0 {
		delete(m.reservations, binding)
		c.dropIfEmpty(name)
	} else {
		m.reservations[binding] = reservation
		if !m.reported.Counts(reservation) {
			m.open[binding] = reservation
		}
	}
	return wasOpen && (!same || reservation.Pods < before.Pods)
}

// Snapshot is the fleet as one decision sees it. It must not be used after that decision.
type Snapshot struct{ cache *Cache }

// Estimate says how many more replicas fit in a member.
func (s Snapshot) Estimate(name string, w *estimator.Workload) estimator.Result {
	var reserved *estimator.Member
	if m := s.cache.members[name]; m != nil && m.reported != nil {
		if m.reserved == nil {
			m.reserved = m.reported.With(slices.Collect(maps.Values(m.open)))
		}
		reserved = m.reserved
	}
	return reserved.Estimate(w)
}

// Stuck is how many replicas of a workload's share in a member have been unschedulable for a long time.
func (s Snapshot) Stuck(name string, w *estimator.Workload, share int32) int32 {
	if m := s.cache.members[name]; m != nil {
		return m.reported.Stuck(w, share)
	}
	return 0
}
