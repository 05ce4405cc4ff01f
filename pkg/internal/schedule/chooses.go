package schedule

import (
	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
)

// Chooses is Matches for the clusters field of Navarch's own policies. One that does not parse, which admission refuses, chooses none.
func Chooses(affinity policyv1alpha1.ClusterAffinity, cluster *clusterv1alpha1.Cluster) bool {
	matches, _ := Matches(&affinity, cluster)
	return matches
}
