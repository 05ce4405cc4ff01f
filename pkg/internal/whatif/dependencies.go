package whatif

import (
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/depend"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/schedule"
)

// attach has dependencies follow the placed workloads, and adds those that it touches to fates.
func (s *Simulation) attach(ctx context.Context, fates map[names.Ref]*Fate) error {
	namespaces := sets.New[string]()
	for _, f := range fates {
		namespaces.Insert(f.Ref.Namespace)
		if f.Binding != nil && f.Binding.Spec.PropagateDeps && f.Template != nil && f.Held == "" {
			references, err := f.Rule.Dependencies(f.Template)
			if err != nil {
				f.Held, f.blocked = "its dependencies cannot be read: "+err.Error(), true
				continue
			}
			references, _ = depend.Allowed(f.Ref, references)
			depend.Declare(f.Binding, references)
		}
	}
	// required is what each workload's binding has attached on the hub.
	required := map[client.ObjectKey][]names.Ref{}
	for _, binding := range s.World.Bindings {
		for _, entry := range binding.Spec.RequiredBy {
			required[depend.KeyOf(entry)] = append(required[depend.KeyOf(entry)], names.TemplateOf(binding.Spec.Resource))
		}
	}

	parents, touched := map[names.Ref][]depend.Parent{}, sets.New[names.Ref]()
	for _, binding := range s.World.Bindings {
		workload, before := names.TemplateOf(binding.Spec.Resource), required[client.ObjectKeyFromObject(binding)]
		if binding.Namespace != "" && !namespaces.Has(binding.Namespace) {
			continue
		}
		needed, err := s.needs(ctx, binding, fates[workload])
		if apierrors.IsForbidden(err) {
			needed = everywhere(before, binding)
		}
		if err := s.excuse("some dependencies", err); err != nil {
			return err
		}
		for ref, members := range needed {
			parents[ref] = append(parents[ref], depend.Parent{Binding: binding, Members: members})
			if fates[ref] != nil {
				touched.Insert(ref)
			}
		}
		if fates[workload] != nil {
			touched.Insert(slices.AppendSeq(before, maps.Keys(needed))...)
		}
	}
	for ref := range touched {
		if fates[ref] == nil {
			f, err := s.Claim(ctx, ref)
			if err != nil {
				return err
			}
			fates[ref] = f
		}
		if f := fates[ref]; f.Binding != nil || f.Template != nil {
			f.Binding = depend.Attach(f.Binding, f.freeName, f.Template, parents[ref])
		}
	}
	return nil
}

// needs lists a workload's dependencies, each with the members that need it. f is nil if the plan does not change the workload.
func (s *Simulation) needs(ctx context.Context, binding *hub.Binding, f *Fate) (map[names.Ref][]schedule.Share, error) {
	workload := names.TemplateOf(binding.Spec.Resource)
	resolve := func(references []depend.Reference) ([]names.Ref, error) {
		return depend.Resolve(workload, references, s.identity.RunsWorkloads(), func(where names.Ref) ([]metav1.Object, error) { return s.find(ctx, where) })
	}
	declared, err := resolve(depend.Declared(binding))
	if err != nil || !binding.Spec.PropagateDeps {
		return nil, err
	}
	needed := everywhere(declared, binding)

	// An override can name a further dependency for one member.
	if policies, err := s.overridesFor(ctx, workload.Namespace); err != nil || len(policies) == 0 {
		return needed, err
	}
	if f == nil {
		if f, err = s.Claim(ctx, workload); err != nil {
			return needed, err
		}
	}
	copies, err := s.Copies(ctx, f, binding)
	if err != nil {
		return needed, err
	}
	for _, share := range binding.Spec.Clusters {
		made := copies[share.Name]
		if made.Err != nil || !made.Changed {
			continue
		}
		references, _ := f.Rule.Dependencies(made.Manifest) // The manager sends nothing new if the rule fails.
		references, _ = depend.Allowed(workload, references)
		found, err := resolve(references)
		if err != nil {
			return needed, err
		}
		for _, ref := range found {
			if !slices.Contains(declared, ref) {
				needed[ref] = append(needed[ref], share)
			}
		}
	}
	return needed, nil
}

// everywhere has some dependencies needed in all the members of a workload.
func everywhere(dependencies []names.Ref, binding *hub.Binding) map[names.Ref][]schedule.Share {
	needed := map[names.Ref][]schedule.Share{}
	for _, ref := range dependencies {
		needed[ref] = binding.Spec.Clusters
	}
	return needed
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
