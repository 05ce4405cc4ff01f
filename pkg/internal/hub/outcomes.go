package hub

import (
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
)

// Outcomes is what the controllers that act on bindings tell those that come after them. Keys name bindings.
type Outcomes struct {
	Scheduled syncmap.Map[types.NamespacedName, Scheduled]
	Unwritten syncmap.Map[types.NamespacedName, Unwritten]
	Replans   Replans
	Applies   Applies
}

// Scheduled is the scheduler's verdict on one generation of a binding.
type Scheduled struct {
	UID       types.UID
	Condition metav1.Condition
	// Affinity names the group of spec.placement.clusterAffinities that was used.
	Affinity string
}

// Unwritten says, by member, why a binding's Works could not be written. It is empty if all were.
type Unwritten struct {
	UID     types.UID
	Reasons map[string]string
}

// replanTimeout limits the wait for a binding that cannot be placed, for example because its kind cannot be read.
const replanTimeout = time.Minute

// Replans has the templates that an edit of a Cluster or a policy has queued, until they have been placed again.
// Only then is it known how much the edit removes. The zero value is ready, and safe for concurrent use.
type Replans struct {
	mu     sync.Mutex
	queued map[names.Ref]replan
}

// replan has the times of the first and the last edit that a template has yet to be placed for.
type replan struct{ first, last time.Time }

// Expect notes an edit.
func (r *Replans) Expect(now time.Time, template names.Ref) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.queued == nil {
		r.queued = map[names.Ref]replan{}
	}
	edits, known := r.queued[template]
	if !known {
		edits.first = now
	}
	edits.last = now
	r.queued[template] = edits
}

// Placed notes that a template has been placed for every edit before a time.
func (r *Replans) Placed(template names.Ref, began time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if edits, known := r.queued[template]; known && edits.last.Before(began) {
		delete(r.queued, template)
	} else if known && edits.first.Before(began) {
		r.queued[template] = replan{first: began, last: edits.last}
	}
}

// Pending reports whether a template has yet to be placed for some edit.
func (r *Replans) Pending(template names.Ref, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	edits, known := r.queued[template]
	return known && now.Sub(edits.first) < replanTimeout
}

// DoneUntil is the time before which every edit has reached all its templates.
func (r *Replans) DoneUntil(now time.Time) time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	until := now
	for _, edits := range r.queued {
		if edits.first.Before(until) && now.Sub(edits.first) < replanTimeout {
			until = edits.first
		}
	}
	return until
}
