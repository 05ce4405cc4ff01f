// Package toleration decides which tolerations a workload is given, and which taint keeps a Pod Pending.
package toleration

import (
	"cmp"
	"slices"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// wellKnown has the taint keys of each set. Do not reorder the entries, because that would restart workloads.
var wellKnown = map[v1alpha1.TaintSet][]string{
	v1alpha1.ControlPlane:       {"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"},
	v1alpha1.Uninitialized:      {"node.cloudprovider.kubernetes.io/uninitialized", "node.cluster.x-k8s.io/uninitialized"},
	v1alpha1.NotReady:           {corev1.TaintNodeNotReady},
	v1alpha1.NetworkUnavailable: {corev1.TaintNodeNetworkUnavailable},
	v1alpha1.Pressure:           {corev1.TaintNodeMemoryPressure, corev1.TaintNodeDiskPressure, corev1.TaintNodePIDPressure},
	v1alpha1.Unschedulable:      {corev1.TaintNodeUnschedulable},
}

// Policy is a TolerationPolicy as it is copied into a Member.
type Policy = v1alpha1.MemberToleration

// Offered lists a policy's tolerations, the well-known ones first.
func Offered(spec v1alpha1.TolerationSpec) []corev1.Toleration {
	var offered []corev1.Toleration
	for _, set := range spec.WellKnown {
		for _, key := range wellKnown[set] {
			// The operator is Exists because some of these taints have a value.
			offered = append(offered, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
		}
	}
	return append(offered, spec.Tolerations...)
}

// Selecting returns the policies that select an object.
func Selecting(policies []Policy, ref names.Ref, objectLabels map[string]string) []Policy {
	return slices.DeleteFunc(slices.Clone(policies), func(p Policy) bool { return !Select(p.Spec).Has(ref, objectLabels) })
}

// Selection is a policy's selectors, parsed.
type Selection []selector

type selector struct {
	// An empty namespace or name in ref matches any.
	ref    names.Ref
	labels labels.Selector
}

// Select parses a policy's selectors. One that does not parse selects nothing.
func Select(spec v1alpha1.TolerationSpec) Selection {
	var selection Selection
	for _, s := range spec.ResourceSelectors {
		parsed := selector{ref: names.NewRef(KindOf(s), s.Namespace, s.Name), labels: labels.Everything()}
		var err error
		if s.Name == "" && s.LabelSelector != nil {
			parsed.labels, err = metav1.LabelSelectorAsSelector(s.LabelSelector)
		}
		if err == nil {
			selection = append(selection, parsed)
		}
	}
	return selection
}

// Has reports whether an object is selected. A selector's version is not compared.
func (s Selection) Has(ref names.Ref, objectLabels map[string]string) bool {
	return slices.ContainsFunc(s, func(s selector) bool {
		return s.ref.GroupKind() == ref.GroupKind() && (s.ref.Namespace == "" || s.ref.Namespace == ref.Namespace) &&
			(s.ref.Name == "" || s.ref.Name == ref.Name) && s.labels.Matches(labels.Set(objectLabels))
	})
}

// KindOf is the kind that a selector names.
func KindOf(selector policyv1alpha1.ResourceSelector) schema.GroupKind {
	return schema.FromAPIVersionAndKind(selector.APIVersion, selector.Kind).GroupKind()
}

// NeedTaints reports whether what the policies add depends on the member's taints.
func NeedTaints(policies []Policy) bool {
	return slices.ContainsFunc(policies, func(p Policy) bool { return p.Spec.When == v1alpha1.TaintPresent })
}

// Due lists the tolerations that a policy adds, given the member's taints.
func Due(policy Policy, taints []v1alpha1.SeenTaint) []corev1.Toleration {
	return slices.DeleteFunc(Offered(policy.Spec), func(t corev1.Toleration) bool {
		return policy.Spec.When == v1alpha1.TaintPresent && !slices.ContainsFunc(taints, func(seen v1alpha1.SeenTaint) bool { return neededFor(policy, t, seen) })
	})
}

// neededFor reports whether a toleration matches a taint that has been present at some time since the policy was created.
func neededFor(policy Policy, toleration corev1.Toleration, seen v1alpha1.SeenTaint) bool {
	return (seen.GoneAt == nil || !seen.GoneAt.Before(&policy.Since)) && tolerates(toleration, corev1.Taint{Key: seen.Key, Value: seen.Value, Effect: seen.Effect})
}

// Any reports whether any of the tolerations tolerates a taint.
func Any(tolerations []corev1.Toleration, taint corev1.Taint) bool {
	return slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool { return tolerates(t, taint) })
}

func tolerates(toleration corev1.Toleration, taint corev1.Taint) bool {
	return toleration.ToleratesTaint(klog.Background(), &taint, false)
}

// covers reports whether have tolerates every taint that want does. It ignores tolerationSeconds, so the author's value is kept.
func covers(have, want corev1.Toleration) bool {
	return (have.Effect == "" || have.Effect == want.Effect) && (have.Key == "" || have.Key == want.Key) &&
		(have.Operator == corev1.TolerationOpExists || want.Operator != corev1.TolerationOpExists && have.Key == want.Key && have.Value == want.Value)
}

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
