package unjoin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/simulate"
)

func taintForUnjoin(taints []corev1.Taint) ([]corev1.Taint, error) {
	if slices.ContainsFunc(taints, scheduler.Forces) {
		return taints, nil
	}
	taint := corev1.Taint{Key: v1alpha1.DrainTaint, Value: v1alpha1.DrainUnjoin, Effect: corev1.TaintEffectNoExecute}
	return command.WithTaint(taints, taint), nil
}

// awaitReplacements starts the replacements of these objects while the old copies still run, and waits until they are healthy.
func (u *unjoining) awaitReplacements(ctx context.Context, left []string) error {
	if len(left) == 0 {
		return nil
	}
	if _, _, err := command.EditTaints(ctx, u.hub, u.name, false, taintForUnjoin); err != nil {
		return err
	}
	fmt.Fprintf(u.out, "Waiting for other members to take over %s.\n", printer.Objects(len(left)))
	err := wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, u.wait, true, func(context.Context) (done bool, err error) {
		now, err := u.unreplaced(ctx)
		if err == nil {
			left = now
		}
		return len(left) == 0, err
	})
	if !wait.Interrupted(err) {
		return err
	}
	return fmt.Errorf("no healthy replacement yet for %s, such as %s", printer.Objects(len(left)), strings.Join(left[:min(3, len(left))], ", "))
}

// unreplaced lists the member's working copies that are to be replaced, and have not been yet.
func (u *unjoining) unreplaced(ctx context.Context, supposed ...client.Object) (left []string, err error) {
	s, err := simulate.Start(ctx, u.hub, "", supposed...)
	if err != nil {
		return nil, err
	}
	// The list is cloned because Place replaces its entries.
	for _, binding := range slices.Clone(s.World.Bindings) {
		if !binding.DeletionTimestamp.IsZero() || !place.Serves(binding, u.name) {
			continue
		}
		ref := names.TemplateOf(binding.Spec.Resource)
		if binding.Spec.TargetContains(u.name) {
			f, err := s.Claim(ctx, ref)
			if err != nil {
				return nil, err
			}
			s.Place(ctx, f)
			if f.Binding != nil && f.Binding.Name == binding.Name {
				binding = f.Binding
			}
		}
		if task := place.TaskOf(&binding.Spec, u.name); task != nil && !place.Suppressed(*task) && !names.PurgesFirst(*task) {
			left = append(left, printer.Plain(ref.String()))
		}
	}
	slices.Sort(left)
	return left, nil
}

// planReplacement lists what other members take over before the member is emptied. It changes nothing.
func (u *unjoining) planReplacement(ctx context.Context, cluster *clusterv1alpha1.Cluster) (replaced []string, err error) {
	if err := u.announceBatch(ctx); err != nil {
		return nil, err
	}
	if u.keep || !cluster.DeletionTimestamp.IsZero() || u.force && u.wait <= 0 {
		return nil, nil
	}
	tainted, _, err := command.EditTaints(ctx, u.hub, u.name, true, taintForUnjoin)
	if err == nil {
		replaced, err = u.unreplaced(ctx, tainted)
	}
	if err != nil {
		return nil, u.continueIfForced(ctx, fmt.Errorf("finding out what other members would take over: %w", err), "Add --force to continue without replacements")
	}
	u.list("To be started in other members first", replaced)
	return replaced, nil
}

// replace waits until the member runs nothing that would be lost with it.
func (u *unjoining) replace(ctx context.Context, replaced []string) error {
	err := u.continueIfForced(ctx, u.awaitReplacements(ctx, replaced), fmt.Sprintf(
		"%s is still joined, and the move continues if navarch-manager is running. Run this again to wait longer, add --force to remove the old copies anyway, "+
			"or stop with `navarch uncordon %[1]s`", u.name))
	if err != nil {
		return err
	}
	return u.awaitBatch(ctx)
}

// continueIfForced returns an error with its remedy. With --force it prints the error and returns nil.
func (u *unjoining) continueIfForced(ctx context.Context, err error, remedy string) error {
	if err == nil {
		return nil
	}
	if !u.force || ctx.Err() != nil {
		return fmt.Errorf("%w\n%s", err, remedy)
	}
	fmt.Fprintf(u.out, "Continuing because of --force: %v\n", err)
	return nil
}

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
