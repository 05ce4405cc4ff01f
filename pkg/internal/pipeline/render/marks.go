package render

import (
	"maps"
	"slices"
	"strings"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

// Release removes all that Navarch has added to the metadata of an object that is to stay in its member.
func Release(object *unstructured.Unstructured) {
	names.RemoveKeys(object, func(key string) bool { return claim.IsMark(key) || key == resolutionKey })
}

// MarkForWork gives a manifest the labels and annotations that tie it to its Work. Doing so twice changes nothing.
func MarkForWork(manifest *unstructured.Unstructured, work *workv1alpha1.Work) {
	names.Label(manifest, names.ManagedLabel, "true")
	names.Label(manifest, workv1alpha2.WorkPermanentIDLabel, work.Labels[workv1alpha2.WorkPermanentIDLabel])
	annotations := labels.Merge(manifest.GetAnnotations(), map[string]string{
		workv1alpha2.WorkNamespaceAnnotation: work.Namespace,
		workv1alpha2.WorkNameAnnotation:      work.Name,
		resolutionKey:                        conflictResolution(manifest, work.Annotations[resolutionKey]),
		workv1alpha2.ManagedLabels:           keysOf(manifest.GetLabels()),
		// The list of keys includes its own.
		workv1alpha2.ManagedAnnotation: "",
	})
	annotations[workv1alpha2.ManagedAnnotation] = keysOf(annotations)
	manifest.SetAnnotations(annotations)
}

func keysOf(entries map[string]string) string {
	return strings.Join(slices.Sorted(maps.Keys(entries)), ",")
}

const resolutionKey = workv1alpha2.ResourceConflictResolutionAnnotation

// conflictResolution is the manifest's setting if that is valid, or else the other, or else abort.
func conflictResolution(manifest *unstructured.Unstructured, other string) string {
	for _, value := range []string{manifest.GetAnnotations()[resolutionKey], other} {
		switch value {
		case workv1alpha2.ResourceConflictResolutionOverwrite, workv1alpha2.ResourceConflictResolutionAbort:
			return value
		}
	}
	return workv1alpha2.ResourceConflictResolutionAbort
}

// urgentAnnotation is "true" on a Work that a failover or a drain has written, until that move is over.
// It tells the member's controllers, which cannot see bindings, to take the Work first.
const urgentAnnotation = "navarch.io/urgent"

// markUrgent sets or clears the mark on want, the next version of stored. A Work that does not change is not marked, as that would cost a write.
func markUrgent(want, stored *workv1alpha1.Work, failingOver bool) {
	if !failingOver {
		names.Annotate(want, urgentAnnotation, "")
	} else if !Same(stored.Spec, want.Spec) {
		names.Annotate(want, urgentAnnotation, "true")
	}
}

// Urgent reports whether a Work has the mark.
func Urgent(work *workv1alpha1.Work) bool { return work.Annotations[urgentAnnotation] == "true" }
