package render

import (
	"maps"
	"slices"
	"strings"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/claim"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/names"
)

// marks are the label and annotation keys that Navarch puts on a template or its copies.
var marks = sets.New(
	names.ManagedLabel, workv1alpha2.WorkPermanentIDLabel,
	workv1alpha2.ResourceBindingPermanentIDLabel, workv1alpha2.ClusterResourceBindingPermanentIDLabel,
	workv1alpha2.WorkNamespaceAnnotation, workv1alpha2.WorkNameAnnotation,
	workv1alpha2.ResourceBindingNamespaceAnnotationKey, workv1alpha2.ResourceBindingNameAnnotationKey,
	workv1alpha2.ClusterResourceBindingAnnotationKey,
	workv1alpha2.ResourceTemplateUIDAnnotation, workv1alpha2.ResourceTemplateGenerationAnnotationKey,
	workv1alpha2.ManagedLabels, workv1alpha2.ManagedAnnotation,
	v1alpha1.HubAnnotation, v1alpha1.TakeOverAnnotation, v1alpha1.ReleasedByAnnotation, v1alpha1.ManifestHashAnnotation,
	v1alpha1.RevisionAnnotation, v1alpha1.LazyHoldAnnotation, v1alpha1.PullSecretsAnnotation, v1alpha1.TolerationsAnnotation,
	v1alpha1.HashSaltAnnotation, v1alpha1.AutoscaledByAnnotation, v1alpha1.SetReplicasAnnotation,
).Insert(claim.Labels...).Insert(claim.Annotations...)

// Unmark takes Navarch's marks off an object.
func Unmark(object *unstructured.Unstructured) { filterKeys(object, marks.Has) }

// Release takes every trace of delivery off a member's object that is to stay.
func Release(object *unstructured.Unstructured) {
	filterKeys(object, func(key string) bool {
		return marks.Has(key) || key == resolutionKey
	})
}

// markAsWorks ties a manifest to its Work. Doing so twice changes nothing.
func markAsWorks(manifest *unstructured.Unstructured, work *workv1alpha1.Work) {
	Label(manifest, names.ManagedLabel, "true")
	Label(manifest, workv1alpha2.WorkPermanentIDLabel, work.Labels[workv1alpha2.WorkPermanentIDLabel])
	annotations := textEntries(manifest, "annotations")
	annotations[workv1alpha2.WorkNamespaceAnnotation] = work.Namespace
	annotations[workv1alpha2.WorkNameAnnotation] = work.Name
	annotations[resolutionKey] = conflictResolution(manifest, work.Annotations[resolutionKey])
	annotations[workv1alpha2.ManagedLabels] = keysOf(textEntries(manifest, "labels"))
	annotations[workv1alpha2.ManagedAnnotation] = ""
	annotations[workv1alpha2.ManagedAnnotation] = keysOf(annotations)
}

func keysOf(entries map[string]any) string {
	keys := slices.AppendSeq(make([]string, 0, len(entries)), maps.Keys(entries))
	slices.Sort(keys)
	return strings.Join(keys, ",")
}

const resolutionKey = workv1alpha2.ResourceConflictResolutionAnnotation

// conflictResolution is the manifest's setting if that is valid, or else the other, or else abort.
func conflictResolution(manifest *unstructured.Unstructured, other string) string {
	for _, value := range []string{interpret.Annotation(manifest, resolutionKey), other} {
		switch value {
		case workv1alpha2.ResourceConflictResolutionOverwrite, workv1alpha2.ResourceConflictResolutionAbort:
			return value
		}
	}
	return workv1alpha2.ResourceConflictResolutionAbort
}

// Label sets a label, or removes it if value is empty.
func Label(object metav1.Object, key, value string) {
	if !setInPlace(object, "labels", key, value) {
		object.SetLabels(with(object.GetLabels(), key, value))
	}
}

// Annotate sets an annotation, or removes it if value is empty.
func Annotate(object metav1.Object, key, value string) {
	if !setInPlace(object, "annotations", key, value) {
		object.SetAnnotations(with(object.GetAnnotations(), key, value))
	}
}

// setInPlace spares unstructured content the two copies that its accessors make, where they would change nothing else.
func setInPlace(object metav1.Object, field, key, value string) bool {
	entries := plainEntries(object, field)
	switch {
	case entries == nil:
		return false
	case value == "":
		delete(entries, key)
	default:
		entries[key] = value
	}
	return true
}

// plainEntries is nil unless the object is unstructured, and has the field with nothing but strings in it.
func plainEntries(object metav1.Object, field string) map[string]any {
	content, ok := object.(*unstructured.Unstructured)
	if !ok {
		return nil
	}
	metadata, _ := content.Object["metadata"].(map[string]any)
	entries, _ := metadata[field].(map[string]any)
	for _, entry := range entries {
		if _, text := entry.(string); !text {
			return nil
		}
	}
	return entries
}

// textEntries is the object's own labels or annotations, once they are what its accessors would read and write back.
func textEntries(object *unstructured.Unstructured, field string) map[string]any {
	if entries := plainEntries(object, field); entries != nil {
		return entries
	}
	entries, _, _ := unstructured.NestedNullCoercingStringMap(object.Object, "metadata", field)
	if unstructured.SetNestedStringMap(object.Object, entries, "metadata", field) != nil {
		return map[string]any{}
	}
	return plainEntries(object, field)
}

func with(m map[string]string, key, value string) map[string]string {
	if value == "" {
		delete(m, key)
		return m
	}
	if m == nil {
		m = map[string]string{}
	}
	m[key] = value
	return m
}
