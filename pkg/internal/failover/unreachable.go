package failover

import (
	"fmt"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Unreachable says why a member's reports cannot be taken as current, or is empty if they can.
func Unreachable(cluster *clusterv1alpha1.Cluster) string {
	if cluster == nil {
		return "the member is not joined"
	}
	ready := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady)
	switch {
	case ready == nil:
		return "the member has not been reached yet"
	case ready.Status != metav1.ConditionTrue:
		// The condition's message can change with every probe, and each change would rewrite every binding.
		return fmt.Sprintf("the member is not ready (%s), so what it runs is unknown", ready.Reason)
	}
	return ""
}
