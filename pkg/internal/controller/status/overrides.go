package status

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/aggregate"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/override"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/rollout"
)

func (c *Controller) watchOverrides(ctx context.Context, queue *loop.Loop[client.ObjectKey]) error {
	return c.Hub.Overrides.WatchAffected(ctx, func(binding client.ObjectKey) { queue.Enqueue(binding) })
}

// outdated finds the members whose Work lacks the present overrides. It reads the policies itself,
// so that it is right while the works controller is behind, and after a restart.
func (c *Controller) outdated(ctx context.Context, binding *hub.Binding, fleet aggregate.Fleet) (map[string]bool, error) {
	ref := names.TemplateOf(binding.Spec.Resource)
	policies, err := hub.OverridesFor(ctx, c.Hub.Cache, ref.Namespace, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, err
	}
	if len(policies) > 0 {
		// One that cannot be read is queued once it can.
		_, template, _ := c.Templates.Get(ctx, ref)
		if template == nil {
			return nil, nil
		}
		policies = override.Select(ref, template.Labels, policies)
	}
	outdated := map[string]bool{}
	for member, work := range fleet.Works {
		if rollout.HeldBack(work) {
			continue
		}
		if rules, err := render.OverridesIn(policies, member, fleet.Clusters[member]); err != nil || !render.CarriesOverrides(work, rules) {
			outdated[member] = true
		}
	}
	return outdated, nil
}
