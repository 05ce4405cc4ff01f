package reflect

import (
	"context"
	"errors"
	"slices"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/member"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/rulebook"
	"github.com/navarch-io/navarch/pkg/internal/volume"
)

// errNoWorkload says that the member does not have the workload just now, which does not show that its claims have gone.
var errNoWorkload = errors.New("the member does not have it")

// onClaim queues the Works that may use a claim which has come, gone or been bound.
func (r *reflector) onClaim(change mirror.Change) {
	if change.Old != nil && change.New != nil && len(change.Old.OwnerReferences) == len(change.New.OwnerReferences) &&
		volume.Bound(change.Old.Unpack()) == volume.Bound(change.New.Unpack()) {
		return
	}
	r.queue.EnqueueEvent(change.Initial, r.claimants.Keys(func(namespace string) bool { return namespace == change.Object().Namespace })...)
}

// setVolumes says whether a Work's workload has bound claims. While that is not known, the Work keeps what it says.
func (r *reflector) setVolumes(ctx context.Context, work *workv1alpha1.Work) (unread bool) {
	switch condition, err := r.boundClaims(ctx, work); {
	case err != nil:
		return rulebook.IsTransient(err)
	case condition == nil:
		meta.RemoveStatusCondition(&work.Status.Conditions, v1alpha1.ConditionVolumesBound)
	default:
		meta.SetStatusCondition(&work.Status.Conditions, *condition)
	}
	return false
}

func (r *reflector) boundClaims(ctx context.Context, work *workv1alpha1.Work) (*metav1.Condition, error) {
	nodes := member.NodesOf(work)
	if _, bound := names.BindingOf(work); !bound || len(nodes) != 1 || !volume.MayUse(nodes[0].Ref, work.Spec.Workload.Manifests[0].Raw) {
		return nil, nil
	}
	ref, gvk := nodes[0].Ref, nodes[0].Ref.GroupKind().WithVersion(nodes[0].Version)
	r.claimants.Set(work.Name, ref.Namespace)
	kind, err := r.Kind(ctx, gvk)
	if err != nil {
		return nil, err
	}
	live, err := kind.Get(ctx, ref.Namespace, ref.Name)
	if live == nil {
		return nil, errors.Join(err, errNoWorkload)
	}
	rule, err := r.Rules.For(ctx, gvk)
	if err != nil {
		return nil, err
	}
	use, err := volume.UseOf(live.Unpack(), rule)
	if err != nil {
		return nil, err
	}
	_, claims, err := r.ListClaims(ctx, ref.Namespace)
	if apierrors.IsForbidden(err) && use.Declared() {
		return volume.Unreadable(), nil
	}
	var own, mounted []string
	for _, claim := range claims {
		switch owns, mounts := use.Own(claim), slices.Contains(use.Mounted, claim.Name); {
		case !owns && !mounts || !volume.Bound(claim.Unpack()):
		case owns:
			own = append(own, claim.Name)
		default:
			mounted = append(mounted, claim.Name)
		}
	}
	return volume.WorkCondition(own, mounted), err
}
