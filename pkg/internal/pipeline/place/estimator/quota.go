package estimator

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator/nodesummary"
)

type quota struct {
	// cause names the quota.
	cause  string
	free   []need
	scopes []corev1.ScopedResourceSelectorRequirement
}

func (m *Member) readQuotas(summary *v1alpha1.Capacity) {
	if len(summary.Quotas)+len(summary.Omitted.Quotas) == 0 {
		return
	}
	m.quotas, m.unknownQuotas = map[string][]quota{}, map[string]bool{}
	for _, listed := range summary.Quotas {
		q := quota{cause: "ResourceQuota " + listed.Namespace + "/" + listed.Name, scopes: listed.Scopes}
		for _, name := range slices.Sorted(maps.Keys(listed.Free)) {
			q.free = append(q.free, need{name: name, amount: nodesummary.Amount(name, listed.Free[name])})
		}
		m.quotas[listed.Namespace] = append(m.quotas[listed.Namespace], q)
	}
	for _, namespace := range summary.Omitted.Quotas {
		m.unknownQuotas[namespace] = true
	}
}

func (m *Member) limitByQuota(result *Result, replica *pod, reserved []reserved) {
	quotas := m.quotas[replica.namespace]
	switch {
	case m.quotaProblem != "":
		result.Replicas, result.Code, result.Reason, result.Cause = 0, Failed, "quotas", m.quotaProblem
		return
	case m.unknownQuotas[replica.namespace] || len(quotas) == 0 && m.unknownQuotas["*"]:
		result.Replicas, result.Code, result.Reason, result.Rough = 0, Coarse, "the namespace's quotas", true
		return
	}
	for i := range quotas {
		q := &quotas[i]
		if !q.covers(replica) {
			continue
		}
		for _, limit := range q.free {
			charge, free := replica.charges[limit.name], limit.amount
			if charge == 0 {
				continue
			}
			for _, b := range reserved {
				if b.uncreated > 0 && b.namespace == replica.namespace && q.covers(b.pod) {
					free = max(0, free-times(b.charges[limit.name], b.uncreated))
				}
			}
			if replicas := free / charge; replicas < int64(result.Replicas) {
				result.Replicas, result.Code, result.Reason, result.Cause, result.Rough = int32(replicas), Quota, string(limit.name), q.cause, false
			}
		}
	}
}

// covers reports whether a quota applies to a Pod. An unknown scope is assumed to apply.
func (q *quota) covers(p *pod) bool {
	return !slices.ContainsFunc(q.scopes, func(scope corev1.ScopedResourceSelectorRequirement) bool {
		switch scope.ScopeName {
		case corev1.ResourceQuotaScopeTerminating:
			return !p.details.Terminating
		case corev1.ResourceQuotaScopeNotTerminating:
			return p.details.Terminating
		case corev1.ResourceQuotaScopeBestEffort:
			return !p.bestEffort
		case corev1.ResourceQuotaScopeNotBestEffort:
			return p.bestEffort
		case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
			return !p.details.CrossNamespace
		case corev1.ResourceQuotaScopePriorityClass:
			class := requirement{NodeSelectorRequirement: corev1.NodeSelectorRequirement{Operator: corev1.NodeSelectorOperator(scope.Operator), Values: scope.Values}}
			return !class.holds(p.details.PriorityClass, p.details.PriorityClass != "")
		}
		return false
	})
}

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
