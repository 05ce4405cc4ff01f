package works

import (
	"context"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/aggregate"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/volume"
)

// purge deletes the old copies that must go before their replacements start, and holds the binding's Works back until they have gone.
// A member that is not ready is not waited for, or the workload would never leave it.
func (b *batch) purge(ctx context.Context, existing map[string]*workv1alpha1.Work) error {
	if b.unavailable != nil {
		return nil // No replacement could be written.
	}
	if volume.Stores(b.ref.GroupKind()) {
		return nil // The old one is kept, so nothing can wait for it to go.
	}
	var wait error
	spec := &b.binding.Spec
	for _, task := range spec.GracefulEvictionTasks {
		member, work := task.FromCluster, existing[task.FromCluster]
		if work == nil || !names.PurgesFirst(task) || names.IsTarget(spec, member) {
			continue
		}
		why := "waiting for the old copy to be removed from " + member + ", as its purge mode is Directly"
		obstacle, err := b.againstPurge(ctx, member, existing)
		if err != nil {
			return err
		}
		cluster, err := b.Hub.Clusters.Get(ctx, member)
		if err != nil {
			return err
		}
		if obstacle != "" {
			why += "; " + obstacle
		} else {
			if err := b.purgeWork(ctx, work, member, cluster); err != nil {
				return err
			}
			delete(existing, member)
		}
		if aggregate.Unreachable(cluster) == "" {
			wait = waiting(why)
		}
		if wait != nil || obstacle != "" {
			b.queue.EnqueueAfter(2*time.Second, client.ObjectKeyFromObject(b.binding))
		}
	}
	b.unavailable = wait
	return nil
}

// againstPurge says why an old copy has to stay for now, or is empty. It must not go while its replacement could not start.
func (b *batch) againstPurge(ctx context.Context, member string, existing map[string]*workv1alpha1.Work) (string, error) {
	spec := &b.binding.Spec
	switch {
	case !existing[member].DeletionTimestamp.IsZero():
		return "", nil
	case names.Suspended(spec, member):
		return "dispatching to that member is suspended", nil
	}
	for _, share := range spec.Clusters {
		if work := existing[share.Name]; hasRun(work) && work.DeletionTimestamp.IsZero() && (share.Replicas == 0 || runsShare(work, share)) {
			continue
		}
		pause, err := b.Hub.Clusters.Pause(ctx, share.Name)
		if err != nil {
			return "", err
		}
		if pause != nil || names.Suspended(spec, share.Name) {
			return "it stays while " + share.Name + " is paused or suspended", nil
		}
		source, err := b.givenSource(ctx, share.Name)
		if err == nil {
			_, err = source.Copy(share)
		}
		if err != nil {
			return "it stays while " + share.Name + " cannot be given its copy: " + b.redact(err), nil
		}
	}
	return "", nil
}

func (b *batch) purgeWork(ctx context.Context, work *workv1alpha1.Work, member string, cluster *clusterv1alpha1.Cluster) error {
	if !work.DeletionTimestamp.IsZero() {
		return nil
	}
	if work.Annotations[v1alpha1.PurgeAnnotation] == "true" {
		return b.moveOut(ctx, work, member, cluster)
	}
	// The write queues the binding again.
	_, err := hub.PutWork(ctx, b.Hub.Client, work, func(work *workv1alpha1.Work) error {
		names.Annotate(work, v1alpha1.PurgeAnnotation, "true")
		return nil
	})
	return err
}
