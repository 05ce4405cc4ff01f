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
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/claim"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/override"
	"github.com/navarch-io/navarch/pkg/internal/render"
)

// OverridesFor lists the override policies that can reach a template in a namespace, which is empty for a cluster-scoped one.
// If one kind cannot be listed, it returns the other along with the error.
func OverridesFor(ctx context.Context, reader client.Reader, namespace string, options ...client.ListOption) ([]*override.Policy, error) {
	return listOverrides(ctx, reader, namespace != "", namespace, options...)
}

func listOverrides(ctx context.Context, reader client.Reader, bothKinds bool, namespace string, options ...client.ListOption) ([]*override.Policy, error) {
	var clusterWide policyv1alpha1.ClusterOverridePolicyList
	var namespaced policyv1alpha1.OverridePolicyList
	err := reader.List(ctx, &clusterWide, options...)
	if bothKinds {
		err = errors.Join(err, reader.List(ctx, &namespaced, append(slices.Clip(options), client.InNamespace(namespace))...))
	}
	policies := Pointers(namespaced.Items)
	for i := range clusterWide.Items {
		policies = append(policies, (*override.Policy)(&clusterWide.Items[i]))
	}
	return policies, err
}

// AwaitedOverrides says which of a policy's dependentOverrides do not exist, or is empty if all do.
func AwaitedOverrides(ctx context.Context, reader client.Reader, policy *claim.Policy) (why string, err error) {
	var missing []string
	for _, name := range policy.Spec.DependentOverrides {
		key := client.ObjectKey{Namespace: policy.Namespace, Name: name}
		var object client.Object = &override.Policy{}
		if key.Namespace == "" {
			object = &policyv1alpha1.ClusterOverridePolicy{}
		}
		switch err := reader.Get(ctx, key, object); {
		case apierrors.IsNotFound(err) || err == nil && !object.GetDeletionTimestamp().IsZero():
			missing = append(missing, override.Name(key))
		case err != nil:
			return "", err
		}
	}
	if len(missing) == 0 {
		return "", nil
	}
	return fmt.Sprintf("%s waits for %s: create it, or take it out of spec.dependentOverrides", claim.MarkFor(policy), strings.Join(missing, " and ")), nil
}

// AwaitedOverrides is that function on the cache.
func (v *View) AwaitedOverrides(ctx context.Context, policy *claim.Policy) (why string, err error) {
	return AwaitedOverrides(ctx, v.Cache, policy)
}

// WatchOverrides is loop.Watch for both kinds.
func (v *View) WatchOverrides(ctx context.Context, listener func(loop.Event[*override.Policy])) error {
	return errors.Join(
		loop.Watch(ctx, v.Cache, &override.Policy{}, listener),
		loop.Watch(ctx, v.Cache, &policyv1alpha1.ClusterOverridePolicy{}, func(e loop.Event[*policyv1alpha1.ClusterOverridePolicy]) {
			listener(loop.Event[*override.Policy]{
				Old: (*override.Policy)(e.Old), New: (*override.Policy)(e.New), Object: (*override.Policy)(e.Object), Created: e.Created, Deleted: e.Deleted, Initial: e.Initial,
			})
		}))
}

// WatchAwaitedOverrides calls listener with each policy when one of its dependentOverrides comes or goes.
func (v *View) WatchAwaitedOverrides(ctx context.Context, listener func(*claim.Policy)) error {
	return v.WatchOverrides(ctx, func(e loop.Event[*override.Policy]) {
		if e.Initial || !e.Created && !e.Deleted && e.Object.DeletionTimestamp.IsZero() {
			return
		}
		policies, _ := ListPolicies(ctx, v.Cache, client.InNamespace(e.Object.Namespace), client.UnsafeDisableDeepCopy)
		for _, policy := range policies {
			if policy.Namespace == e.Object.Namespace && slices.Contains(policy.Spec.DependentOverrides, e.Object.Name) {
				listener(policy)
			}
		}
	})
}

// WatchOverridden calls listener with each binding whose overrides may have changed, by an edit of a policy or of a Cluster.
func (v *View) WatchOverridden(ctx context.Context, listener func(binding client.ObjectKey)) error {
	tell := func(bindings []*Binding, policies ...*override.Policy) {
		for _, binding := range bindings {
			template := names.TemplateOf(binding.Spec.Resource)
			if slices.ContainsFunc(policies, func(p *override.Policy) bool { return p != nil && override.MayMatch(p, template) }) {
				listener(client.ObjectKeyFromObject(binding))
			}
		}
	}
	return errors.Join(
		v.WatchOverrides(ctx, func(e loop.Event[*override.Policy]) {
			if !e.Initial && e.Edited() {
				bindings, _ := ListBindings(ctx, v.Cache, client.InNamespace(e.Object.Namespace), client.UnsafeDisableDeepCopy)
				tell(bindings, e.Old, e.New)
			}
		}),
		loop.Watch(ctx, v.Cache, &clusterv1alpha1.Cluster{}, func(e loop.Event[*clusterv1alpha1.Cluster]) {
			if !Retargeted(e) {
				return
			}
			// Most labels matter to no rule, and must not cost a pass over every binding.
			policies, _ := listOverrides(ctx, v.Cache, true, metav1.NamespaceAll, client.UnsafeDisableDeepCopy)
			policies = slices.DeleteFunc(policies, func(p *override.Policy) bool {
				before, _ := render.OverridesIn([]*override.Policy{p}, e.New.Name, e.Old)
				after, _ := render.OverridesIn([]*override.Policy{p}, e.New.Name, e.New)
				return slices.EqualFunc(before, after, func(a, b override.Rule) bool { return a.Index == b.Index })
			})
			if len(policies) > 0 {
				bindings, _ := v.Bindings(ctx)
				tell(slices.DeleteFunc(bindings, func(b *Binding) bool { return !names.IsTarget(&b.Spec, e.New.Name) }), policies...)
			}
		}))
}

// Retargeted reports whether other override rules may now be for a Cluster.
func Retargeted(e loop.Event[*clusterv1alpha1.Cluster]) bool {
	if e.Created || e.Deleted {
		return e.Created && !e.Initial
	}
	before, after := &e.Old.Spec, &e.New.Spec
	return !maps.Equal(e.Old.Labels, e.New.Labels) || before.Provider != after.Provider || before.Region != after.Region ||
		before.Zone != after.Zone || !slices.Equal(before.Zones, after.Zones)
}

// AnnounceOverrides records what became of a member's overrides when its Work was put. It reports whether err is the failure of one.
func (v *View) AnnounceOverrides(source render.Source, written bool, err error, subjects ...runtime.Object) (failed bool) {
	failure, failed := errors.AsType[*override.Error](err)
	switch {
	case source.Cluster == nil:
	case failed:
		v.Events.Warning("ApplyOverridePolicyFailed", fmt.Sprintf("For %s: %v", source.Cluster.Name, failure), subjects...)
	case written:
		rules, _ := source.Overrides(source.Cluster.Name)
		for _, rule := range rules {
			v.Events.Success("ApplyOverridePolicySucceed", fmt.Sprintf("Applied %s for %s", rule, source.Cluster.Name), source.Template)
		}
	}
	return failed
}
