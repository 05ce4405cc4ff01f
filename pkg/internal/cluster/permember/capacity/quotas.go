package capacity

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator/nodesummary"
)

func trimQuota(quota *corev1.ResourceQuota) *corev1.ResourceQuota {
	quota.ObjectMeta = metav1.ObjectMeta{Namespace: quota.Namespace, Name: quota.Name, ResourceVersion: quota.ResourceVersion}
	quota.Status.Hard = nil
	return quota
}

func (r *reporter) addQuotas(summary *v1alpha1.Capacity) error {
	if r.quotas.Forbidden() {
		summary.QuotaProblem = mayNotList("resourcequotas")
		return nil
	}
	if !r.quotas.HasSynced() {
		return fmt.Errorf("the member's ResourceQuotas: %w", dynamiccache.ErrNotSynced)
	}
	summary.Quotas, summary.Omitted.Quotas = summarizeQuotas(r.quotas.All())
	return nil
}

// summarizeQuotas lists the quotas that limit Pods. If there are too many, it omits whole namespaces and returns their names.
func summarizeQuotas(quotas []*corev1.ResourceQuota) (listed []v1alpha1.Quota, omitted []string) {
	for _, quota := range quotas {
		if left := remainingQuota(quota); len(left.Free) > 0 {
			listed = append(listed, left)
		}
	}
	slices.SortFunc(listed, func(a, b v1alpha1.Quota) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	if len(listed) <= v1alpha1.MaxQuotas {
		return listed, nil
	}
	end := slices.IndexFunc(listed, func(q v1alpha1.Quota) bool { return q.Namespace == listed[v1alpha1.MaxQuotas].Namespace })
	for _, quota := range listed[end:] {
		omitted = append(omitted, quota.Namespace)
	}
	if omitted = slices.Compact(omitted); len(omitted) > v1alpha1.MaxOmittedQuotas {
		omitted = []string{"*"}
	}
	return listed[:end], omitted
}

func remainingQuota(quota *corev1.ResourceQuota) v1alpha1.Quota {
	left := v1alpha1.Quota{Namespace: quota.Namespace, Name: quota.Name, Free: corev1.ResourceList{}}
	for name, hard := range quota.Spec.Hard {
		if chargesPods(name) {
			left.Free[name] = nodesummary.Quantity(name, max(0, nodesummary.Amount(name, hard)-nodesummary.Amount(name, quota.Status.Used[name])))
		}
	}
	for _, scope := range quota.Spec.Scopes {
		left.Scopes = append(left.Scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if selector := quota.Spec.ScopeSelector; selector != nil {
		left.Scopes = append(left.Scopes, selector.MatchExpressions...)
	}
	return left
}

func chargesPods(name corev1.ResourceName) bool {
	switch name {
	case corev1.ResourcePods, "count/pods", corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage,
		corev1.ResourceLimitsCPU, corev1.ResourceLimitsMemory, corev1.ResourceLimitsEphemeralStorage:
		return true
	}
	return name != corev1.ResourceRequestsStorage &&
		(strings.HasPrefix(string(name), corev1.DefaultResourceRequestsPrefix) || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix))
}
