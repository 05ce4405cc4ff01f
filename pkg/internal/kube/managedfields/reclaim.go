package managedfields

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// Patcher is the field manager of a write that takes the place of an apply. Its fields are moved to our apply's entry straight afterwards.
const Patcher = names.FieldManager + "-patch"

var (
	// hubMark is on every copy, and never changes.
	hubMark = fieldpath.MakePathOrDie("metadata", "annotations", v1alpha1.HubAnnotation)
	// identity has the fields of a request that nobody owns.
	identity = fieldpath.NewSet(
		fieldpath.MakePathOrDie("apiVersion"), fieldpath.MakePathOrDie("kind"),
		fieldpath.MakePathOrDie("metadata", "name"), fieldpath.MakePathOrDie("metadata", "namespace"),
		fieldpath.MakePathOrDie("metadata", "uid"), fieldpath.MakePathOrDie("metadata", "resourceVersion"),
	)
)

// standsIn reports whether an entry has fields that are really ours. A manager that owns our mark has only copied the object, as a restore does.
func standsIn(entry metav1.ManagedFieldsEntry) bool {
	return !IsOurs(entry) && (entry.Manager == Patcher || setOf(entry).Has(hubMark))
}

// Intact reports whether a copy's entries make an apply remove the fields that the manifest no longer has.
func Intact(entries []metav1.ManagedFieldsEntry) bool {
	return !Ours(entries).Empty() && !slices.ContainsFunc(entries, standsIn)
}

// Lost reports whether the fields that we applied to a copy have no owner at all.
func Lost(entries []metav1.ManagedFieldsEntry) bool {
	return Ours(entries).Empty() && !slices.ContainsFunc(entries, standsIn)
}

// WithUnowned adds an entry for the fields of content that nobody owns. described are entries that show how its lists are keyed.
func WithUnowned(entries []metav1.ManagedFieldsEntry, content *unstructured.Unstructured, described []metav1.ManagedFieldsEntry) ([]metav1.ManagedFieldsEntry, error) {
	// An API server gives this name to such an entry.
	entry := metav1.ManagedFieldsEntry{
		Manager: "before-first-apply", Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: content.GetAPIVersion(), FieldsType: "FieldsV1",
	}
	err := encode(&entry, stated(content.Object, union(described)).Difference(identity).Difference(union(entries)))
	return append(entries, entry), err
}

// Reclaim returns Intact entries for a copy. unchanged says that the copy was made from desired, so that any other field is the member's.
func Reclaim(desired, live *unstructured.Unstructured, unchanged bool) ([]metav1.ManagedFieldsEntry, error) {
	entries := live.GetManagedFields()
	switch {
	case !Ours(entries).Empty():
		return withOurs(entries, appliedOrPatched(entries), desired.GetAPIVersion())
	case unchanged:
		return Applied(desired, entries, entries)
	}
	return Adopt(desired, live)
}

// Applied returns the entries that an object would have if it had got the fields of desired by an apply.
// written are its entries straight after the write. A field that someone has taken since then is left out, so that it shows as drift.
func Applied(desired *unstructured.Unstructured, written, current []metav1.ManagedFieldsEntry) ([]metav1.ManagedFieldsEntry, error) {
	taken := appliedOrPatched(written).Difference(appliedOrPatched(current))
	return withOurs(current, stated(desired.Object, union(written)).Difference(identity).Difference(taken), desired.GetAPIVersion())
}

func appliedOrPatched(entries []metav1.ManagedFieldsEntry) *fieldpath.Set {
	return union(slices.DeleteFunc(slices.Clone(entries), func(entry metav1.ManagedFieldsEntry) bool { return !IsOurs(entry) && entry.Manager != Patcher }))
}

// withOurs replaces our entry, and those that stand in for it, with one that has the latest of their times.
func withOurs(entries []metav1.ManagedFieldsEntry, set *fieldpath.Set, apiVersion string) (result []metav1.ManagedFieldsEntry, err error) {
	ours := ourEntry(apiVersion)
	for _, entry := range entries {
		if !IsOurs(entry) && !standsIn(entry) {
			result = append(result, entry)
		} else if ours.Time == nil || ours.Time.Before(entry.Time) {
			ours.Time = entry.Time
		}
	}
	err = encode(&ours, set)
	return append(result, ours), err
}

func ourEntry(apiVersion string) metav1.ManagedFieldsEntry {
	return metav1.ManagedFieldsEntry{Manager: names.FieldManager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: apiVersion, FieldsType: "FieldsV1"}
}

// stated is the set of content's fields. known says which values are atomic, and how lists are keyed.
func stated(content any, known *fieldpath.Set) *fieldpath.Set {
	set := &fieldpath.Set{}
	add := func(element fieldpath.PathElement, field any) {
		below := &fieldpath.Set{}
		if described := known.WithPrefix(element); !described.Empty() || !known.Members.Has(element) {
			below = stated(field, described)
		}
		if !below.Empty() {
			*set.Children.Descend(element) = *below
		}
		if below.Empty() || element.FieldName == nil {
			set.Members.Insert(element)
		}
	}
	switch content := content.(type) {
	case map[string]any:
		for key, field := range content {
			// To own an empty list would be to own the items that others add to it.
			if list, isList := field.([]any); !isList || len(list) > 0 {
				add(fieldpath.FieldNameElement(key), field)
			}
		}
	case []any:
		for _, item := range content {
			if element, ok := identify(known, item); ok {
				add(element, item)
			}
		}
	}
	return set
}
