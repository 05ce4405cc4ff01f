package estimator

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// dropOverQuota takes out of the reservations on Nodes the Pods that the member's quotas will refuse to create.
// A namespace's Pods share its quotas. Which of them the member admits is not known, so the largest are assumed.
func (m *Member) dropOverQuota(all []reserved) {
	if len(m.quotas) == 0 {
		return
	}
	slices.SortFunc(all, func(a, b reserved) int { return largestFirst(a.pod, b.pod) })
	spent := map[*need]int64{}
	for i := range all {
		b := &all[i]
		limits := m.limitsOn(b.pod)
		admitted := b.uncreated
		for _, limit := range limits {
			if charge := b.charges[limit.name]; charge > 0 {
				admitted = min(admitted, (limit.amount-spent[limit])/charge)
			} else if len(b.needs) == 1 && mustBeRequested(limit.name) {
				// It asks only for a Pod slot, and is refused unless a LimitRange gives it defaults.
				admitted = 0
			}
		}
		for _, limit := range limits {
			spent[limit] += admitted * b.charges[limit.name]
		}
		b.unscheduled = max(0, b.unscheduled-(b.uncreated-admitted))
	}
}

// limitsOn returns what is left of each limit of the quotas that apply to a Pod.
func (m *Member) limitsOn(p *pod) (limits []*need) {
	for _, q := range m.quotas[p.namespace] {
		if q.covers(p) {
			for i := range q.free {
				limits = append(limits, &q.free[i])
			}
		}
	}
	return limits
}

// mustBeRequested reports whether a quota on a resource refuses Pods that do not say how much of it they need.
func mustBeRequested(name corev1.ResourceName) bool {
	switch name {
	case corev1.ResourceCPU, corev1.ResourceRequestsCPU, corev1.ResourceLimitsCPU,
		corev1.ResourceMemory, corev1.ResourceRequestsMemory, corev1.ResourceLimitsMemory:
		return true
	}
	return false
}

// largestFirst puts Pods that need more kinds of resource, such as a GPU, first, and then goes by CPU and memory.
func largestFirst(a, b *pod) int {
	return cmp.Or(
		cmp.Compare(len(b.needs), len(a.needs)),
		cmp.Compare(b.charges[corev1.ResourceCPU], a.charges[corev1.ResourceCPU]),
		cmp.Compare(b.charges[corev1.ResourceMemory], a.charges[corev1.ResourceMemory]),
		strings.Compare(a.shape, b.shape))
}
