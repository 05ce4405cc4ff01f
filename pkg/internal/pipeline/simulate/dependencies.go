package simulate

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency"
)

// reasonDependenciesUnreadable means that a workload's rule has failed to list its dependencies.
const reasonDependenciesUnreadable names.BlockedReason = "DependenciesUnreadable"

// dependents indexes the workloads as the dependency controller's cache does.
type dependents struct {
	// declaring has the workloads by dependency.Where of each reference.
	declaring map[names.Ref][]client.ObjectKey
	// copies has dependency.Input.Copies for each dependency.
	copies map[names.Ref]map[client.ObjectKey][]string
}

// attach has dependencies follow the placed workloads, and adds to results the dependencies that this affects.
func (s *Simulation) attach(ctx context.Context, results map[names.Ref]*Result) error {
	namespaces, affected := sets.New[string](), sets.KeySet(results)
	for _, f := range results {
		namespaces.Insert(f.Ref.Namespace)
		s.declareDependencies(ctx, f, results)
	}
	index := dependents{declaring: map[names.Ref][]client.ObjectKey{}, copies: map[names.Ref]map[client.ObjectKey][]string{}}
	for _, binding := range s.World.Bindings {
		ref, key := names.TemplateOf(binding.Spec.Resource), client.ObjectKeyFromObject(binding)
		for _, entry := range binding.Spec.RequiredBy {
			if workload := s.binding(dependency.KeyOf(entry)); workload != nil && results[names.TemplateOf(workload.Spec.Resource)] != nil {
				affected.Insert(ref)
			}
		}
		for _, reference := range dependency.Declared(binding) {
			index.declaring[dependency.Where(reference)] = append(index.declaring[dependency.Where(reference)], key)
		}
		if !binding.Spec.PropagateDeps || binding.Namespace != "" && !namespaces.Has(binding.Namespace) {
			continue
		}
		needed, err := s.needs(ctx, binding, results[ref])
		if s.excuse("some dependencies", err) != nil {
			return err
		}
		for dependency, members := range needed {
			if index.copies[dependency] == nil {
				index.copies[dependency] = map[client.ObjectKey][]string{}
			}
			index.copies[dependency][key] = members
			if results[ref] != nil {
				affected.Insert(dependency)
			}
		}
	}
	for ref := range affected {
		if results[ref] == nil {
			f, err := s.Claim(ctx, ref)
			if err != nil {
				return err
			}
			results[ref] = f
		}
		s.planDependency(results[ref], index)
	}
	return nil
}

func (s *Simulation) declareDependencies(ctx context.Context, f *Result, results map[names.Ref]*Result) {
	if f.Binding == nil || !f.Binding.Spec.PropagateDeps || f.Template == nil || f.Blocked != nil {
		return
	}
	references, err := f.Rule.Dependencies(f.Template)
	var indirect []dependency.Reference
	if err == nil {
		indirect, err = dependency.Indirect(f.Ref, references, func(ref names.Ref) (*unstructured.Unstructured, error) {
			if supposed := results[ref]; supposed != nil {
				return supposed.Template, nil
			}
			found, err := s.find(ctx, ref)
			if len(found) == 0 {
				return nil, s.excuse("some dependencies", err)
			}
			return found[0].(*unstructured.Unstructured), nil
		})
	}
	if err != nil {
		f.Blocked, f.blocked = &names.Blocked{Reason: reasonDependenciesUnreadable, Message: "its dependencies cannot be read: " + err.Error()}, true
		return
	}
	references, _ = dependency.Allowed(f.Ref, append(references, indirect...))
	dependency.Declare(f.Binding, references)
}

func (s *Simulation) planDependency(f *Result, index dependents) {
	in := dependency.Input{
		Ref: f.Ref, Template: f.Template, Stored: f.Binding, NewName: f.newName, Copies: index.copies[f.Ref],
		Fleet: s.World.Clusters, HubRunsWorkloads: s.identity.RunsWorkloads(), Workloads: map[client.ObjectKey]*hub.Binding{},
	}
	keys := in.Named()
	for _, place := range dependency.Places(f.Ref) {
		keys = append(keys, index.declaring[place]...)
	}
	for _, key := range keys {
		if workload := s.binding(key); workload != nil {
			// A plan shows the fleet once the old copies have gone.
			settled := *workload
			settled.Spec.GracefulEvictionTasks = nil
			in.Workloads[key] = &settled
		}
	}
	if planned, _ := dependency.Plan(in); planned != nil {
		f.Binding = planned
	}
}

// needs lists a workload's dependencies that exist, each with the members in which an override names it.
// f is nil if the plan does not change the workload.
func (s *Simulation) needs(ctx context.Context, binding *hub.Binding, f *Result) (map[names.Ref][]string, error) {
	workload, needed := names.TemplateOf(binding.Spec.Resource), map[names.Ref][]string{}
	add := func(references []dependency.Reference, members ...string) error {
		found, err := dependency.Resolve(workload, references, s.identity.RunsWorkloads(), func(where names.Ref) ([]metav1.Object, error) { return s.find(ctx, where) })
		for _, ref := range found {
			needed[ref] = append(needed[ref], members...)
		}
		return err
	}
	if err := add(dependency.Declared(binding)); err != nil {
		return nil, err
	}
	policies, err := s.overridesFor(ctx, workload.Namespace)
	if err != nil || len(policies) == 0 {
		return needed, err
	}
	if f == nil {
		if f, err = s.Claim(ctx, workload); err != nil {
			return needed, err
		}
	}
	copies, err := s.Copies(ctx, f, binding)
	for _, share := range binding.Spec.Clusters {
		if made := copies[share.Name]; err == nil && made.Err == nil && made.Changed {
			references, _ := f.Rule.Dependencies(made.Manifest) // The manager sends nothing new if the rule fails.
			references, _ = dependency.Allowed(workload, references)
			err = add(references, share.Name)
		}
	}
	return needed, err
}

// find returns the objects at a place, in which an empty name stands for any.
func (s *Simulation) find(ctx context.Context, where names.Ref) ([]metav1.Object, error) {
	versions := s.versions(where.GroupKind())
	if len(versions) == 0 {
		return nil, nil
	}
	kind := where.GroupKind().WithVersion(versions[0])
	if where.Name != "" {
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(kind)
		if err := s.Hub.Get(ctx, client.ObjectKey{Namespace: where.Namespace, Name: where.Name}, object); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		return []metav1.Object{object}, nil
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err := s.Hub.List(ctx, list, client.InNamespace(where.Namespace), client.UnsafeDisableDeepCopy)
	var objects []metav1.Object
	for _, item := range hub.Pointers(list.Items) {
		objects = append(objects, item)
	}
	return objects, err
}
