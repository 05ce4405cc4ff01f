package removal

import (
	"maps"
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
)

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
