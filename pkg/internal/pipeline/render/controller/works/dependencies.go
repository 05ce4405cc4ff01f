package works

import (
	"context"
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

// dependencies finds the objects that one binding's template refers to, such as its ConfigMaps.
type dependencies struct {
	c  *Controller
	in *render.Input
	// found are the template's dependencies that exist on the hub.
	found []names.Ref
}

// declare lists the template's dependencies on its binding, where the dependency controller picks them up.
// While the template cannot be rendered, the list stays as it is, as the Works do.
func (d *dependencies) declare(ctx context.Context) error {
	binding := d.in.Binding
	if d.in.Blocked == nil {
		d.c.dependencies.Remove(client.ObjectKeyFromObject(binding))
	}
	var references []dependency.Reference
	if binding.Spec.PropagateDeps {
		if d.in.Blocked != nil {
			return nil
		}
		var err error
		if references, d.found, err = d.resolve(ctx, d.in.Template); err != nil {
			d.in.Blocked = blockedBy(render.ReasonFailed, err)
			return nil
		}
	}
	before := binding.Annotations[names.DependenciesAnnotation]
	dependency.Declare(binding, references)
	if binding.Annotations[names.DependenciesAnnotation] == before {
		return nil
	}
	if len(references) > 0 {
		controllerutil.AddFinalizer(binding, names.DependenciesFinalizer)
		d.c.Events.Success("GetDependenciesSucceed", fmt.Sprintf("It names %d dependencies", len(references)), d.in.Template)
	}
	return d.c.Hub.Client.Update(ctx, hub.BindingObject(binding))
}

// resolve returns the references in the template or in one of its copies, and the objects on the hub that they select.
func (d *dependencies) resolve(ctx context.Context, object *unstructured.Unstructured) (references []dependency.Reference, found []names.Ref, err error) {
	warn := func(err error) {
		if err != nil && !registry.IsTransient(err) {
			d.c.Events.Warning("GetDependenciesFailed", redact(d.in, err.Error()), d.in.Template)
		}
	}
	if references, err = d.in.Rule.Dependencies(object); err != nil {
		warn(err)
		return nil, nil, fmt.Errorf("reading its dependencies: %w", err)
	}
	// While a rule is being replaced, a running workload must not lose its claims.
	if declared := dependency.Declared(d.in.Binding); len(declared) > 0 && !d.in.Rule.KnowsDependencies() {
		references = declared
		warn(errors.New("its kind no longer has a rule for dependencies, so it keeps those that it had: restore the rule, or turn propagateDeps off"))
	}
	references, refused := dependency.Allowed(d.in.Ref(), references)
	warn(refused)
	found, err = dependency.Resolve(d.in.Ref(), references, d.c.Hub.RunsWorkloads(), func(where names.Ref) ([]metav1.Object, error) {
		switch kind, err := d.c.Templates.Kind(where.GroupKind()); {
		case err != nil || kind.Namespaced == (where.Namespace != ""):
		case kind.Namespaced:
			warn(fmt.Errorf("%s does not follow it: the rule must give its namespace", where))
		default:
			warn(fmt.Errorf("%s %s does not follow it: it is in no namespace, so give it a policy of its own", where.Kind, where.Name))
		}
		return d.find(ctx, where)
	})
	warn(err)
	return references, found, err
}

// find records the binding's interest before it looks, so that an object that is created in between is not missed.
func (d *dependencies) find(ctx context.Context, where names.Ref) ([]metav1.Object, error) {
	d.c.dependencies.Add(client.ObjectKeyFromObject(d.in.Binding), where)
	return d.c.Templates.Find(ctx, where)
}

// setNeeds lists on want the objects that its member must have first, and those that the member must keep for the earlier content.
func (d *dependencies) setNeeds(ctx context.Context, member string, stored, want *workv1alpha1.Work, made render.Copy) (err error) {
	spec := &d.in.Binding.Spec
	var needs, needed []names.Ref
	switch {
	case !spec.PropagateDeps && d.in.Rollout == nil, !spec.TargetContains(member):
		// A copy that is itself only a dependency needs nothing. Otherwise two objects could keep each other in a member for ever.
	case d.in.Rollout != nil:
		needs, err = d.stagedNeeds(ctx, member, made)
	case made.Changed:
		_, needs, err = d.resolve(ctx, made.Manifest)
	default:
		needs = slices.Clip(d.found)
	}
	if err == nil && spec.PropagateDeps && spec.TargetContains(member) {
		needs, needed, err = d.withEarlierNeeds(ctx, needs, stored, want)
	}
	order.SetNeeds(want, needs)
	order.SetNeeded(want, needed)
	return err
}

// withEarlierNeeds adds what the stored Work needs, for as long as its member may still run the earlier content.
// An object that has gone from the hub goes into needed, which is kept but not waited for.
func (d *dependencies) withEarlierNeeds(ctx context.Context, needs []names.Ref, stored, want *workv1alpha1.Work) (_, needed []names.Ref, _ error) {
	earlier := slices.Concat(order.Needs(stored), order.Needed(stored))
	if len(earlier) == 0 || dependency.Switched(stored) && sameManifests(stored, want) {
		return needs, nil, nil
	}
	current := sets.New(needs...)
	for _, ref := range earlier {
		if current.Has(ref) || len(needs)+len(needed) >= dependency.MaxDependencies {
			continue
		}
		objects, err := d.find(ctx, ref)
		switch {
		case err != nil:
			return nil, nil, err
		case len(objects) > 0 && dependency.Sendable(ref, objects[0], d.c.Hub.RunsWorkloads()):
			needs = append(needs, ref)
		case !d.declares(ref):
			needed = append(needed, ref)
		}
	}
	return needs, needed, nil
}

// declares reports whether the template itself still names an object. If someone deletes such an object, they want it removed.
func (d *dependencies) declares(ref names.Ref) bool {
	return slices.ContainsFunc(dependency.Declared(d.in.Binding), func(reference dependency.Reference) bool {
		where := dependency.Where(reference)
		return where == ref || where.Name == "" && where.GroupKind() == ref.GroupKind()
	})
}

// stagedNeeds are the needs of a member's copy, and of the copy that a rollback would give it. Until the rollout is complete, they
// stay in the member even if they leave the hub. A generated ConfigMap does so with the very change that is being staged.
func (d *dependencies) stagedNeeds(ctx context.Context, member string, made render.Copy) (needs []names.Ref, err error) {
	status, copies := d.in.Rollout.Status, []render.Copy{made}
	if progress := rollout.Member(status, member); progress.GoodRevision != progress.Revision {
		good, err := d.in.Rollout.Revision(progress.GoodRevision)
		if err == nil {
			made, err = d.in.Copy(good, member)
		}
		if registry.IsTransient(err) {
			return nil, err
		} else if err == nil {
			copies = append(copies, made)
		}
	}
	for _, made := range copies {
		references, found, err := d.stagedReferences(ctx, made)
		if err != nil {
			return nil, err
		}
		needs = append(needs, found...)
		for _, reference := range references {
			ref := dependency.Where(reference)
			if ref.Name == "" || slices.Contains(needs, ref) || len(needs) >= dependency.MaxDependencies {
				continue
			}
			d.c.dependencies.Add(client.ObjectKeyFromObject(d.in.Binding), ref)
			work, err := hub.FindWork(ctx, d.c.Hub.Cache, ref, member, names.Work(ref))
			if err == nil && work.ResourceVersion != "" && (work.DeletionTimestamp.IsZero() || status.Phase != v1alpha1.RolloutComplete) {
				needs = append(needs, ref)
			}
		}
	}
	return needs, nil
}

// stagedReferences is resolve for a staged copy. Without propagateDeps it finds nothing on the hub, so the member keeps
// only those dependencies that their own policies have sent there.
func (d *dependencies) stagedReferences(ctx context.Context, made render.Copy) (references []dependency.Reference, found []names.Ref, err error) {
	if d.in.Binding.Spec.PropagateDeps {
		return d.resolve(ctx, made.Manifest)
	}
	// Nobody has asked for this object's dependencies, so a rule that fails must not stop it.
	if references, err = d.in.Rule.Dependencies(made.Manifest); registry.IsTransient(err) {
		return nil, nil, err
	}
	references, _ = dependency.Allowed(d.in.Ref(), references)
	return references, nil, nil
}

func sameManifests(a, b *workv1alpha1.Work) bool {
	return slices.EqualFunc(a.Spec.Workload.Manifests, b.Spec.Workload.Manifests, func(a, b workv1alpha1.Manifest) bool { return render.SameJSON(a.Raw, b.Raw) })
}
