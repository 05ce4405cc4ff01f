// Package place places a binding: it chooses the members and their shares, and starts and ends the moves between them.
package place

import (
	"cmp"
	"encoding/json"
	"slices"
	"sync"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/reservation"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// Binding is a ResourceBinding or, with no namespace, a ClusterResourceBinding.
type Binding = workv1alpha2.ResourceBinding

// DefaultEvictionSettlePeriod is the World.EvictionSettlePeriod of a manager with the default flags.
const DefaultEvictionSettlePeriod = 13 * time.Second

// World is what a placement depends on besides the binding and its template.
type World struct {
	Clusters []*clusterv1alpha1.Cluster
	// Bindings must include those that share a workload affinity group with the one to place.
	Bindings []*Binding
	// Reservations knows the members' available capacity. It is nil for a reader who may not know that, and then no member has any.
	Reservations *reservation.Cache
	// Members are those that Reservations was made from, for a caller that wants to make another.
	Members []*v1alpha1.Member
	Now     time.Time
	// Survey estimates every member's capacity, even where that does not affect the decision.
	Survey bool

	// EvictionSettlePeriod is how long evictions wait after a member's Ready condition has changed. Members that
	// fail together are not noticed at the same moment, and a member that returns needs time to lose its taints.
	EvictionSettlePeriod time.Duration
	// After the manager has Started, it cannot notice that a member is down until FailureThreshold has passed.
	// So the first settle period begins then.
	Started          time.Time
	FailureThreshold time.Duration
	// AllowEviction reports whether the eviction rate allows a move now. It is called only for a move that is due and possible.
	// If it is nil, every move is allowed.
	AllowEviction func(failback bool) bool
	// Reflected returns the last status, as JSON, that a member reported of the object. It may be nil.
	Reflected func(member string) []byte
}

// Subject is what placing needs to know of a template that its binding does not say.
type Subject struct {
	Rule   interpreter.Rule
	Labels map[string]string
	// Revision is claim.Result.Revision. It is empty if the binding has not just been made from the template.
	Revision string
	// Finished is set for a batch workload that has ended. Place also finds that out from the members' reports.
	Finished bool
	// HasCompletions and Indexed are about a Job.
	HasCompletions, Indexed bool
	// Completions is how many it has.
	Completions int32
	// Scaling is nil unless the binding has just been given another total, and autoscalers set the members' counts.
	Scaling *Scaling
}

// SubjectOf reads a template, which is nil if it does not exist or if readErr says why it cannot be read. The caller sets Rule, Revision and Scaling.
func SubjectOf(ref names.Ref, template *unstructured.Unstructured, readErr error) Subject {
	// A Job that cannot be read must not be moved: it may have finished, or have divided its completions.
	subject := Subject{Finished: readErr != nil && ref.GroupKind() == interpreter.Job}
	if template != nil {
		subject.Labels, subject.Finished, subject.Indexed = template.GetLabels(), interpreter.JobFinished(template), interpreter.Indexed(template)
		if count, ok := interpreter.Completions(template); ok {
			subject.Completions, subject.HasCompletions = count, true
		}
	}
	return subject
}

// Outcome is what Place has done to a binding.
type Outcome struct {
	scheduler.Decision
	// Skipped says why Navarch does not schedule the binding. There is then no Decision.
	Skipped string
	// Blind is set if capacity affects the decision and the World has no Reservations. The manager may then decide otherwise.
	Blind bool
	// Ended are the eviction tasks that have just ended, so that the old copies are removed.
	Ended []workv1alpha2.GracefulEvictionTask
	// Begun are the tasks that failover or failback has just added.
	Begun []workv1alpha2.GracefulEvictionTask
	// Abandoned are the members that a forced drain has just taken it from, with no replacement.
	Abandoned []string
	// Recycled is the member whose finished copy of a Job has just been given up, so that it can run more completions.
	Recycled string
	// Delays are the moves that failover or failback has not made.
	Delays []Delay
	// Stranded is the reason why the scheduler has refused a move that is due. It is empty otherwise.
	Stranded string
	// Again is when time alone may change the outcome. It is zero if it cannot.
	Again time.Time
	// Done tells the Reservations whether the binding has been written. The caller of Place must call it.
	Done func(stored bool)
}

// Place sets a binding's members and eviction tasks, and reserves the capacity that they take.
func Place(binding *Binding, subject Subject, world World) Outcome {
	noteRevision(binding, subject.Revision)
	spec, outcome := &binding.Spec, Outcome{Done: func(bool) {}}
	before, moves := spec.Clusters, newMover(binding, subject, world, &outcome)
	moves.readCompletions()
	defer moves.recordCompletions()
	defer moves.recordCronMove(before)
	moves.subject.Finished = moves.recordFinished() && moves.unplaced(before) == 0 || subject.Finished
	outcome.Skipped = skipped(binding, moves.subject)
	if outcome.Skipped != "" {
		spec.Clusters = moves.unscheduled(scheduler.Remaining(world.Clusters, before))
		moves.record(before)
		outcome.Ended = moves.endEvictions(before, covered(spec))
		return outcome
	}

	placement, trigger := encode(spec.Placement), ""
	if spec.RescheduleTriggeredAt != nil {
		trigger = stamp(spec.RescheduleTriggeredAt.Time)
	}
	want := demand(binding, subject, world, binding.Annotations[names.AppliedPlacementAnnotation] != placement, triggered(binding, trigger))
	decide := func() {
		outcome.Decision = moves.placeCompletions(want, moves.decide(want))
		spec.Clusters = outcome.Shares
	}
	if world.Reservations == nil {
		want.Estimate = func(string) estimator.Result {
			outcome.Blind = true
			return estimator.Result{Code: estimator.Unreported}
		}
		decide()
	} else {
		outcome.Done = world.Reservations.Decide(binding, func(snapshot reservation.Snapshot) {
			workload := sync.OnceValue(func() *estimator.Workload { return estimator.Parse(binding, subject.Labels) })
			want.Estimate = func(member string) estimator.Result {
				return inSets(snapshot.Estimate(member, workload()), spec.Components)
			}
			want.Stuck = func(member string, share int32) int32 {
				// A member that scales down may remove running Pods and keep pending ones.
				// So it loses no more replicas until those that were moved last are healthy.
				if _, lost := want.Ceilings[member]; lost && !healthy(binding, member) {
					return 0
				}
				return snapshot.Stuck(member, workload(), share)
			}
			if decide(); world.Survey && (want.HasReplicas || want.HasComponents) {
				survey(outcome.Verdicts, want.Estimate)
			}
		})
	}

	moves.record(moves.running)
	if outcome.Fits {
		names.Annotate(binding, names.AppliedPlacementAnnotation, placement)
		names.Annotate(binding, v1alpha1.RescheduledAnnotation, trigger)
		names.Annotate(binding, v1alpha1.AffinityGroupAnnotation, outcome.Affinity)
		recordCeilings(binding, before, want.Ceilings, outcome.Stuck, world.Now)
		moves.startEvictions(want, outcome.Decision)
	} else {
		outcome.Affinity = groupInUse(binding)
	}
	outcome.Ended = moves.endEvictions(before, outcome.Fits && len(moves.handovers) == 0)
	return outcome
}

// Resume gives a new binding the members that still run its object, as if it had chosen them itself. So the object moves
// only if it would have moved under the earlier binding. The affinity group is the first one with the most of those members.
func Resume(binding *Binding, shares []scheduler.Share, fleet []*clusterv1alpha1.Cluster) {
	binding.Spec.Clusters = shares
	if len(shares) == 0 || binding.Spec.Placement == nil {
		return
	}
	names.Annotate(binding, names.AppliedPlacementAnnotation, encode(binding.Spec.Placement))
	var most int
	for _, group := range binding.Spec.Placement.ClusterAffinities {
		members := slices.DeleteFunc(slices.Clone(fleet), func(cluster *clusterv1alpha1.Cluster) bool {
			return !has(shares, cluster.Name) || !scheduler.Chooses(group.ClusterAffinity, cluster)
		})
		if len(members) > most {
			most = len(members)
			names.Annotate(binding, v1alpha1.AffinityGroupAnnotation, group.AffinityName)
		}
	}
}

// triggered reports whether a binding's rescheduleTriggeredAt has yet to be acted on.
// For a binding that another control plane placed, only the status shows that.
func triggered(binding *Binding, trigger string) bool {
	served := binding.Annotations[v1alpha1.RescheduledAnnotation]
	if trigger == "" || trigger == served {
		return false
	}
	return served != "" || binding.Annotations[v1alpha1.RebalancerAnnotation] != "" || !binding.Spec.RescheduleTriggeredAt.Before(binding.Status.LastScheduledTime)
}

// skipped says why a binding is not scheduled, or returns "". Such a binding still loses the members that have left the fleet.
func skipped(binding *Binding, subject Subject) string {
	switch spec := &binding.Spec; {
	case !claim.MarkOn(binding).Held() && binding.Labels[workv1alpha2.BindingManagedByLabel] == "":
		return "no policy has its binding"
	case foreign(spec):
		return "it is left to the scheduler " + spec.SchedulerName
	case spec.Placement == nil:
		return "its binding has no placement"
	case spec.SchedulingSuspended():
		return "its binding has spec.suspension.scheduling"
	case claim.LostReplicas(binding, subject.Rule):
		return "its kind no longer has a rule for its replicas"
	case subject.Finished && binding.ResourceVersion != "":
		return "it has finished, and would run again wherever it was moved"
	}
	return ""
}

// foreign reports whether another scheduler sets a binding's members.
func foreign(spec *workv1alpha2.ResourceBindingSpec) bool {
	return spec.SchedulerName != "" && spec.SchedulerName != corev1.DefaultSchedulerName
}

func demand(binding *Binding, subject Subject, world World, isEdited, afresh bool) scheduler.Demand {
	spec := &binding.Spec
	want := scheduler.Demand{
		UID: spec.Resource.UID, Kind: schema.FromAPIVersionAndKind(spec.Resource.APIVersion, spec.Resource.Kind), Placement: *spec.Placement,
		HasReplicas: subject.Rule.HasReplicas(), Replicas: spec.Replicas, Current: spec.Clusters, Edited: isEdited, Afresh: afresh, Now: world.Now,
	}
	want.HasComponents = !want.HasReplicas && len(spec.Components) > 0
	// If the members' autoscalers set the counts, the Pods already run. Only a new total adds or drops a member: see rescale.go.
	autoscaled := subject.Labels[names.RetainReplicasLabel] == "true" && !isEdited && !afresh && spec.Replicas > 0
	want.Pinned = subject.HasCompletions || autoscaled
	want.Whole = WhyWhole(binding, subject)
	// A Job whose completions are shared out does not move, so it stays in its group too.
	fixed := subject.HasCompletions && names.Divided(spec) && len(spec.Clusters) > 0
	if group := groupInUse(binding); group != "" && (fixed || !afresh && (!isEdited || sameGroupsUpTo(binding, group))) {
		want.Affinity = group
	}
	if !afresh {
		want.Ceilings = ceilingsOf(binding, world.Now)
	}
	want.Together, want.Apart = peers(binding, world.Bindings, func(other *Binding) bool { return isEdited && len(spec.Clusters) > 0 && edited(other) })
	if len(spec.GracefulEvictionTasks) > 0 {
		want.Evicted, want.Vacating, want.Missed = evictions(spec)
	}
	return want
}

// groupInUse falls back on the status for a binding that another control plane placed.
func groupInUse(binding *Binding) string {
	if len(binding.Spec.Placement.ClusterAffinities) == 0 {
		return ""
	}
	return cmp.Or(binding.Annotations[v1alpha1.AffinityGroupAnnotation], binding.Status.SchedulerObservedAffinityName)
}

// sameGroupsUpTo reports whether an edit has left one affinity group, and those before it, as they were.
func sameGroupsUpTo(binding *Binding, group string) bool {
	var applied policyv1alpha1.Placement
	if json.Unmarshal([]byte(binding.Annotations[names.AppliedPlacementAnnotation]), &applied) != nil {
		return false
	}
	upTo := func(groups []policyv1alpha1.ClusterAffinityTerm) []policyv1alpha1.ClusterAffinityTerm {
		return groups[:1+slices.IndexFunc(groups, func(g policyv1alpha1.ClusterAffinityTerm) bool { return g.AffinityName == group })]
	}
	return equality.Semantic.DeepEqual(upTo(applied.ClusterAffinities), upTo(binding.Spec.Placement.ClusterAffinities))
}

// inSets converts an estimate for a single component from replicas to sets, which is the unit for several components.
func inSets(estimate estimator.Result, components []workv1alpha2.Component) estimator.Result {
	if len(components) == 1 {
		estimate.Replicas /= max(1, components[0].Replicas)
	}
	return estimate
}

func survey(verdicts []scheduler.Verdict, estimate func(string) estimator.Result) {
	for i, verdict := range verdicts {
		if verdict.Estimate == nil {
			verdicts[i].Estimate = new(estimate(verdict.Member))
		}
	}
}

func encode(placement *policyv1alpha1.Placement) string {
	text, _ := json.Marshal(placement) // This type always encodes.
	return string(text)
}

// Condition is the Scheduled condition of the binding that was placed.
func (o Outcome) Condition(binding *Binding) metav1.Condition {
	condition := metav1.Condition{
		Type: workv1alpha2.Scheduled, Status: metav1.ConditionTrue, Reason: workv1alpha2.BindingReasonSuccess,
		Message: o.Message() + describeDelays(o.Delays) + describeCompletions(binding) + describePinned(binding, o.Delays) + describeShift(binding) + describeEvictions(&binding.Spec), ObservedGeneration: binding.Generation,
	}
	if !o.Fits || o.Stranded != "" {
		condition.Status, condition.Reason = metav1.ConditionFalse, cmp.Or(o.Refusal, o.Stranded)
	}
	return condition
}
