package managedfields

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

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
