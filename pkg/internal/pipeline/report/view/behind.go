package view

import (
	"context"
	"fmt"
	"maps"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/removal"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/override"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

// origin is what the hub has for one object.
type origin struct {
	ref names.Ref
	// binding is nil for a Namespace that is propagated with no policy.
	binding  *hub.Binding
	copies   map[string]Wanted
	policies []*override.Policy
}

// FindBehind reports the members whose Works lack a change that the hub has, and returns each member's manifests. It reads only
// the hub, and needs no manager.
func FindBehind(ctx context.Context, api *server.Server, clusters []clusterv1alpha1.Cluster, scope names.Ref) (*Comparison, map[string][]Wanted, error) {
	all, err := readWanted(ctx, api, clusters, scope)
	if err != nil {
		return nil, nil, err
	}
	origins, err := readOrigins(ctx, api, scope, all)
	return CompareEach(origins, func(o *origin) Comparison { return o.check(ctx, api, clusters) }), all, api.Explain(err)
}

func readOrigins(ctx context.Context, api *server.Server, scope names.Ref, all map[string][]Wanted) ([]*origin, error) {
	origins := map[names.Ref]*origin{}
	of := func(ref names.Ref) *origin {
		if origins[ref] == nil {
			origins[ref] = &origin{ref: ref, copies: map[string]Wanted{}}
		}
		return origins[ref]
	}
	for member, copies := range all {
		for _, w := range copies {
			// A Work that was written by hand has no template.
			if w.Work.Annotations[v1alpha1.RevisionAnnotation] != "" {
				of(w.Ref).copies[member] = w
			}
		}
	}
	bindings, err := bindingsIn(ctx, api, scope)
	if err != nil {
		return nil, err
	}
	for _, binding := range bindings {
		if ref := names.TemplateOf(binding.Spec.Resource); within(scope, ref) && binding.DeletionTimestamp.IsZero() {
			of(ref).binding = binding
		}
	}
	policies := map[string][]*override.Policy{}
	for ref, o := range origins {
		if _, read := policies[ref.Namespace]; !read {
			policies[ref.Namespace], err = hub.OverridesFor(ctx, api, ref.Namespace)
			if err != nil {
				return nil, err
			}
		}
		o.policies = policies[ref.Namespace]
	}
	return slices.SortedFunc(maps.Values(origins), func(a, b *origin) int { return names.Compare(a.ref, b.ref) }), nil
}

func bindingsIn(ctx context.Context, api *server.Server, scope names.Ref) ([]*hub.Binding, error) {
	if scope.Name == "" {
		return hub.ListBindings(ctx, api, client.InNamespace(scope.Namespace))
	}
	binding, _, err := hub.FindBinding(ctx, api, scope)
	if binding == nil {
		return nil, err
	}
	return []*hub.Binding{binding}, nil
}

func (o *origin) check(ctx context.Context, api *server.Server, clusters []clusterv1alpha1.Cluster) (found Comparison) {
	var template *unstructured.Unstructured
	var revision render.Revision
	var err error
	for _, w := range o.copies {
		if template, err = readTemplate(ctx, api, w); template != nil {
			revision, err = render.NewRevision(template)
			revision = revision.With(template, o.policies)
		}
		break
	}
	for i := range clusters {
		cluster := &clusters[i]
		w, has := o.copies[cluster.Name]
		share, targeted := o.share(cluster.Name)
		var note string
		switch {
		case !has && targeted:
			note = "it is placed there, but has no Work" + o.why(cluster.Name)
		case !has, !cluster.DeletionTimestamp.IsZero():
		case err != nil:
			found.Problems = append(found.Problems, NotCompared{Member: cluster.Name, Object: o.ref.String(), Message: "reading its template: " + api.Explain(err).Error()})
		case template == nil:
			note = "its template has been deleted, but its Work still exists" + o.why(cluster.Name)
		case o.binding != nil && !targeted:
			// A copy that is being evicted is meant to stay as it is, so only one that the brake holds is reported.
			note = removal.HeldIn(o.binding, cluster.Name)
		default:
			note = o.lack(w.Work, render.Source{Template: template, Revision: revision, Binding: o.binding, Cluster: cluster}, share)
		}
		if note != "" {
			found.Differences = append(found.Differences, Difference{Member: cluster.Name, Object: o.ref.String(), Cause: CauseBehind, Note: "the member is behind the hub: " + note})
		}
	}
	return found
}

// readTemplate returns nil if the one that a Work was made from has gone.
func readTemplate(ctx context.Context, api *server.Server, w Wanted) (*unstructured.Unstructured, error) {
	template := &unstructured.Unstructured{}
	template.SetGroupVersionKind(w.Manifest.GroupVersionKind())
	if err := api.Get(ctx, client.ObjectKey{Namespace: w.Ref.Namespace, Name: w.Ref.Name}, template); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	uid := w.Manifest.GetAnnotations()[workv1alpha2.ResourceTemplateUIDAnnotation]
	if uid != "" && uid != string(template.GetUID()) {
		return nil, nil
	}
	return template, nil
}

func (o *origin) share(member string) (share scheduler.Share, targeted bool) {
	if o.binding != nil {
		for _, target := range names.Targets(&o.binding.Spec) {
			if target.Name == member {
				return target, true
			}
		}
	}
	return scheduler.Share{Name: member}, false
}

// lack says what a Work does not have yet, and why. It is empty for one that is up to date.
func (o *origin) lack(work *workv1alpha1.Work, source render.Source, share scheduler.Share) string {
	if rollout.HeldBack(work) {
		note := fmt.Sprintf("a rollout keeps it at revision %d", rollout.NumberOf(work))
		if o.binding != nil {
			if state := meta.FindStatusCondition(o.binding.Status.Conditions, v1alpha1.ConditionRolledOut); state != nil {
				note += "; " + state.Message
			}
		}
		return note
	}
	if change := source.Lacks(work, source.Revision.TemplateHash, share); change != "" {
		return change + " has not reached its Work" + o.why(share.Name)
	}
	return ""
}

// why is the reason that the manager has given, or else the likeliest.
func (o *origin) why(member string) string {
	if message := AppliedMessage(o.binding, member); message != "" {
		return "; " + message
	}
	return "; the manager has given no reason: if this lasts, see `navarch status`, and run `navarch doctor` to check that the manager is running"
}
