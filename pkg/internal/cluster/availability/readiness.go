// Package availability decides what follows from a member's conditions: its taints, its remedies, and whether it counts as down.
package availability

import (
	"fmt"
	"slices"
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

const (
	// outageWindow is how far apart two members may fail and still count as one outage.
	outageWindow = 10 * time.Minute
	// recoveryGracePeriod is how long the other members get to recover after the first one has returned from an outage.
	recoveryGracePeriod = time.Minute
)

// Outage is how much of the fleet looks down at once.
type Outage struct {
	// Down includes the members that have only just returned.
	Down, Of int
	// Until is when the first of the returned members stops counting as down. It is zero if there are none.
	Until time.Time
}

// OutageOf measures the first outage that is Suspect, including the members that have failed since. If none is, it measures the latest.
// It leaves out the members that failed long before the outage, and those that are leaving.
func OutageOf(fleet []*clusterv1alpha1.Cluster, now time.Time) (o Outage) {
	var failures []time.Time
	var returned []*clusterv1alpha1.Cluster
	var up int
	// A pull member writes its own condition, with a time that may be in the future.
	for _, cluster := range fleet {
		switch ready, since := Readiness(cluster); {
		case !cluster.DeletionTimestamp.IsZero():
		case ready:
			up++
			if now.Sub(since).Abs() < recoveryGracePeriod {
				returned = append(returned, cluster)
			}
		case since.After(now):
			failures = append(failures, now)
		case !since.IsZero():
			failures = append(failures, since)
		}
	}
	slices.SortFunc(failures, time.Time.Compare)
	first := 0
	for last, at := range failures {
		for at.Sub(failures[first]) > outageWindow {
			first++
		}
		o = Outage{Down: last + 1 - first, Of: up + len(failures) - first}
		for _, cluster := range returned {
			// The times are in whole seconds, so a return in the same second may have come after the failure.
			if _, since := Readiness(cluster); !since.Before(at) && cluster.CreationTimestamp.Time.Before(at) {
				o.Down++
				if o.Until.IsZero() || since.Add(recoveryGracePeriod).Before(o.Until) {
					o.Until = since.Add(recoveryGracePeriod)
				}
			}
		}
		if o.Suspect() {
			o.Down += len(failures) - 1 - last
			break
		}
	}
	return o
}

// Suspect reports whether the fault is more likely in the hub's own network than in the members.
func (o Outage) Suspect() bool { return o.Down >= 2 && 2*o.Down > o.Of }

// Shields reports whether the outage stops evictions from a member. It never stops a drain, which a person asked for.
func (o Outage) Shields(cluster *clusterv1alpha1.Cluster) bool {
	ready, _ := Readiness(cluster)
	return o.Suspect() && !ready && !Drained(cluster)
}

func (o Outage) String() string {
	return fmt.Sprintf("evictions are stopped: most members (%d of %d) look down at once, so the fault may be in the hub's own network", o.Down, o.Of)
}
