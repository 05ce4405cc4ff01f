package promote

import (
	"context"
	"errors"
	"fmt"
	"slices"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/command/adopt/takeover"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

var errManaged = errors.New("this hub manages it")

// gather reads the member, and works out what the hub lacks.
func (p *promotion) gather(ctx context.Context) error {
	found, err := p.find(ctx, p.ref)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return fmt.Errorf("%s has no %s: check the name and the namespace (-n)", p.from, p.ref)
	}
	workload := p.live[p.ref]
	if err := p.promotable(workload); err != nil {
		return fmt.Errorf("%s cannot be promoted: %w", p.ref, err)
	}
	if err := p.addNamespace(ctx); err != nil {
		return err
	}
	if err := p.addPolicy(ctx, workload); err != nil {
		return err
	}
	if p.dependencies {
		if err := p.addDependencies(ctx, workload); err != nil {
			return err
		}
	}

	template := templateOf(workload)
	if scaler, err := p.autoscaler(ctx); err != nil {
		return err
	} else if scaler != "" {
		names.Label(template, names.RetainReplicasLabel, "true")
		p.note("the autoscaler %s continues to set its replicas in %s, so the template gets the label %s", scaler, p.from, names.RetainReplicasLabel)
	}
	if tool := workload.GetLabels()["app.kubernetes.io/managed-by"]; tool != "" {
		p.note("%s installed it in %s. Point that tool at the hub from now on, because the hub undoes edits made in the member", tool, p.from)
	}
	if p.identity.RunsWorkloads() {
		p.note("this hub runs workloads, so it will run the template too")
	}
	return p.add(ctx, template)
}

// find reads the member's objects in the version that the hub prefers. An empty name matches all objects of the kind and namespace.
func (p *promotion) find(ctx context.Context, where names.Ref) (found []metav1.Object, err error) {
	mapping, err := p.hub.RESTMapper().RESTMapping(where.GroupKind())
	if meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("the hub does not serve %s: install its CRD there first", where.GroupKind())
	} else if err != nil {
		return nil, err
	}
	list := &unstructured.UnstructuredList{}
	if where.Name == "" {
		list.SetGroupVersionKind(mapping.GroupVersionKind)
		err = p.member.List(ctx, list, client.InNamespace(where.Namespace))
	} else {
		list.Items = make([]unstructured.Unstructured, 1)
		list.Items[0].SetGroupVersionKind(mapping.GroupVersionKind)
		err = p.member.Get(ctx, client.ObjectKey{Namespace: where.Namespace, Name: where.Name}, &list.Items[0])
	}
	if err != nil {
		return nil, p.member.Explain(client.IgnoreNotFound(err))
	}
	for _, object := range hub.Pointers(list.Items) {
		p.live[names.RefOf(object)], found = object, append(found, object)
	}
	return found, nil
}

// promotable returns why an object cannot be promoted, or nil.
func (p *promotion) promotable(object *unstructured.Unstructured) error {
	owner, holder := metav1.GetControllerOfNoCopy(object), object.GetAnnotations()[v1alpha1.HubAnnotation]
	switch managed := object.GetLabels()[names.ManagedLabel] == "true"; {
	case owner != nil:
		return fmt.Errorf("it belongs to the %s %s: promote that", owner.Kind, owner.Name)
	case managed && holder == p.identity.ID:
		return errManaged
	case managed && holder == "":
		return errors.New("Karmada delivered it: use `navarch migrate`")
	case managed:
		return fmt.Errorf("the hub %s manages it", holder)
	case !object.GetDeletionTimestamp().IsZero():
		return errors.New("it is being deleted")
	}
	if why := claim.Ineligible(names.RefOf(object), object, false); why != "" {
		return errors.New(why)
	}
	return nil
}

func templateOf(live *unstructured.Unstructured) *unstructured.Unstructured {
	template := takeover.Template(live)
	render.Release(template)
	return template
}

// add skips an object that the hub already has. The simulation later shows whether the hub's version would change the member's.
func (p *promotion) add(ctx context.Context, object *unstructured.Unstructured) error {
	stored, err := command.Find(ctx, p.hub, object)
	if err == nil && stored == nil {
		p.objects = append(p.objects, object)
	}
	return err
}

// addNamespace copies none of the member's labels: the hub's Namespace goes to every member.
func (p *promotion) addNamespace(ctx context.Context) error {
	if p.ref.Namespace == "" {
		return nil
	}
	namespace := &unstructured.Unstructured{}
	namespace.SetGroupVersionKind(interpreter.Namespace.WithVersion("v1"))
	namespace.SetName(p.ref.Namespace)
	names.Annotate(namespace, workv1alpha2.ResourceConflictResolutionAnnotation, workv1alpha2.ResourceConflictResolutionOverwrite)
	return p.add(ctx, namespace)
}

func (p *promotion) policyKey() client.ObjectKey {
	return client.ObjectKey{Namespace: p.ref.Namespace, Name: names.Binding(p.ref)[0]}
}

// addPolicy accepts the policy that an interrupted run has left, and no other of its name.
func (p *promotion) addPolicy(ctx context.Context, workload *unstructured.Unstructured) error {
	existing, err := hub.GetPolicy(ctx, p.hub, p.policyKey())
	if err != nil {
		return err
	}
	if existing != nil {
		if affinity := existing.Spec.Placement.ClusterAffinity; affinity != nil && slices.Equal(affinity.ClusterNames, []string{p.from}) &&
			existing.Spec.ConflictResolution == policyv1alpha1.ConflictOverwrite {
			return nil
		}
		return fmt.Errorf("the hub has a %s already: to take the copy in %s over, add that member to it, with conflictResolution: Overwrite", claim.MarkFor(existing), p.from)
	}
	if template, err := command.Find(ctx, p.hub, workload); err != nil {
		return err
	} else if template != nil {
		return fmt.Errorf("the hub has a %s already: to take the copy in %s over, place it there by a policy with conflictResolution: Overwrite", p.ref, p.from)
	}

	policy := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": policyv1alpha1.GroupVersion.String(), "kind": policyv1alpha1.ResourceKindPropagationPolicy,
		"spec": map[string]any{
			"resourceSelectors":  []any{map[string]any{"apiVersion": workload.GetAPIVersion(), "kind": p.ref.Kind, "name": p.ref.Name}},
			"placement":          map[string]any{"clusterAffinity": map[string]any{"clusterNames": []any{p.from}}},
			"conflictResolution": string(policyv1alpha1.ConflictOverwrite), "propagateDeps": p.dependencies, "preserveResourcesOnDeletion": true,
		},
	}}
	if p.ref.Namespace == "" {
		policy.SetKind(policyv1alpha1.ResourceKindClusterPropagationPolicy)
	}
	policy.SetNamespace(p.policyKey().Namespace)
	policy.SetName(p.policyKey().Name)
	p.objects = append(p.objects, policy)
	return nil
}

func (p *promotion) addDependencies(ctx context.Context, workload *unstructured.Unstructured) error {
	rule, err := registry.New(p.hub).For(ctx, workload.GroupVersionKind())
	if err != nil {
		return err
	}
	references, err := rule.Dependencies(workload)
	if err != nil {
		return fmt.Errorf("reading the dependencies of %s: %w; leave the dependencies in the member with --dependencies=false", p.ref, err)
	}
	references, refused := dependency.Allowed(p.ref, references)
	if refused != nil {
		p.note("%v", refused)
	}
	needed, err := dependency.Resolve(p.ref, references, false, func(where names.Ref) ([]metav1.Object, error) { return p.find(ctx, where) })
	if err != nil || len(needed) == 0 {
		return err
	}
	users, err := p.shared(ctx)
	if err != nil {
		return err
	}
	for _, ref := range needed {
		user, shared := users[ref]
		switch why := p.promotable(p.live[ref]); {
		case why == nil && shared:
			if stored, err := command.Find(ctx, p.hub, p.live[ref]); err != nil {
				return err
			} else if stored != nil {
				return fmt.Errorf("the hub has a %s, and would take over the one that %s uses in %s: leave the dependencies in the member with --dependencies=false", ref, user, p.from)
			}
			p.note("%s stays in %s as it is, since %s uses it too. It is promoted with the last workload that uses it", ref, p.from, user)
		case why == nil:
			if err := p.add(ctx, templateOf(p.live[ref])); err != nil {
				return err
			}
		case !errors.Is(why, errManaged):
			p.note("%s stays in %s as it is, since %v", ref, p.from, why)
		}
	}
	return nil
}

// autoscaler names the member's own autoscaler for the workload, which the hub would otherwise fight.
func (p *promotion) autoscaler(ctx context.Context) (string, error) {
	if p.ref.Namespace == "" {
		return "", nil
	}
	var list autoscalingv2.HorizontalPodAutoscalerList
	if err := p.member.List(ctx, &list, client.InNamespace(p.ref.Namespace)); apierrors.IsForbidden(err) {
		p.note("you may not list autoscalers in %s. If one sets its replicas, label the template %s=true", p.from, names.RetainReplicasLabel)
	} else if err != nil {
		return "", p.member.Explain(err)
	}
	for _, scaler := range list.Items {
		if target := scaler.Spec.ScaleTargetRef; target.Kind == p.ref.Kind && target.Name == p.ref.Name {
			return scaler.Name, nil
		}
	}
	return "", nil
}

// shared maps each dependency of the member's other workloads to one workload that uses it. Those must not be promoted: the hub deletes a
// dependency when none of its own workloads needs it, which would break the others.
func (p *promotion) shared(ctx context.Context) (map[names.Ref]names.Ref, error) {
	users, roots := map[names.Ref]names.Ref{}, map[types.UID]*unstructured.Unstructured{}
	// Pods cover workloads of every kind. The other kinds cover workloads that have no Pod at the moment.
	for _, kind := range []schema.GroupKind{interpreter.Pod, interpreter.Deployment, interpreter.StatefulSet, interpreter.DaemonSet, interpreter.CronJob, interpreter.Ingress} {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind.WithVersion("v1"))
		if err := p.member.List(ctx, list, client.InNamespace(p.ref.Namespace)); err != nil {
			return nil, fmt.Errorf("looking for others that use its dependencies: %w", p.member.Explain(err))
		}
		for _, object := range hub.Pointers(list.Items) {
			root, err := p.rootOf(ctx, object, roots)
			if err != nil {
				return nil, p.member.Explain(err)
			}
			if names.RefOf(root) == p.ref || root.GetAnnotations()[v1alpha1.HubAnnotation] == p.identity.ID {
				continue
			}
			for _, reference := range interpreter.Dependencies(object) {
				users[dependency.Where(reference)] = names.RefOf(root)
			}
		}
	}
	return users, nil
}

// rootOf follows an object's controllers as far as they exist. known has the answers so far, by the controller's UID.
func (p *promotion) rootOf(ctx context.Context, object *unstructured.Unstructured, known map[types.UID]*unstructured.Unstructured) (_ *unstructured.Unstructured, err error) {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil {
		return object, nil
	}
	if known[owner.UID] == nil {
		// The entry is set first, so that a cycle of owners ends.
		known[owner.UID] = object
		above := &unstructured.Unstructured{}
		above.SetGroupVersionKind(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind))
		if err := p.member.Get(ctx, client.ObjectKey{Namespace: object.GetNamespace(), Name: owner.Name}, above); err != nil {
			return object, client.IgnoreNotFound(err)
		}
		known[owner.UID], err = p.rootOf(ctx, above, known)
	}
	return known[owner.UID], err
}
