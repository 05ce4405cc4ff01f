package render

import (
	"slices"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"

	"github.com/navarch-io/navarch/pkg/internal/schedule"
)

// Targets are the members that get a binding's object: those it is placed on, then those where a workload needs it.
func Targets(spec *workv1alpha2.ResourceBindingSpec) []schedule.Share {
	targets := slices.Clip(spec.Clusters)
	for _, workload := range spec.RequiredBy {
		for _, share := range workload.Clusters {
			if !slices.ContainsFunc(targets, func(s schedule.Share) bool { return s.Name == share.Name }) {
				targets = append(targets, schedule.Share{Name: share.Name, Replicas: spec.Replicas})
			}
		}
	}
	return targets
}

// IsTarget reports whether a member is among Targets.
func IsTarget(spec *workv1alpha2.ResourceBindingSpec, cluster string) bool {
	return slices.ContainsFunc(Targets(spec), func(s schedule.Share) bool { return s.Name == cluster })
}
