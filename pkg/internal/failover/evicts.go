package failover

import (
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
)

// Evicts reports whether a member has a NoExecute taint, as it does in a failover or a drain.
func Evicts(cluster *clusterv1alpha1.Cluster) bool {
	return slices.ContainsFunc(cluster.Spec.Taints, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoExecute })
}
