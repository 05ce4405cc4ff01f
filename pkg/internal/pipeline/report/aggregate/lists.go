package aggregate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// maxItems bounds how far the items of further members may lengthen a list. The Gateway API's schemas allow 16 or more.
const maxItems = 16

// listsConditions reports whether a field is a list whose items have conditions, such as the parents of a route.
func listsConditions(field any) bool {
	list, _ := field.([]any)
	return slices.ContainsFunc(list, hasConditions) && !slices.ContainsFunc(list, func(item any) bool {
		_, isMap := item.(map[string]any)
		return !isMap
	})
}

func hasConditions(field any) bool {
	fields, _ := field.(map[string]any)
	for key, value := range fields {
		if interpreter.IsConditions(key) && len(conditionsIn(value)) > 0 || hasConditions(value) || listsConditions(value) {
			return true
		}
	}
	return false
}

// keyedList is the items of a list by what each is about.
type keyedList struct {
	order []string
	items map[string]map[string]any
}

// keyed identifies each item by its name, or else by what it refers to, or else by its position.
// A route's controllerName is not part of that, since members may have different controllers for the same Gateway.
func keyed(field any) keyedList {
	list, _ := field.([]any)
	result, seen := keyedList{items: map[string]map[string]any{}}, map[string]int{}
	for _, entry := range list {
		item, isMap := entry.(map[string]any)
		if !isMap {
			continue
		}
		about, _ := item["name"].(string)
		if about == "" {
			for _, key := range slices.Sorted(maps.Keys(item)) {
				if ref, isMap := item[key].(map[string]any); isMap && strings.HasSuffix(key, "Ref") {
					about += fmt.Sprintln(ref["name"], ref["sectionName"])
				}
			}
		}
		key := fmt.Sprint(about, "#", seen[about])
		seen[about]++
		result.order, result.items[key] = append(result.order, key), item
	}
	return result
}

// list merges lists whose items have conditions. It has the items of the first member that has any, and those that fail in another target.
func (m merger) list(path string, stored any, values []memberValue) (merged []any) {
	var order []string
	lists := make([]keyedList, len(values))
	for i, v := range values {
		lists[i] = keyed(v.value)
		if len(order) == 0 {
			order = slices.Clone(lists[i].order)
		}
		for _, key := range lists[i].order {
			if v.Target && len(order) < maxItems && !slices.Contains(order, key) && interpreter.HasFailure(lists[i].items[key]) {
				order = append(order, key)
			}
		}
	}
	before := keyed(stored)
	for _, key := range order {
		var holders, silent []memberValue
		for i, v := range values {
			// A member that has other items is left out, because an override may have given it another Gateway or listener.
			if item, has := lists[i].items[key]; has {
				v.value = item
				holders = append(holders, v)
			} else if len(lists[i].order) == 0 {
				v.value = nil
				silent = append(silent, v)
			}
		}
		merged = append(merged, m.fields(path+"[]", before.items[key], append(holders, silent...)))
	}
	return merged
}

// blankList is blank for the items of a list. They keep their other fields, which say what their conditions are about.
func (m merger) blankList(path string, stored any, values []memberValue) (left []any) {
	m.KeepStale = true
	list := keyed(stored)
	for _, key := range list.order {
		left = append(left, m.blank(path+"[]", list.items[key], values))
	}
	return left
}
