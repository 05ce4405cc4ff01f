package hub

import (
	"cmp"
	"context"

	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

var rolloutPolicyKinds = pair[*rollout.Policy, *v1alpha1.ClusterRolloutPolicy]{
	namespaced: &rollout.Policy{}, namespacedList: &v1alpha1.RolloutPolicyList{}, clusterList: &v1alpha1.ClusterRolloutPolicyList{},
	toCluster:   func(o *rollout.Policy) *v1alpha1.ClusterRolloutPolicy { return (*v1alpha1.ClusterRolloutPolicy)(o) },
	fromCluster: func(o *v1alpha1.ClusterRolloutPolicy) *rollout.Policy { return (*rollout.Policy)(o) },
}

// RolloutPoliciesFor lists the rollout policies that can apply to a template in a namespace, which is empty for a cluster-scoped one.
// If one kind cannot be listed, it returns the other together with the error.
func RolloutPoliciesFor(ctx context.Context, reader client.Reader, namespace string, options ...client.ListOption) ([]*rollout.Policy, error) {
	return rolloutPolicyKinds.listFor(ctx, reader, namespace, options...)
}

// RolloutPolicyObject returns a rollout policy as its real kind. The result shares the policy's memory.
func RolloutPolicyObject(policy *rollout.Policy) client.Object {
	return rolloutPolicyKinds.object(policy)
}

// RolloutPolicyLister watches the rollout policies of both kinds.
type RolloutPolicyLister struct{ cache cache.Cache }

// Watch is loop.Watch for both kinds.
func (l RolloutPolicyLister) Watch(ctx context.Context, listener func(loop.Event[*rollout.Policy])) error {
	return rolloutPolicyKinds.watch(ctx, l.cache, listener)
}

// RolloutKey names a binding's StagedRollout.
func RolloutKey(binding client.ObjectKey) client.ObjectKey {
	return client.ObjectKey{Namespace: cmp.Or(binding.Namespace, v1alpha1.SystemNamespace), Name: binding.Name}
}

// RolloutBinding is the inverse of RolloutKey.
func RolloutBinding(staged client.ObjectKey) client.ObjectKey {
	if staged.Namespace == v1alpha1.SystemNamespace {
		staged.Namespace = ""
	}
	return staged
}

// GetRollout returns a binding's StagedRollout, or nil if it has none.
func GetRollout(ctx context.Context, reader client.Reader, binding client.ObjectKey) (*v1alpha1.StagedRollout, error) {
	staged := &v1alpha1.StagedRollout{}
	if err := reader.Get(ctx, RolloutKey(binding), staged); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return staged, nil
}

// FindRollout returns a template's StagedRollout, or nil. It needs only the right to get StagedRollouts.
func FindRollout(ctx context.Context, reader client.Reader, template names.Ref) (*v1alpha1.StagedRollout, error) {
	for _, name := range names.Binding(template) {
		if staged, err := GetRollout(ctx, reader, client.ObjectKey{Namespace: template.Namespace, Name: name}); err != nil || staged != nil && rollout.Template(staged) == template {
			return staged, err
		}
	}
	return nil, nil
}
