package hub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/override"
)

var overrideKinds = pair[*override.Policy, *policyv1alpha1.ClusterOverridePolicy]{
	namespaced: &override.Policy{}, namespacedList: &policyv1alpha1.OverridePolicyList{}, clusterList: &policyv1alpha1.ClusterOverridePolicyList{},
	toCluster: func(o *override.Policy) *policyv1alpha1.ClusterOverridePolicy {
		return (*policyv1alpha1.ClusterOverridePolicy)(o)
	},
	fromCluster: func(o *policyv1alpha1.ClusterOverridePolicy) *override.Policy { return (*override.Policy)(o) },
}

// OverridesFor lists the override policies that can reach a template in a namespace, which is empty for a cluster-scoped one.
// If one kind cannot be listed, it returns the other along with the error.
func OverridesFor(ctx context.Context, reader client.Reader, namespace string, options ...client.ListOption) ([]*override.Policy, error) {
	return overrideKinds.listFor(ctx, reader, namespace, options...)
}

// AwaitedOverrides says which of a policy's dependentOverrides do not exist, or is empty if all do.
func AwaitedOverrides(ctx context.Context, reader client.Reader, policy *claim.Policy) (why string, err error) {
	var missing []string
	for _, name := range policy.Spec.DependentOverrides {
		key := client.ObjectKey{Namespace: policy.Namespace, Name: name}
		found, err := overrideKinds.get(ctx, reader, key)
		if err != nil {
			return "", err
		}
		if found == nil || !found.DeletionTimestamp.IsZero() {
			missing = append(missing, override.Name(key))
		}
	}
	if len(missing) == 0 {
		return "", nil
	}
	return fmt.Sprintf("%s waits for %s: create it, or take it out of spec.dependentOverrides", claim.MarkFor(policy), strings.Join(missing, " and ")), nil
}

// OverrideLister watches the override policies of both kinds.
type OverrideLister struct{ cache cache.Cache }

// Watch is loop.Watch for both kinds.
func (l OverrideLister) Watch(ctx context.Context, listener func(loop.Event[*override.Policy])) error {
	return overrideKinds.watch(ctx, l.cache, listener)
}

// WatchAffected calls listener with each binding whose overrides may have changed, by an edit of a policy or of a Cluster.
func (l OverrideLister) WatchAffected(ctx context.Context, listener func(binding client.ObjectKey)) error {
	tell := func(bindings []*Binding, policies ...*override.Policy) {
		for _, binding := range bindings {
			template := names.TemplateOf(binding.Spec.Resource)
			if slices.ContainsFunc(policies, func(p *override.Policy) bool { return p != nil && override.MayMatch(p, template) }) {
				listener(client.ObjectKeyFromObject(binding))
			}
		}
	}
	return errors.Join(
		l.Watch(ctx, func(e loop.Event[*override.Policy]) {
			if !e.Initial && e.Edited() {
				bindings, _ := ListBindings(ctx, l.cache, client.InNamespace(e.Object.Namespace), client.UnsafeDisableDeepCopy)
				tell(bindings, e.Old, e.New)
			}
		}),
		loop.Watch(ctx, l.cache, &clusterv1alpha1.Cluster{}, func(e loop.Event[*clusterv1alpha1.Cluster]) {
			if !Retargeted(e) {
				return
			}
			// Most labels match no rule, and a change of those must not cost a pass over every binding.
			policies, _ := overrideKinds.list(ctx, l.cache, client.UnsafeDisableDeepCopy)
			policies = slices.DeleteFunc(policies, func(p *override.Policy) bool {
				before, _ := render.OverridesIn([]*override.Policy{p}, e.New.Name, e.Old)
				after, _ := render.OverridesIn([]*override.Policy{p}, e.New.Name, e.New)
				return slices.EqualFunc(before, after, func(a, b override.Rule) bool { return a.Index == b.Index })
			})
			if len(policies) > 0 {
				bindings, _ := BindingLister(l).List(ctx)
				tell(slices.DeleteFunc(bindings, func(b *Binding) bool { return !names.IsTarget(&b.Spec, e.New.Name) }), policies...)
			}
		}))
}

// Retargeted reports whether a change of a Cluster may change which override rules match it.
func Retargeted(e loop.Event[*clusterv1alpha1.Cluster]) bool {
	if e.Created || e.Deleted {
		return e.Created && !e.Initial
	}
	before, after := &e.Old.Spec, &e.New.Spec
	return !maps.Equal(e.Old.Labels, e.New.Labels) || before.Provider != after.Provider || before.Region != after.Region ||
		before.Zone != after.Zone || !slices.Equal(before.Zones, after.Zones)
}
