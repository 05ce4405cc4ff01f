package render

import (
	"maps"
	"slices"
	"strconv"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// planLeftovers plans for the members that have a Work and are no longer targets. earlier has the steps before these.
func (in *Input) planLeftovers(earlier Steps) (steps []Step) {
	spec := &in.Binding.Spec
	for _, member := range slices.Sorted(maps.Keys(in.Members)) {
		state := in.Members[member]
		purged := slices.ContainsFunc(earlier.Purges, func(step Step) bool { return step.Member == member && step.Blocked == nil })
		if !live(state.Work) || names.IsTarget(spec, member) || purged {
			continue
		}
		kept, leaves := volume.Kept(state.Work), Leaves(state.Cluster)
		// In a member that leaves the fleet, a kept Work is deleted along with the execution namespace.
		if why := in.whyStays(member, earlier.Targets); why != nil || kept && leaves {
			step := in.Settings(member, state.Work)
			step.Blocked = why
			steps = append(steps, step)
			continue
		}
		step := in.moveOut(member)
		step.NeedsTargets, step.NeedsReview = !leaves, !kept
		steps = append(steps, step)
	}
	return steps
}

// whyStays says why a copy has to stay in a member that is no longer a target, or is nil.
func (in *Input) whyStays(member string, targets []Step) *names.Blocked {
	spec := &in.Binding.Spec
	// A member that leaves the fleet gives up its copy whether or not that has been replaced.
	joined := !Leaves(in.Members[member].Cluster)
	switch {
	case joined && slices.ContainsFunc(targets, in.failsToReplace):
		return blocked(ReasonNotReplaced, "it stays until the members that it is placed on have their Works")
	case spec.ClusterInGracefulEvictionTasks(member):
		return blocked(ReasonEvicting, "it stays until its eviction is over")
	case joined && slices.ContainsFunc(spec.Clusters, func(share scheduler.Share) bool {
		return in.stopped(share.Name) && !hasRun(in.Members[share.Name].Work)
	}):
		return blocked(ReasonReplacementPaused, "it stays while a member that is to replace it is paused or suspended")
	case joined && names.Suspended(spec, member):
		return blocked(ReasonSuspended, "it stays while dispatching to the member is suspended")
	}
	return nil
}

// failsToReplace reports whether a step leaves its member without what it should take over from other members.
// A member that has the object only as a dependency takes nothing over.
func (in *Input) failsToReplace(step Step) bool {
	spec := &in.Binding.Spec
	if step.Blocked == nil && step.Err == nil || !spec.TargetContains(step.Member) {
		return false
	}
	share := scheduler.Share{Name: step.Member, Replicas: spec.AssignedReplicasForCluster(step.Member)}
	return !step.Blocked.Is(ReasonOverrideFailed) || !runsShare(in.Members[step.Member].Work, share)
}

// stopped reports whether a pause or a suspension keeps writes from a member.
func (in *Input) stopped(member string) bool {
	return in.Members[member].Paused || names.Suspended(&in.Binding.Spec, member)
}

// planPurges plans for the old copies that must go before their replacements start, and says why the targets wait for them.
// They do not wait for a member that is not ready, or the workload could never leave it.
func (in *Input) planPurges() (steps []Step, why *names.Blocked) {
	// An old claim or volume is kept for its data, so nothing can wait for it to go.
	if volume.Stores(in.Ref().GroupKind()) {
		return nil, nil
	}
	spec := &in.Binding.Spec
	for _, task := range spec.GracefulEvictionTasks {
		member, state := task.FromCluster, in.Members[task.FromCluster]
		if state.Work == nil || !names.PurgesFirst(task) || names.IsTarget(spec, member) {
			continue
		}
		wait := blocked(ReasonPurging, "waiting for the old copy to be removed from %s, as its purge mode is Directly", member)
		if live(state.Work) {
			step := in.purge(member)
			if step.Blocked != nil {
				wait.Message += "; " + step.Blocked.Message
			}
			steps = append(steps, step)
		}
		if availability.Unreachable(state.Cluster) == "" {
			why = wait
		}
	}
	return steps, why
}

// purge removes an old copy, unless its replacement would be unable to start.
func (in *Input) purge(member string) Step {
	if names.Suspended(&in.Binding.Spec, member) {
		return Step{Member: member, Blocked: blocked(ReasonPurging, "dispatching to that member is suspended")}
	}
	for _, share := range in.Binding.Spec.Clusters {
		if work := in.Members[share.Name].Work; live(work) && hasRun(work) && (share.Replicas == 0 || runsShare(work, share)) {
			continue
		}
		if in.stopped(share.Name) {
			return Step{Member: member, Blocked: blocked(ReasonPurging, "it stays while %s is paused or suspended", share.Name)}
		}
		source, err := in.stagedSource(share.Name)
		if err == nil {
			_, err = source.Copy(share)
		}
		if err != nil {
			return Step{Member: member, Blocked: blocked(ReasonPurging, "it stays while %s cannot be given its copy: %v", share.Name, err)}
		}
	}
	step := in.moveOut(member)
	if step.Err == nil {
		names.Annotate(step.Work, v1alpha1.PurgeAnnotation, "true")
	}
	return step
}

// moveOut takes the object from a member although its template still exists. preserveResourcesOnDeletion applies only
// if the member leaves the fleet. Otherwise the preserved copy would run beside its replacement.
func (in *Input) moveOut(member string) Step {
	cluster, work := in.Members[member].Cluster, in.Members[member].Work
	switch {
	case dependency.Preserved(in.Binding, member):
		return Withdraw(work, v1alpha1.WithdrawMoved, new(true))
	case Leaves(cluster):
		return Withdraw(work, v1alpha1.WithdrawMoved, in.Binding.Spec.PreserveResourcesOnDeletion)
	}
	disposable, err := in.disposable(work)
	switch {
	case err != nil:
		return Step{Member: member, Err: err}
	case disposable && !slices.ContainsFunc(cluster.Spec.Taints, scheduler.Unjoins):
		return Withdraw(work, v1alpha1.WithdrawDisposed, nil)
	case volume.Stores(in.Ref().GroupKind()) && !volume.NothingKept(work):
		want := work.DeepCopy()
		copySettings(want, in.Binding, member)
		names.Annotate(want, v1alpha1.KeptAnnotation, "true")
		return Step{Member: member, Action: Write, Stored: work, Work: want}
	}
	return Withdraw(work, v1alpha1.WithdrawMoved, nil)
}

// disposable reports whether the owner has agreed to lose the data that goes with a copy.
func (in *Input) disposable(work *workv1alpha1.Work) (bool, error) {
	if !volume.Stores(in.Ref().GroupKind()) {
		return volume.Mode(in.Binding) == v1alpha1.VolumesDisposable, nil
	}
	if in.Template == nil {
		return false, nil
	}
	neighbours, err := in.Lookups.Neighbours()
	return err == nil && volume.Disposable(in.Binding, in.Template.GetAnnotations(), work, neighbours), err
}

// Withdraw is the step that deletes a Work, after it records why. If the template was deleted, the hub shows that, so nothing is recorded.
func Withdraw(work *workv1alpha1.Work, why string, preserve *bool) Step {
	member, _ := names.ClusterOf(work.Namespace)
	if !live(work) {
		return Step{Member: member}
	}
	if why == v1alpha1.WithdrawDeleted {
		why = ""
	}
	want := work.DeepCopy()
	names.Annotate(want, v1alpha1.WithdrawAnnotation, why)
	if ptr.Deref(preserve, false) != ptr.Deref(work.Spec.PreserveResourcesOnDeletion, false) {
		want.Spec.PreserveResourcesOnDeletion = preserve
	}
	return Step{Member: member, Action: Remove, Stored: work, Work: want}
}

// Leaves reports whether a member is leaving the fleet, or has left it, in which case cluster is nil.
func Leaves(cluster *clusterv1alpha1.Cluster) bool {
	return cluster == nil || !cluster.DeletionTimestamp.IsZero()
}

// runsShare reports whether a Work, however old its content, already asks for all the replicas of a share.
func runsShare(work *workv1alpha1.Work, share scheduler.Share) bool {
	if !live(work) {
		return false
	}
	replicas, err := strconv.Atoi(work.Annotations[v1alpha1.ReplicasAnnotation])
	return err == nil && replicas >= int(share.Replicas)
}

// hasRun reports whether a Work's member has reported on its object.
func hasRun(work *workv1alpha1.Work) bool {
	return work != nil && slices.ContainsFunc(work.Status.ManifestStatuses, func(s workv1alpha1.ManifestStatus) bool {
		return s.Health != workv1alpha1.ResourceUnknown
	})
}
