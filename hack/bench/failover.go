package main

import (
	"context"
	"errors"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// failoverInFlood times one Deployment's failover from member1 to member2, while another namespace floods the manager.
func failoverInFlood(ctx context.Context, f *fleet) error {
	only := func(member string) policyv1alpha1.ClusterAffinity {
		return policyv1alpha1.ClusterAffinity{ClusterNames: []string{member}}
	}
	moved, movedErr := f.newWorkload(ctx, "moved", 1)
	flood, floodErr := f.newWorkload(ctx, "flood-in-failover", f.objects)
	if err := errors.Join(movedErr, floodErr); err != nil {
		return err
	}
	err := errors.Join(
		flood.addPolicy(ctx, "all", "", policyv1alpha1.Placement{ClusterAffinity: &policyv1alpha1.ClusterAffinity{ExcludeClusters: []string{"member1"}}}),
		moved.addPolicy(ctx, "all", "", policyv1alpha1.Placement{ClusterAffinities: []policyv1alpha1.ClusterAffinityTerm{
			{AffinityName: "primary", ClusterAffinity: only("member1")}, {AffinityName: "backup", ClusterAffinity: only("member2")},
		}}),
		moved.create(ctx, f.hub, nameOf(0)))
	if err != nil {
		return err
	}
	if _, err := f.settle(ctx); err != nil {
		return err
	}

	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return flood.each(func(name string) error { return flood.create(groupCtx, f.hub, name) })
	})
	group.Go(func() error {
		if err := flood.onHub.await(groupCtx, func(held map[string]sighting) bool { return len(held) > flood.size/2 }); err != nil {
			return err
		}
		return moved.failOver(groupCtx)
	})
	return errors.Join(group.Wait(), f.setTaints(ctx, "member1", "null"))
}

// failOver taints member1, and reports the copy in member2 as ready as soon as it is there.
func (w *workload) failOver(ctx context.Context) error {
	start := time.Now()
	if err := w.setTaints(ctx, "member1", `[{"key":"broken","effect":"NoExecute"}]`); err != nil {
		return err
	}
	if err := w.onMembers[1].await(ctx, func(held map[string]sighting) bool { return len(held) == 1 }); err != nil {
		return err
	}
	arrived := time.Since(start)
	if err := w.reportReadyIn(ctx, w.members[1], nameOf(0), replicasEach); err != nil {
		return err
	}
	if err := w.onMembers[0].await(ctx, func(held map[string]sighting) bool { return len(held) == 0 }); err != nil {
		return err
	}
	report("a failover beside a flood", "new copy after %.1f s, old copy gone after %.1f s", arrived.Seconds(), time.Since(start).Seconds())
	return nil
}

// setTaints replaces a Cluster's taints with those given as JSON.
func (f *fleet) setTaints(ctx context.Context, member, taints string) error {
	cluster := &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: member}}
	return f.hub.custom.Patch(ctx, cluster, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"taints":`+taints+`}}`)))
}
