package availability

import (
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	remedyv1alpha1 "github.com/karmada-io/api/remedy/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
)

// RemedyActions is the sorted union of the actions that the remedies call for in a member.
func RemedyActions(cluster *clusterv1alpha1.Cluster, remedies []remedyv1alpha1.Remedy) (actions []string) {
	holds := func(match remedyv1alpha1.DecisionMatch) bool {
		wanted := match.ClusterConditionMatch
		if wanted == nil {
			return true
		}
		condition := meta.FindStatusCondition(cluster.Status.Conditions, string(wanted.ConditionType))
		return condition != nil && (string(condition.Status) == wanted.ConditionStatus) == (wanted.Operator == remedyv1alpha1.ClusterConditionEqual)
	}
	for _, remedy := range remedies {
		spec := remedy.Spec
		covers := spec.ClusterAffinity == nil || slices.Contains(spec.ClusterAffinity.ClusterNames, cluster.Name)
		if covers && remedy.DeletionTimestamp.IsZero() && (len(spec.DecisionMatches) == 0 || slices.ContainsFunc(spec.DecisionMatches, holds)) {
			for _, action := range spec.Actions {
				actions = append(actions, string(action))
			}
		}
	}
	slices.Sort(actions)
	return slices.Compact(actions)
}
