package drain

import (
	"context"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/bind"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/removal"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/volume"
	"github.com/navarch-io/navarch/pkg/internal/whatif"
)

// holdBack has the objects that must outlast a workload which cannot move stay with it.
func (d *drain) holdBack(s *whatif.Simulation, found map[client.ObjectKey]object, stored map[client.ObjectKey]*hub.Binding) {
	cluster := s.Cluster(d.member)
	keys := slices.SortedFunc(maps.Keys(found), func(a, b client.ObjectKey) int {
		return names.Compare(names.TemplateOf(stored[a].Spec.Resource), names.TemplateOf(stored[b].Spec.Resource))
	})
	stuck := slices.DeleteFunc(slices.Clone(keys), func(key client.ObjectKey) bool {
		_, _, evicted := bind.Expulsion(stored[key], cluster, s.World.Now)
		return found[key].State != stays || !evicted && render.IsTarget(&stored[key].Spec, d.member)
	})
	// What is held can hold others in turn.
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

// withData adds to an object that is leaving what becomes of its data.
func (d *drain) withData(ctx context.Context, s *whatif.Simulation, binding *hub.Binding, o object) (object, error) {
	ref := names.TemplateOf(binding.Spec.Resource)
	if o.State != moving && o.State != lost || !volume.Stores(ref.GroupKind()) && !volume.BoundIn(binding, d.member) {
		return o, nil
	}
	f, err := s.Claim(ctx, ref)
	if err != nil {
		return o, err
	}
	data := s.DataIn(ctx, f, d.member)
	o.Data, o.LastCopy = data.Note, o.LastCopy && !data.Kept
	return o, nil
}
