package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
)

// overcome handles an apply that the member has refused although one cluster would take the same manifest. live is nil if the member has no copy.
func (a *applier) overcome(ctx context.Context, o *objectApply, object, live *unstructured.Unstructured, refusal error) (*blocked, error) {
	repeats := refusesRepeats(refusal)
	switch {
	case live == nil && repeats:
		created, err := o.post(ctx, object)
		if err != nil {
			return nil, err
		}
		return nil, o.recordAsApplied(ctx, object, created)
	case live == nil || !repeats && !apierrors.IsInvalid(refusal):
		return nil, refusal
	case a.retiresVersions(o, live, refusal):
		return a.migrateStorage(ctx, o, object, live)
	}
	patched, err := o.patchMerged(ctx, object, live)
	switch {
	case err == nil:
		return nil, o.recordAsApplied(ctx, object, patched)
	case apierrors.IsInvalid(err) && a.replaceable(o):
		return a.replace(ctx, o, err)
	}
	return nil, err
}

// refusesRepeats reports whether all that is wrong with an apply is that items of a list repeat a key. Any other write allows that.
// The server has no reason code for it, and gives one line for each fault.
func refusesRepeats(err error) bool {
	return err != nil && !slices.ContainsFunc(strings.Split(err.Error(), "\n"), func(line string) bool {
		return !strings.Contains(line, ": duplicate entries for key [") && !strings.HasSuffix(line, "): errors:")
	})
}

// causesOf lists the faults that a server has found in an object.
func causesOf(err error) []metav1.StatusCause {
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsInvalid(err) && answer.ErrStatus.Details != nil {
		return answer.ErrStatus.Details.Causes
	}
	return nil
}

// possibleClashes lists the refused fields that another field may exclude. A policy's refusal names no field.
// A limit on size, or a reference to something that is gone, is no reason to remove what the member has added.
func possibleClashes(err error) (fields []string) {
	for _, cause := range causesOf(err) {
		if cause.Field != "" && !slices.Contains([]metav1.CauseType{metav1.CauseTypeTooLong, metav1.CauseTypeTooMany, metav1.CauseTypeFieldValueNotFound}, cause.Type) {
			fields = append(fields, cause.Field)
		}
	}
	return fields
}

// post creates an object without an apply.
func (o *objectApply) post(ctx context.Context, object *unstructured.Unstructured, dryRun ...string) (*unstructured.Unstructured, error) {
	object = object.DeepCopy()
	object.SetResourceVersion("")
	return o.kind.Client(o.ref.Namespace).Create(ctx, object,
		metav1.CreateOptions{FieldManager: managedfields.Patcher, FieldValidation: metav1.FieldValidationStrict, DryRun: dryRun})
}

// patchMerged makes the change of an apply with one patch, which also removes the member's fields that the manifest's fields exclude.
func (o *objectApply) patchMerged(ctx context.Context, object, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	merged := managedfields.Merge(object, live)
	send := func(without []string, dryRun ...string) (*unstructured.Unstructured, error) {
		patch, err := client.MergeFromWithOptions(live, client.MergeFromWithOptimisticLock{}).Data(merged.Without(without))
		if err != nil {
			return nil, err
		}
		return o.kind.Client(o.ref.Namespace).Patch(ctx, o.ref.Name, types.MergePatchType, patch,
			metav1.PatchOptions{FieldManager: managedfields.Patcher, DryRun: dryRun})
	}
	patched, refusal := send(nil)
	refused := possibleClashes(refusal)
	if len(refused) == 0 {
		return patched, refusal
	}
	var failure error
	clashing := merged.Clashing(refused, func(without []string) bool {
		if failure != nil {
			return false
		}
		_, err := send(without, metav1.DryRunAll)
		if !apierrors.IsInvalid(err) && !apierrors.IsForbidden(err) && !apierrors.IsBadRequest(err) {
			failure = err
		}
		return err == nil
	})
	if failure != nil || len(clashing) == 0 {
		return nil, cmp.Or(failure, refusal)
	}
	log.FromContext(ctx).Info("Removing fields that the manifest excludes", "object", o.ref.String(), "fields", clashing)
	return send(clashing)
}

// recordAsApplied gives an object the managedFields that an apply would have left, so that drift is found and later applies remove fields.
func (o *objectApply) recordAsApplied(ctx context.Context, object, written *unstructured.Unstructured) error {
	current := written
	// The member's controllers react to the write at once, so a conflict is usual.
	return retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
		if current == nil {
			if current, err = o.kind.Client(o.ref.Namespace).Get(ctx, o.ref.Name, metav1.GetOptions{}); err != nil {
				return err
			}
		}
		entries, err := managedfields.Applied(object, written.GetManagedFields(), current.GetManagedFields())
		if err != nil {
			return err
		}
		recorded, err := o.patchMetadata(ctx, current, map[string]any{"managedFields": entries})
		current = nil
		if err == nil {
			_, err = o.kind.Wrote(recorded)
		}
		return err
	})
}
