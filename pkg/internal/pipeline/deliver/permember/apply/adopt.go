package apply

import (
	"context"
	"encoding/json"
	"fmt"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/deliver/ownership"
)

// owns reports whether a Work has delivered an object that its member has.
func owns(m *member.Member, work *workv1alpha1.Work, live metav1.Object) bool {
	return ownership.Owner(live, work, m.Hub.Hub) == ownership.Ours
}

// checkOwner returns an error if the member's object belongs to somebody from whom we may not take it.
func (a *applier) checkOwner(ctx context.Context, o *objectApply, owner ownership.Ownership) error {
	switch owner {
	case ownership.Stranger:
		if o.desired.GetAnnotations()[workv1alpha2.ResourceConflictResolutionAnnotation] != workv1alpha2.ResourceConflictResolutionOverwrite {
			return fmt.Errorf("conflict: it already exists in the member, and Navarch does not manage it; to adopt it, set conflictResolution: Overwrite in the policy or annotate it on the hub with %s=overwrite",
				workv1alpha2.ResourceConflictResolutionAnnotation)
		}
	case ownership.OtherHub:
		return fmt.Errorf("conflict: the hub %s manages it; to take the member's objects over, run `navarch join %s --take-over`", o.live.Annotations[v1alpha1.HubAnnotation], a.member.Name)
	case ownership.OtherWork:
		other, err := a.member.Work(ctx, member.WorkName(o.live))
		if other != nil {
			return fmt.Errorf("conflict: the Work %s delivers it too; remove it from one of them", other.Name)
		}
		return err
	}
	return nil
}

// adopt makes us the manager of an existing object's fields. It changes only metadata, so it restarts no Pod.
func (o *objectApply) adopt(ctx context.Context, live *unstructured.Unstructured, owner ownership.Ownership) (*unstructured.Unstructured, error) {
	metadata := map[string]any{}
	// If a Navarch hub delivered the object, its fields are already under our manager name, and the other fields belong to the member.
	if owner == ownership.Stranger || managedfields.Ours(live.GetManagedFields()).Empty() {
		entries, err := managedfields.Adopt(o.desired, live)
		if err != nil {
			return nil, err
		}
		metadata["managedFields"] = entries
	}
	if _, ok := live.GetAnnotations()[v1alpha1.ReleasedByAnnotation]; ok {
		// The label is added in the same write, so that the object still counts as managed if the apply then fails.
		metadata["labels"] = map[string]string{names.ManagedLabel: "true"}
		metadata["annotations"] = map[string]any{v1alpha1.ReleasedByAnnotation: nil}
	}
	if len(metadata) == 0 {
		return live, nil
	}
	return o.patchMetadata(ctx, live, metadata)
}

// reclaim makes us the manager of our own copy's fields again, after a restore or after someone has cleared its managedFields.
// unchanged says that the copy was made from object.
func (o *objectApply) reclaim(ctx context.Context, object, live *unstructured.Unstructured, unchanged bool) (*unstructured.Unstructured, error) {
	if managedfields.Lost(live.GetManagedFields()) {
		// Only the member knows how the kind's lists are keyed, and a dry run of the copy's own content shows that.
		content := interpreter.Prune(live)
		trial, err := o.kind.TryApply(ctx, content)
		if refusesRepeats(err) {
			// Any apply makes the server describe an object that has no managedFields.
			empty := &unstructured.Unstructured{Object: map[string]any{"apiVersion": live.GetAPIVersion(), "kind": live.GetKind()}}
			empty.SetNamespace(live.GetNamespace())
			empty.SetName(live.GetName())
			trial, err = o.kind.TryApply(ctx, empty)
		}
		if err != nil {
			return nil, err
		}
		entries, err := managedfields.WithUnowned(live.GetManagedFields(), content, trial.GetManagedFields())
		if err != nil {
			return nil, err
		}
		live.SetManagedFields(entries)
	}
	entries, err := managedfields.Reclaim(object, live, unchanged)
	if err != nil {
		return nil, err
	}
	return o.patchMetadata(ctx, live, map[string]any{"managedFields": entries})
}

// patchMetadata patches this version of an object.
func (o *objectApply) patchMetadata(ctx context.Context, live *unstructured.Unstructured, metadata map[string]any) (*unstructured.Unstructured, error) {
	metadata["resourceVersion"] = live.GetResourceVersion()
	patch, err := json.Marshal(map[string]any{"metadata": metadata})
	if err != nil {
		return nil, err
	}
	return o.kind.Client(live.GetNamespace()).Patch(ctx, live.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: names.FieldManager})
}

// checkNamespace refuses an object that would be outside its binding's namespace, as when the member defines its kind with another scope.
func checkNamespace(work *workv1alpha1.Work, ref names.Ref) error {
	if binding, _ := names.BindingOf(work); binding.Namespace != "" && binding.Namespace != ref.Namespace {
		return fmt.Errorf("it is from the namespace %s, and in the member it would be outside that: give its kind the same scope there as on the hub", binding.Namespace)
	}
	return nil
}
