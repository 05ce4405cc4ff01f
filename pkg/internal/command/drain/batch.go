package drain

import (
	"context"
	"slices"

	"github.com/navarch-io/navarch/pkg/internal/bind"
	"github.com/navarch-io/navarch/pkg/internal/catalog"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/printer"
	"github.com/navarch-io/navarch/pkg/internal/server"
	"github.com/navarch-io/navarch/pkg/internal/whatif"
)

// RunningBatch lists the batch workloads that have started in a member and not ended: those that a drain would wait for.
func RunningBatch(ctx context.Context, api *server.Server, member string) (objects []string, err error) {
	kinds, err := catalog.New(api.Typed.DiscoveryClient).Refresh(ctx, 0)
	if err != nil {
		return nil, err
	}
	s, err := whatif.New(ctx, whatif.NewHub(api), kinds, "")
	if err != nil {
		return nil, err
	}
	for _, binding := range s.World.Bindings {
		if !binding.DeletionTimestamp.IsZero() || !binding.Spec.TargetContains(member) && bind.TaskOf(&binding.Spec, member) == nil {
			continue
		}
		ref, world := names.TemplateOf(binding.Spec.Resource), s.World
		rule, err := s.Rule(ctx, ref.GroupKind())
		if err != nil {
			return nil, err
		}
		world.Reflected = func(member string) []byte { return hub.LastStatus(ctx, s.Hub, ref, member) }
		if bind.RunsIn(binding, rule, world, member) {
			objects = append(objects, printer.Plain(ref.String()))
		}
	}
	slices.Sort(objects)
	return objects, nil
}
