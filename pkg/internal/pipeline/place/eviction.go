package place

import (
	"maps"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

type task = workv1alpha2.GracefulEvictionTask

// defaultGraceSeconds is how long a task may last before it is worth a warning.
const defaultGraceSeconds = 600

// taintRemovalGrace is how long other controllers get to remove the taints of a member that has returned.
const taintRemovalGrace = time.Minute

// revocable reports whether a task's member may be chosen again, which undoes the move. After a taint eviction,
// the taint itself keeps the object out for as long as that matters. A task that someone else wrote excludes its member.
func revocable(t task) bool {
	return t.Producer == v1alpha1.EvictionProducer ||
		t.Producer == workv1alpha2.EvictionProducerTaintManager && (len(t.ClustersBeforeFailover) > 0 || names.PurgesFirst(t))
}

// evictions groups the members that have a task, as scheduler.Demand needs them.
func evictions(spec *workv1alpha2.ResourceBindingSpec) (evicted map[string]string, vacating map[string]int32, missed sets.Set[string]) {
	evicted, vacating, missed = map[string]string{}, map[string]int32{}, sets.New[string]()
	for _, t := range spec.GracefulEvictionTasks {
		switch {
		case !revocable(t):
			evicted[t.FromCluster] = t.Reason
		case !names.PurgesFirst(t):
			vacating[t.FromCluster] = ptr.Deref(t.Replicas, 1)
			if unreplaced(t, spec) {
				missed.Insert(t.FromCluster)
			}
		}
	}
	return evicted, vacating, missed
}

// startEvictions gives a task to each member that a workload has left for another, or whose ready Pods the others cannot do without yet.
func (m *mover) startEvictions(want scheduler.Demand, decision scheduler.Decision) {
	spec, before := &m.binding.Spec, m.running
	spec.GracefulEvictionTasks = slices.DeleteFunc(spec.GracefulEvictionTasks, func(t task) bool {
		// A Job's old copy would go on with completions that have been given to another member.
		superseded := m.completions != nil && !Suppressed(t) && !names.PurgesFirst(t)
		return revocable(t) && (superseded || spec.TargetContains(t.FromCluster))
	})
	runsPods, kind := want.HasReplicas || want.HasComponents || want.Kind.GroupKind() == interpreter.DaemonSet, m.subject.Rule.Definition()
	// An operator may run Pods for a custom resource.
	operated := kind.CRD && (kind.StatusSubresource || m.subject.Rule.JudgesHealth())
	if len(before) == 0 || m.completions != nil || slices.Equal(before, spec.Clusters) || !runsPods && !operated && want.Kind.GroupKind() != interpreter.CronJob {
		return
	}
	placed, moved := byMember(spec.Clusters), len(gainersOf(before, spec.Clusters)) > 0
	for _, share := range scheduler.Remaining(m.Clusters, before) {
		if _, stays := placed[share.Name]; stays || want.HasReplicas && share.Replicas == 0 || spec.ClusterInGracefulEvictionTasks(share.Name) {
			continue
		}
		needed := (moved || m.tooFewReady) && Serves(m.binding, share.Name) && !slices.Contains(m.outcome.Abandoned, share.Name)
		if want.Kind.GroupKind() == interpreter.CronJob {
			needed = m.awaitsRuns(share.Name)
		}
		if !needed && (!moved || !runsPods) {
			continue
		}
		t := task{FromCluster: share.Name, Reason: "Rescheduled", Producer: v1alpha1.EvictionProducer, PurgeMode: policyv1alpha1.PurgeModeGracefully}
		switch {
		case want.Afresh:
			t.Reason = "Rebalanced"
		case want.Edited:
			t.Reason = "PlacementChanged"
		case slices.Contains(decision.Stuck, share.Name):
			t.Reason = "ReplicasUnschedulable"
		}
		if share.Replicas > 0 {
			t.Replicas = &share.Replicas
		}
		if !moved && !m.divided() {
			t.ClustersBeforeFailover = slices.Sorted(maps.Keys(byMember(before)))
		}
		spec.GracefulEvictionTasks = append(spec.GracefulEvictionTasks, t)
	}
}

// endEvictions removes the tasks that are over, and timestamps new ones. complete says that the binding has all the members it needs.
// Time alone never ends a task, because an old copy is better than no copy.
func (m *mover) endEvictions(before []scheduler.Share, complete bool) (ended []task) {
	spec := &m.binding.Spec
	if len(spec.GracefulEvictionTasks) == 0 {
		return nil
	}
	replaced := complete && slices.Equal(before, spec.Clusters) && Healthy(m.binding)
	var open []task
	for _, t := range spec.GracefulEvictionTasks {
		switch cluster := m.cluster(t.FromCluster); {
		case !joined(cluster):
		case !ptr.Deref(t.SuppressDeletion, true),
			(replaced || complete && m.servedWithout(t)) && !Suppressed(t) && !spec.TargetContains(t.FromCluster) && !m.awaitsReturn(t, cluster) && !m.finishesRuns(t.FromCluster):
			ended = append(ended, t)
		default:
			if t.CreationTimestamp == nil {
				t.CreationTimestamp = new(metav1.NewTime(m.Now).Rfc3339Copy())
			}
			open = append(open, t)
		}
	}
	spec.GracefulEvictionTasks = open
	return ended
}

// servedWithout reports whether a full copy that no member takes over can go, because the remaining members serve the workload.
// It was kept only because that was not known, so it does not wait for all of them to be healthy.
func (m *mover) servedWithout(t task) bool {
	shares := m.binding.Spec.Clusters
	if t.Producer != v1alpha1.EvictionProducer || len(t.ClustersBeforeFailover) == 0 || t.Reason == reasonFailback ||
		slices.ContainsFunc(shares, func(share scheduler.Share) bool { return !slices.Contains(t.ClustersBeforeFailover, share.Name) }) {
		return false
	}
	if !m.subject.Rule.HasReplicas() {
		return slices.ContainsFunc(shares, func(share scheduler.Share) bool { return Serves(m.binding, share.Name) })
	}
	return m.readyOf(shares, byMember(shares)) >= m.binding.Spec.Replicas
}

// unreplaced reports whether a taint has taken a whole copy from a member, and no other has got one in its place.
func unreplaced(t task, spec *workv1alpha2.ResourceBindingSpec) bool {
	if t.Producer != workv1alpha2.EvictionProducerTaintManager || len(t.ClustersBeforeFailover) == 0 || t.Replicas != nil && names.Divided(spec) {
		return false
	}
	// If every member that fits gets a copy, a member that joins or returns is no replacement for another.
	everywhere := spec.Placement != nil && !foreign(spec) && len(spec.Placement.SpreadConstraints)+len(spec.Placement.ClusterAffinities) == 0
	return everywhere || !slices.ContainsFunc(spec.Clusters, func(share scheduler.Share) bool { return !slices.Contains(t.ClustersBeforeFailover, share.Name) })
}

// awaitsReturn keeps a task open while its member is down and nothing has replaced the copy. The deletion could
// only run once the member returns, and by then the copy is most likely wanted again.
func (m *mover) awaitsReturn(t task, cluster *clusterv1alpha1.Cluster) bool {
	if !unreplaced(t, &m.binding.Spec) || availability.Drained(cluster) {
		return false
	}
	ready, since := availability.Readiness(cluster)
	return !ready || t.CreationTimestamp != nil && !t.CreationTimestamp.After(since) && m.pending(m.settledAt(since).Add(taintRemovalGrace))
}

// Suppressed reports whether a task waits for a person.
func Suppressed(t workv1alpha2.GracefulEvictionTask) bool {
	return ptr.Deref(t.SuppressDeletion, t.PurgeMode == policyv1alpha1.Never)
}

// reported reports whether a binding's status describes its current generation.
func reported(binding *Binding) bool {
	applied := meta.FindStatusCondition(binding.Status.Conditions, workv1alpha2.FullyApplied)
	return applied != nil && applied.ObservedGeneration == binding.Generation
}

// Healthy reports whether every member of a binding runs its present content and share, and is healthy.
func Healthy(binding *Binding) bool { return healthy(binding, "") }

// healthy is Healthy, except that it ignores one member.
func healthy(binding *Binding, except string) bool {
	if !reported(binding) || len(binding.Spec.Clusters) == 0 {
		return false
	}
	well := map[string]bool{}
	for _, item := range binding.Status.AggregatedStatus {
		// A Job is unhealthy only once it has failed, and a move would wait for ever for that to change.
		failedJob := item.Health == workv1alpha2.ResourceUnhealthy && names.TemplateOf(binding.Spec.Resource).GroupKind() == interpreter.Job
		well[item.ClusterName] = item.Applied && (item.Health == workv1alpha2.ResourceHealthy || failedJob)
	}
	return !slices.ContainsFunc(binding.Spec.Clusters, func(share scheduler.Share) bool { return !well[share.Name] && share.Name != except })
}

// covered reports whether a placement that someone else made has all the replicas.
func covered(spec *workv1alpha2.ResourceBindingSpec) bool {
	return !names.Divided(spec) || scheduler.Total(spec.Clusters) >= int64(spec.Replicas)
}

// GraceEnds is when a task has waited too long for a healthy replacement.
// ever is false for a task that waits for a person, or that keeps no old copy.
func GraceEnds(t workv1alpha2.GracefulEvictionTask) (at time.Time, ever bool) {
	if Suppressed(t) || names.PurgesFirst(t) || t.CreationTimestamp == nil {
		return at, false
	}
	return t.CreationTimestamp.Add(time.Duration(ptr.Deref(t.GracePeriodSeconds, defaultGraceSeconds)) * time.Second), true
}

// TaskOf returns a member's task, or nil.
func TaskOf(spec *workv1alpha2.ResourceBindingSpec, member string) *workv1alpha2.GracefulEvictionTask {
	if i := slices.IndexFunc(spec.GracefulEvictionTasks, func(t task) bool { return t.FromCluster == member }); i >= 0 {
		return &spec.GracefulEvictionTasks[i]
	}
	return nil
}

// Removal says when a task's old copy is removed. The text follows the word "until".
func Removal(t workv1alpha2.GracefulEvictionTask, spec *workv1alpha2.ResourceBindingSpec) string {
	switch {
	case Suppressed(t):
		return "its task's suppressDeletion is false"
	case spec.Resource.Kind == interpreter.CronJob.Kind:
		return "its active Jobs have ended and the other members have it"
	case unreplaced(t, spec):
		return "that member is ready and the others are healthy"
	}
	return "its replacement is healthy"
}

func describeEvictions(spec *workv1alpha2.ResourceBindingSpec) (text string) {
	members := map[string][]string{}
	for _, t := range spec.GracefulEvictionTasks {
		if until := Removal(t, spec); !names.PurgesFirst(t) {
			members[until] = append(members[until], t.FromCluster)
		}
	}
	for _, until := range slices.Sorted(maps.Keys(members)) {
		text += "; the old copy stays in " + strings.Join(members[until], ", ") + " until " + until
	}
	return text
}
