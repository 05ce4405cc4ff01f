package managedfields

import (
	"slices"
	"strings"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Adopt returns the managedFields of live with its authors' fields moved to Navarch, so that the next apply removes
// the fields that the manifest lacks. Fields that controllers added keep their owners. So do the labels,
// annotations, finalizers and owner references that the manifest does not name.
func Adopt(desired, live *unstructured.Unstructured) ([]metav1.ManagedFieldsEntry, error) {
	entries := live.GetManagedFields()
	ours := Ours(entries)
	entries = slices.DeleteFunc(entries, IsOurs)
	writers := 0
	if !ours.Empty() {
		writers++
	}
	for _, entry := range entries {
		if !leftAlone(entry) {
			writers++
		}
	}

	var result []metav1.ManagedFieldsEntry
	for _, entry := range entries {
		if set := setOf(entry); !leftAlone(entry) && (writers == 1 || isAuthor(entry, set, desired)) {
			moved := movable(set, desired, live)
			ours = ours.Union(moved)
			if err := encode(&entry, set.Difference(moved)); err != nil {
				return nil, err
			}
		}
		result = append(result, entry)
	}
	entry := ourEntry(desired.GetAPIVersion())
	err := encode(&entry, ours)
	return append(result, entry), err
}

// leftAlone reports whether an entry keeps its fields. Removing the annotation of `kubectl rollout restart` would restart the Pods again.
func leftAlone(entry metav1.ManagedFieldsEntry) bool {
	return byCluster(entry) || entry.Manager == "kubectl-rollout"
}

func encode(entry *metav1.ManagedFieldsEntry, set *fieldpath.Set) error {
	raw, err := set.ToJSON()
	entry.FieldsV1 = metav1.NewFieldsV1(string(raw))
	return err
}

// isAuthor reports whether a manager wrote the object, as opposed to adding to it as a sidecar injector does.
func isAuthor(entry metav1.ManagedFieldsEntry, set *fieldpath.Set, desired *unstructured.Unstructured) bool {
	author := strings.HasPrefix(entry.Manager, "kubectl") || entry.Manager == "helm" || standsIn(entry)
	walk(desired.Object, nil, set, "", func(path string, owned bool, want, _ any) {
		isKey := strings.HasSuffix(path, "].name")
		author = author || owned && !isMap(want) && !isKey && !strings.HasPrefix(path, ".metadata.")
	})
	return author
}

func movable(set *fieldpath.Set, desired, live *unstructured.Unstructured) *fieldpath.Set {
	moved := set.RecursiveDifference(fieldpath.NewSet(fieldpath.MakePathOrDie("metadata"), fieldpath.MakePathOrDie("status")))
	moved = moved.RecursiveDifference(generated(desired))
	// After a restore, the annotation of a restart no longer belongs to the manager that leftAlone knows.
	const restartedAt = "kubectl.kubernetes.io/restartedAt"
	if _, wanted, _ := unstructured.NestedString(desired.Object, "spec", "template", "metadata", "annotations", restartedAt); !wanted {
		moved = moved.Difference(fieldpath.NewSet(fieldpath.MakePathOrDie("spec", "template", "metadata", "annotations", restartedAt)))
	}
	move := func(field string, present, wanted map[string]string, listAnnotation string) {
		// Karmada lists the keys that it has set. They are moved too, because its next update would have removed them.
		listed := strings.Split(live.GetAnnotations()[listAnnotation], ",")
		for key := range present {
			_, stated := wanted[key]
			if path := fieldpath.MakePathOrDie("metadata", field, key); (stated || slices.Contains(listed, key)) && set.Has(path) {
				moved.Insert(path)
			}
		}
	}
	move("labels", live.GetLabels(), desired.GetLabels(), workv1alpha2.ManagedLabels)
	move("annotations", live.GetAnnotations(), desired.GetAnnotations(), workv1alpha2.ManagedAnnotation)
	return moved
}

// GeneratedJobLabels are the labels that the API server adds to the Pod template of a Job that has no manual selector.
var GeneratedJobLabels = []string{"controller-uid", "job-name", batchv1.ControllerUidLabel, batchv1.JobNameLabel}

// generated is the set of fields that the API server fills in when it creates a Job, and refuses to lose afterwards.
// The Job's creator owns one if it sent a value for it, even an empty one.
func generated(desired *unstructured.Unstructured) *fieldpath.Set {
	manual, _, _ := unstructured.NestedBool(desired.Object, "spec", "manualSelector")
	if manual || desired.GroupVersionKind() != batchv1.SchemeGroupVersion.WithKind("Job") {
		return &fieldpath.Set{}
	}
	set := fieldpath.NewSet(fieldpath.MakePathOrDie("spec", "selector"))
	for _, label := range GeneratedJobLabels {
		set.Insert(fieldpath.MakePathOrDie("spec", "template", "metadata", "labels", label))
	}
	return set
}
