package pause

import (
	"context"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/removal"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/volume"
)

// listBraked adds to a preview the removals that the brake holds in its member.
func (r *resuming) listBraked(ctx context.Context, p *preview, cluster *clusterv1alpha1.Cluster) error {
	var works workv1alpha1.WorkList
	if err := r.hub.List(ctx, &works, client.InNamespace(names.ExecutionNamespace(p.Member))); err != nil {
		return err
	}
	bindings, err := hub.ListBindings(ctx, r.hub)
	if err != nil {
		return err
	}
	copies := removal.CopiesOf(hub.Pointers(works.Items), bindings)
	// The time of the newest edit comes from the hub, so that this machine's clock releases no later one.
	for key, at := range removal.Pending(p.Member, copies, time.Time{}) {
		if !at.IsZero() && !at.After(removal.Released(cluster)) {
			continue
		}
		binding := copies[key].Binding
		change := v1alpha1.HeldChange{Action: "delete", Object: names.TemplateOf(binding.Spec.Resource).String()}
		if volume.Stores(names.TemplateOf(binding.Spec.Resource).GroupKind()) {
			change.Action, change.Detail = "keep", "unless it is unbound or Disposable"
		} else if !removal.Elsewhere(binding, p.Member) {
			change.Detail = "last copy"
		}
		p.Braked = append(p.Braked, change)
		if at.After(p.lastEdit) {
			p.lastEdit = at
		}
	}
	slices.SortFunc(p.Braked, func(a, b v1alpha1.HeldChange) int { return strings.Compare(a.Object, b.Object) })
	return nil
}

// releaseBrake lets go of the removals that were listed, and of none that a later edit has added.
func (r *resuming) releaseBrake(ctx context.Context, p preview) error {
	if p.lastEdit.IsZero() {
		return nil
	}
	cluster := &clusterv1alpha1.Cluster{}
	cluster.Name = p.Member
	patch := client.MergeFrom(cluster.DeepCopy())
	render.Annotate(cluster, v1alpha1.ReleaseBrakeAnnotation, p.lastEdit.UTC().Format(time.RFC3339Nano))
	return client.IgnoreNotFound(r.hub.Patch(ctx, cluster, patch))
}
