package diff

import (
	"context"
	"errors"
	"fmt"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
	"github.com/navarch-io/navarch/pkg/internal/kube/manifest"
	"github.com/navarch-io/navarch/pkg/internal/node/toleration"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/deliver/drift"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/deliver/ownership"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

// comparer compares one member's objects by the same rules that delivery uses.
type comparer struct {
	member      *command.Reached
	hub         ownership.Hub
	rules       *registry.Registry
	tolerations []v1alpha1.MemberToleration
	taints      []v1alpha1.SeenTaint
}

func newComparer(ctx context.Context, api *server.Server, hubID string, cluster *clusterv1alpha1.Cluster, reached *command.Reached) (*comparer, error) {
	key := client.ObjectKey{Namespace: names.ExecutionNamespace(cluster.Name), Name: cluster.Name}
	var memberObject v1alpha1.Member
	if err := api.Get(ctx, key, &memberObject); err != nil {
		return nil, api.Explain(err)
	}
	c := &comparer{
		member: reached, hub: ownership.Hub{ID: hubID, TakeOver: cluster.Annotations[v1alpha1.TakeOverAnnotation]},
		rules: registry.OfMember(api, key), tolerations: memberObject.Spec.Tolerations,
	}
	if seen := memberObject.Status.Tolerations; seen != nil {
		c.taints = seen.Taints
	}
	return c, nil
}

func (c *comparer) compareAll(ctx context.Context, all []view.Wanted) *view.Comparison {
	return view.CompareEach(all, func(w view.Wanted) view.Comparison {
		found, err := c.compare(ctx, w)
		switch {
		case err != nil:
			return view.Comparison{Problems: []view.NotCompared{{Member: c.member.Name, Object: w.Ref.String(), Message: c.member.Explain(err).Error()}}}
		case found != nil:
			return view.Comparison{Compared: 1, Differences: []view.Difference{*found}}
		}
		return view.Comparison{Compared: 1}
	})
}

// compare returns nil if the member has what is wanted.
func (c *comparer) compare(ctx context.Context, w view.Wanted) (*view.Difference, error) {
	live, err := c.read(ctx, w)
	if err != nil || live == nil && hasRun(w) {
		return nil, err
	}
	object, err := c.render(ctx, w, live)
	if err != nil {
		return nil, err
	}
	found := &view.Difference{Member: c.member.Name, Object: w.Ref.String()}
	applied := meta.FindStatusCondition(w.Work.Status.Conditions, workv1alpha1.WorkApplied)
	current := applied != nil && applied.ObservedGeneration == w.Work.Generation
	delivered := current && applied.Status == metav1.ConditionTrue
	switch {
	case live == nil:
		found.Cause, found.Note = view.CauseMissing, "the member does not have it"
	case ownership.Owner(live, w.Work, c.hub) != ownership.Ours:
		found.Cause, found.Note = view.CauseUnmanaged, "the member has an object of this name that this Work does not manage"
	case !drift.HubUnchanged(object, live, delivered):
		found.Cause, found.Note = view.CausePending, "the hub's last change has not been applied"
	default:
		drifted := drift.Of(object, live)
		if drifted == nil {
			return nil, nil
		}
		found.Cause, found.Note = view.CauseDrift, drifted.String()
		for _, edit := range drifted.Edits {
			found.Fields = append(found.Fields, view.EditedField(edit))
		}
	}
	if current && !delivered {
		found.Note += "; " + applied.Message
	}
	if live != nil {
		live, object = c.sides(ctx, live, object)
	}
	found.Diff, err = manifest.Diff(c.member.Name, w.Ref, content(live), content(object))
	return found, err
}

// read returns nil if the member has no such object.
func (c *comparer) read(ctx context.Context, w view.Wanted) (*unstructured.Unstructured, error) {
	namespaced, err := c.member.IsObjectNamespaced(w.Manifest)
	switch {
	case meta.IsNoMatchError(err):
		return nil, nil
	case err != nil:
		return nil, err
	case !namespaced:
		w.Manifest.SetNamespace("")
	}
	return command.Find(ctx, c.member, w.Manifest)
}

// hasRun reports whether the manifest is a finished Job, which the member may delete.
func hasRun(w view.Wanted) bool {
	return slices.ContainsFunc(w.Work.Status.ManifestStatuses, func(entry workv1alpha1.ManifestStatus) bool {
		ref, _ := member.Identified(entry.Identifier)
		return ref == w.Ref && entry.Status != nil && interpreter.FinishedStatus(ref.GroupKind(), entry.Status.Raw)
	})
}

// render is the object that delivery would apply over live, which may be nil.
func (c *comparer) render(ctx context.Context, w view.Wanted, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	object, err := ownership.ForMember(w.Manifest.DeepCopy(), w.Work, c.hub)
	if err != nil {
		return nil, err
	}
	rule, err := c.rules.For(ctx, object.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	if err := drift.KeepMembersPart(object, live, w.Work); err != nil {
		return nil, err
	}
	toleration.Delivered(object, live, toleration.Selecting(c.tolerations, w.Ref, object.GetLabels()), c.taints)
	if err := rule.Retain(object, live); err != nil {
		return nil, errors.New(interpreter.Redact(fmt.Sprintf("its kind's rule: %v", err), object))
	}
	return object, nil
}

// sides returns the two versions to print. A dry run in the member adds its defaults, and keeps the fields that others own. If the user may
// not make a dry run, only the fields of the manifest are compared.
func (c *comparer) sides(ctx context.Context, live, object *unstructured.Unstructured) (before, after *unstructured.Unstructured) {
	after = object.DeepCopy()
	if c.member.Apply(ctx, client.ApplyConfigurationFromUnstructured(after), client.ForceOwnership, client.DryRunAll) == nil {
		return live, after
	}
	return &unstructured.Unstructured{Object: managedfields.Trim(live.Object, object.Object).(map[string]any)}, object
}

// content removes the status, Navarch's labels and annotations, and the fields that each cluster sets itself. object may be nil.
func content(object *unstructured.Unstructured) *unstructured.Unstructured {
	if object == nil {
		return nil
	}
	pruned := interpreter.Prune(object)
	names.Annotate(pruned, v1alpha1.RetentionAnnotation, "")
	render.Release(pruned)
	return pruned
}
