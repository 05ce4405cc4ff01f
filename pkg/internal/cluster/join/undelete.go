package join

import (
	"context"
	"fmt"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/removal"
)

// braked reports whether the brake holds a Cluster's deletion, which can then still be undone.
func braked(cluster *clusterv1alpha1.Cluster) bool {
	return removal.Engaged(cluster) && !order.Dismissed(cluster) && len(cluster.Finalizers) == 1
}

// undelete replaces a Cluster whose deletion the brake holds with an identical one. Its Works and the member's objects are not touched.
func (j *joining) undelete(ctx context.Context) error {
	if j.before == nil || j.before.DeletionTimestamp.IsZero() {
		return nil
	}
	if ref := j.before.Spec.SecretRef; ref != nil {
		// Otherwise the garbage collector would delete the Secret with the old Cluster.
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name}}
		if err := j.hub.Patch(ctx, secret, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"ownerReferences":null}}`))); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	old := &clusterv1alpha1.Cluster{}
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if err := j.hub.Get(ctx, client.ObjectKey{Name: j.Name}, old); err != nil {
			return err
		}
		if !braked(old) {
			return fmt.Errorf("the brake no longer holds the deletion of %s: wait until it has left, then join it again", j.Name)
		}
		old.Finalizers = nil
		return j.hub.Update(ctx, old)
	})
	if err != nil {
		return err
	}
	j.before = &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: j.Name, Labels: old.Labels, Annotations: old.Annotations}, Spec: old.Spec}
	// This must not be interrupted: the old Cluster is gone, so its labels would be lost.
	if err := j.hub.Create(context.WithoutCancel(ctx), j.before); err != nil {
		return err
	}
	fmt.Fprintf(j.out, "The deletion of %s is undone.\n", j.Name)
	return nil
}
