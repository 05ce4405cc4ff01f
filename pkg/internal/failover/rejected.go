package failover

import (
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AuthenticationFailed begins the message of the Ready condition of a member that rejects the hub's or its agent's credential.
// The condition's reason cannot show this, because Karmada's API uses ClusterNotReady for every error response.
const AuthenticationFailed = "authentication failed: "

// IsRejection reports whether a Ready condition, which may be nil, is false because of a rejected credential.
func IsRejection(ready *metav1.Condition) bool {
	return ready != nil && ready.Status == metav1.ConditionFalse && strings.HasPrefix(ready.Message, AuthenticationFailed)
}

// RejectsCredential reports whether a member answers but rejects the credential. Its workloads may still be healthy.
func RejectsCredential(cluster *clusterv1alpha1.Cluster) bool {
	return IsRejection(meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady))
}
