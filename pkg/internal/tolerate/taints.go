package tolerate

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
	// linger keeps a taint that has gone, for a policy that is still on its way to the member.
	linger = 10 * time.Minute
)

// Remember brings the list of a member's taints up to date. Within the bound it keeps first those that a toleration rests on.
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
			rests := func(seen v1alpha1.SeenTaint) bool { return calledFor(policy, toleration, seen) }
			if policy.Spec.When == v1alpha1.TaintPresent && !slices.ContainsFunc(kept, rests) {
				keep(rests, 1)
			}
		}
	}
	keep(func(seen v1alpha1.SeenTaint) bool { return seen.GoneAt == nil }, maxSeen)
	keep(func(seen v1alpha1.SeenTaint) bool { return seen.GoneAt != nil && now.Sub(seen.GoneAt.Time) < linger }, maxSeen)
	slices.SortFunc(kept, inOrder)
	return kept
}
