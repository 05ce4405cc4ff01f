package removal

import (
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
)

// sameEdit is how close in time two removals must be to count as one edit. An edit reaches its bindings one by one.
const sameEdit = time.Minute

// Brake holds back the removals of an edit that takes many objects from one member.
type Brake struct {
	// Threshold is the most that go at once.
	Threshold int
	// Period is how long more than that are held.
	Period time.Duration
}

// DefaultBrake has the settings that the manager uses unless its flags change them.
var DefaultBrake = Brake{Threshold: 20, Period: 15 * time.Minute}

// HeldUntil is the reason for a removal that the brake holds.
func HeldUntil(member string, until time.Time) *names.Blocked {
	return &names.Blocked{Reason: ReasonBrake, Message: fmt.Sprintf("%s %s: undo the edit, or run `navarch resume %s`", heldPrefix, until.UTC().Format(time.RFC3339), member)}
}

const heldPrefix = "it is no longer placed here, and the brake holds its removal until"

// HeldIn returns the message of HeldUntil if a binding's status has it for a member, and is empty otherwise.
func HeldIn(binding *Binding, member string) string {
	for _, entry := range binding.Status.AggregatedStatus {
		if entry.ClusterName == member && strings.HasPrefix(entry.AppliedMessage, heldPrefix) && !names.IsTarget(&binding.Spec, member) {
			return entry.AppliedMessage
		}
	}
	return ""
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
		return nil // An unjoin lists what it removes, so it is no mistake.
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
