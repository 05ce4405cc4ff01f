package bind

import (
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/schedule"
)

type task = workv1alpha2.GracefulEvictionTask

// defaultGraceSeconds is how long a task may last before it is worth a warning.
const defaultGraceSeconds = 600

// evictions sorts the members that have a task. One that the scheduler itself left may be chosen again, which undoes the move.
func evictions(spec *workv1alpha2.ResourceBindingSpec) (evicted map[string]string, vacating map[string]int32) {
	evicted, vacating = map[string]string{}, map[string]int32{}
	for _, t := range spec.GracefulEvictionTasks {
		if t.Producer == v1alpha1.EvictionProducer {
			vacating[t.FromCluster] = ptr.Deref(t.Replicas, 1)
		} else {
			evicted[t.FromCluster] = t.Reason
		}
	}
	return evicted, vacating
}

// startEvictions gives a task to each member that a workload has left for another. One that only shrinks has no replacement to wait for.
func startEvictions(binding *Binding, before []schedule.Share, want schedule.Demand, decision schedule.Decision, world World) {
	spec := &binding.Spec
	spec.GracefulEvictionTasks = slices.DeleteFunc(spec.GracefulEvictionTasks, func(t task) bool {
		return t.Producer == v1alpha1.EvictionProducer && spec.TargetContains(t.FromCluster)
	})
	if len(before) == 0 || slices.Equal(before, spec.Clusters) || !want.HasReplicas && !want.HasComponents && want.Kind.GroupKind() != interpret.DaemonSet {
		return
	}
	left := make(map[string]int32, len(before))
	for _, share := range before {
		left[share.Name] = share.Replicas
	}
	var moved bool
	for _, share := range spec.Clusters {
		had, held := left[share.Name]
		moved = moved || !held || share.Replicas > had
		delete(left, share.Name)
	}
	for _, share := range schedule.Remaining(world.Clusters, before) {
		if _, dropped := left[share.Name]; !moved || !dropped || want.HasReplicas && share.Replicas == 0 || spec.ClusterInGracefulEvictionTasks(share.Name) {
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
		spec.GracefulEvictionTasks = append(spec.GracefulEvictionTasks, t)
	}
}

// endEvictions removes the tasks that are over, and dates new ones. complete says that the binding's members are all that it needs.
// Time alone ends none: an old copy is better than no copy.
func endEvictions(binding *Binding, before []schedule.Share, world World, complete bool) (ended []task) {
	spec := &binding.Spec
	if len(spec.GracefulEvictionTasks) == 0 {
		return nil
	}
	replaced := complete && slices.Equal(before, spec.Clusters) && healthy(binding, "")
	var open []task
	for _, t := range spec.GracefulEvictionTasks {
		stays := slices.ContainsFunc(world.Clusters, func(c *clusterv1alpha1.Cluster) bool { return c.Name == t.FromCluster && c.DeletionTimestamp.IsZero() })
		switch {
		case !stays:
		case !ptr.Deref(t.SuppressDeletion, true), replaced && !suppressed(t) && !spec.TargetContains(t.FromCluster):
			ended = append(ended, t)
		default:
			if t.CreationTimestamp == nil {
				t.CreationTimestamp = new(metav1.NewTime(world.Now).Rfc3339Copy())
			}
			open = append(open, t)
		}
	}
	spec.GracefulEvictionTasks = open
	return ended
}

// suppressed reports whether a task waits for a person.
func suppressed(t task) bool {
	return ptr.Deref(t.SuppressDeletion, t.PurgeMode == policyv1alpha1.Never)
}

// healthy reports whether each of a binding's members, but for one, has said that it runs the present content and share, and is healthy.
func healthy(binding *Binding, except string) bool {
	applied := meta.FindStatusCondition(binding.Status.Conditions, workv1alpha2.FullyApplied)
	if applied == nil || applied.ObservedGeneration != binding.Generation || len(binding.Spec.Clusters) == 0 {
		return false
	}
	well := map[string]bool{}
	for _, item := range binding.Status.AggregatedStatus {
		well[item.ClusterName] = item.Applied && item.Health == workv1alpha2.ResourceHealthy
	}
	return !slices.ContainsFunc(binding.Spec.Clusters, func(share schedule.Share) bool { return !well[share.Name] && share.Name != except })
}

// covered reports whether someone else's placement has all the replicas.
func covered(spec *workv1alpha2.ResourceBindingSpec) bool {
	var sum int64
	for _, share := range spec.Clusters {
		sum += int64(share.Replicas)
	}
	return !render.Divided(spec) || sum >= int64(spec.Replicas)
}

// GraceEnds is when a task has waited too long for a healthy replacement. One that waits for a person never has.
func GraceEnds(t workv1alpha2.GracefulEvictionTask) (at time.Time, ever bool) {
	if suppressed(t) || t.CreationTimestamp == nil {
		return at, false
	}
	return t.CreationTimestamp.Add(time.Duration(ptr.Deref(t.GracePeriodSeconds, defaultGraceSeconds)) * time.Second), true
}

func describeEvictions(spec *workv1alpha2.ResourceBindingSpec) (text string) {
	var waiting, kept []string
	for _, t := range spec.GracefulEvictionTasks {
		if suppressed(t) {
			kept = append(kept, t.FromCluster)
		} else {
			waiting = append(waiting, t.FromCluster)
		}
	}
	if len(waiting) > 0 {
		text += "; the old copy stays in " + strings.Join(waiting, ", ") + " until its replacement is healthy"
	}
	if len(kept) > 0 {
		text += "; the old copy stays in " + strings.Join(kept, ", ") + " until its task's suppressDeletion is false"
	}
	return text
}
