// Package schedule decides which members get an object, and how many replicas each.
package schedule

import (
	"fmt"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Share is a member and its replicas.
type Share = workv1alpha2.TargetCluster

// Demand is what one binding asks for.
type Demand struct {
	// UID is the template's. It breaks ties, so that single replicas spread and a restart moves nothing.
	UID       types.UID
	Kind      schema.GroupVersionKind
	Placement policyv1alpha1.Placement
	// HasReplicas is false for kinds such as ConfigMap, which go whole to every member that fits.
	HasReplicas bool
	Replicas    int32
	Current     []Share
	// Pinned keeps divided replicas on the members that have them: a Job's completions cannot be shared out again.
	Pinned bool
	// Afresh divides the replicas anew even if the current shares add up.
	Afresh bool
}

// Decision is where an object goes.
type Decision struct {
	// Shares are sorted by member name. If nothing fits they are the current ones: a mistake empties no member.
	Shares []Share
	Fits   bool
	// Rejected says why each member that does not fit was passed over.
	Rejected map[string]Rejection
	// Members is the size of the fleet.
	Members int
}

// Place is deterministic: the order of fleet does not matter.
func Place(fleet []*clusterv1alpha1.Cluster, want Demand) Decision {
	decision := Decision{Rejected: map[string]Rejection{}, Members: len(fleet)}
	var fit []*clusterv1alpha1.Cluster
	for _, cluster := range fleet {
		if rejection, rejected := filter(cluster, want); rejected {
			decision.Rejected[cluster.Name] = rejection
		} else {
			fit = append(fit, cluster)
		}
	}
	slices.SortFunc(fit, func(a, b *clusterv1alpha1.Cluster) int { return strings.Compare(a.Name, b.Name) })
	current := Remaining(fleet, want.Current)
	divided := want.HasReplicas && want.Placement.ReplicaSchedulingType() != policyv1alpha1.ReplicaSchedulingTypeDuplicated

	decision.Fits = true
	switch {
	case divided && want.Pinned && len(current) > 0:
		decision.Shares = rescaled(current, want)
	case divided && !want.Afresh && len(current) > 0 && total(current) == int64(want.Replicas):
		decision.Shares = current
	case len(fit) == 0:
		decision.Shares, decision.Fits = current, false
	case divided && want.Replicas == 0:
		decision.Shares = scaledToZero(weigh(fit, want.Placement), current)
	case divided:
		decision.Shares = slices.DeleteFunc(Divide(want.Replicas, weigh(fit, want.Placement), want.UID), func(s Share) bool { return s.Replicas == 0 })
	default:
		for _, cluster := range fit {
			decision.Shares = append(decision.Shares, Share{Name: cluster.Name, Replicas: want.Replicas})
		}
	}
	return decision
}

// Remaining is current without the members that have left the fleet, or are leaving.
func Remaining(fleet []*clusterv1alpha1.Cluster, current []Share) []Share {
	staying := make(map[string]bool, len(fleet))
	for _, cluster := range fleet {
		staying[cluster.Name] = cluster.DeletionTimestamp.IsZero()
	}
	var shares []Share
	for _, share := range current {
		if staying[share.Name] {
			shares = append(shares, share)
		}
	}
	slices.SortFunc(shares, func(a, b Share) int { return strings.Compare(a.Name, b.Name) })
	return shares
}

// scaledToZero keeps the objects where they are. One that is nowhere yet goes to every weighted member.
func scaledToZero(weights []Weight, current []Share) []Share {
	var all, kept []Share
	for _, weight := range weights {
		all = append(all, Share{Name: weight.Name})
		if holds(current, weight.Name) {
			kept = append(kept, Share{Name: weight.Name})
		}
	}
	if len(kept) > 0 {
		return kept
	}
	return all
}

// rescaled leaves each member at least one replica, without which its part of the work would never be done.
func rescaled(current []Share, want Demand) []Share {
	weights := make([]Weight, len(current))
	for i, share := range current {
		weights[i] = Weight{Name: share.Name, Weight: max(1, int64(share.Replicas))}
	}
	shares := Divide(want.Replicas, weights, want.UID)
	for i := range shares {
		shares[i].Replicas = max(shares[i].Replicas, min(1, want.Replicas))
	}
	return shares
}

func holds(shares []Share, member string) bool {
	return slices.ContainsFunc(shares, func(s Share) bool { return s.Name == member })
}

func total(shares []Share) (sum int64) {
	for _, share := range shares {
		sum += int64(share.Replicas)
	}
	return sum
}

// Describe lists shares as "member1:2, member2:4".
func Describe(shares []Share, hasReplicas bool) string {
	parts := make([]string, len(shares))
	for i, share := range shares {
		parts[i] = share.Name
		if hasReplicas {
			parts[i] = fmt.Sprintf("%s:%d", share.Name, share.Replicas)
		}
	}
	return strings.Join(parts, ", ")
}
