package managedfields

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Merged is what an apply would make of an object. It shares its values with the two objects that it was made from.
type Merged struct {
	object map[string]any
	// extras has the paths of the fields and items that the manifest lacks, in the notation of an API server's refusals.
	extras []string
	// Empties is set if the manifest has an empty map or list in which we own something. An apply would remove that map or list too.
	Empties bool
}

// Merge does what a forced server-side apply does, and also takes a list whose items repeat a key. Such items are replaced together.
// It needs no schema, because live's managedFields say how the items of each list are identified.
func Merge(desired, live *unstructured.Unstructured) *Merged {
	entries := live.GetManagedFields()
	m := &Merged{}
	m.object = m.mergeMap("", desired.Object, live.Object, owners{Ours(entries), union(slices.DeleteFunc(entries, IsOurs))})
	m.extras = slices.DeleteFunc(m.extras, func(path string) bool { return path == ".status" || strings.HasPrefix(path, ".metadata.") })
	return m
}

// owners has what we and the other managers own inside one map or list.
type owners struct{ ours, theirs *fieldpath.Set }

func (o owners) below(element fieldpath.PathElement) owners {
	return owners{o.ours.WithPrefix(element), o.theirs.WithPrefix(element)}
}

func (o owners) none() bool { return o.ours.Empty() && o.theirs.Empty() }

func (m *Merged) mergeMap(path string, want, got map[string]any, o owners) map[string]any {
	merged := map[string]any{}
	for key, field := range want {
		merged[key] = m.mergeStated(path+"."+key, field, got[key], fieldpath.FieldNameElement(key), o)
	}
	for _, key := range slices.Sorted(maps.Keys(got)) {
		if _, stated := want[key]; stated {
			continue
		}
		if rest, stays := remainder(got[key], fieldpath.FieldNameElement(key), o); stays {
			merged[key], m.extras = rest, append(m.extras, path+"."+key)
		}
	}
	return merged
}

// mergeStated merges a field or item that the manifest has.
func (m *Merged) mergeStated(path string, want, got any, element fieldpath.PathElement, o owners) any {
	below := o.below(element)
	switch want := want.(type) {
	case map[string]any:
		m.Empties = m.Empties || len(want) == 0 && !below.ours.Empty()
		atomic := below.none() && (o.ours.Members.Has(element) || o.theirs.Members.Has(element))
		// An empty map of ours only looks atomic, and admission may have filled it. Selectors are the atomic maps that people leave empty.
		if len(want) == 0 && o.ours.Members.Has(element) && !strings.HasSuffix(strings.ToLower(path), "selector") {
			atomic = false
		}
		if got, ok := got.(map[string]any); ok && !atomic {
			return m.mergeMap(path, want, got, below)
		}
	case []any:
		m.Empties = m.Empties || len(want) == 0 && !below.ours.Empty()
		if got, ok := got.([]any); ok && !below.none() {
			return m.mergeList(path, want, got, below)
		}
	}
	return want
}

// mergeList gives the manifest's items the manifest's order. Each other item stays behind the items that it followed.
func (m *Merged) mergeList(path string, want, got []any, o owners) []any {
	known := o.ours.Union(o.theirs)
	merged, elements := []any{}, make([]fieldpath.PathElement, len(want))
	for i, item := range want {
		elements[i] = elementFor(known, item)
	}
	here := func() string { return fmt.Sprintf("%s[%d]", path, len(merged)) }
	next := 0
	addStated := func(end int) {
		for ; next < end; next++ {
			item, element := want[next], elements[next]
			if twins := matching(got, element); len(twins) == 1 && !repeated(known, want, element) {
				item = m.mergeStated(here(), item, twins[0], element, o)
			}
			merged = append(merged, item)
		}
	}
	for _, item := range got {
		isTwin := func(element fieldpath.PathElement) bool { return identifies(element, item) }
		if slices.ContainsFunc(elements, isTwin) {
			addStated(next + slices.IndexFunc(elements[next:], isTwin) + 1)
		} else if rest, stays := remainder(item, elementFor(known, item), o); stays {
			m.extras = append(m.extras, here())
			merged = append(merged, rest)
		}
	}
	addStated(len(want))
	return merged
}

// remainder is what is left of a field or item that the manifest lacks, once our part of it is removed.
func remainder(got any, element fieldpath.PathElement, o owners) (rest any, stays bool) {
	below := o.below(element)
	switch {
	case !o.ours.Members.Has(element) && below.ours.Empty():
		return got, true
	case !o.theirs.Members.Has(element) && (element.FieldName == nil || below.theirs.Empty()):
		return nil, false
	}
	switch got := got.(type) {
	case map[string]any:
		return new(Merged).mergeMap("", nil, got, below), true
	case []any:
		return new(Merged).mergeList("", nil, got, below), true
	}
	return got, true
}

// Without returns the object, less the fields and items at some paths.
func (m *Merged) Without(paths []string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: without(m.object, "", paths).(map[string]any)}
}

func without(content any, path string, paths []string) any {
	if !slices.ContainsFunc(paths, func(other string) bool { return strings.HasPrefix(other, path) }) {
		return content
	}
	switch content := content.(type) {
	case map[string]any:
		rest := map[string]any{}
		for key, field := range content {
			if here := path + "." + key; !slices.Contains(paths, here) {
				rest[key] = without(field, here, paths)
			}
		}
		return rest
	case []any:
		rest := []any{}
		for i, item := range content {
			if here := fmt.Sprintf("%s[%d]", path, i); !slices.Contains(paths, here) {
				rest = append(rest, without(item, here, paths))
			}
		}
		return rest
	}
	return content
}

// Clashing finds fields that the manifest lacks and that must go before the object is valid. It spares every field that it can.
// refused has the fields that the server has named, and valid tries the object without some paths. The result is empty if no removal helps.
func (m *Merged) Clashing(refused []string, valid func(without []string) bool) []string {
	near := slices.DeleteFunc(slices.Clone(m.extras), func(path string) bool {
		return !slices.ContainsFunc(refused, func(field string) bool {
			return strings.HasPrefix(path, "."+field[:max(0, strings.LastIndexAny(field, ".["))])
		})
	})
	// The nearest fields come first, because the others may include one that cannot be removed.
	clashing := near
	if len(near) == 0 || !valid(near) {
		clashing = m.extras
		if len(near) == len(m.extras) || !valid(m.extras) {
			return nil
		}
	}
	var spare func(group []string)
	spare = func(group []string) {
		rest := slices.DeleteFunc(slices.Clone(clashing), func(path string) bool { return slices.Contains(group, path) })
		if len(rest) > 0 && valid(rest) {
			clashing = rest
		} else if len(group) > 1 {
			spare(group[:len(group)/2])
			spare(group[len(group)/2:])
		}
	}
	spare(clashing)
	return clashing
}
