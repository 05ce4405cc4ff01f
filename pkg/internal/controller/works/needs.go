package works

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/navarch-io/navarch/pkg/internal/depend"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/order"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/rulebook"
)

// declare finds the template's dependencies and lists them on its binding, from where the dependency controller takes over.
// While the template cannot be rendered the list stays as it is, as its Works do.
func (b *batch) declare(ctx context.Context) error {
	var references []depend.Reference
	if b.binding.Spec.PropagateDeps {
		if b.unavailable != nil {
			return nil
		}
		b.sought.forget(client.ObjectKeyFromObject(b.binding))
		if references, b.dependencies, b.unavailable = b.dependenciesOf(ctx, b.template); b.unavailable != nil {
			b.refused = true
			return nil
		}
	}
	before := b.binding.Annotations[names.DependenciesAnnotation]
	if depend.Declare(b.binding, references); b.binding.Annotations[names.DependenciesAnnotation] == before {
		return nil
	}
	if len(references) > 0 {
		controllerutil.AddFinalizer(b.binding, names.DependenciesFinalizer)
		b.Events.Success("GetDependenciesSucceed", fmt.Sprintf("It names %d dependencies", len(references)), b.template)
	}
	return b.Hub.Client.Update(ctx, hub.BindingObject(b.binding))
}

func (b *batch) dependenciesOf(ctx context.Context, object *unstructured.Unstructured) (references []depend.Reference, found []names.Ref, err error) {
	warn := func(err error) {
		if err != nil && !rulebook.IsTransient(err) {
			b.Events.Warning("GetDependenciesFailed", b.redact(err), b.template)
		}
	}
	if references, err = b.rule.Dependencies(object); err != nil {
		warn(err)
		return nil, nil, fmt.Errorf("reading its dependencies: %w", err)
	}
	// A rule that is being replaced must not take a running workload's claims along.
	if declared := depend.Declared(b.binding); len(declared) > 0 && !b.rule.KnowsDependencies() {
		references = declared
		warn(errors.New("its kind no longer has a rule for dependencies, so it keeps those that it had: restore the rule, or turn propagateDeps off"))
	}
	references, refused := depend.Allowed(b.ref, references)
	warn(refused)
	found, err = depend.Resolve(b.ref, references, b.Hub.RunsWorkloads(), func(where names.Ref) ([]metav1.Object, error) {
		switch kind, err := b.Templates.Kind(where.GroupKind()); {
		case err != nil || kind.Namespaced == (where.Namespace != ""):
		case kind.Namespaced:
			warn(fmt.Errorf("%s does not follow it: the rule must give its namespace", where))
		default:
			warn(fmt.Errorf("%s %s does not follow it: it is in no namespace, so give it a policy of its own", where.Kind, where.Name))
		}
		return b.seek(ctx, where)
	})
	warn(err)
	return references, found, err
}

// seek notes the interest before it looks, so that an object that comes in between is not missed.
func (b *batch) seek(ctx context.Context, where names.Ref) ([]metav1.Object, error) {
	b.sought.add(client.ObjectKeyFromObject(b.binding), where)
	return b.Templates.Find(ctx, where)
}

// noteNeeds lists on want what its member must have first. stored is the Work as it was.
func (b *batch) noteNeeds(ctx context.Context, want, stored *workv1alpha1.Work, member string, made render.Copy) (err error) {
	// A copy that is itself only a dependency draws no others after it, or two could keep each other for ever.
	if !b.binding.Spec.PropagateDeps && b.staged == nil || !b.binding.Spec.TargetContains(member) {
		order.SetNeeds(want, nil)
		order.SetNeeded(want, nil)
		return nil
	}
	needs := slices.Clip(b.dependencies)
	before := slices.Concat(order.Needs(stored), order.Needed(stored))
	var needed []names.Ref
	if b.staged != nil {
		needs, err = b.staged.needs(ctx, member, made)
	} else if made.Changed {
		_, needs, err = b.dependenciesOf(ctx, made.Manifest)
	}
	if err != nil {
		return err
	}
	if b.binding.Spec.PropagateDeps && len(before) > 0 && (!depend.Switched(stored) || !sameManifest(stored, want)) {
		current := sets.New(needs...)
		for _, ref := range before {
			if current.Has(ref) || len(needs)+len(needed) >= depend.MaxDependencies {
				continue
			}
			// One that has gone from the hub would be waited for in vain.
			objects, err := b.seek(ctx, ref)
			if err != nil {
				return err
			}
			if len(objects) > 0 && depend.Sendable(ref, objects[0], b.Hub.RunsWorkloads()) {
				needs = append(needs, ref)
			} else if !b.declares(ref) {
				needed = append(needed, ref)
			}
		}
	}
	order.SetNeeds(want, needs)
	order.SetNeeded(want, needed)
	return nil
}

// declares reports whether the template itself still names an object. Whoever deletes such a one means it to go.
func (b *batch) declares(ref names.Ref) bool {
	return slices.ContainsFunc(depend.Declared(b.binding), func(reference depend.Reference) bool {
		where := depend.Where(reference)
		return where == ref || where.Name == "" && where.GroupKind() == ref.GroupKind()
	})
}

func sameManifest(a, b *workv1alpha1.Work) bool {
	return slices.EqualFunc(a.Spec.Workload.Manifests, b.Spec.Workload.Manifests, func(a, b workv1alpha1.Manifest) bool { return render.SameJSON(a.Raw, b.Raw) })
}

// interests has the places where each binding last looked for dependencies. A restart fills it again,
// since every binding is then reconciled. The zero value is ready.
type interests struct {
	mu       sync.Mutex
	places   map[client.ObjectKey][]names.Ref
	bindings map[names.Ref]sets.Set[client.ObjectKey]
}

func (i *interests) add(binding client.ObjectKey, where names.Ref) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.places == nil {
		i.places, i.bindings = map[client.ObjectKey][]names.Ref{}, map[names.Ref]sets.Set[client.ObjectKey]{}
	}
	if i.bindings[where] == nil {
		i.bindings[where] = sets.New[client.ObjectKey]()
	}
	if !i.bindings[where].Has(binding) {
		i.bindings[where].Insert(binding)
		i.places[binding] = append(i.places[binding], where)
	}
}

func (i *interests) forget(binding client.ObjectKey) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, where := range i.places[binding] {
		if i.bindings[where].Delete(binding).Len() == 0 {
			delete(i.bindings, where)
		}
	}
	delete(i.places, binding)
}

// in returns the bindings whose dependencies a change may add to or take from.
func (i *interests) in(change mirror.Change) []client.ObjectKey {
	if before, after := change.Old, change.New; before != nil && after != nil && before != after &&
		maps.Equal(before.Labels, after.Labels) && before.DeletionTimestamp.Equal(after.DeletionTimestamp) && len(before.OwnerReferences) == len(after.OwnerReferences) {
		return nil
	}
	return i.of(change.Object().Ref)
}

// of returns the bindings that have looked for an object.
func (i *interests) of(ref names.Ref) []client.ObjectKey {
	i.mu.Lock()
	defer i.mu.Unlock()
	return append(i.bindings[ref].UnsortedList(), i.bindings[names.NewRef(ref.GroupKind(), ref.Namespace, "")].UnsortedList()...)
}
