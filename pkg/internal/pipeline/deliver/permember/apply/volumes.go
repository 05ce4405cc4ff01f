package apply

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
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
)

// recordKept stores the outcome of a Work whose claim or volume stays only for its data.
// It writes nothing to the member, so an object that is deleted there is not created again.
func (c *controller) recordKept(ctx context.Context, work *workv1alpha1.Work) (reconcile.Result, error) {
	m := c.member
	outcome := member.Outcome{
		UID: work.UID, Generation: work.Generation, Waits: true, Reason: volume.ReasonNothingKept, Message: "the member has no data in it",
	}
	for _, node := range member.NodesOf(work) {
		kind, err := m.Kind(ctx, node.GroupVersionKind())
		var live *dynamiccache.Object
		if err == nil {
			live, err = kind.Fetch(ctx, node.Ref.Namespace, node.Ref.Name)
		}
		if inconclusive(ctx, m, err) {
			return loop.RequeueAfter(time.Second), nil
		} else if err != nil {
			return reconcile.Result{}, err
		}
		if live != nil && live.DeletionTimestamp.IsZero() && owns(m, work, live) && volume.Bound(live.Unpack()) {
			outcome.Reason, outcome.Message = volume.ReasonKept, volume.KeptMessage
		}
	}
	c.drifts.forget(work.Name)
	c.lag.Stop(work.Name, m.Clock.Now())
	m.Outcomes.Set(work.Name, outcome)
	return reconcile.Result{}, nil
}

// keepOrDeleteClaims handles the claims that the member created for a workload that is moving away.
// It deletes them if they are disposable. Otherwise it makes sure that they outlive the workload.
func (r *remover) keepOrDeleteClaims(ctx context.Context, kind *dynamiccache.Kind, live *dynamiccache.Object, disposable bool) (*blocked, error) {
	workload := live.Unpack()
	// The errors concern only the claims that the workload mounts, which do not matter here.
	rule, _ := r.member.Rules.For(ctx, workload.GroupVersionKind())
	use, _ := volume.UseOf(workload, rule)
	claimKind, claims, err := r.member.ListClaims(ctx, live.Namespace)
	if err != nil {
		if apierrors.IsForbidden(err) && (disposable || !volume.DeletesOwn(workload)) {
			return nil, nil
		}
		return nil, fmt.Errorf("looking for its claims: %w", err)
	}
	claims = slices.DeleteFunc(claims, func(claim *dynamiccache.Object) bool {
		return !use.Own(claim) || claim.Labels[names.ManagedLabel] == "true" && disposable || !claim.DeletionTimestamp.IsZero()
	})
	if disposable {
		for _, claim := range claims {
			deleteErr := claimKind.Client(claim.Namespace).Delete(ctx, claim.Name, *metav1.NewPreconditionDeleteOptions(string(claim.UID)))
			err = errors.Join(err, client.IgnoreNotFound(r.count("delete", deleteErr)))
		}
		return nil, err
	}

	var changed bool
	if volume.DeletesOwn(workload) {
		// Otherwise the workload's controller would make it the claims' owner again.
		changed, err = r.patch(ctx, kind, live, func(workload *unstructured.Unstructured) {
			_ = unstructured.SetNestedField(workload.Object, "Retain", "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
		})
	}
	isWorkload := func(owner metav1.OwnerReference) bool { return owner.UID == live.UID }
	for _, claim := range claims {
		_, patchErr := r.patch(ctx, claimKind, claim, func(claim *unstructured.Unstructured) {
			if owners := claim.GetOwnerReferences(); slices.ContainsFunc(owners, isWorkload) {
				claim.SetOwnerReferences(slices.DeleteFunc(owners, isWorkload))
				changed = true
			}
			names.Annotate(claim, v1alpha1.KeptForAnnotation, order.Format(live.Ref))
		})
		err = errors.Join(err, client.IgnoreNotFound(patchErr))
	}
	if err == nil && changed {
		// The next reconcile shows whether a controller has undone the change.
		return blockedf(reasonDeleteWaiting, "waiting until it is no longer the owner of its claims, which would be deleted with it"), nil
	}
	return nil, err
}
