package place

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// peers finds the placed workloads that a binding must join, and those that it must avoid.
func peers(binding *Binding, all []*Binding, movesToo func(*Binding) bool) (together, apart scheduler.Peers) {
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
		peer := scheduler.Peer{Name: names.TemplateOf(other.Spec.Resource).String(), Members: sets.New(membersOf(other.Spec.Clusters)...)}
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
	byName := func(a, b scheduler.Peer) int { return strings.Compare(a.Name, b.Name) }
	slices.SortFunc(together.Workloads, byName)
	slices.SortFunc(apart.Workloads, byName)
	return together, apart
}

// edited reports whether a binding's placement has yet to be applied.
func edited(binding *Binding) bool {
	return binding.Annotations[names.AppliedPlacementAnnotation] != encode(binding.Spec.Placement)
}
