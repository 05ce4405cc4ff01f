package hub

import (
	"context"
	"fmt"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/pause"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// ClusterLister reads Clusters from the cache. Its results must not be changed.
type ClusterLister struct{ cache cache.Cache }

// List returns all Clusters.
func (l ClusterLister) List(ctx context.Context) ([]*clusterv1alpha1.Cluster, error) {
	var list clusterv1alpha1.ClusterList
	err := l.cache.List(ctx, &list, client.UnsafeDisableDeepCopy)
	return Pointers(list.Items), err
}

// Names returns the names of all Clusters, for an event handler to enqueue.
func (l ClusterLister) Names(ctx context.Context) (all []string) {
	clusters, _ := l.List(ctx)
	for _, cluster := range clusters {
		all = append(all, cluster.Name)
	}
	return all
}

// WatchSecrets calls listener with the name of each Cluster whose Secret changes. initial marks a Secret that existed before the watch began.
func (l ClusterLister) WatchSecrets(ctx context.Context, listener func(cluster string, initial bool)) error {
	secret := &metav1.PartialObjectMetadata{}
	secret.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
	return loop.Watch(ctx, l.cache, secret, func(e loop.Event[*metav1.PartialObjectMetadata]) {
		clusters, _ := l.List(ctx)
		for _, cluster := range clusters {
			if ref := cluster.Spec.SecretRef; ref != nil && ref.Namespace == e.Object.Namespace && ref.Name == e.Object.Name {
				listener(cluster.Name, e.Initial)
			}
		}
	})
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

// UpdateTaints stores a Cluster. If its taints differ from before, it records the outcome in an event, whose message starts with lead on success.
func UpdateTaints(ctx context.Context, writer client.Writer, recorder *events.Recorder, cluster *clusterv1alpha1.Cluster, before []corev1.Taint, lead string) error {
	retainted := !equality.Semantic.DeepEqual(before, cluster.Spec.Taints)
	err := writer.Update(ctx, cluster)
	switch {
	case !retainted || loop.IsConflict(err):
	case err != nil:
		recorder.Warning("TaintClusterFailed", err.Error(), cluster)
	default:
		listed := make([]string, len(cluster.Spec.Taints))
		for i, taint := range cluster.Spec.Taints {
			listed[i] = taint.ToString()
		}
		recorder.Success("TaintClusterSucceed", fmt.Sprintf("%s %v", lead, listed), cluster)
	}
	return err
}

// TolerationsFor returns the TolerationPolicies that choose a member, as its Member lists them.
func TolerationsFor(ctx context.Context, reader client.Reader, cluster *clusterv1alpha1.Cluster) ([]v1alpha1.MemberToleration, error) {
	var list v1alpha1.TolerationPolicyList
	if err := reader.List(ctx, &list); err != nil {
		return nil, err
	}
	var chosen []v1alpha1.MemberToleration
	for _, policy := range list.Items {
		if scheduler.Chooses(policy.Spec.Clusters, cluster) && policy.DeletionTimestamp.IsZero() {
			// A member has no need to know of the others.
			policy.Spec.Clusters = policyv1alpha1.ClusterAffinity{}
			chosen = append(chosen, v1alpha1.MemberToleration{Policy: policy.Name, Since: policy.CreationTimestamp, Spec: policy.Spec})
		}
	}
	slices.SortFunc(chosen, func(a, b v1alpha1.MemberToleration) int { return strings.Compare(a.Policy, b.Policy) })
	return chosen, nil
}
