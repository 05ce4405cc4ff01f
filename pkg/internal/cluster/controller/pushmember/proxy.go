package pushmember

import (
	"context"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// moveProxyCredentials moves credentials that a Cluster got before admission began to refuse them. It does not touch a Secret
// that join or migrate did not create, because its owner could overwrite them. `navarch doctor` reports such Clusters.
func (c *Controller) moveProxyCredentials(ctx context.Context, cluster *clusterv1alpha1.Cluster, secret *corev1.Secret) error {
	if secret == nil || secret.Labels[names.SystemLabel] != "true" || cluster.Spec.ProxyURL == "" && len(cluster.Spec.ProxyHeader) == 0 {
		return nil
	}
	public, secret := cluster.DeepCopy(), secret.DeepCopy()
	if !member.MoveProxyCredentials(public, secret) {
		return nil
	}
	// The Secret is written first, so that the credentials are not lost if the second write fails.
	if err := c.Hub.Live.Update(ctx, secret); err != nil {
		return err
	}
	return c.Hub.Live.Patch(ctx, public, client.MergeFromWithOptions(cluster, client.MergeFromWithOptimisticLock{}))
}
