package deliver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/member"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/order"
	"github.com/navarch-io/navarch/pkg/internal/ownership"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/volume"
)

// reportKept is the whole of delivery for a kept claim or volume. It writes nothing, so one that is deleted in the member is not made again.
func (d deliverer) reportKept(ctx context.Context, work *workv1alpha1.Work) error {
	outcome := member.Outcome{
		UID: work.UID, Generation: work.Generation, Waits: true, Reason: volume.ReasonNothingKept, Message: "the member has no data in it",
	}
	for _, node := range member.NodesOf(work) {
		kind, err := d.Kind(ctx, node.Ref.GroupKind().WithVersion(node.Version))
		var live *mirror.Object
		if err == nil {
			live, err = kind.Fetch(ctx, node.Ref.Namespace, node.Ref.Name)
		}
		if d.inconclusive(ctx, err) {
			return requeue(time.Second)
		} else if err != nil {
			return err
		}
		if live != nil && live.DeletionTimestamp.IsZero() && ownership.Owner(live, work, d.Hub.Hub) == ownership.Ours && volume.Bound(live.Unpack()) {
			outcome.Reason, outcome.Message = volume.ReasonKept, volume.KeptMessage
		}
	}
	d.drifts.forget(work.Name)
	d.lag.Stop(work.Name, d.Clock.Now())
	d.Outcomes.Set(work.Name, outcome)
	return nil
}

// settleOwnClaims deals with the claims that the member made for a workload which is moving away. It returns nil once the workload may be deleted.
func (d deliverer) settleOwnClaims(ctx context.Context, kind *mirror.Kind, live *mirror.Object, disposable bool) error {
	workload := live.Unpack()
	// What it mounts is no concern here, so neither is a rule that fails to say so.
	rule, _ := d.Rules.For(ctx, workload.GroupVersionKind())
	use, _ := volume.UseOf(workload, rule)
	claimKind, claims, err := d.ListClaims(ctx, live.Namespace)
	if err != nil {
		if apierrors.IsForbidden(err) && (disposable || !volume.DeletesOwn(workload)) {
			return nil
		}
		return fmt.Errorf("looking for its claims: %w", err)
	}
	claims = slices.DeleteFunc(claims, func(claim *mirror.Object) bool {
		return !use.Own(claim) || claim.Labels[names.ManagedLabel] == "true" && disposable || !claim.DeletionTimestamp.IsZero()
	})
	if disposable {
		for _, claim := range claims {
			deleted := claimKind.Client(claim.Namespace).Delete(ctx, claim.Name, *metav1.NewPreconditionDeleteOptions(string(claim.UID)))
			err = errors.Join(err, client.IgnoreNotFound(d.count("delete", deleted)))
		}
		return err
	}

	var changed bool
	if volume.DeletesOwn(workload) {
		// Its controller would otherwise make it the claims' owner again.
		changed, err = d.edit(ctx, kind, live, func(workload *unstructured.Unstructured) {
			_ = unstructured.SetNestedField(workload.Object, "Retain", "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
		})
	}
	for _, claim := range claims {
		owned := func(owner metav1.OwnerReference) bool { return owner.UID == live.UID }
		_, editErr := d.edit(ctx, claimKind, claim, func(claim *unstructured.Unstructured) {
			if owners := claim.GetOwnerReferences(); slices.ContainsFunc(owners, owned) {
				claim.SetOwnerReferences(slices.DeleteFunc(owners, owned))
				changed = true
			}
			names.Annotate(claim, v1alpha1.KeptForAnnotation, order.Format(live.Ref))
		})
		err = errors.Join(err, client.IgnoreNotFound(editErr))
	}
	if err == nil && changed {
		// A later look shows whether a controller has undone that.
		return &awaiting{reason: reasonDeleteWaiting, message: "waiting until it is no longer the owner of its claims, which would be deleted with it"}
	}
	return err
}

// edit patches the version of an object that was read, if change alters it.
func (d deliverer) edit(ctx context.Context, kind *mirror.Kind, live *mirror.Object, change func(*unstructured.Unstructured)) (changed bool, err error) {
	before, after := live.Unpack(), live.Unpack()
	if change(after); render.Same(before.Object, after.Object) {
		return false, nil
	}
	patch, err := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}).Data(after)
	if err != nil {
		return false, err
	}
	_, err = kind.Client(live.Namespace).Patch(ctx, live.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: names.FieldManager})
	return err == nil, d.count("release", err)
}
