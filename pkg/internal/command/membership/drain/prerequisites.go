package drain

import (
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/removal"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/simulate"
)

// keepPrerequisites marks as staying the objects that a workload which cannot move may need.
func (d *drain) keepPrerequisites(s *simulate.Simulation, found map[client.ObjectKey]object, stored map[client.ObjectKey]*hub.Binding) {
	cluster := s.Cluster(d.member)
	keys := slices.SortedFunc(maps.Keys(found), func(a, b client.ObjectKey) int {
		return names.Compare(names.TemplateOf(stored[a].Spec.Resource), names.TemplateOf(stored[b].Spec.Resource))
	})
	stuck := slices.DeleteFunc(slices.Clone(keys), func(key client.ObjectKey) bool {
		_, _, evicted := place.EvictingTaint(stored[key], cluster, s.World.Now)
		return found[key].State != stays || !evicted && names.IsTarget(&stored[key].Spec, d.member)
	})
	// An object that stays can make other objects stay too.
	for ; len(stuck) > 0; stuck = stuck[1:] {
		holder := stored[stuck[0]]
		for _, key := range keys {
			if state := found[key].State; (state == moving || state == lost) && removal.Outlasts(stored[key], holder, cluster) {
				found[key] = object{State: stays, Why: names.TemplateOf(holder.Spec.Resource).String() + " cannot move, and may need this object"}
				stuck = append(stuck, key)
			}
		}
	}
}
