// Package removal decides when a copy may leave a member while its template still exists. It may not while the brake
// holds it, nor before the workloads that may need it have left.
package removal

import (
	"slices"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
)

// Binding is a ResourceBinding or, with no namespace, a ClusterResourceBinding.
type Binding = workv1alpha2.ResourceBinding

// Copy is an object in one member.
type Copy struct {
	Binding *Binding
	Work    *workv1alpha1.Work
}

// Copies are those of one member, by binding.
type Copies map[types.NamespacedName]Copy

// CopiesOf pairs a member's Works with their bindings. It leaves out those whose binding is gone or going.
func CopiesOf(works []*workv1alpha1.Work, bindings []*Binding) Copies {
	byBinding := make(map[types.NamespacedName]*workv1alpha1.Work, len(works))
	for _, work := range works {
		if key, bound := names.BindingOf(work); bound && (byBinding[key] == nil || work.DeletionTimestamp.IsZero()) {
			byBinding[key] = work
		}
	}
	copies := make(Copies, len(works))
	for _, binding := range bindings {
		key := types.NamespacedName{Namespace: binding.Namespace, Name: binding.Name}
		if work := byBinding[key]; work != nil && binding.DeletionTimestamp.IsZero() {
			copies[key] = Copy{Binding: binding, Work: work}
		}
	}
	return copies
}

// Elsewhere reports whether a binding places its object in another member too, so that this member's copy is not the last.
func Elsewhere(binding *Binding, member string) bool {
	return slices.ContainsFunc(names.Targets(&binding.Spec), func(share workv1alpha2.TargetCluster) bool { return share.Name != member })
}

// ByBinding reports whether a copy in a leaving member has yet to be removed by its binding. A kept claim never is,
// and nor is an object that someone has required there by hand.
func ByBinding(c Copy, member string) bool {
	return c.Work.DeletionTimestamp.IsZero() && !volume.Kept(c.Work) && !slices.ContainsFunc(c.Binding.Spec.RequiredBy, func(entry workv1alpha2.BindingSnapshot) bool {
		return !dependency.Serves(c.Binding, entry) && names.RequiresIn(entry, member)
	})
}
