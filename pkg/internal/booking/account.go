package booking

import (
	"slices"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/internal/fit"
)

// account is one binding. The watch lags behind decisions, so each member is booked the largest share of any version.
type account struct {
	// stored is what the watch showed last, and held are the decisions that it has not shown yet.
	stored *version
	held   []*version
}

type version struct {
	uid types.UID
	// generation is 0 while a decision is being written.
	generation int64
	promises   map[string]fit.Promise
	// gone has the bindings of this name that were deleted meanwhile.
	gone []types.UID
}

func versionOf(binding *workv1alpha2.ResourceBinding) *version {
	v := &version{uid: binding.UID, generation: binding.Generation}
	var w *fit.Workload
	for _, share := range binding.Spec.Clusters {
		if share.Replicas <= 0 && len(binding.Spec.Components) == 0 || !binding.DeletionTimestamp.IsZero() {
			continue
		}
		if w == nil {
			w, v.promises = fit.Parse(binding, nil), make(map[string]fit.Promise, len(binding.Spec.Clusters))
		}
		v.promises[share.Name] = fit.Promise{Workload: w, Pods: w.Pods(share.Replicas)}
	}
	return v
}

// shows reports whether a stored version has caught up with a decision.
func (v *version) shows(decided *version) bool {
	return v != nil && decided.generation > 0 && v.uid == decided.uid && v.generation >= decided.generation
}

// Decide runs one decision at a time. decide sets the binding's clusters, which are booked when it returns, and must not block.
// Call done with whether the binding is now stored as decided, once it has the UID and generation that the hub gave it.
func (b *Book) Decide(binding *workv1alpha2.ResourceBinding, decide func(Rooms)) (done func(stored bool)) {
	key := keyOf(binding)
	var decided *version
	b.change(func() []string {
		decide(Rooms{b})
		if decided = versionOf(binding); len(decided.promises) == 0 {
			return nil
		}
		decided.generation = 0
		return b.edit(key, func(a *account) { a.held = append(a.held, decided) })
	})
	return func(stored bool) {
		if len(decided.promises) == 0 {
			return
		}
		b.change(func() []string {
			return b.edit(key, func(a *account) {
				decided.uid, decided.generation = binding.UID, binding.Generation
				if !stored || a.stored.shows(decided) || slices.Contains(decided.gone, decided.uid) {
					a.held = slices.DeleteFunc(a.held, func(v *version) bool { return v == decided })
				}
			})
		})
	}
}

// Observe takes a binding as it is stored.
func (b *Book) Observe(binding *workv1alpha2.ResourceBinding) {
	stored := versionOf(binding)
	b.change(func() []string {
		return b.edit(keyOf(binding), func(a *account) { a.stored, a.held = stored, slices.DeleteFunc(a.held, stored.shows) })
	})
}

// Forget takes a binding that has been deleted.
func (b *Book) Forget(binding *workv1alpha2.ResourceBinding) {
	b.change(func() []string {
		return b.edit(keyOf(binding), func(a *account) {
			a.stored = nil
			a.held = slices.DeleteFunc(a.held, func(v *version) bool {
				v.gone = append(v.gone, binding.UID)
				return v.generation > 0 && v.uid == binding.UID
			})
		})
	})
}

// edit changes an account, brings the members' promises into line, and returns those that may have more room.
func (b *Book) edit(key types.NamespacedName, change func(*account)) (grown []string) {
	if b.bindings == nil {
		b.bindings = map[types.NamespacedName]*account{}
	}
	a := b.bindings[key]
	if a == nil {
		a = &account{}
		b.bindings[key] = a
	}
	before := a.promises()
	change(a)
	after := a.promises()
	for name := range before {
		if _, kept := after[name]; !kept && b.promise(name, key, fit.Promise{}) {
			grown = append(grown, name)
		}
	}
	for name, promise := range after {
		if b.promise(name, key, promise) {
			grown = append(grown, name)
		}
	}
	if a.stored == nil && len(a.held) == 0 {
		delete(b.bindings, key)
	}
	return grown
}

// promises must not be changed.
func (a *account) promises() map[string]fit.Promise {
	versions := a.held
	if a.stored != nil {
		versions = append([]*version{a.stored}, a.held...)
	}
	if len(versions) == 1 {
		return versions[0].promises
	}
	largest := map[string]fit.Promise{}
	for _, v := range versions {
		for name, promise := range v.promises {
			largest[name] = fit.Promise{Workload: promise.Workload, Pods: max(promise.Pods, largest[name].Pods)}
		}
	}
	return largest
}

func keyOf(binding *workv1alpha2.ResourceBinding) types.NamespacedName {
	return types.NamespacedName{Namespace: binding.Namespace, Name: binding.Name}
}
