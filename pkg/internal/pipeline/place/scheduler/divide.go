package scheduler

import (
	"cmp"
	"container/heap"
	"hash/fnv"
	"math"
	"math/bits"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// Divide shares count replicas out among weights above zero, by Webster's method: each replica goes to the greatest weight ÷ (2 × share + 1).
// A tie goes to the smaller share, and then to the next weight in order, starting from a position that uid picks.
func Divide(count int32, weights []int64, uid types.UID) []int32 {
	if len(weights) == 0 {
		return nil
	}
	parts, shares := make([]part, len(weights)), make([]int32, len(weights))
	for i, weight := range weights {
		parts[i] = part{weight: weight, most: count}
	}
	apportion(count, parts, uid)
	for i := range parts {
		shares[i] = parts[i].share
	}
	return shares
}

// DivideCompletions shares out completions in proportion to the members' replicas.
func DivideCompletions(completions int32, members []Share, uid types.UID) map[string]int32 {
	weights := make([]int64, len(members))
	for i, member := range members {
		weights[i] = max(1, int64(member.Replicas))
	}
	shares := make(map[string]int32, len(members))
	for i, share := range Divide(completions, weights, uid) {
		shares[members[i].Name] = share
	}
	return shares
}

// DivideAllowance shares out how many Pods may be touched at once, in proportion to the members' replicas.
// Each member with replicas gets one before any gets two, because a member with none cannot drain a Node.
func DivideAllowance(count int32, members []Share, uid types.UID) map[string]int32 {
	total := Total(members)
	if total > 0 {
		members = slices.DeleteFunc(slices.Clone(members), func(member Share) bool { return member.Replicas <= 0 })
	}
	if int64(count) >= total {
		return DivideCompletions(count, members, uid)
	}
	parts := make([]part, len(members))
	for i, member := range members {
		parts[i] = part{weight: int64(member.Replicas), share: 1, most: member.Replicas}
		if int(count) < len(members) {
			parts[i].share, parts[i].most = 0, 1
		}
	}
	apportion(count, parts, uid)
	shares := make(map[string]int32, len(members))
	for i, member := range members {
		shares[member.Name] = parts[i].share
	}
	return shares
}

// part is a weight with bounds on its share. The share starts at the lower bound.
type part struct {
	weight      int64
	share, most int32
	turn        int32
}

// apportion raises the shares by Webster's method until they add up to count, which their bounds must allow.
func apportion(count int32, parts []part, uid types.UID) {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(uid))
	start := int(hash.Sum32() % uint32(len(parts)))

	rate, left := rateFor(count, parts), count
	next := make(claimants, len(parts))
	for i := range parts {
		parts[i].share = parts[i].at(rate, -slack)
		parts[i].turn = int32((i - start + len(parts)) % len(parts))
		left -= parts[i].share
		next[i] = &parts[i]
	}
	for heap.Init(&next); left > 0; left-- {
		next[0].share++
		heap.Fix(&next, 0)
	}
}

// slack is well above the error of a float64 that is below 2³¹.
const slack = 1e-4

// at is the share for a given number of replicas per unit of weight. The sign of lean says in which direction it may be off.
func (p *part) at(rate, lean float64) int32 {
	exact := float64(p.weight)*rate + 0.5 + lean
	if exact >= float64(p.most) {
		return p.most
	}
	return max(p.share, int32(exact))
}

// rateFor finds a rate that hands out at most count replicas, and leaves only the ties over.
// This keeps the running time independent of count.
func rateFor(count int32, parts []part) float64 {
	// Positive floats have the same order as their bit patterns, so the search can bisect those.
	low, high := math.Float64bits(0x1p-70), math.Float64bits(0x1p32)
	for range 44 {
		middle := low + (high-low)/2
		var sum int64
		for i := range parts {
			sum += int64(parts[i].at(math.Float64frombits(middle), slack))
		}
		switch {
		case sum == int64(count):
			return math.Float64frombits(middle)
		case sum < int64(count):
			low = middle
		default:
			high = middle
		}
	}
	return math.Float64frombits(low)
}

// claimants is a heap of fixed size.
type claimants []*part

func (c claimants) Len() int      { return len(c) }
func (c claimants) Swap(i, j int) { c[i], c[j] = c[j], c[i] }
func (claimants) Push(any)        { panic("the heap does not grow") }
func (claimants) Pop() any        { panic("the heap does not shrink") }

func (c claimants) Less(i, j int) bool {
	a, b := c[i], c[j]
	if a.share == a.most || b.share == b.most {
		return a.share != a.most
	}
	aHigh, aLow := bits.Mul64(uint64(a.weight), 2*uint64(b.share)+1)
	bHigh, bLow := bits.Mul64(uint64(b.weight), 2*uint64(a.share)+1)
	if aHigh != bHigh || aLow != bLow {
		return aHigh > bHigh || aHigh == bHigh && aLow > bLow
	}
	return cmp.Or(cmp.Compare(a.share, b.share), cmp.Compare(a.turn, b.turn)) < 0
}
