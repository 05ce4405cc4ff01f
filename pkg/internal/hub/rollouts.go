package hub

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/rollout"
)

// RolloutPoliciesFor lists the rollout policies that can reach a template in a namespace, which is empty for a cluster-scoped one.
// If one kind cannot be listed, it returns the other along with the error.
func RolloutPoliciesFor(ctx context.Context, reader client.Reader, namespace string, options ...client.ListOption) ([]*rollout.Policy, error) {
	var clusterWide v1alpha1.ClusterRolloutPolicyList
	var namespaced v1alpha1.RolloutPolicyList
	err := reader.List(ctx, &clusterWide, options...)
	if namespace != "" {
		err = errors.Join(err, reader.List(ctx, &namespaced, append(slices.Clip(options), client.InNamespace(namespace))...))
	}
	policies := Pointers(namespaced.Items)
	for i := range clusterWide.Items {
		policies = append(policies, (*rollout.Policy)(&clusterWide.Items[i]))
	}
	return policies, err
}

// RolloutPolicyObject is BindingObject for a rollout policy.
func RolloutPolicyObject(policy *rollout.Policy) client.Object {
	if policy.Namespace == "" {
		return (*v1alpha1.ClusterRolloutPolicy)(policy)
	}
	return policy
}

// WatchRolloutPolicies is loop.Watch for both kinds.
func (v *View) WatchRolloutPolicies(ctx context.Context, listener func(loop.Event[*rollout.Policy])) error {
	return errors.Join(
		loop.Watch(ctx, v.Cache, &rollout.Policy{}, listener),
		loop.Watch(ctx, v.Cache, &v1alpha1.ClusterRolloutPolicy{}, func(e loop.Event[*v1alpha1.ClusterRolloutPolicy]) {
			listener(loop.Event[*rollout.Policy]{
				Old: (*rollout.Policy)(e.Old), New: (*rollout.Policy)(e.New), Object: (*rollout.Policy)(e.Object), Created: e.Created, Deleted: e.Deleted, Initial: e.Initial,
			})
		}))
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

// FindRollout returns a template's StagedRollout, or nil. It needs no more than the right to get those.
func FindRollout(ctx context.Context, reader client.Reader, template names.Ref) (*v1alpha1.StagedRollout, error) {
	for _, name := range names.Binding(template) {
		if staged, err := GetRollout(ctx, reader, client.ObjectKey{Namespace: template.Namespace, Name: name}); err != nil || staged != nil && rollout.Template(staged) == template {
			return staged, err
		}
	}
	return nil, nil
}
