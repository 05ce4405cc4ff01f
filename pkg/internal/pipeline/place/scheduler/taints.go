package scheduler

import (
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// longestToleration, in seconds, keeps a deadline within what a Duration holds.
const longestToleration = 1 << 32

// ToleratedUntil returns when the first toleration that matches a taint ends, or the zero time if none matches.
// ends is false if it never does. A taint that has no timeAdded yet is counted from now.
func ToleratedUntil(tolerations []corev1.Toleration, taint corev1.Taint, now time.Time) (until time.Time, ends bool) {
	i := slices.IndexFunc(tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &taint, false) })
	switch {
	case taint.Effect == corev1.TaintEffectPreferNoSchedule:
		return until, false
	case i < 0 || Forces(taint) || Unjoins(taint):
		return until, true
	case taint.Effect != corev1.TaintEffectNoExecute || tolerations[i].TolerationSeconds == nil:
		return until, false
	case taint.TimeAdded != nil:
		now = taint.TimeAdded.Time
	}
	return now.Add(time.Duration(max(0, min(*tolerations[i].TolerationSeconds, longestToleration))) * time.Second), true
}

// Forces reports whether a taint is that of a forced drain.
func Forces(taint corev1.Taint) bool {
	return taint.Key == v1alpha1.DrainTaint && taint.Value == v1alpha1.DrainForce && taint.Effect == corev1.TaintEffectNoExecute
}

// Unjoins reports whether a taint is that of the drain with which an unjoin begins.
func Unjoins(taint corev1.Taint) bool {
	return taint.Key == v1alpha1.DrainTaint && taint.Value == v1alpha1.DrainUnjoin && taint.Effect == corev1.TaintEffectNoExecute
}

// FollowsHealth reports whether a taint is one of the two that the Ready condition alone decides.
func FollowsHealth(taint corev1.Taint) bool {
	return taint.Effect == corev1.TaintEffectNoSchedule &&
		(taint.Key == clusterv1alpha1.TaintClusterNotReady || taint.Key == clusterv1alpha1.TaintClusterUnreachable)
}

// Taints is a Cluster's taints with those for its health brought up to date with its Ready condition.
func Taints(cluster *clusterv1alpha1.Cluster) []corev1.Taint {
	health := clusterv1alpha1.TaintClusterNotReady
	if ready := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady); ready != nil {
		switch ready.Status {
		case metav1.ConditionTrue:
			health = ""
		case metav1.ConditionUnknown:
			health = clusterv1alpha1.TaintClusterUnreachable
		}
	}
	var taints []corev1.Taint
	for _, taint := range cluster.Spec.Taints {
		if FollowsHealth(taint) && taint.Key != health {
			continue
		}
		taints = append(taints, taint)
	}
	wanted := corev1.Taint{Key: health, Effect: corev1.TaintEffectNoSchedule}
	if health != "" && !slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&wanted) }) {
		taints = append(taints, wanted)
	}
	return taints
}
