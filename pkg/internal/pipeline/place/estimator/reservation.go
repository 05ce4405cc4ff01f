package estimator

import (
	"math/bits"
	"slices"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/node/toleration"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator/nodesummary"
)

const reservedCause = "what is free is promised to Pods that are on their way"

// Reservation is a share that a member has been given.
type Reservation struct {
	Workload *Workload
	// Pods is Workload.Pods of the share.
	Pods int64
}

// reserved is a number of equal Pods that the member's summary does not include yet.
type reserved struct {
	*pod
	// unscheduled Pods will take capacity on Nodes, and uncreated Pods will take it in quotas.
	unscheduled, uncreated int64
	// pools are the pools that the Pods may go to.
	pools poolSet
	// amounts has what each Pod takes, in the order of the member's resources.
	amounts []int64
}

// Counts reports whether the summary already includes all of a reservation.
func (m *Member) Counts(p Reservation) bool {
	return m != nil && int64(m.counted[p.Workload.key].Scheduled) >= p.Pods
}

// With returns the member as it will be once the Pods of the reservations run.
func (m *Member) With(reservations []Reservation) *Member {
	if m == nil || len(reservations) == 0 {
		return m
	}
	var sums []reserved
	places := map[string]int{}
	for _, reservation := range reservations {
		count := m.counted[reservation.Workload.key]
		unscheduled, uncreated := max(0, reservation.Pods-int64(count.Scheduled)), max(0, reservation.Pods-int64(count.Created))
		for _, p := range reservation.Workload.pods {
			at, known := places[p.shape]
			if !known {
				at, places[p.shape] = len(sums), len(sums)
				sums = append(sums, reserved{pod: p})
			}
			// The member does not say which component's Pods are missing.
			limit := reservation.Pods
			if len(reservation.Workload.pods) > 1 {
				limit = p.replicas
			}
			sums[at].unscheduled += min(unscheduled, limit)
			sums[at].uncreated += min(uncreated, limit)
		}
	}
	m.dropOverQuota(sums)
	with := *m
	with.reserved = slices.Grow(slices.Clip(m.reserved), len(sums))
	for _, sum := range sums {
		with.reserved = append(with.reserved, m.reserve(sum.pod, sum.unscheduled, sum.uncreated))
	}
	return &with
}

func (m *Member) reserveWaiting(all []v1alpha1.WaitingPods) {
	for _, waiting := range all {
		// This cannot fail, because there is no selector and there are no details to parse.
		p, _ := parsePod("", workv1alpha2.ComponentReplicaRequirements{ResourceRequest: waiting.Requests}, "")
		p.tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		m.reserved = append(m.reserved, m.reserve(p, int64(max(waiting.Count, 0)), 0))
	}
}

// reserve finds the pools that some Pods may go to, including those where that is uncertain. Pods that can go nowhere take no capacity.
func (m *Member) reserve(p *pod, unscheduled, uncreated int64) reserved {
	b := reserved{pod: p, uncreated: uncreated, amounts: make([]int64, len(m.resources))}
	var buffer [usualNeeds]int
	places := m.places(buffer[:0], p)
	for i, at := range places {
		switch {
		case at != absent:
			b.amounts[at] = p.needs[i].amount
		case m.omitted.Resources == 0:
			return b
		}
	}
	var most int64
	matched := p.nodes.match(&m.labels, "")
	for i := range m.pools {
		pool := &m.pools[i]
		if matched.maybe&(1<<i) == 0 || slices.ContainsFunc(pool.taints, func(t taint) bool { return len(t.lifted) == 0 && !toleration.Any(p.tolerations, t.Taint) }) {
			continue
		}
		for g := pool.first; g < pool.end; g++ {
			each := unscheduled
			for n, at := range places {
				if at != absent {
					each = min(each, p.needs[n].times(m.most[at*len(m.counts)+g]))
				}
			}
			if each > 0 {
				b.pools, most = b.pools|1<<i, plus(most, times(each, m.counts[g]))
			}
		}
	}
	b.unscheduled = min(unscheduled, most)
	return b
}

// displaced is the most replicas that reserved Pods can displace, wherever the member puts them. It is the lower of two bounds.
// By Pod, each displaces the replicas whose capacity it takes, rounded up. That is exact for Pods that are like the replica.
// By resource, they displace nothing until they have used up a Node's slack. That is tighter for many small Pods.
func (m *Member) displaced(t *tally, try *trial, reserved []reserved) int64 {
	var buffer [usualNeeds]int64
	needs, gpu := try.replica.needs, try.replica.details.GPU
	taken := fill(buffer[:0], len(needs), 0)
	var byPod, byResource int64
	for i := range reserved {
		b := &reserved[i]
		if b.pools&t.pools == 0 || b.unscheduled == 0 {
			continue
		}
		var each int64
		if gpu != nil && b.details.GPU != nil {
			each = gpu.Displaced(b.details.GPU, m.cards)
			byResource = plus(byResource, times(each, b.unscheduled))
		}
		for n, at := range try.places {
			if amount := b.amounts[at]; amount > 0 {
				each = max(each, (amount-1)/needs[n].amount+1)
				taken[n] = plus(taken[n], times(amount, b.unscheduled))
			}
		}
		byPod = plus(byPod, times(each, b.unscheduled))
	}
	for n, amount := range taken {
		// Taking just over a Node's slack displaces its first replica. Each further one takes a whole replica's request.
		first, hosts := try.slack[n]+1, t.hosts
		if first > needs[n].amount {
			hosts = 1
		}
		if hit := min(hosts, amount/first); hit > 0 {
			byResource = plus(byResource, hit+(amount-hit*first)/needs[n].amount)
		}
	}
	return min(byPod, byResource)
}

// times and plus stop at a ceiling instead of overflowing. They take no negative numbers.
func times(a, b int64) int64 {
	if high, low := bits.Mul64(uint64(a), uint64(b)); high == 0 && low <= ceiling {
		return a * b
	}
	return ceiling
}

func plus(a, b int64) int64 { return min(min(a, ceiling)+min(b, ceiling), ceiling) }

const ceiling = 2 * nodesummary.MaxAmount
