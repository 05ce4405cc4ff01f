package agent

import (
	"context"
	"errors"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

// lastKnown is the client of an agent's controllers. While the hub cannot be reached, it reads the last known state.
type lastKnown struct {
	client.Client
	session *session
}

// Get waits for the cache to show our own writes only while the link is up. While it is down they would never arrive.
func (l lastKnown) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	up, epochCtx := l.session.link.state()
	var err error
	if up {
		whileUp, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(epochCtx, cancel)()
		err = l.Client.Get(whileUp, key, object, options...)
	}
	if !up || err != nil && epochCtx.Err() != nil {
		err = l.session.cache.Get(ctx, key, object, options...)
	}
	if work, ok := object.(*workv1alpha1.Work); ok && err == nil && !work.DeletionTimestamp.IsZero() {
		return l.awaitCluster(ctx)
	}
	return err
}

// awaitCluster fails for a deleted Work until the cached Cluster is up to date. The Cluster says whether the Work's objects
// are to stay, as in an unjoin or a pause, and its watch may be behind that of the Works.
func (l lastKnown) awaitCluster(ctx context.Context) error {
	key := client.ObjectKey{Name: l.session.Cluster}
	var cached clusterv1alpha1.Cluster
	var live metav1.PartialObjectMetadata
	live.SetGroupVersionKind(schema.GroupVersion(clusterv1alpha1.GroupVersion).WithKind(clusterv1alpha1.ResourceKindCluster))
	if err := l.session.live.Get(ctx, key, &live); err != nil {
		return err
	}
	if err := l.session.cache.Get(ctx, key, &cached, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	if !loop.SameMetadata(&live, &cached) {
		return apierrors.NewConflict(schema.GroupResource{Group: clusterv1alpha1.GroupName, Resource: "clusters"}, key.Name, errors.New("the agent's cache is behind the hub"))
	}
	return nil
}
