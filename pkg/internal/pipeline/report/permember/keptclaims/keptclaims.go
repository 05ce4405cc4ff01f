// Package keptclaims lists, in the Member's status, the claims that a member created for workloads that have since moved away.
// Such claims have no template and no Work, so the hub would not otherwise know about them.
package keptclaims

import (
	"context"
	"errors"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
)

// debounce gathers the claims of one workload into one write.
const debounce = 250 * time.Millisecond

// Run is a member.Controller.
func Run(ctx context.Context, m *member.Member) error {
	queue := loop.New[struct{}]("keptclaims", 1, m.Clock)
	changed := func() { queue.EnqueueAfter(debounce, struct{}{}) }
	m.OnOnline(changed)
	m.Claims.Listen(func(dynamiccache.Change) { changed() })
	m.OnWork(func(e member.WorkEvent) {
		if (e.Created || e.Deleted) && len(m.Claims.Kinds()) > 0 {
			changed()
		}
	})
	return queue.Run(ctx, func(ctx context.Context, _ struct{}) (reconcile.Result, error) { return report(ctx, m) })
}

func report(ctx context.Context, m *member.Member) (reconcile.Result, error) {
	memberObject, err := m.MemberObject(ctx)
	if memberObject == nil || !m.Online() || m.CutOff() || len(memberObject.Status.KeptClaims) == 0 && len(m.Claims.Kinds()) == 0 {
		return reconcile.Result{}, err
	}
	_, claims, err := m.ListClaims(ctx, "")
	if errors.Is(err, dynamiccache.ErrNotSynced) {
		return loop.RequeueAfter(time.Second), nil
	} else if err != nil {
		// The last list stays. The watch reports when the claims can be read again.
		return reconcile.Result{}, nil
	}
	claims = slices.DeleteFunc(claims, func(claim *dynamiccache.Object) bool { return claim.Annotations[v1alpha1.KeptForAnnotation] == "" })
	slices.SortFunc(claims, func(a, b *dynamiccache.Object) int { return names.Compare(a.Ref, b.Ref) })

	var kept []v1alpha1.KeptClaim
	for _, claim := range claims {
		workload, valid := order.Parse(claim.Annotations[v1alpha1.KeptForAnnotation])
		returned, err := m.Find(ctx, order.Is(workload))
		if err != nil {
			return reconcile.Result{}, err
		}
		if name := workload.Kind + " " + workload.Name; valid && len(name) <= v1alpha1.MaxKeptWorkloadLength && len(returned) == 0 && len(kept) < v1alpha1.MaxKeptClaims {
			kept = append(kept, v1alpha1.KeptClaim{Namespace: claim.Namespace, Name: claim.Name, Workload: name})
		}
	}
	err = m.PatchStatus(ctx, memberObject, func(status *v1alpha1.MemberStatus) { status.KeptClaims = kept })
	return reconcile.Result{}, client.IgnoreNotFound(err)
}
