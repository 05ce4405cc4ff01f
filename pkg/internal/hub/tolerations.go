package hub

import (
	"context"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// TolerationsFor returns the TolerationPolicies that choose a member, as its Member lists them.
func TolerationsFor(ctx context.Context, reader client.Reader, cluster *clusterv1alpha1.Cluster) ([]v1alpha1.MemberToleration, error) {
	var list v1alpha1.TolerationPolicyList
	if err := reader.List(ctx, &list); err != nil {
		return nil, err
	}
	var chosen []v1alpha1.MemberToleration
	for _, policy := range list.Items {
		if scheduler.Chooses(policy.Spec.Clusters, cluster) && policy.DeletionTimestamp.IsZero() {
			// A member has no need to know of the others.
			policy.Spec.Clusters = policyv1alpha1.ClusterAffinity{}
			chosen = append(chosen, v1alpha1.MemberToleration{Policy: policy.Name, Since: policy.CreationTimestamp, Spec: policy.Spec})
		}
	}
	slices.SortFunc(chosen, func(a, b v1alpha1.MemberToleration) int { return strings.Compare(a.Policy, b.Policy) })
	return chosen, nil
}
