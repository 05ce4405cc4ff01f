package place

import (
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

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
