package works

import (
	"errors"
	"fmt"
	"slices"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

// declareDependencies lists the template's dependencies on its binding, where the dependency controller picks them up.
// While the template cannot be rendered, the list stays as it is, as the Works do.
func (l *lookups) declareDependencies() error {
	binding := l.in.Binding
	if l.in.Blocked == nil {
		l.c.dependencies.Remove(client.ObjectKeyFromObject(binding))
	}
	var references []dependency.Reference
	if binding.Spec.PropagateDeps {
		if l.in.Blocked != nil {
			return nil
		}
		var err error
		if references, l.needs, err = l.resolve(l.in.Template); err != nil {
			l.in.Blocked = blockedBy(render.ReasonFailed, err)
			return nil
		}
	}
	before := binding.Annotations[names.DependenciesAnnotation]
	dependency.Declare(binding, references)
	changed := binding.Annotations[names.DependenciesAnnotation] != before
	// A binding with no status is new, and the first reading counts even if it finds nothing.
	if binding.Spec.PropagateDeps && (changed || len(binding.Status.Conditions) == 0) {
		l.c.Events.Success("GetDependenciesSucceed", fmt.Sprintf("It names %d dependencies", len(references)), l.in.Template)
	}
	if !changed {
		return nil
	}
	if len(references) > 0 {
		controllerutil.AddFinalizer(binding, names.DependenciesFinalizer)
	}
	return l.c.Hub.Client.Update(l.ctx, hub.BindingObject(binding))
}

// resolve returns the references in the template or in one of its copies, and the objects on the hub that they select.
func (l *lookups) resolve(object *unstructured.Unstructured) (references []dependency.Reference, found []names.Ref, err error) {
	warn := func(err error) {
		if err != nil && !registry.IsTransient(err) {
			l.c.Events.Warning("GetDependenciesFailed", redact(l.in, err.Error()), l.in.Template)
		}
	}
	if references, err = l.in.Rule.Dependencies(object); err != nil {
		warn(err)
		return nil, nil, fmt.Errorf("reading its dependencies: %w", err)
	}
	indirect, err := dependency.Indirect(l.in.Ref(), references, func(ref names.Ref) (*unstructured.Unstructured, error) {
		l.c.dependencies.Add(client.ObjectKeyFromObject(l.in.Binding), ref)
		return l.get(ref)
	})
	if err != nil {
		warn(err)
		return nil, nil, fmt.Errorf("reading its dependencies: %w", err)
	}
	references, l.indirect = append(references, indirect...), l.indirect || len(indirect) > 0
	// While a rule is being replaced, a running workload must not lose its claims.
	if declared := dependency.Declared(l.in.Binding); len(declared) > 0 && !l.in.Rule.KnowsDependencies() {
		references = declared
		warn(errors.New("its kind no longer has a rule for dependencies, so it keeps those that it had: restore the rule, or turn propagateDeps off"))
	}
	references, refused := dependency.Allowed(l.in.Ref(), references)
	warn(refused)
	found, err = dependency.Resolve(l.in.Ref(), references, l.c.Hub.RunsWorkloads(), func(where names.Ref) ([]metav1.Object, error) {
		switch kind, err := l.c.Templates.Kind(where.GroupKind()); {
		case err != nil || kind.Namespaced == (where.Namespace != ""):
		case kind.Namespaced:
			warn(fmt.Errorf("%s does not follow it: the rule must give its namespace", where))
		default:
			warn(fmt.Errorf("%s %s does not follow it: it is in no namespace, so give it a policy of its own", where.Kind, where.Name))
		}
		return l.find(where)
	})
	warn(err)
	return references, found, err
}

// find records the binding's interest before it looks, so that an object that is created in between is not missed.
func (l *lookups) find(where names.Ref) ([]metav1.Object, error) {
	l.c.dependencies.Add(client.ObjectKeyFromObject(l.in.Binding), where)
	return l.c.Templates.Find(l.ctx, where)
}

// setNeeds lists on want the objects that its member must have first, and those that the member must keep for the earlier content.
func (l *lookups) setNeeds(member string, stored, want *workv1alpha1.Work, made render.Copy) (err error) {
	spec := &l.in.Binding.Spec
	var needs, needed []names.Ref
	switch {
	case !spec.PropagateDeps && l.in.Rollout == nil, !spec.TargetContains(member):
		// A copy that is itself only a dependency needs nothing. Otherwise two objects could keep each other in a member for ever.
	case l.in.Rollout != nil:
		needs, err = l.stagedNeeds(member, made)
	case made.Changed:
		_, needs, err = l.resolve(made.Manifest)
	default:
		needs = slices.Clip(l.needs)
	}
	if err == nil && spec.PropagateDeps && spec.TargetContains(member) {
		needs, needed, err = l.withEarlierNeeds(needs, stored, want)
	}
	order.SetNeeds(want, needs)
	order.SetNeeded(want, needed)
	return err
}

// withEarlierNeeds adds what the stored Work needs, for as long as its member may still run the earlier content.
// An object that has gone from the hub goes into needed, which is kept but not waited for.
func (l *lookups) withEarlierNeeds(needs []names.Ref, stored, want *workv1alpha1.Work) (_, needed []names.Ref, _ error) {
	earlier := slices.Concat(order.Needs(stored), order.Needed(stored))
	switched := len(earlier) == 0 || dependency.Switched(stored) && sameManifests(stored, want)
	// The Work does not show when Pods from another workload's template have been replaced, so their needs stay while the hub has them.
	if switched && !l.indirect {
		return needs, nil, nil
	}
	current := sets.New(needs...)
	for _, ref := range earlier {
		if current.Has(ref) || len(needs)+len(needed) >= dependency.MaxDependencies {
			continue
		}
		objects, err := l.find(ref)
		switch {
		case err != nil:
			return nil, nil, err
		case len(objects) > 0 && dependency.Sendable(ref, objects[0], l.c.Hub.RunsWorkloads()):
			needs = append(needs, ref)
		case !switched && !l.declares(ref):
			needed = append(needed, ref)
		}
	}
	return needs, needed, nil
}

// declares reports whether the template itself still names an object. If someone deletes such an object, they want it removed.
func (l *lookups) declares(ref names.Ref) bool {
	return slices.ContainsFunc(dependency.Declared(l.in.Binding), func(reference dependency.Reference) bool {
		where := dependency.Where(reference)
		return where == ref || where.Name == "" && where.GroupKind() == ref.GroupKind()
	})
}

// stagedNeeds are the needs of a member's copy, and of the copy that a rollback would give it. Until the rollout is complete, they
// stay in the member even if they leave the hub. A generated ConfigMap does so with the very change that is being staged.
func (l *lookups) stagedNeeds(member string, made render.Copy) (needs []names.Ref, err error) {
	status, copies := l.in.Rollout.Status, []render.Copy{made}
	if progress := rollout.Member(status, member); progress.GoodRevision != progress.Revision {
		good, err := l.in.Rollout.Revision(progress.GoodRevision)
		if err == nil {
			made, err = l.in.Copy(good, member)
		}
		if registry.IsTransient(err) {
			return nil, err
		} else if err == nil {
			copies = append(copies, made)
		}
	}
	for _, made := range copies {
		references, found, err := l.stagedReferences(made)
		if err != nil {
			return nil, err
		}
		needs = append(needs, found...)
		for _, reference := range references {
			ref := dependency.Where(reference)
			if ref.Name == "" || slices.Contains(needs, ref) || len(needs) >= dependency.MaxDependencies {
				continue
			}
			l.c.dependencies.Add(client.ObjectKeyFromObject(l.in.Binding), ref)
			work, err := hub.FindWork(l.ctx, l.c.Hub.Cache, ref, member, names.Work(ref))
			if err == nil && work.ResourceVersion != "" && (work.DeletionTimestamp.IsZero() || status.Phase != v1alpha1.RolloutComplete) {
				needs = append(needs, ref)
			}
		}
	}
	return needs, nil
}

// stagedReferences is resolve for a staged copy. Without propagateDeps it finds nothing on the hub, so the member keeps
// only those dependencies that their own policies have sent there.
func (l *lookups) stagedReferences(made render.Copy) (references []dependency.Reference, found []names.Ref, err error) {
	if l.in.Binding.Spec.PropagateDeps {
		return l.resolve(made.Manifest)
	}
	// Nobody has asked for this object's dependencies, so a rule that fails must not stop it.
	if references, err = l.in.Rule.Dependencies(made.Manifest); registry.IsTransient(err) {
		return nil, nil, err
	}
	references, _ = dependency.Allowed(l.in.Ref(), references)
	return references, nil, nil
}

func sameManifests(a, b *workv1alpha1.Work) bool {
	return slices.EqualFunc(a.Spec.Workload.Manifests, b.Spec.Workload.Manifests, func(a, b workv1alpha1.Manifest) bool { return render.SameJSON(a.Raw, b.Raw) })
}
