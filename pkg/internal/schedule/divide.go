package schedule

import (
	"cmp"
	"container/heap"
	"hash/fnv"
	"math/big"
	"math/bits"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	"k8s.io/apimachinery/pkg/types"
)

// Weight is a member's claim on the replicas. It is above zero.
type Weight struct {
	Name   string
	Weight int64
}

// weigh gives each member the largest weight that matches it. If none matches any, each weighs 1.
func weigh(members []*clusterv1alpha1.Cluster, placement policyv1alpha1.Placement) []Weight {
	var weighted, even []Weight
	for _, member := range members {
		even = append(even, Weight{member.Name, 1})
		preference := placement.ReplicaScheduling.WeightPreference
		if preference == nil {
			continue
		}
		var weight int64
		for _, entry := range preference.StaticWeightList {
			// Admission has refused selectors that do not parse.
			if matches, _ := Matches(&entry.TargetCluster, member); matches {
				weight = max(weight, entry.Weight)
			}
		}
		if weight > 0 {
			weighted = append(weighted, Weight{member.Name, weight})
		}
	}
	if len(weighted) == 0 {
		return even
	}
	return weighted
}

// Divide shares count out by Webster's method: each next one goes to the greatest weight ÷ (2 × share + 1).
// A tie goes to the smaller share, then round the weights in their order, from a start that uid picks.
func Divide(count int32, weights []Weight, uid types.UID) []Share {
	if len(weights) == 0 {
		return nil
	}
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(uid))
	start := int(hash.Sum32() % uint32(len(weights)))

	sum := new(big.Int)
	for _, w := range weights {
		sum.Add(sum, big.NewInt(w.Weight))
	}
	// Jump to near the end, so that the time does not grow with count. Every replica whose priority is above
	// sum ÷ (2 × ahead) is handed out before any other, and those are at most ahead + len(weights) ÷ 2.
	ahead := big.NewInt(max(0, int64(count)-int64(len(weights))))
	shares := make([]Share, len(weights))
	next := make(claimants, len(weights))
	left := count
	for i, w := range weights {
		n := new(big.Int).Mul(ahead, big.NewInt(w.Weight))
		n.Lsh(n, 1).Add(n, sum).Sub(n, big.NewInt(1)).Div(n, new(big.Int).Lsh(sum, 1))
		shares[i] = Share{Name: w.Name, Replicas: int32(n.Int64())}
		left -= shares[i].Replicas
		next[i] = claimant{share: &shares[i], weight: uint64(w.Weight), turn: (i - start + len(weights)) % len(weights)}
	}
	for heap.Init(&next); left > 0; left-- {
		next[0].share.Replicas++
		heap.Fix(&next, 0)
	}
	return shares
}

type claimant struct {
	share  *Share
	weight uint64
	turn   int
}

// claimants is a heap of fixed size.
type claimants []claimant

func (c claimants) Len() int      { return len(c) }
func (c claimants) Swap(i, j int) { c[i], c[j] = c[j], c[i] }
func (claimants) Push(any)        { panic("the heap does not grow") }
func (claimants) Pop() any        { panic("the heap does not shrink") }

func (c claimants) Less(i, j int) bool {
	a, b := c[i], c[j]
	aHigh, aLow := bits.Mul64(a.weight, 2*uint64(b.share.Replicas)+1)
	bHigh, bLow := bits.Mul64(b.weight, 2*uint64(a.share.Replicas)+1)
	return cmp.Or(cmp.Compare(bHigh, aHigh), cmp.Compare(bLow, aLow), cmp.Compare(a.share.Replicas, b.share.Replicas), cmp.Compare(a.turn, b.turn)) < 0
}
