package hub

import (
	"context"
	"errors"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/claim"
	"github.com/navarch-io/navarch/pkg/internal/events"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/rulebook"
)

// View is the hub as the manager's controllers see it. What its list methods return is the cache's own, and must not be changed.
type View struct {
	Identity
	// Client reads from Cache, once that has our own writes.
	Client client.Client
	Cache  cache.Cache
	// Live bypasses the cache, for kinds that are not worth holding.
	Live   client.Client
	Events *events.Recorder
	Rules  *rulebook.Registry
	Clock  clock.WithTicker
	// Debounce says how long status writes wait.
	Debounce loop.DebounceOptions
	// Deliveries counts the changes that wait to be placed, rendered or applied. Reports counts the Works whose status waits to be read.
	Deliveries, Reports loop.Depth
}

const (
	bySelected = "selected"
	byTemplate = "template"
	byBinding  = "binding"
	byPolicy   = "policy"
)

// Index adds the indexes that the lookups need.
func (v *View) Index(ctx context.Context) error {
	var errs []error
	index := func(kind client.Object, name string, keys client.IndexerFunc) {
		errs = append(errs, v.Cache.IndexField(ctx, kind, name, keys))
	}
	for _, kind := range []client.Object{&policyv1alpha1.PropagationPolicy{}, &policyv1alpha1.ClusterPropagationPolicy{}} {
		index(kind, bySelected, func(object client.Object) (keys []string) {
			policy := asPolicy(object)
			for _, selector := range policy.Spec.ResourceSelectors {
				keys = append(keys, claim.Selected(policy, selector).Key())
			}
			return keys
		})
	}
	for _, kind := range []client.Object{&workv1alpha2.ResourceBinding{}, &workv1alpha2.ClusterResourceBinding{}} {
		index(kind, byTemplate, func(object client.Object) []string {
			return []string{names.TemplateOf(asBinding(object).Spec.Resource).Key()}
		})
		index(kind, byPolicy, func(object client.Object) []string { return []string{claim.MarkOn(object).Policy.String()} })
	}
	index(&workv1alpha1.Work{}, byBinding, func(object client.Object) []string {
		if binding, ok := names.BindingOf(object); ok {
			return []string{binding.String()}
		}
		return nil
	})
	return errors.Join(errs...)
}

// PoliciesFor returns the policies with a selector that looks where a template is, however many others there are.
func (v *View) PoliciesFor(ctx context.Context, template names.Ref) ([]*claim.Policy, error) {
	var policies []*claim.Policy
	seen := map[names.Ref]bool{}
	for _, namespace := range []string{template.Namespace, ""} {
		for _, name := range []string{template.Name, ""} {
			selected := names.NewRef(template.GroupKind(), namespace, name)
			if seen[selected] {
				continue
			}
			seen[selected] = true
			found, err := ListPolicies(ctx, v.Cache, client.MatchingFields{bySelected: selected.Key()}, client.UnsafeDisableDeepCopy)
			if err != nil {
				return nil, err
			}
			policies = append(policies, found...)
		}
	}
	return policies, nil
}

// BindingsOf returns the bindings of a template: one, unless someone wrote another by hand.
func (v *View) BindingsOf(ctx context.Context, template names.Ref) ([]*Binding, error) {
	return ListBindings(ctx, v.Cache, client.MatchingFields{byTemplate: template.Key()}, client.UnsafeDisableDeepCopy)
}

// BindingsClaimedBy returns the bindings that name a policy.
func (v *View) BindingsClaimedBy(ctx context.Context, policy client.ObjectKey) ([]*Binding, error) {
	return ListBindings(ctx, v.Cache, client.MatchingFields{byPolicy: policy.String()}, client.UnsafeDisableDeepCopy)
}

// BindingsOfKind returns the bindings of every template of a kind.
func (v *View) BindingsOfKind(ctx context.Context, kind schema.GroupKind) ([]*Binding, error) {
	all, err := v.Bindings(ctx)
	return slices.DeleteFunc(all, func(b *Binding) bool { return names.TemplateOf(b.Spec.Resource).GroupKind() != kind }), err
}

// Bindings returns all of them.
func (v *View) Bindings(ctx context.Context) ([]*Binding, error) {
	return ListBindings(ctx, v.Cache, client.UnsafeDisableDeepCopy)
}

// WorksOf returns a binding's Works by member, from a View's Cache.
func WorksOf(ctx context.Context, reader client.Reader, binding client.ObjectKey) (map[string]*workv1alpha1.Work, error) {
	var list workv1alpha1.WorkList
	if err := reader.List(ctx, &list, client.MatchingFields{byBinding: binding.String()}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	works := map[string]*workv1alpha1.Work{}
	for _, work := range Pointers(list.Items) {
		if cluster, ok := names.ClusterOf(work.Namespace); ok && (works[cluster] == nil || work.DeletionTimestamp.IsZero()) {
			works[cluster] = work
		}
	}
	return works, nil
}

// WorksFor returns a member's Works.
func (v *View) WorksFor(ctx context.Context, cluster string) ([]*workv1alpha1.Work, error) {
	var list workv1alpha1.WorkList
	err := v.Cache.List(ctx, &list, client.InNamespace(names.ExecutionNamespace(cluster)), client.UnsafeDisableDeepCopy)
	return Pointers(list.Items), err
}

// Clusters returns the fleet.
func (v *View) Clusters(ctx context.Context) ([]*clusterv1alpha1.Cluster, error) {
	var list clusterv1alpha1.ClusterList
	err := v.Cache.List(ctx, &list, client.UnsafeDisableDeepCopy)
	return Pointers(list.Items), err
}

// Cluster returns one member, or nil. It must not be changed.
func (v *View) Cluster(ctx context.Context, name string) (*clusterv1alpha1.Cluster, error) {
	return Peek[clusterv1alpha1.Cluster](ctx, v.Cache, client.ObjectKey{Name: name})
}

// WatchBindings is loop.Watch for both kinds.
func (v *View) WatchBindings(ctx context.Context, listener func(loop.Event[*Binding])) error {
	return errors.Join(
		loop.Watch(ctx, v.Cache, &Binding{}, listener),
		loop.Watch(ctx, v.Cache, &workv1alpha2.ClusterResourceBinding{}, func(e loop.Event[*workv1alpha2.ClusterResourceBinding]) {
			listener(loop.Event[*Binding]{
				Old: (*Binding)(e.Old), New: (*Binding)(e.New), Object: (*Binding)(e.Object), Created: e.Created, Deleted: e.Deleted, Initial: e.Initial,
			})
		}))
}

// WatchPolicies is loop.Watch for both kinds.
func (v *View) WatchPolicies(ctx context.Context, listener func(loop.Event[*claim.Policy])) error {
	return errors.Join(
		loop.Watch(ctx, v.Cache, &claim.Policy{}, listener),
		loop.Watch(ctx, v.Cache, &policyv1alpha1.ClusterPropagationPolicy{}, func(e loop.Event[*policyv1alpha1.ClusterPropagationPolicy]) {
			listener(loop.Event[*claim.Policy]{
				Old: (*claim.Policy)(e.Old), New: (*claim.Policy)(e.New), Object: (*claim.Policy)(e.Object), Created: e.Created, Deleted: e.Deleted, Initial: e.Initial,
			})
		}))
}

// TenantOf is whose a binding is, for loop.Loop.ByNamespace.
func TenantOf(binding client.ObjectKey) string { return binding.Namespace }

// TemplateSubject is a binding's template, as the subject of an event.
func TemplateSubject(binding *Binding) *corev1.ObjectReference {
	r := binding.Spec.Resource
	return &corev1.ObjectReference{APIVersion: r.APIVersion, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name, UID: r.UID}
}

func asBinding(object client.Object) *Binding {
	if clusterWide, ok := object.(*workv1alpha2.ClusterResourceBinding); ok {
		return (*Binding)(clusterWide)
	}
	return object.(*Binding)
}

func asPolicy(object client.Object) *claim.Policy {
	if clusterWide, ok := object.(*policyv1alpha1.ClusterPropagationPolicy); ok {
		return (*claim.Policy)(clusterWide)
	}
	return object.(*claim.Policy)
}
