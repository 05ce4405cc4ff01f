package dynamiccache

import (
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Compact is a transform for an informer of typed objects. It drops managedFields, and shares the keys of labels and annotations.
func Compact(item any) (any, error) {
	// An informer may pass an object that is already in its cache, and that must not be written to.
	if object, ok := item.(metav1.Object); ok && object.GetManagedFields() != nil {
		object.SetManagedFields(nil)
		internKeys(object)
	}
	return item, nil
}

// internKeys makes objects share one copy of each key. The same long keys are on every Work and delivered object.
func internKeys(object metav1.Object) {
	for _, entries := range []map[string]string{object.GetLabels(), object.GetAnnotations()} {
		for key, value := range entries {
			// Assigning to an existing entry also replaces its key.
			entries[unique.Make(key).Value()] = value
		}
	}
}
