package availability

import (
	"fmt"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func readyCondition(cluster *clusterv1alpha1.Cluster) *metav1.Condition {
	return meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady)
}

// Readiness returns whether a member is ready, and when that last changed. since is zero if the member has never been probed.
func Readiness(cluster *clusterv1alpha1.Cluster) (ready bool, since time.Time) {
	if condition := readyCondition(cluster); condition != nil {
		return condition.Status == metav1.ConditionTrue, condition.LastTransitionTime.Time
	}
	return false, since
}

const (
	notJoined  = "the member is not joined"
	notReached = "the member has not been reached yet"
	notReady   = "the member is not ready"
)

// Unreachable says why a member's reports cannot be taken as current, or is empty if they can.
func Unreachable(cluster *clusterv1alpha1.Cluster) string {
	if cluster == nil {
		return notJoined
	}
	ready := readyCondition(cluster)
	switch {
	case ready == nil:
		return notReached
	case ready.Status != metav1.ConditionTrue:
		// The condition's message can change with every probe, and each change would rewrite every binding.
		return fmt.Sprintf("%s (%s), so what it runs is unknown", notReady, ready.Reason)
	}
	return ""
}

// SaysUnreachable reports whether a message came from Unreachable.
func SaysUnreachable(message string) bool {
	return message == notJoined || message == notReached || strings.HasPrefix(message, notReady)
}

// AuthenticationFailed begins the message of the Ready condition of a member that rejects the hub's or its agent's credential.
// The condition's reason cannot show this, because Karmada's API uses ClusterNotReady for every error response.
const AuthenticationFailed = "authentication failed: "

// IsRejection reports whether a Ready condition, which may be nil, is false because of a rejected credential.
func IsRejection(ready *metav1.Condition) bool {
	return ready != nil && ready.Status == metav1.ConditionFalse && strings.HasPrefix(ready.Message, AuthenticationFailed)
}

// RejectsCredential reports whether a member answers but rejects the credential. Its workloads may still be healthy.
func RejectsCredential(cluster *clusterv1alpha1.Cluster) bool {
	return IsRejection(readyCondition(cluster))
}
