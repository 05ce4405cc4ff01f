package unjoin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/simulate"
)

// announceBatch lists the batch workloads that would lose their work.
func (u *unjoining) announceBatch(ctx context.Context) error {
	running, err := u.runningBatch(ctx)
	if err != nil {
		return u.continueIfForced(ctx, fmt.Errorf("finding the batch workloads that are running: %w", err), "Add --force to continue without waiting for them")
	}
	title := "Running batch workloads to wait for"
	if u.force {
		title = "Running batch workloads that --force does not wait for; unfinished work starts again where it is placed next"
	}
	u.list(title, running)
	return nil
}

// awaitBatch waits for the member's batch workloads to end, unless the unjoin is forced.
func (u *unjoining) awaitBatch(ctx context.Context) error {
	if u.force {
		return nil
	}
	var running []string
	err := wait.PollUntilContextTimeout(ctx, time.Second, u.wait, true, func(context.Context) (done bool, err error) {
		first := running == nil
		if running, err = u.runningBatch(ctx); first && len(running) > 0 {
			fmt.Fprintln(u.out, "Waiting for the running batch workloads to end.")
		}
		return len(running) == 0, err
	})
	if !wait.Interrupted(err) || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("after %s, %s is still running batch workloads, such as %s\n"+
		"It is still joined. Run this again with a longer --wait, add --force to start them again elsewhere, or keep the member with `navarch uncordon %[2]s`",
		u.wait, u.name, strings.Join(running[:min(3, len(running))], ", "))
}

// runningBatch lists the batch workloads that have started in the member and not ended: those that a drain would wait for.
func (u *unjoining) runningBatch(ctx context.Context) (objects []string, err error) {
	s, err := simulate.Start(ctx, u.hub, "")
	if err != nil {
		return nil, err
	}
	for _, binding := range s.World.Bindings {
		if !binding.DeletionTimestamp.IsZero() || !binding.Spec.TargetContains(u.name) && place.TaskOf(&binding.Spec, u.name) == nil {
			continue
		}
		ref, world := names.TemplateOf(binding.Spec.Resource), s.World
		rule, err := s.Rule(ctx, ref.GroupKind())
		if err != nil {
			return nil, err
		}
		world.Reflected = func(member string) []byte { return hub.LastStatus(ctx, s.Hub, ref, member) }
		if place.RunsIn(binding, rule, world, u.name) {
			objects = append(objects, printer.Plain(ref.String()))
		}
	}
	slices.Sort(objects)
	return objects, nil
}
