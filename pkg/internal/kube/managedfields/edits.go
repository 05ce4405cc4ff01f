package managedfields

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Edit is a field of ours that someone else has changed.
type Edit struct {
	Path string
	// Manager owns the field now. It is empty if nobody does, because a removal leaves no record.
	Manager string
	Removed bool
}

// Edits lists, sorted, the fields of desired that have drifted in live, whose managedFields are entries.
func Edits(desired, live map[string]any, entries []metav1.ManagedFieldsEntry) []Edit {
	var edits []Edit
	var others []writer
	var descend func(path string, want, got any, owned bool)
	descend = func(path string, want, got any, owned bool) {
		before := len(edits)
		wantMap, _ := want.(map[string]any)
		gotMap, _ := got.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(wantMap)) {
			if changed(owned, wantMap[key], gotMap[key]) && (gotMap[key] == nil || !within(wantMap[key], gotMap[key]) || !isMap(wantMap[key])) {
				descend(path+"."+key, wantMap[key], gotMap[key], owned)
			}
		}
		if len(edits) == before {
			edits = append(edits, Edit{Path: path, Manager: writerOf(others, path, got), Removed: got == nil})
		}
	}
	drifted(desired, live, Ours(entries), func(path string, owned bool, want, got any) {
		if others == nil {
			others = writers(entries)
		}
		descend(path, want, got, owned)
	})
	slices.SortFunc(edits, func(a, b Edit) int { return strings.Compare(a.Path, b.Path) })
	return slices.Compact(edits)
}

func changed(owned bool, want, got any) bool {
	return owned && !within(want, got) || !owned && !same(want, got)
}

func isMap(field any) bool {
	_, ok := field.(map[string]any)
	return ok
}

// writer is another manager's entry.
type writer struct {
	name   string
	at     time.Time
	leaves []string
	// recent is set if it has written since our last apply.
	recent bool
}

// writers returns the other managers, the most recent first.
func writers(entries []metav1.ManagedFieldsEntry) []writer {
	var applied time.Time
	var all []writer
	for _, entry := range entries {
		w := writer{name: entry.Manager}
		if entry.Time != nil {
			w.at = entry.Time.Time
		}
		if IsOurs(entry) {
			applied = w.at
			continue
		}
		setOf(entry).Leaves().Iterate(func(path fieldpath.Path) { w.leaves = append(w.leaves, path.String()) })
		all = append(all, w)
	}
	for i := range all {
		all[i].recent = !all[i].at.Before(applied)
	}
	slices.SortStableFunc(all, func(a, b writer) int { return b.at.Compare(a.at) })
	return all
}

// writerOf finds who changed a field. It tries the owner of the field, then the owner of an atomic value that contains it,
// and then the owner of something that has recently replaced it.
func writerOf(all []writer, path string, got any) string {
	for _, owns := range []func(w writer, leaf string) bool{
		func(_ writer, leaf string) bool { return leaf == path },
		func(w writer, leaf string) bool { return w.recent && strings.HasPrefix(path, leaf+".") },
		func(w writer, leaf string) bool {
			return w.recent && (strings.HasPrefix(leaf, path+"[") || isMap(got) && strings.HasPrefix(leaf, path+"."))
		},
	} {
		for _, w := range all {
			if slices.ContainsFunc(w.leaves, func(leaf string) bool { return owns(w, leaf) }) {
				return w.name
			}
		}
	}
	return ""
}

// Trim returns only those fields of live that desired has, so that the two can be compared.
func Trim(live, desired any) any {
	switch desired := desired.(type) {
	case map[string]any:
		if object, ok := live.(map[string]any); ok {
			trimmed := map[string]any{}
			for key, want := range desired {
				if got, has := object[key]; has {
					trimmed[key] = Trim(got, want)
				}
			}
			return trimmed
		}
	case []any:
		if list, ok := live.([]any); ok && len(list) == len(desired) {
			trimmed := make([]any, len(list))
			for i := range list {
				trimmed[i] = Trim(list[i], desired[i])
			}
			return trimmed
		}
	}
	return live
}

// Differing lists, sorted, the fields of desired that have another value in live.
func Differing(desired, live map[string]any) []string { return differing(desired, live, "") }

func differing(want, got any, path string) (paths []string) {
	switch want := want.(type) {
	case map[string]any:
		if object, ok := got.(map[string]any); ok {
			for _, key := range slices.Sorted(maps.Keys(want)) {
				paths = append(paths, differing(want[key], object[key], strings.TrimPrefix(path+"."+key, "."))...)
			}
			return paths
		}
	case []any:
		list, _ := got.([]any)
		if len(list) != len(want) {
			return []string{path}
		}
		for i := range want {
			paths = append(paths, differing(want[i], list[i], fmt.Sprintf("%s[%d]", path, i))...)
		}
		return paths
	}
	if within(want, got) {
		return nil
	}
	return []string{path}
}
