package hub

import (
	"context"
	"slices"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/override"
)

var policyKinds = pair[*claim.Policy, *policyv1alpha1.ClusterPropagationPolicy]{
	namespaced: &claim.Policy{}, namespacedList: &policyv1alpha1.PropagationPolicyList{}, clusterList: &policyv1alpha1.ClusterPropagationPolicyList{},
	toCluster: func(o *claim.Policy) *policyv1alpha1.ClusterPropagationPolicy {
		return (*policyv1alpha1.ClusterPropagationPolicy)(o)
	},
	fromCluster: func(o *policyv1alpha1.ClusterPropagationPolicy) *claim.Policy { return (*claim.Policy)(o) },
}

// PolicyObject returns a propagation policy as its real kind. The result shares the policy's memory.
func PolicyObject(policy *claim.Policy) client.Object { return policyKinds.object(policy) }

// GetPolicy returns a propagation policy, or nil if there is none.
func GetPolicy(ctx context.Context, reader client.Reader, key client.ObjectKey) (*claim.Policy, error) {
	return policyKinds.get(ctx, reader, key)
}

// ListPolicies lists the propagation policies of both kinds.
func ListPolicies(ctx context.Context, reader client.Reader, options ...client.ListOption) ([]*claim.Policy, error) {
	return policyKinds.list(ctx, reader, options...)
}

// PolicyLister reads the propagation policies of both kinds from the cache. Its results must not be changed.
type PolicyLister struct{ cache cache.Cache }

const bySelected = "selected"

func (l PolicyLister) index(ctx context.Context) error {
	return policyKinds.index(ctx, l.cache, bySelected, func(policy *claim.Policy) (keys []string) {
		for _, selector := range policy.Spec.ResourceSelectors {
			keys = append(keys, claim.Selected(policy, selector).Key())
		}
		return keys
	})
}

// For returns the policies with a selector for the kind, namespace and name of a template. It does not look at labels.
func (l PolicyLister) For(ctx context.Context, template names.Ref) ([]*claim.Policy, error) {
	var policies []*claim.Policy
	for _, namespace := range slices.Compact([]string{template.Namespace, ""}) {
		for _, name := range slices.Compact([]string{template.Name, ""}) {
			selected := names.NewRef(template.GroupKind(), namespace, name)
			found, err := ListPolicies(ctx, l.cache, client.MatchingFields{bySelected: selected.Key()}, client.UnsafeDisableDeepCopy)
			if err != nil {
				return nil, err
			}
			policies = append(policies, found...)
		}
	}
	return policies, nil
}

// Watch is loop.Watch for both kinds.
func (l PolicyLister) Watch(ctx context.Context, listener func(loop.Event[*claim.Policy])) error {
	return policyKinds.watch(ctx, l.cache, listener)
}

// WatchAwaitedOverrides calls listener with each policy when one of its dependentOverrides comes or goes.
func (l PolicyLister) WatchAwaitedOverrides(ctx context.Context, listener func(*claim.Policy)) error {
	return overrideKinds.watch(ctx, l.cache, func(e loop.Event[*override.Policy]) {
		if e.Initial || !e.Created && !e.Deleted && e.Object.DeletionTimestamp.IsZero() {
			return
		}
		policies, _ := ListPolicies(ctx, l.cache, client.InNamespace(e.Object.Namespace), client.UnsafeDisableDeepCopy)
		for _, policy := range policies {
			if policy.Namespace == e.Object.Namespace && slices.Contains(policy.Spec.DependentOverrides, e.Object.Name) {
				listener(policy)
			}
		}
	})
}

// CompleteClaimInput reads the parts of an input to claim.Plan that follow from its Policy and its Stored binding.
// excuse, which may be nil, gets each error with the name of what was read, and returns nil to go on without that.
func CompleteClaimInput(ctx context.Context, reader client.Reader, in *claim.Input, excuse func(what string, err error) error) (err error) {
	if excuse == nil {
		excuse = func(_ string, err error) error { return err }
	}
	if in.Policy == nil {
		if in.Stored != nil && claim.MarkOn(in.Stored).Held() && claim.HelmRecord(names.RefOf(in.Template)) {
			in.PreviousPolicy, err = GetPolicy(ctx, reader, claim.MarkOn(in.Stored).Policy)
		}
		return excuse("ClusterPropagationPolicies", err)
	}
	in.MissingOverrides, err = AwaitedOverrides(ctx, reader, in.Policy)
	if err := excuse("override policies", err); err != nil {
		return err
	}
	in.Priority, in.PriorityClassMissing, err = Priority(ctx, reader, in.Policy)
	return excuse("PriorityClasses", err)
}

// Priority is the value of the PriorityClass that a policy names. It is 0 if the policy names none, or if that class is missing.
func Priority(ctx context.Context, reader client.Reader, policy *claim.Policy) (value int32, missing bool, err error) {
	named := policy.Spec.SchedulePriority
	if named == nil {
		return 0, false, nil
	}
	var class schedulingv1.PriorityClass
	err = reader.Get(ctx, client.ObjectKey{Name: named.PriorityClassName}, &class)
	return class.Value, apierrors.IsNotFound(err), client.IgnoreNotFound(err)
}

// ReleaseIfPolicyGone takes the marks of a deleted policy off a binding, in memory. The policy's deletion waits for that,
// so it must happen even if the template cannot be read, or waits for an edit under another policy that is Lazy.
func ReleaseIfPolicyGone(ctx context.Context, reader client.Reader, binding *Binding) error {
	mark := claim.MarkOn(binding)
	if !mark.Held() {
		return nil
	}
	policy, err := GetPolicy(ctx, reader, mark.Policy)
	if err == nil && (policy == nil || !policy.DeletionTimestamp.IsZero()) {
		claim.Mark{}.Stamp(binding)
	}
	return err
}
