package simulate

import (
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/removal"
)

// addBrake warns of each member in which the brake would hold the plan's removals, or holds some of its objects already.
func (p *Plan) addBrake(s *Simulation, results map[names.Ref]*Result) {
	for _, cluster := range s.World.Clusters {
		ref := names.NewRef(clusterKind, "", cluster.Name)
		// The manager's flags cannot be read from here.
		brake := removal.DefaultBrake
		if held := brake.Holds(p.pendingIn(s, cluster, results), cluster, s.World.Now); len(held) > 0 {
			p.warn(ref, "the brake would hold the removal of %d objects for %s, or until `navarch resume %s`, because that is more than %d at once (the manager's default settings)",
				len(held), brake.Period, cluster.Name, brake.Threshold)
		}
		var held int
		for _, f := range results {
			if f.Binding != nil && removal.HeldIn(f.Binding, cluster.Name) != "" {
				held++
			}
		}
		if held > 0 {
			p.warn(ref, "the brake already holds the removal of %d of these objects, and this does not undo that: `navarch resume %s` lets them go", held, cluster.Name)
		}
	}
}

// pendingIn lists the plan's removals from a member that count for the brake.
func (p *Plan) pendingIn(s *Simulation, cluster *clusterv1alpha1.Cluster, results map[names.Ref]*Result) map[names.Ref]time.Time {
	copies := removal.Copies{}
	for _, change := range p.Changes {
		f := results[change.Ref]
		if change.Member != cluster.Name || f.Stored == nil || f.Binding == nil || !slices.Contains([]Action{Remove, MoveOut, Keep}, change.Action) {
			continue
		}
		// This is the binding as the manager first writes it. Its dependencies have not followed yet.
		binding := f.Binding.DeepCopy()
		binding.Spec.RequiredBy = f.Stored.Spec.RequiredBy
		removal.Drop(f.Stored, binding, removal.Edited(f.Stored, binding, f.Outcome, s.World.Clusters), s.World.Now)
		copies[client.ObjectKeyFromObject(binding)] = removal.Copy{Binding: binding, Work: &workv1alpha1.Work{}}
	}
	// A workload that stays may have let go of its dependencies.
	for _, f := range results {
		if f.Binding != nil && f.Binding.Spec.TargetContains(cluster.Name) {
			copies[client.ObjectKeyFromObject(f.Binding)] = removal.Copy{Binding: f.Binding, Work: &workv1alpha1.Work{}}
		}
	}
	return removal.Pending(cluster, nil, copies, s.World.Now)
}
