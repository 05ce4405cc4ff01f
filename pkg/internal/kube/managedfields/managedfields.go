// Package managedfields reads managedFields, to find who wrote a field, which of our fields have drifted, and which fields an adoption takes over.
package managedfields

import (
	"bytes"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// Written is the set of fields that people and their tools wrote, as opposed to the cluster itself.
func Written(entries []metav1.ManagedFieldsEntry) *fieldpath.Set {
	return union(slices.DeleteFunc(slices.Clone(entries), byCluster))
}

func union(entries []metav1.ManagedFieldsEntry) *fieldpath.Set {
	set := &fieldpath.Set{}
	for _, entry := range entries {
		set = set.Union(setOf(entry))
	}
	return set
}

// Ours is the set of fields that Navarch applied and still owns.
func Ours(entries []metav1.ManagedFieldsEntry) *fieldpath.Set {
	for _, entry := range entries {
		if IsOurs(entry) {
			return setOf(entry)
		}
	}
	return &fieldpath.Set{}
}

// drifted visits the fields of desired that we no longer own and that now have another value.
// A field that we do own may differ, since the member normalises values and its admission changes them.
func drifted(desired, live map[string]any, ours *fieldpath.Set, visit visitor) {
	walk(desired, live, ours, "", func(path string, owned bool, want, got any) {
		// These identify the object, and nobody owns them.
		switch path {
		case ".apiVersion", ".kind", ".metadata.name", ".metadata.namespace":
			return
		}
		// If we own a map but nothing inside it, it is either atomic or has lost every key. Only its value shows which.
		if (!owned || isMap(want)) && changed(owned, want, got) {
			visit(path, owned, want, got)
		}
	})
}

// IsOurs reports whether an entry is that of our applies.
func IsOurs(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == names.FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
}

func byCluster(entry metav1.ManagedFieldsEntry) bool {
	switch entry.Manager {
	case "kube-controller-manager", "kube-scheduler", "kubelet":
		return true
	}
	return entry.Subresource != ""
}

// setOf returns an empty set for an entry that cannot be read. At worst this causes one more apply.
func setOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	set := &fieldpath.Set{}
	if entry.FieldsV1 == nil || set.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) != nil {
		return &fieldpath.Set{}
	}
	return set
}

type visitor func(path string, owned bool, want, got any)

// walk visits the fields of desired, as deep as set describes them. It needs no schema, because the
// elements of the set say how the items of a list are identified.
func walk(desired, live any, set *fieldpath.Set, path string, visit visitor) {
	step := func(element fieldpath.PathElement, want, got any) {
		if below, ok := set.Children.Get(element); ok {
			walk(want, got, below, path+element.String(), visit)
			return
		}
		visit(path+element.String(), set.Members.Has(element), want, got)
	}
	switch desired := desired.(type) {
	case map[string]any:
		liveMap, _ := live.(map[string]any)
		for key, want := range desired {
			step(fieldpath.PathElement{FieldName: &key}, want, liveMap[key])
		}
	case []any:
		liveList, _ := live.([]any)
		for _, want := range desired {
			element, ok := identify(set, want)
			switch {
			case ok && set.WithPrefix(element).Empty() && repeated(set, desired, element):
				// Items that repeat a key are owned together, and an edit of any of them would have taken them all.
			case ok:
				step(element, want, find(liveList, func(item any) bool { return identifies(element, item) }))
			case ownable(want):
				// The set does not name the item, so the whole list is reported as changed.
				element = elementFor(set, want)
				visit(path, false, matching(desired, element), matching(liveList, element))
			}
		}
	}
}

func identify(set *fieldpath.Set, item any) (found fieldpath.PathElement, ok bool) {
	try := func(element fieldpath.PathElement) {
		if !ok && identifies(element, item) {
			found, ok = element, true
		}
	}
	set.Members.Iterate(try)
	set.Children.Iterate(try)
	return found, ok
}

// elementFor identifies an item even if the set lacks it: by the keys that the set's other items have, or else by its value.
func elementFor(set *fieldpath.Set, item any) fieldpath.PathElement {
	if element, ok := identify(set, item); ok {
		return element
	}
	object, _ := item.(map[string]any)
	var keys value.FieldList
	like := func(other fieldpath.PathElement) {
		if other.Key == nil || len(keys) > 0 {
			return
		}
		for _, key := range *other.Key {
			if field, given := object[key.Name]; given {
				keys = append(keys, value.Field{Name: key.Name, Value: value.NewValueInterface(field)})
			}
		}
	}
	set.Members.Iterate(like)
	set.Children.Iterate(like)
	if len(keys) == 0 {
		return fieldpath.ValueElement(value.NewValueInterface(item))
	}
	return fieldpath.KeyElement(keys...)
}

func matching(items []any, element fieldpath.PathElement) []any {
	return slices.DeleteFunc(slices.Clone(items), func(item any) bool { return !identifies(element, item) })
}

// repeated reports whether several of a manifest's items have one key.
func repeated(set *fieldpath.Set, items []any, element fieldpath.PathElement) bool {
	// An item that leaves out a key matches more elements than its own.
	return len(slices.DeleteFunc(matching(items, element), func(item any) bool { return !elementFor(set, item).Equals(element) })) > 1
}

func identifies(element fieldpath.PathElement, item any) bool {
	if element.Value != nil {
		return value.Equals(*element.Value, value.NewValueInterface(item))
	}
	object, ok := item.(map[string]any)
	if element.Key == nil || !ok {
		return false
	}
	for _, key := range *element.Key {
		// A key that the item leaves out has a default, such as a port's protocol.
		if got, given := object[key.Name]; given && !value.Equals(key.Value, value.NewValueInterface(got)) {
			return false
		}
	}
	return true
}

func find(items []any, match func(any) bool) any {
	for _, item := range items {
		if match(item) {
			return item
		}
	}
	return nil
}

// same compares a field that we do not own. Here an absent field does not equal zero: our apply would
// own a zero even if the server did not store it, so someone must have removed this field.
func same(want, got any) bool {
	return !ownable(want) || value.Equals(value.NewValueInterface(want), value.NewValueInterface(got))
}

// ownable is false for a value that an apply may not record in managedFields. Treating it as drift would cause endless applies.
func ownable(want any) bool {
	switch want := want.(type) {
	case []any:
		return len(want) > 0
	case map[string]any:
		for _, field := range want {
			if ownable(field) {
				return true
			}
		}
		return len(want) == 0
	}
	return want != nil
}

// within reports whether got has all of want. An API server drops zero values, so absent equals zero.
func within(want, got any) bool {
	switch want := want.(type) {
	case nil:
		return true
	case map[string]any:
		object, _ := got.(map[string]any)
		for key, field := range want {
			if !within(field, object[key]) {
				return false
			}
		}
		return true
	case []any:
		list, _ := got.([]any)
		for _, item := range want {
			if find(list, func(candidate any) bool { return within(item, candidate) }) == nil {
				return false
			}
		}
		return true
	}
	if got == nil {
		return reflect.ValueOf(want).IsZero()
	}
	return value.Equals(value.NewValueInterface(want), value.NewValueInterface(got))
}
