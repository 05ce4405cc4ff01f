package bind

import (
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/schedule"
)

// groupsOf reads a template's workload affinity groups from its labels. Groups end at the namespace, so a cluster-scoped one has none.
func groupsOf(template metav1.Object, affinity *policyv1alpha1.WorkloadAffinity) *workv1alpha2.WorkloadAffinityGroups {
	if affinity == nil || template.GetNamespace() == "" {
		return nil
	}
	group := func(key string) string {
		if value, ok := template.GetLabels()[key]; ok {
			return key + "=" + value
		}
		return ""
	}
	var groups workv1alpha2.WorkloadAffinityGroups
	if affinity.Affinity != nil {
		groups.AffinityGroup = group(affinity.Affinity.GroupByLabelKey)
	}
	if affinity.AntiAffinity != nil {
		groups.AntiAffinityGroup = group(affinity.AntiAffinity.GroupByLabelKey)
	}
	if groups == (workv1alpha2.WorkloadAffinityGroups{}) {
		return nil
	}
	return &groups
}

// peers finds the placed workloads that a binding must join, and those that it must avoid.
func peers(binding *Binding, all []*Binding, movesToo func(*Binding) bool) (together, apart schedule.Peers) {
	own := binding.Spec.WorkloadAffinityGroups
	if own == nil || binding.Namespace == "" {
		return together, apart
	}
	together.Group, apart.Group = own.AffinityGroup, own.AntiAffinityGroup
	for _, other := range all {
		theirs := other.Spec.WorkloadAffinityGroups
		if theirs == nil || other.Namespace != binding.Namespace || other.Name == binding.Name || !other.DeletionTimestamp.IsZero() || len(other.Spec.Clusters) == 0 {
			continue
		}
		peer := schedule.Peer{Name: names.TemplateOf(other.Spec.Resource).String(), Members: sets.New[string]()}
		for _, share := range other.Spec.Clusters {
			peer.Members.Insert(share.Name)
		}
		// Peers that move too are left out. If each waited for the others, a group could never move.
		if own.AffinityGroup != "" && theirs.AffinityGroup == own.AffinityGroup && !movesToo(other) {
			together.Workloads = append(together.Workloads, peer)
		}
		if own.AntiAffinityGroup != "" && theirs.AntiAffinityGroup == own.AntiAffinityGroup {
			peer.Members = peer.Members.Clone()
			for _, task := range other.Spec.GracefulEvictionTasks {
				peer.Members.Insert(task.FromCluster)
			}
			apart.Workloads = append(apart.Workloads, peer)
		}
	}
	byName := func(a, b schedule.Peer) int { return strings.Compare(a.Name, b.Name) }
	slices.SortFunc(together.Workloads, byName)
	slices.SortFunc(apart.Workloads, byName)
	return together, apart
}

// edited reports whether a binding's placement has yet to be applied.
func edited(binding *Binding) bool {
	return binding.Annotations[names.AppliedPlacementAnnotation] != encode(binding.Spec.Placement)
}
