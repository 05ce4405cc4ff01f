package workstatus

import (
	"context"
	"errors"
	"slices"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
)

// setDeliveryConditions sets Dispatching. It sets Applied and Drifted only if the outcome is of the Work's current generation.
func setDeliveryConditions(work *workv1alpha1.Work, outcome member.Outcome) {
	dispatching := metav1.Condition{Type: workv1alpha1.WorkDispatching, Status: metav1.ConditionTrue, Reason: "Dispatching", Message: "changes go to the member"}
	if ptr.Deref(work.Spec.SuspendDispatching, false) {
		dispatching.Status, dispatching.Reason, dispatching.Message = metav1.ConditionFalse, names.ReasonSuspendDispatching, "changes are held back from the member"
	}
	meta.SetStatusCondition(&work.Status.Conditions, dispatching)
	if !outcome.Of(work) {
		return
	}
	setOrRemove(work, v1alpha1.ConditionDrifted, outcome.Drifted)
	applied := metav1.Condition{
		Type: workv1alpha1.WorkApplied, Status: metav1.ConditionFalse, Reason: outcome.Reason, Message: outcome.Message, ObservedGeneration: work.Generation,
	}
	if outcome.Applied {
		applied.Status = metav1.ConditionTrue
		// The reason that shows a re-creation stays until the Work changes.
		if old := meta.FindStatusCondition(work.Status.Conditions, applied.Type); old != nil && old.ObservedGeneration == work.Generation && old.Reason == names.ReasonReCreateSuccessful {
			return
		}
	}
	meta.SetStatusCondition(&work.Status.Conditions, applied)
}

// setTaintsTolerated leaves the condition as it is until the member's Pods have been checked.
func (c *controller) setTaintsTolerated(work *workv1alpha1.Work) {
	switch advice, known := c.member.Pending.Get(work.Name); {
	case advice != "":
		meta.SetStatusCondition(&work.Status.Conditions, metav1.Condition{
			Type: v1alpha1.ConditionTaintsTolerated, Status: metav1.ConditionFalse, Reason: "UntoleratedTaint", Message: advice,
		})
	case known:
		meta.RemoveStatusCondition(&work.Status.Conditions, v1alpha1.ConditionTaintsTolerated)
	}
}

// onClaim enqueues the Works that may use a claim that has been created, deleted or bound, or whose owners have changed.
func (c *controller) onClaim(change dynamiccache.Change) {
	if change.Old != nil && change.New != nil && len(change.Old.OwnerReferences) == len(change.New.OwnerReferences) &&
		volume.Bound(change.Old.Unpack()) == volume.Bound(change.New.Unpack()) {
		return
	}
	c.queue.EnqueueEvent(change.Initial, c.claimUsers.Keys(func(namespace string) bool { return namespace == change.Object().Namespace })...)
}

// setVolumesBound leaves the condition as it is while the answer is unknown. It reports whether that is because a cache is still syncing.
func (c *controller) setVolumesBound(ctx context.Context, work *workv1alpha1.Work) (syncing bool) {
	nodes := member.NodesOf(work)
	if _, bound := names.BindingOf(work); !bound || len(nodes) != 1 || !volume.MayUse(nodes[0].Ref, work.Spec.Workload.Manifests[0].Raw) {
		setOrRemove(work, v1alpha1.ConditionVolumesBound, nil)
		return false
	}
	ref := nodes[0].Ref
	c.claimUsers.Set(work.Name, ref.Namespace)
	var live *dynamiccache.Object
	kind, err := c.member.Kind(ctx, nodes[0].GroupVersionKind())
	if err == nil {
		live, err = kind.Get(ctx, ref.Namespace, ref.Name)
	}
	// A missing workload does not show that its claims are gone.
	if live == nil {
		return errors.Is(err, dynamiccache.ErrNotSynced)
	}
	condition, err := c.volumesBound(ctx, kind, live)
	if err == nil {
		setOrRemove(work, v1alpha1.ConditionVolumesBound, condition)
	}
	return registry.IsTransient(err)
}

func (c *controller) volumesBound(ctx context.Context, kind *dynamiccache.Kind, workload *dynamiccache.Object) (*metav1.Condition, error) {
	rule, err := c.member.Rules.For(ctx, kind.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	use, err := volume.UseOf(workload.Unpack(), rule)
	if err != nil {
		return nil, err
	}
	_, claims, err := c.member.ListClaims(ctx, workload.Namespace)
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

func setOrRemove(work *workv1alpha1.Work, conditionType string, condition *metav1.Condition) {
	if condition == nil {
		meta.RemoveStatusCondition(&work.Status.Conditions, conditionType)
	} else {
		meta.SetStatusCondition(&work.Status.Conditions, *condition)
	}
}
