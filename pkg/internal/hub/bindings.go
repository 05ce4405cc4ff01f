package hub

import (
	"context"
	"errors"
	"fmt"
	"slices"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
)

// Binding is a ResourceBinding or, if it has no namespace, a ClusterResourceBinding.
type Binding = workv1alpha2.ResourceBinding

var bindingKinds = pair[*Binding, *workv1alpha2.ClusterResourceBinding]{
	namespaced: &Binding{}, namespacedList: &workv1alpha2.ResourceBindingList{}, clusterList: &workv1alpha2.ClusterResourceBindingList{},
	toCluster: func(o *Binding) *workv1alpha2.ClusterResourceBinding {
		return (*workv1alpha2.ClusterResourceBinding)(o)
	},
	fromCluster: func(o *workv1alpha2.ClusterResourceBinding) *Binding { return (*Binding)(o) },
}

// BindingObject returns a binding as its real kind, for a client or an event. The result shares the binding's memory.
func BindingObject(binding *Binding) client.Object { return bindingKinds.object(binding) }

// GetBinding returns a binding, or nil if there is none.
func GetBinding(ctx context.Context, reader client.Reader, key client.ObjectKey, options ...client.GetOption) (*Binding, error) {
	return bindingKinds.get(ctx, reader, key, options...)
}

// ListBindings lists the bindings of both kinds.
func ListBindings(ctx context.Context, reader client.Reader, options ...client.ListOption) ([]*Binding, error) {
	return bindingKinds.list(ctx, reader, options...)
}

// FindBinding returns a template's binding, or nil, and the name that a new one would get.
// It needs no more than the right to get bindings in the template's namespace.
func FindBinding(ctx context.Context, reader client.Reader, template names.Ref) (binding *Binding, free string, err error) {
	for _, name := range names.Binding(template) {
		found, err := GetBinding(ctx, reader, client.ObjectKey{Namespace: template.Namespace, Name: name})
		switch {
		case err != nil:
			return nil, "", err
		case found != nil && names.TemplateOf(found.Spec.Resource) == template:
			return found, "", nil
		case found == nil && free == "":
			free = name
		}
	}
	return nil, free, nil
}

// StoreBinding writes want in place of stored, which is nil if the binding is new.
func StoreBinding(ctx context.Context, writer client.Writer, stored, want *Binding) (err error) {
	if stored == nil {
		err = writer.Create(ctx, BindingObject(want))
	} else {
		err = writer.Update(ctx, BindingObject(want))
	}
	if err != nil {
		return fmt.Errorf("writing the binding: %w", err)
	}
	return nil
}

// TenantOf returns the namespace of a binding, for loop.Loop.ByNamespace.
func TenantOf(binding client.ObjectKey) string { return binding.Namespace }

// TemplateSubject returns a reference to a binding's template, as the subject of an event.
func TemplateSubject(binding *Binding) *corev1.ObjectReference {
	r := binding.Spec.Resource
	return &corev1.ObjectReference{APIVersion: r.APIVersion, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name, UID: r.UID}
}

// BindingLister reads the bindings of both kinds from the cache. Its results must not be changed.
type BindingLister struct{ cache cache.Cache }

const byTemplate, byPolicy = "template", "policy"

func (l BindingLister) index(ctx context.Context) error {
	return errors.Join(
		bindingKinds.index(ctx, l.cache, byTemplate, func(b *Binding) []string { return []string{names.TemplateOf(b.Spec.Resource).Key()} }),
		bindingKinds.index(ctx, l.cache, byPolicy, func(b *Binding) []string { return []string{claim.MarkOn(b).Policy.String()} }),
		bindingKinds.index(ctx, l.cache, byWorkloadGroup, workloadGroups))
}

// Index adds an index to both kinds, for ListBindings.
func (l BindingLister) Index(ctx context.Context, name string, keys func(*Binding) []string) error {
	return bindingKinds.index(ctx, l.cache, name, keys)
}

// List returns all bindings.
func (l BindingLister) List(ctx context.Context) ([]*Binding, error) {
	return ListBindings(ctx, l.cache, client.UnsafeDisableDeepCopy)
}

// OfTemplate returns the bindings of a template. There is one, unless someone has written another by hand.
func (l BindingLister) OfTemplate(ctx context.Context, template names.Ref) ([]*Binding, error) {
	return ListBindings(ctx, l.cache, client.MatchingFields{byTemplate: template.Key()}, client.UnsafeDisableDeepCopy)
}

// ClaimedBy returns the bindings that name a policy.
func (l BindingLister) ClaimedBy(ctx context.Context, policy client.ObjectKey) ([]*Binding, error) {
	return ListBindings(ctx, l.cache, client.MatchingFields{byPolicy: policy.String()}, client.UnsafeDisableDeepCopy)
}

// OfKind returns the bindings of every template of a kind.
func (l BindingLister) OfKind(ctx context.Context, kind schema.GroupKind) ([]*Binding, error) {
	all, err := l.List(ctx)
	return slices.DeleteFunc(all, func(b *Binding) bool { return names.TemplateOf(b.Spec.Resource).GroupKind() != kind }), err
}

// IsPrimary reports whether a binding is the one that the controllers maintain for its template, and not an extra one written by hand.
func (l BindingLister) IsPrimary(ctx context.Context, binding *Binding) (bool, error) {
	primary, _, err := FindBinding(ctx, l.cache, names.TemplateOf(binding.Spec.Resource))
	return primary != nil && primary.UID == binding.UID, err
}

// Watch is loop.Watch for both kinds.
func (l BindingLister) Watch(ctx context.Context, listener func(loop.Event[*Binding])) error {
	return bindingKinds.watch(ctx, l.cache, listener)
}

const byWorkloadGroup = "workloadGroup"

// PeersOf returns the bindings that share a workload affinity or anti-affinity group with one, from a View's Cache or Client.
func PeersOf(ctx context.Context, reader client.Reader, binding *Binding) (peers []*Binding, err error) {
	seen := map[string]bool{binding.Name: true}
	for _, group := range workloadGroups(binding) {
		var list workv1alpha2.ResourceBindingList
		if err := reader.List(ctx, &list, client.MatchingFields{byWorkloadGroup: group}, client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
		for _, peer := range Pointers(list.Items) {
			if !seen[peer.Name] {
				seen[peer.Name], peers = true, append(peers, peer)
			}
		}
	}
	return peers, nil
}

func workloadGroups(binding *Binding) (keys []string) {
	groups := binding.Spec.WorkloadAffinityGroups
	if groups == nil || binding.Namespace == "" {
		return nil
	}
	for _, group := range []string{groups.AffinityGroup, groups.AntiAffinityGroup} {
		if group != "" {
			keys = append(keys, binding.Namespace+"/"+group)
		}
	}
	return keys
}

// FailingOver reports whether a failover or a drain is moving a binding, or a workload that requires it.
func (l BindingLister) FailingOver(ctx context.Context, binding *Binding) bool {
	return place.FailingOver(binding) || slices.ContainsFunc(binding.Spec.RequiredBy, func(entry workv1alpha2.BindingSnapshot) bool {
		workload := l.peek(ctx, client.ObjectKey{Namespace: entry.Namespace, Name: entry.Name})
		return workload != nil && place.FailingOver(workload)
	})
}

// Urgent returns a test for loop.Loop.UrgentIf. It is true for a binding that is failing over, or whose old copy is yet to be removed.
func (l BindingLister) Urgent(ctx context.Context) func(client.ObjectKey) bool {
	return func(key client.ObjectKey) bool {
		binding := l.peek(ctx, key)
		return binding != nil && (l.FailingOver(ctx, binding) || l.hasEvictedCopy(ctx, binding))
	}
}

// hasEvictedCopy reports whether a binding has a Work outside its own placement, and a failover or a drain may be the cause.
func (l BindingLister) hasEvictedCopy(ctx context.Context, binding *Binding) bool {
	works, _ := WorksOf(ctx, l.cache, client.ObjectKeyFromObject(binding))
	for member := range works {
		if binding.Spec.TargetContains(member) {
			continue
		}
		if cluster, _ := ClusterLister(l).Get(ctx, member); binding.Spec.Failover != nil || cluster != nil && availability.Evicts(cluster) {
			return true
		}
	}
	return false
}

// peek returns nil for a binding that does not exist or cannot be read.
func (l BindingLister) peek(ctx context.Context, key client.ObjectKey) *Binding {
	binding, _ := bindingKinds.get(ctx, l.cache, key, client.UnsafeDisableDeepCopy)
	return binding
}
