package hub

import (
	"context"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/pause"
)

// ClusterLister reads Clusters from the cache. Its results must not be changed.
type ClusterLister struct{ cache cache.Cache }

// List returns all Clusters.
func (l ClusterLister) List(ctx context.Context) ([]*clusterv1alpha1.Cluster, error) {
	var list clusterv1alpha1.ClusterList
	err := l.cache.List(ctx, &list, client.UnsafeDisableDeepCopy)
	return Pointers(list.Items), err
}

// Get returns a Cluster, or nil if there is none.
func (l ClusterLister) Get(ctx context.Context, name string) (*clusterv1alpha1.Cluster, error) {
	return loop.Peek[clusterv1alpha1.Cluster](ctx, l.cache, client.ObjectKey{Name: name})
}

// Pause returns the pause that stops writes to a member, or nil.
func (l ClusterLister) Pause(ctx context.Context, name string) (*v1alpha1.Pause, error) {
	cluster, err := l.Get(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case cluster == nil:
		// Someone may have removed the Cluster by force to stop writes to the member, and its controllers take a moment to stop.
		return &v1alpha1.Pause{Reason: "it has left the fleet"}, nil
	}
	return pause.OfMember(ctx, l.cache, cluster)
}
