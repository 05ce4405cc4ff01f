package scheduler

import (
	"cmp"
	"math"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator"
)

// candidate is a member that has passed the filters.
type candidate struct {
	*Verdict
	cluster *clusterv1alpha1.Cluster
	weight  int64
	holder  bool
	// kept is the member's current share, minus its stuck replicas.
	kept int32
	// capacity is the most replicas that it could run, including those in kept.
	capacity int32
	// unknown is set if it has not reported its available capacity.
	unknown bool
	// chosen is set if the spread constraints allow it, and needed if their minimum is not met without it.
	chosen, needed bool
}

func (c *candidate) ready() bool {
	return meta.IsStatusConditionTrue(c.cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady)
}

// capacityCounts reports whether the members' available capacity affects the decision.
func (p *placer) capacityCounts() bool {
	return p.strategy.byCapacity() || p.spread.given && (p.HasReplicas || p.HasComponents)
}

// whole is how many replicas a member needs capacity for if it runs the whole object.
func (p *placer) whole() int32 {
	if p.HasComponents {
		return 1
	}
	return p.Replicas
}

// judge gives each member a verdict under one affinity group, and returns the members that pass, sorted by name.
func (p *placer) judge(group policyv1alpha1.ClusterAffinityTerm) (Decision, []*candidate) {
	decision := Decision{Affinity: group.AffinityName, Verdicts: make([]Verdict, len(p.fleet))}
	affinity, store := compile(&group.ClusterAffinity), make([]candidate, len(p.fleet))
	members := make([]*candidate, 0, len(p.fleet))
	for i, cluster := range p.fleet {
		decision.Verdicts[i] = Verdict{Member: cluster.Name, Rejection: p.filter(cluster, affinity)}
		if decision.Verdicts[i].Code == "" {
			store[i] = candidate{Verdict: &decision.Verdicts[i], cluster: cluster, chosen: true}
			store[i].kept, store[i].holder = p.held[cluster.Name]
			members = append(members, &store[i])
		}
	}
	if p.strategy == weighted {
		weigh(members, p.Placement.ReplicaScheduling.WeightPreference)
	}
	if p.capacityCounts() {
		estimates := make([]estimator.Result, len(members))
		for i, member := range members {
			if member.Code == "" {
				estimates[i] = p.estimateFor(member)
				p.measure(member, &estimates[i])
				decision.WaitsForCapacity = decision.WaitsForCapacity || estimates[i].Code == estimator.Failed || estimates[i].Skipped != ""
			}
		}
	}
	return decision, slices.DeleteFunc(members, func(c *candidate) bool { return c.Code != "" })
}

// weigh gives each member the largest weight that matches it. If no weight matches any member, each member gets 1.
func weigh(members []*candidate, preference *policyv1alpha1.ClusterPreferences) {
	var matched bool
	if preference != nil {
		for _, entry := range preference.StaticWeightList {
			// Admission has refused selectors that do not parse.
			target := compile(&entry.TargetCluster)
			for _, member := range among(members, entry.TargetCluster.ClusterNames) {
				if part, _ := target.miss(member.cluster); part == "" {
					member.weight = max(member.weight, entry.Weight)
					matched = matched || member.weight > 0
				}
			}
		}
	}
	for _, member := range members {
		if !matched {
			member.weight = 1
		} else if member.weight == 0 {
			member.Code = Unweighted
		}
		member.Weight = member.weight
	}
}

// among returns the named members, or all of them if names is empty.
// It uses binary search, because a policy can have one weight for each member.
func among(members []*candidate, names []string) (named []*candidate) {
	if len(names) == 0 {
		return members
	}
	for _, name := range names {
		if i, found := slices.BinarySearchFunc(members, name, func(c *candidate, name string) int { return strings.Compare(c.Member, name) }); found {
			named = append(named, members[i])
		}
	}
	return named
}

// estimateFor ignores the last summary of a member that is not ready, even if the policy tolerates its taint.
func (p *placer) estimateFor(member *candidate) estimator.Result {
	if !member.ready() {
		return estimator.Result{Code: estimator.Unreported, Cause: "it is not ready"}
	}
	return p.Estimate(member.Member)
}

// measure sets a member's capacity, and rejects the member if that is too small.
func (p *placer) measure(member *candidate, estimate *estimator.Result) {
	member.Estimate, member.unknown = estimate, estimate.Code == estimator.Unreported || estimate.Code == estimator.NoNodes
	free := int64(estimate.Replicas)
	if stuck := p.stuck[member.Member]; stuck > 0 {
		member.kept, free = member.kept-stuck, 0
	} else if (p.Edited || p.Returning || len(p.Evicted) > 0) && (estimate.Code == estimator.Lacks || estimate.Code == estimator.Quota) {
		free += int64(p.Vacating[member.Member])
	}
	if ceiling, capped := p.Ceilings[member.Member]; capped && int64(ceiling)-int64(member.kept) < free {
		free = max(0, int64(ceiling)-int64(member.kept))
		*estimate = estimator.Result{Replicas: int32(free), Code: estimator.Stuck}
	}
	member.capacity = int32(min(int64(member.kept)+free, math.MaxInt32))

	switch {
	case member.holder && !p.strategy.byCapacity():
		// No replica leaves a member only because its capacity cannot be estimated.
		if p.HasComponents || member.unknown || estimate.Code == estimator.Failed {
			member.capacity = max(member.capacity, p.whole())
		}
	case member.holder || member.capacity > 0:
	case estimate.Code == estimator.Failed || p.strategy.byCapacity() && p.Replicas > 0:
		member.Rejection = lacking(estimate)
	}
}

// ranked sorts members in the order in which a spread constraint should take them.
func (p *placer) ranked(members []*candidate) []*candidate {
	sticky := !p.Afresh && (!p.Edited || p.strategy != weighted)
	enough := int32(1)
	if p.strategy == duplicated {
		enough = p.whole()
	}
	members = slices.Clone(members)
	slices.SortFunc(members, func(a, b *candidate) int {
		switch {
		case (a.capacity >= enough) != (b.capacity >= enough):
			return cmp.Compare(b.capacity, a.capacity)
		case sticky && a.holder != b.holder:
			return before(a.holder)
		case a.weight != b.weight:
			return cmp.Compare(b.weight, a.weight)
		case p.Returning && p.Home.Has(a.Member) != p.Home.Has(b.Member):
			return before(p.Home.Has(a.Member))
		case p.Returning && a.holder != b.holder:
			return before(a.holder)
		case sticky && a.kept != b.kept:
			return cmp.Compare(b.kept, a.kept)
		case a.capacity != b.capacity:
			return cmp.Compare(b.capacity, a.capacity)
		case a.holder != b.holder:
			return before(a.holder)
		}
		return strings.Compare(a.Member, b.Member)
	})
	return members
}

// before compares two members of which exactly one has some advantage. That one comes first.
func before(firstHasIt bool) int {
	if firstHasIt {
		return -1
	}
	return 1
}

func capacityOf(members []*candidate) (sum int64) {
	for _, member := range members {
		sum += int64(member.capacity)
	}
	return sum
}
