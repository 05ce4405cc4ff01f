package command

import (
	"context"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
)

// WithTaint adds a taint. If one with the same key and effect exists, only its value changes, so that it keeps its timeAdded.
func WithTaint(taints []corev1.Taint, taint corev1.Taint) []corev1.Taint {
	if i := slices.IndexFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }); i >= 0 {
		taints[i].Value = taint.Value
		return taints
	}
	return append(taints, taint)
}

// EditTaints edits a member's taints, and returns its Cluster. Controllers also write the list, so the patch has a resourceVersion
// precondition.
func EditTaints(ctx context.Context, api *server.Server, name string, dryRun bool, edit func([]corev1.Taint) ([]corev1.Taint, error)) (cluster *clusterv1alpha1.Cluster, changed bool, err error) {
	var options []client.PatchOption
	if dryRun {
		options = append(options, client.DryRunAll)
	}
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
		stored := &clusterv1alpha1.Cluster{}
		if err := api.Get(ctx, client.ObjectKey{Name: name}, stored); err != nil {
			return err
		}
		cluster = stored.DeepCopy()
		cluster.Spec.Taints, err = edit(cluster.Spec.Taints)
		if err != nil {
			return err
		}
		changed = !equality.Semantic.DeepEqual(cluster.Spec.Taints, stored.Spec.Taints)
		if !changed {
			return nil
		}
		return api.Patch(ctx, cluster, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}), options...)
	})
	if apierrors.IsNotFound(err) {
		return nil, false, NoMemberError(name)
	}
	return cluster, changed, api.Explain(err)
}

// AnnotateCluster sets one annotation of a member's Cluster.
func AnnotateCluster(ctx context.Context, api *server.Server, name, key, value string) error {
	cluster := &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
	patch := client.MergeFrom(cluster.DeepCopy())
	names.Annotate(cluster, key, value)
	return api.Patch(ctx, cluster, patch)
}
