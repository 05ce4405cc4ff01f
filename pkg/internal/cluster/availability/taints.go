package availability

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// Evicts reports whether a member has a NoExecute taint, as it does in a failover or a drain.
func Evicts(cluster *clusterv1alpha1.Cluster) bool {
	return slices.ContainsFunc(cluster.Spec.Taints, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoExecute })
}

// Drained reports whether a person has asked for a member to be emptied.
func Drained(cluster *clusterv1alpha1.Cluster) bool {
	return slices.ContainsFunc(cluster.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == v1alpha1.DrainTaint && t.Effect == corev1.TaintEffectNoExecute
	})
}

// ApplyTaints adds and removes the taints of a Cluster as the policies require. It removes only taints that a policy added.
func ApplyTaints(cluster *clusterv1alpha1.Cluster, policies []policyv1alpha1.ClusterTaintPolicy, now time.Time) {
	policies = slices.SortedFunc(slices.Values(policies), func(a, b policyv1alpha1.ClusterTaintPolicy) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	})
	before := cluster.Spec.Taints
	taints, ours := slices.Clone(before), sets.New(strings.Split(cluster.Annotations[v1alpha1.PolicyTaintsAnnotation], ",")...)
	ours = ours.Intersection(identities(before))
	for _, policy := range policies {
		if covered, _ := scheduler.Matches(policy.Spec.TargetClusters, cluster); !covered || !policy.DeletionTimestamp.IsZero() {
			continue
		}
		add, remove := hold(policy.Spec.AddOnConditions, cluster), hold(policy.Spec.RemoveOnConditions, cluster)
		for _, listed := range policy.Spec.Taints {
			taint := corev1.Taint{Key: listed.Key, Value: listed.Value, Effect: listed.Effect, TimeAdded: new(metav1.NewTime(now).Rfc3339Copy())}
			same := func(t corev1.Taint) bool { return t.MatchTaint(&taint) }
			switch {
			case scheduler.FollowsHealth(taint):
			case remove && ours.Has(identity(taint)):
				taints = slices.DeleteFunc(taints, same)
			case add && !remove && !slices.ContainsFunc(taints, same):
				taints = append(taints, taint)
				ours.Insert(identity(taint))
			}
		}
	}
	// A taint that one policy removes and a later one adds is left unchanged. Otherwise its TimeAdded would be reset at every reconcile.
	present := identities(taints)
	kept := slices.DeleteFunc(slices.Clone(before), func(t corev1.Taint) bool { return !present.Has(identity(t)) })
	had := identities(before)
	cluster.Spec.Taints = slices.Concat(kept, slices.DeleteFunc(taints, func(t corev1.Taint) bool { return had.Has(identity(t)) }))
	names.Annotate(cluster, v1alpha1.PolicyTaintsAnnotation, strings.Join(sets.List(ours.Intersection(present)), ","))
}

// hold reports whether there is at least one match, and all are true. A match on a condition that the Cluster lacks is false.
func hold(matches []policyv1alpha1.MatchCondition, cluster *clusterv1alpha1.Cluster) bool {
	return len(matches) > 0 && !slices.ContainsFunc(matches, func(match policyv1alpha1.MatchCondition) bool {
		condition := meta.FindStatusCondition(cluster.Status.Conditions, match.ConditionType)
		return condition == nil || slices.Contains(match.StatusValues, condition.Status) != (match.Operator == policyv1alpha1.MatchConditionOpIn)
	})
}

func identity(taint corev1.Taint) string { return taint.Key + ":" + string(taint.Effect) }

func identities(taints []corev1.Taint) sets.Set[string] {
	all := sets.New[string]()
	for _, taint := range taints {
		all.Insert(identity(taint))
	}
	return all
}

// history records when a Cluster last lost a taint, which Kubernetes does not record.
type history struct {
	Taints []string  `json:"taints,omitempty"`
	Lifted time.Time `json:"lifted,omitzero"`
}

// historyOf returns the recorded history, updated with the Cluster's present taints.
func historyOf(cluster *clusterv1alpha1.Cluster, now time.Time) (h history) {
	text := cluster.Annotations[v1alpha1.TaintHistoryAnnotation]
	if text == "" && len(cluster.Spec.Taints) == 0 {
		return h
	}
	_ = json.Unmarshal([]byte(text), &h) // One that cannot be read starts anew.
	present := identities(slices.DeleteFunc(slices.Clone(cluster.Spec.Taints), func(t corev1.Taint) bool {
		return scheduler.FollowsHealth(t) || t.Effect == corev1.TaintEffectPreferNoSchedule
	}))
	if !present.HasAll(h.Taints...) {
		h.Lifted = now.UTC()
	}
	h.Taints = sets.List(present)
	return h
}

// RecordHistory stores a Cluster's taints in an annotation, and also the time if the Cluster has lost a taint since the last call.
func RecordHistory(cluster *clusterv1alpha1.Cluster, now time.Time) {
	if h := historyOf(cluster, now); len(h.Taints) > 0 || !h.Lifted.IsZero() {
		names.SetRecord(cluster, v1alpha1.TaintHistoryAnnotation, h)
	}
}

// HealthySince is when a member last became ready or lost a taint, whichever is later.
func HealthySince(cluster *clusterv1alpha1.Cluster, now time.Time) (since time.Time, ready bool) {
	ready, since = Readiness(cluster)
	if lifted := historyOf(cluster, now).Lifted; lifted.After(since) {
		since = lifted
	}
	return since, ready
}
