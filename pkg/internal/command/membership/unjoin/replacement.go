package unjoin

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/simulate"
)

// Replacement is the first step of an unjoin. It moves what other members take over, while the old copies still run.
type Replacement struct {
	api    *server.Server
	kinds  *discovery.Snapshot
	member string
	// Objects are those that it waits for.
	Objects []string
}

// PlanReplacement finds out what other members would take over from one, and changes nothing.
func PlanReplacement(ctx context.Context, api *server.Server, member string) (*Replacement, error) {
	kinds, err := discovery.New(api.Typed.DiscoveryClient).Refresh(ctx, 0)
	if err != nil {
		return nil, err
	}
	cluster, _, err := command.EditTaints(ctx, api, member, true, taintForUnjoin)
	if err != nil {
		return nil, err
	}
	r, supposed := &Replacement{api: api, kinds: kinds, member: member}, simulate.NewHub(api)
	if err := supposed.PutTyped(cluster); err != nil {
		return nil, err
	}
	r.Objects, err = r.unreplaced(ctx, supposed)
	return r, err
}

func taintForUnjoin(taints []corev1.Taint) ([]corev1.Taint, error) {
	if slices.ContainsFunc(taints, scheduler.Forces) {
		return taints, nil
	}
	taint := corev1.Taint{Key: v1alpha1.DrainTaint, Value: v1alpha1.DrainUnjoin, Effect: corev1.TaintEffectNoExecute}
	return command.WithTaint(taints, taint), nil
}

// Run starts the replacements, and waits until they are healthy.
func (r *Replacement) Run(ctx context.Context, timeout time.Duration, progress io.Writer) error {
	if len(r.Objects) == 0 {
		return nil
	}
	if _, _, err := command.EditTaints(ctx, r.api, r.member, false, taintForUnjoin); err != nil {
		return err
	}
	fmt.Fprintf(progress, "Waiting for other members to take over %s.\n", printer.Objects(len(r.Objects)))
	left := r.Objects
	err := wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, timeout, true, func(context.Context) (done bool, err error) {
		now, err := r.unreplaced(ctx, simulate.NewHub(r.api))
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
func (r *Replacement) unreplaced(ctx context.Context, h *simulate.Hub) (left []string, err error) {
	s, err := simulate.New(ctx, h, r.kinds, "")
	if err != nil {
		return nil, err
	}
	// The list is cloned because Place replaces its entries.
	for _, binding := range slices.Clone(s.World.Bindings) {
		if !binding.DeletionTimestamp.IsZero() || !place.Serves(binding, r.member) {
			continue
		}
		ref := names.TemplateOf(binding.Spec.Resource)
		if binding.Spec.TargetContains(r.member) {
			f, err := s.Claim(ctx, ref)
			if err != nil {
				return nil, err
			}
			s.Place(ctx, f)
			if f.Binding != nil && f.Binding.Name == binding.Name {
				binding = f.Binding
			}
		}
		if task := place.TaskOf(&binding.Spec, r.member); task != nil && !place.Suppressed(*task) && !names.PurgesFirst(*task) {
			left = append(left, printer.Plain(ref.String()))
		}
	}
	slices.Sort(left)
	return left, nil
}

// planReplacement lists what other members take over before the member is emptied. It returns nil if there is nothing to wait for.
func (u *unjoining) planReplacement(ctx context.Context, cluster *clusterv1alpha1.Cluster) (*Replacement, error) {
	if err := u.announceBatch(ctx); err != nil {
		return nil, err
	}
	if u.keep || !cluster.DeletionTimestamp.IsZero() || u.force && u.wait <= 0 {
		return nil, nil
	}
	replacement, err := PlanReplacement(ctx, u.hub, u.name)
	if err != nil {
		return nil, u.continueIfForced(ctx, fmt.Errorf("finding out what other members would take over: %w", err), "Add --force to continue without replacements")
	}
	u.list("To be started in other members first", replacement.Objects)
	return replacement, nil
}

// replace waits until the member runs nothing that would be lost with it.
func (u *unjoining) replace(ctx context.Context, replacement *Replacement) error {
	if replacement != nil {
		err := u.continueIfForced(ctx, replacement.Run(ctx, u.wait, u.out), fmt.Sprintf(
			"%s is still joined, and the move continues if navarch-manager is running. Run this again to wait longer, add --force to remove the old copies anyway, "+
				"or stop with `navarch uncordon %[1]s`", u.name))
		if err != nil {
			return err
		}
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
