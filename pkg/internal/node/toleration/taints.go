package toleration

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

const (
	// maxSeen is the CRD's limit on status.tolerations.taints.
	maxSeen = 256
	// keepGoneFor is how long a removed taint stays in the list, because a new policy may not have reached the member yet.
	keepGoneFor = 10 * time.Minute
)

// Remember updates the list of the taints that a member has or has had.
// If the list is too long, the taints that justify a toleration are kept first.
func Remember(before []v1alpha1.SeenTaint, present []corev1.Taint, policies []Policy, now time.Time) []v1alpha1.SeenTaint {
	byTaint := map[v1alpha1.SeenTaint]*metav1.Time{}
	for _, seen := range before {
		byTaint[v1alpha1.SeenTaint{Key: seen.Key, Value: seen.Value, Effect: seen.Effect}] = cmp.Or(seen.GoneAt, new(metav1.NewTime(now.Truncate(time.Second))))
	}
	for _, taint := range present {
		byTaint[v1alpha1.SeenTaint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect}] = nil
	}
	var all []v1alpha1.SeenTaint
	for seen, goneAt := range byTaint {
		seen.GoneAt = goneAt
		all = append(all, seen)
	}
	inOrder := func(a, b v1alpha1.SeenTaint) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Effect, b.Effect), cmp.Compare(a.Value, b.Value))
	}
	slices.SortFunc(all, inOrder)

	var kept []v1alpha1.SeenTaint
	keep := func(wanted func(v1alpha1.SeenTaint) bool, limit int) {
		all = slices.DeleteFunc(all, func(seen v1alpha1.SeenTaint) bool {
			if limit == 0 || len(kept) == maxSeen || !wanted(seen) {
				return false
			}
			kept, limit = append(kept, seen), limit-1
			return true
		})
	}
	for _, policy := range policies {
		for _, toleration := range Offered(policy.Spec) {
			needed := func(seen v1alpha1.SeenTaint) bool { return neededFor(policy, toleration, seen) }
			if policy.Spec.When == v1alpha1.TaintPresent && !slices.ContainsFunc(kept, needed) {
				keep(needed, 1)
			}
		}
	}
	keep(func(seen v1alpha1.SeenTaint) bool { return seen.GoneAt == nil }, maxSeen)
	keep(func(seen v1alpha1.SeenTaint) bool {
		return seen.GoneAt != nil && now.Sub(seen.GoneAt.Time) < keepGoneFor
	}, maxSeen)
	slices.SortFunc(kept, inOrder)
	return kept
}
