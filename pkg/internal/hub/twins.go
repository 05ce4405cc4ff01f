package hub

import (
	"context"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/claim"
	"github.com/navarch-io/navarch/pkg/internal/names"
)

// Binding is a ResourceBinding or, with no namespace, a ClusterResourceBinding. The two have one shape,
// so code handles the first and converts at the client.
type Binding = workv1alpha2.ResourceBinding

// BindingObject is a binding as the kind that it really is. It shares the binding's memory.
func BindingObject(binding *Binding) client.Object {
	if binding.Namespace == "" {
		return (*workv1alpha2.ClusterResourceBinding)(binding)
	}
	return binding
}

// PolicyObject is BindingObject for a policy.
func PolicyObject(policy *claim.Policy) client.Object {
	if policy.Namespace == "" {
		return (*policyv1alpha1.ClusterPropagationPolicy)(policy)
	}
	return policy
}

// GetBinding returns a binding, or nil if there is none.
func GetBinding(ctx context.Context, reader client.Reader, key client.ObjectKey) (*Binding, error) {
	binding := &Binding{}
	binding.Namespace = key.Namespace
	if err := reader.Get(ctx, key, BindingObject(binding)); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return binding, nil
}

// GetPolicy returns a policy, or nil if there is none.
func GetPolicy(ctx context.Context, reader client.Reader, key client.ObjectKey) (*claim.Policy, error) {
	policy := &claim.Policy{}
	policy.Namespace = key.Namespace
	if err := reader.Get(ctx, key, PolicyObject(policy)); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return policy, nil
}

// ListBindings lists both kinds.
func ListBindings(ctx context.Context, reader client.Reader, options ...client.ListOption) ([]*Binding, error) {
	var namespaced workv1alpha2.ResourceBindingList
	var clusterWide workv1alpha2.ClusterResourceBindingList
	if err := listAll(ctx, reader, options, &namespaced, &clusterWide); err != nil {
		return nil, err
	}
	bindings := Pointers(namespaced.Items)
	for i := range clusterWide.Items {
		bindings = append(bindings, (*Binding)(&clusterWide.Items[i]))
	}
	return bindings, nil
}

// ListPolicies lists both kinds.
func ListPolicies(ctx context.Context, reader client.Reader, options ...client.ListOption) ([]*claim.Policy, error) {
	var namespaced policyv1alpha1.PropagationPolicyList
	var clusterWide policyv1alpha1.ClusterPropagationPolicyList
	if err := listAll(ctx, reader, options, &namespaced, &clusterWide); err != nil {
		return nil, err
	}
	policies := Pointers(namespaced.Items)
	for i := range clusterWide.Items {
		policies = append(policies, (*claim.Policy)(&clusterWide.Items[i]))
	}
	return policies, nil
}

func listAll(ctx context.Context, reader client.Reader, options []client.ListOption, lists ...client.ObjectList) error {
	for _, list := range lists {
		if err := reader.List(ctx, list, options...); err != nil {
			return err
		}
	}
	return nil
}

// Pointers points to each item of a list.
func Pointers[T any](items []T) []*T {
	pointers := make([]*T, len(items))
	for i := range items {
		pointers[i] = &items[i]
	}
	return pointers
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
