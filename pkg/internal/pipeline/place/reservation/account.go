package reservation

import (
	"slices"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator"
)

// account has the versions of one binding. The watch lags behind decisions, so each member reserves the largest share of any version.
type account struct {
	// stored is the last version that the watch showed, and held are the decisions that it has not shown yet.
	stored *version
	held   []*version
}

type version struct {
	uid types.UID
	// generation is 0 while a decision is being written.
	generation   int64
	reservations map[string]estimator.Reservation
	// gone has the bindings of this name that were deleted meanwhile.
	gone []types.UID
}

func versionOf(binding *workv1alpha2.ResourceBinding) *version {
	v := &version{uid: binding.UID, generation: binding.Generation}
	var w *estimator.Workload
	for _, share := range binding.Spec.Clusters {
		if share.Replicas <= 0 && len(binding.Spec.Components) == 0 || !binding.DeletionTimestamp.IsZero() {
			continue
		}
		if w == nil {
			w, v.reservations = estimator.Parse(binding, nil), make(map[string]estimator.Reservation, len(binding.Spec.Clusters))
		}
		v.reservations[share.Name] = estimator.Reservation{Workload: w, Pods: w.Pods(share.Replicas)}
	}
	return v
}

// shows reports whether a stored version has caught up with a decision.
func (v *version) shows(decided *version) bool {
	return v != nil && decided.generation > 0 && v.uid == decided.uid && v.generation >= decided.generation
}

// Decide runs one decision at a time. decide must set the binding's clusters without blocking, and they are reserved when it returns.
// After the write, when the binding has its new UID and generation, call done with whether the write succeeded.
func (c *Cache) Decide(binding *workv1alpha2.ResourceBinding, decide func(Snapshot)) (done func(stored bool)) {
	key := keyOf(binding)
	var decided *version
	c.change(func() []string {
		decide(Snapshot{c})
		if decided = versionOf(binding); len(decided.reservations) == 0 {
			return nil
		}
		decided.generation = 0
		return c.edit(key, func(a *account) { a.held = append(a.held, decided) })
	})
	return func(stored bool) {
		if len(decided.reservations) == 0 {
			return
		}
		c.change(func() []string {
			return c.edit(key, func(a *account) {
				decided.uid, decided.generation = binding.UID, binding.Generation
				if !stored || a.stored.shows(decided) || slices.Contains(decided.gone, decided.uid) {
					a.held = slices.DeleteFunc(a.held, func(v *version) bool { return v == decided })
				}
			})
		})
	}
}

// Observe records a binding as it is stored.
func (c *Cache) Observe(binding *workv1alpha2.ResourceBinding) {
	stored := versionOf(binding)
	c.change(func() []string {
		return c.edit(keyOf(binding), func(a *account) { a.stored, a.held = stored, slices.DeleteFunc(a.held, stored.shows) })
	})
}

// Forget drops a binding that has been deleted.
func (c *Cache) Forget(binding *workv1alpha2.ResourceBinding) {
	c.change(func() []string {
		return c.edit(keyOf(binding), func(a *account) {
			a.stored = nil
			a.held = slices.DeleteFunc(a.held, func(v *version) bool {
				v.gone = append(v.gone, binding.UID)
				return v.generation > 0 && v.uid == binding.UID
			})
		})
	})
}

// edit changes an account, updates the members' reservations, and returns the members that may have more capacity.
func (c *Cache) edit(key types.NamespacedName, change func(*account)) (grown []string) {
	if c.bindings == nil {
		c.bindings = map[types.NamespacedName]*account{}
	}
	a := c.bindings[key]
	if a == nil {
		a = &account{}
		c.bindings[key] = a
	}
	before := a.reservations()
	change(a)
	after := a.reservations()
	for name := range before {
		if _, kept := after[name]; !kept && c.reserve(name, key, estimator.Reservation{}) {
			grown = append(grown, name)
		}
	}
	for name, reservation := range after {
		if c.reserve(name, key, reservation) {
			grown = append(grown, name)
		}
	}
	if a.stored == nil && len(a.held) == 0 {
		delete(c.bindings, key)
	}
	return grown
}

// reservations returns them by member. The result must not be changed.
func (a *account) reservations() map[string]estimator.Reservation {
	versions := a.held
	if a.stored != nil {
		versions = append([]*version{a.stored}, a.held...)
	}
	if len(versions) == 1 {
		return versions[0].reservations
	}
	largest := map[string]estimator.Reservation{}
	for _, v := range versions {
		for name, reservation := range v.reservations {
			largest[name] = estimator.Reservation{Workload: reservation.Workload, Pods: max(reservation.Pods, largest[name].Pods)}
		}
	}
	return largest
}

func keyOf(binding *workv1alpha2.ResourceBinding) types.NamespacedName {
	return types.NamespacedName{Namespace: binding.Namespace, Name: binding.Name}
}
