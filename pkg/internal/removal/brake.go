package removal

import (
	"maps"
	"slices"
	"sort"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/order"
)

// sameEdit is how close in time two removals are if they count together. An edit reaches its bindings one by one.
const sameEdit = time.Minute

// Brake holds back the removals of an edit that takes many objects from one member.
type Brake struct {
	// Threshold is the most that go at once.
	Threshold int
	// Period is how long more than that are held.
	Period time.Duration
}

// Engaged reports whether the brake holds removals from a member.
func Engaged(cluster *clusterv1alpha1.Cluster) bool {
	return meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.ConditionRemovalsHeld)
}

// Released is the time up to which a person has let a member's removals go, or zero.
func Released(cluster *clusterv1alpha1.Cluster) time.Time {
	at, _ := time.Parse(time.RFC3339Nano, cluster.Annotations[v1alpha1.ReleaseBrakeAnnotation])
	return at
}

// Holds says until when each of a member's Pending removals is held. It leaves out those that may go.
func (b Brake) Holds(pending map[names.Ref]time.Time, cluster *clusterv1alpha1.Cluster, now time.Time) map[names.Ref]time.Time {
	if order.Dismissed(cluster) {
		return nil // An unjoin says what it does.
	}
	released := Released(cluster)
	times := slices.DeleteFunc(slices.SortedFunc(maps.Values(pending), time.Time.Compare), func(at time.Time) bool { return !at.After(released) })
	upTo := func(limit time.Time) int {
		return sort.Search(len(times), func(i int) bool { return times[i].After(limit) })
	}

	held := map[names.Ref]time.Time{}
	for key, at := range pending {
		many := upTo(at.Add(sameEdit))-upTo(at.Add(-sameEdit)) > b.Threshold
		if until := at.Add(b.Period); many && at.After(released) && now.Before(until) {
			held[key] = until
		}
	}
	return held
}
