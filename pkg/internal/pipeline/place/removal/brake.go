package removal

import (
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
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

// Dropped says when an edit of a Cluster or a policy took a binding from each member.
func Dropped(binding *Binding) map[string]time.Time {
	return names.Record[map[string]time.Time](binding, v1alpha1.DroppedAnnotation)
}

// Drop records that an edit has taken want from some members, and forgets those that it has gained since it was stored.
func Drop(stored, want *Binding, members []string, now time.Time) {
	if len(members) == 0 && want.Annotations[v1alpha1.DroppedAnnotation] == "" {
		return
	}
	dropped := map[string]time.Time{}
	maps.Copy(dropped, Dropped(want))
	maps.DeleteFunc(dropped, func(member string, _ time.Time) bool {
		return want.Spec.TargetContains(member) || names.IsTarget(&want.Spec, member) && !names.IsTarget(&stored.Spec, member)
	})
	for _, member := range members {
		dropped[member] = now.UTC()
	}
	names.SetRecord(want, v1alpha1.DroppedAnnotation, dropped)
}

// Edited lists the members that placing has just taken a binding from because a Cluster or a policy was edited, or a Cluster deleted.
// Failover, a drain, an unjoin, a rebalance and scaling are left out, because moving the object is their purpose.
func Edited(stored, want *Binding, outcome place.Outcome, fleet []*clusterv1alpha1.Cluster) (members []string) {
	changed := func(key string) bool { return stored.Annotations[key] != want.Annotations[key] }
	asked := !changed(names.AppliedPlacementAnnotation) && (changed(v1alpha1.RescheduledAnnotation) || stored.Spec.Replicas != want.Spec.Replicas)
	for _, share := range stored.Spec.Clusters {
		member := share.Name
		if want.Spec.TargetContains(member) {
			continue
		}
		var edited bool
		if i := slices.IndexFunc(fleet, func(c *clusterv1alpha1.Cluster) bool { return c.Name == member }); i < 0 || !fleet[i].DeletionTimestamp.IsZero() {
			edited = i < 0 || fleet[i].Annotations[v1alpha1.UnjoinAnnotation] == ""
		} else {
			evicted := slices.ContainsFunc(outcome.Begun, func(t workv1alpha2.GracefulEvictionTask) bool { return t.FromCluster == member })
			edited = !asked && !evicted && member != outcome.Recycled && !slices.Contains(outcome.Abandoned, member) && !slices.Contains(outcome.Stuck, member)
		}
		if edited {
			members = append(members, member)
		}
	}
	return members
}

// Pending lists the copies that edits are about to remove from a member, each with the time of its edit.
// That includes the dependencies which only those copies need and, if the Cluster was deleted, the objects of Works that have no binding.
func Pending(cluster *clusterv1alpha1.Cluster, works []*workv1alpha1.Work, copies Copies, now time.Time) map[names.Ref]time.Time {
	member, pending := cluster.Name, map[names.Ref]time.Time{}
	for _, work := range works {
		key, _ := names.BindingOf(work)
		if cluster.DeletionTimestamp.IsZero() || !work.DeletionTimestamp.IsZero() || volume.Kept(work) || copies[key].Binding != nil {
			continue
		}
		for _, node := range order.Nodes(work) {
			if !interpreter.HoldsOthers(node.Ref.GroupKind()) {
				pending[node.Ref] = cluster.DeletionTimestamp.Time
			}
		}
	}
	for _, c := range copies {
		spec := &c.Binding.Spec
		if !c.Work.DeletionTimestamp.IsZero() || volume.Kept(c.Work) || spec.TargetContains(member) {
			continue
		}
		at, leaves := Dropped(c.Binding)[member]
		for _, entry := range spec.RequiredBy {
			if !names.RequiresIn(entry, member) {
				continue
			}
			if at, leaves = releases(copies[dependency.KeyOf(entry)].Binding, member, now); !leaves {
				break
			}
		}
		if leaves {
			pending[names.TemplateOf(spec.Resource)] = at
		}
	}
	return pending
}

// releases reports whether an edit has ended a workload's need for its dependencies in a member, and when. workload may be nil.
func releases(workload *Binding, member string, now time.Time) (at time.Time, ended bool) {
	if workload == nil {
		return at, false
	}
	if at, dropped := Dropped(workload)[member]; dropped {
		return at, true
	}
	return now, !workload.Spec.PropagateDeps
}
