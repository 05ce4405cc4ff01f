package scheduler

import (
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// Matches reports whether an affinity selects a Cluster. A nil or empty one selects all.
func Matches(affinity *policyv1alpha1.ClusterAffinity, cluster *clusterv1alpha1.Cluster) (bool, error) {
	part, err := compile(affinity).miss(cluster)
	return part == "", err
}

// Chooses is Matches for the clusters field of Navarch's own policies. An affinity that does not parse chooses no Cluster.
func Chooses(affinity policyv1alpha1.ClusterAffinity, cluster *clusterv1alpha1.Cluster) bool {
	matches, _ := Matches(&affinity, cluster)
	return matches
}

// Selects reports whether any affinity group of a placement chooses a Cluster.
func Selects(placement policyv1alpha1.Placement, cluster *clusterv1alpha1.Cluster) bool {
	return slices.ContainsFunc(groupsOf(placement), func(group policyv1alpha1.ClusterAffinityTerm) bool { return Chooses(group.ClusterAffinity, cluster) })
}

// groupsOf returns a placement's affinity groups. One that lists none has a single group with no name.
func groupsOf(placement policyv1alpha1.Placement) []policyv1alpha1.ClusterAffinityTerm {
	if len(placement.ClusterAffinities) > 0 {
		return placement.ClusterAffinities
	}
	return []policyv1alpha1.ClusterAffinityTerm{{ClusterAffinity: ptr.Deref(placement.ClusterAffinity, policyv1alpha1.ClusterAffinity{})}}
}

// matcher is an affinity that has been parsed once for the whole fleet.
type matcher struct {
	only, excluded sets.Set[string]
	fields         []corev1.NodeSelectorRequirement
	labels         labels.Selector
	malformed      error
}

func compile(affinity *policyv1alpha1.ClusterAffinity) (m matcher) {
	if affinity == nil {
		return m
	}
	if len(affinity.ClusterNames) > 0 {
		m.only = sets.New(affinity.ClusterNames...)
	}
	if len(affinity.ExcludeClusters) > 0 {
		m.excluded = sets.New(affinity.ExcludeClusters...)
	}
	if affinity.FieldSelector != nil {
		m.fields = affinity.FieldSelector.MatchExpressions
	}
	if affinity.LabelSelector != nil {
		m.labels, m.malformed = metav1.LabelSelectorAsSelector(affinity.LabelSelector)
	}
	return m
}

// miss names the part of the affinity that a Cluster does not match. It is empty if the Cluster matches.
func (m matcher) miss(cluster *clusterv1alpha1.Cluster) (part string, err error) {
	switch {
	case m.excluded.Has(cluster.Name):
		return "exclude", nil
	case m.only != nil && !m.only.Has(cluster.Name):
		return "clusterNames", nil
	}
	for _, requirement := range m.fields {
		listed := slices.ContainsFunc(field(cluster, requirement.Key), func(v string) bool { return slices.Contains(requirement.Values, v) })
		if listed != (requirement.Operator == corev1.NodeSelectorOpIn) {
			return "fieldSelector", nil
		}
	}
	if m.malformed != nil || m.labels != nil && !m.labels.Matches(labels.Set(cluster.Labels)) {
		return "labelSelector", m.malformed
	}
	return "", nil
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
