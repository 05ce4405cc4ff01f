package interpreter

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
)

// Keep gives desired what live has at the paths, and takes out what live lacks there. Leaving the fields out would not
// do: an apply resets a field that it no longer has, and replaces some lists as a whole.
func Keep(desired, live *unstructured.Unstructured, paths []FieldPath) {
	desired.Object, _ = kept(desired.Object, live.Object, paths).(map[string]any)
}

// kept returns want with the values of got at the paths. It changes neither. nil is an absent value.
func kept(want, got any, paths []FieldPath) any {
	switch {
	case len(paths) == 0:
		return want
	case ends(paths):
		return runtime.DeepCopyJSONValue(got)
	}
	shape := want
	if want == nil {
		shape = got
	}
	var result any
	switch shape.(type) {
	case map[string]any:
		wantMap, _ := want.(map[string]any)
		gotMap, _ := got.(map[string]any)
		if fields := keptFields(wantMap, gotMap, paths); len(fields) > 0 || want != nil && len(wantMap) == 0 {
			result = fields
		}
	case []any:
		wantList, _ := want.([]any)
		gotList, _ := got.([]any)
		if list := keptItems(wantList, gotList, paths); len(list) > 0 || want != nil && len(wantList) == 0 {
			result = list
		}
	default:
		return want
	}
	// The member has decided nothing about a part that it is only now getting.
	if got == nil && result != nil {
		return want
	}
	return result
}

func keptFields(want, got map[string]any, paths []FieldPath) map[string]any {
	fields := map[string]any{}
	maps.Copy(fields, want)
	for key := range sets.KeySet(want).Union(sets.KeySet(got)) {
		rest := below(paths, func(step string) bool { return selectsKey(step, key) })
		if len(rest) == 0 {
			continue
		}
		fields[key] = kept(want[key], got[key], rest)
		if fields[key] == nil {
			delete(fields, key)
		}
	}
	return fields
}

func keptItems(want, got []any, paths []FieldPath) []any {
	inside := func(i int, item any) []FieldPath {
		return below(paths, func(step string) bool { return selectsItem(step, i, item) })
	}
	// The items that a path names as a whole are the member's. The others are paired with those of want.
	others := func(list []any) (indexes []int, items []any) {
		for i, item := range list {
			if !ends(inside(i, item)) {
				indexes, items = append(indexes, i), append(items, item)
			}
		}
		return indexes, items
	}
	wantIndexes, wanted := others(want)
	gotIndexes, present := others(got)
	list, key := make([]any, len(wanted)), itemKey(want)
	for i, item := range wanted {
		list[i] = item
		rest := inside(wantIndexes[i], item)
		if fields, isMap := item.(map[string]any); isMap && len(rest) > 0 {
			if other := counterpart(wanted, i, present, key, rest); other != nil {
				list[i] = keptFields(fields, other, rest)
			}
		}
	}
	for i, item := range got {
		if _, paired := slices.BinarySearch(gotIndexes, i); !paired {
			list = slices.Insert(list, min(i, len(list)), runtime.DeepCopyJSONValue(item))
		}
	}
	return list
}

// counterpart finds the member's version of want[i], or nil. An item with no key is recognised by the fields that
// are not kept, and failing that by its place.
func counterpart(want []any, i int, got []any, key string, paths []FieldPath) map[string]any {
	item, _ := want[i].(map[string]any)
	matches := func(candidate any) bool {
		other, isMap := candidate.(map[string]any)
		if key != "" {
			return other[key] == item[key]
		}
		return isMap && len(managedfields.Differing(keptFields(item, other, paths), other)) == 0
	}
	found := i
	if i >= len(got) || !matches(got[i]) {
		found = slices.IndexFunc(got, matches)
	}
	if found < 0 && key == "" && len(want) == len(got) {
		found = i
	}
	if found < 0 {
		return nil
	}
	other, _ := got[found].(map[string]any)
	return other
}

// itemKey is the field that tells a list's items apart, or empty.
func itemKey(list []any) string {
	for _, key := range []string{"name", "port", "containerPort"} {
		values := map[any]bool{}
		for _, item := range list {
			switch fields, _ := item.(map[string]any); fields[key].(type) {
			case string, int64:
				values[fields[key]] = true
			}
		}
		if len(values) == len(list) {
			return key
		}
	}
	return ""
}
