package schedule

import (
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"
)

func filter(cluster *clusterv1alpha1.Cluster, want Demand) (rejection Rejection, rejected bool) {
	if !cluster.DeletionTimestamp.IsZero() {
		return Rejection{Code: Leaving}, true
	}
	if matches, err := Matches(want.Placement.ClusterAffinity, cluster); err != nil {
		return Rejection{Code: Failed, Detail: err.Error()}, true
	} else if !matches {
		return Rejection{Code: OutsideAffinity}, true
	}
	// A taint or a failed discovery keeps new objects away, and removes none.
	if holds(want.Current, cluster.Name) {
		return Rejection{}, false
	}
	for _, taint := range Taints(cluster) {
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !tolerates(want.Placement.ClusterTolerations, taint) {
			return Rejection{Code: Tainted, Detail: taint.ToString()}, true
		}
	}
	if cluster.APIEnablement(want.Kind) != clusterv1alpha1.APIEnabled {
		return Rejection{Code: LacksAPI, Detail: want.Kind.GroupVersion().String() + " " + want.Kind.Kind}, true
	}
	return Rejection{}, false
}

func tolerates(tolerations []corev1.Toleration, taint corev1.Taint) bool {
	return slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &taint, false) })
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
		isHealth := taint.Effect == corev1.TaintEffectNoSchedule &&
			(taint.Key == clusterv1alpha1.TaintClusterNotReady || taint.Key == clusterv1alpha1.TaintClusterUnreachable)
		if isHealth && taint.Key != health {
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

// Matches reports whether an affinity selects a Cluster. A nil or empty one selects all.
func Matches(affinity *policyv1alpha1.ClusterAffinity, cluster *clusterv1alpha1.Cluster) (bool, error) {
	if affinity == nil {
		return true, nil
	}
	if slices.Contains(affinity.ExcludeClusters, cluster.Name) ||
		len(affinity.ClusterNames) > 0 && !slices.Contains(affinity.ClusterNames, cluster.Name) {
		return false, nil
	}
	if affinity.FieldSelector != nil {
		for _, requirement := range affinity.FieldSelector.MatchExpressions {
			listed := slices.ContainsFunc(field(cluster, requirement.Key), func(v string) bool { return slices.Contains(requirement.Values, v) })
			if listed != (requirement.Operator == corev1.NodeSelectorOpIn) {
				return false, nil
			}
		}
	}
	if affinity.LabelSelector == nil {
		return true, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(affinity.LabelSelector)
	return err == nil && selector.Matches(labels.Set(cluster.Labels)), err
}

func field(cluster *clusterv1alpha1.Cluster, key string) []string {
	switch key {
	case "provider":
		return []string{cluster.Spec.Provider}
	case "region":
		return []string{cluster.Spec.Region}
	}
	if zone := cluster.Spec.Zone; zone != "" {
		return []string{zone}
	}
	return cluster.Spec.Zones
}
