package takeover

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// path leads to a field, by keys and indexes.
type path []any

func (p path) String() (text string) {
	for _, step := range p {
		if index, ok := step.(int); ok {
			text += fmt.Sprintf("[%d]", index)
		} else {
			text += fmt.Sprint(".", step)
		}
	}
	return strings.TrimPrefix(text, ".")
}

func (p path) pointer() (text string) {
	for _, step := range p {
		text += "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(fmt.Sprint(step))
	}
	return text
}

func (p path) in(value any) any {
	for _, step := range p {
		list, _ := value.([]any)
		object, _ := value.(map[string]any)
		switch step := step.(type) {
		case string:
			value = object[step]
		case int:
			value = nil
			if step < len(list) {
				value = list[step]
			}
		}
	}
	return value
}

// removedByApply lists the fields that an apply would remove: those that held has, desired lacks and owned contains. A nil owned contains every
// field. That is true inside an atomic value, and is assumed inside a list.
func removedByApply(held, desired any, owned *fieldpath.Set, at path) (found []path) {
	switch held := held.(type) {
	case map[string]any:
		stated, _ := desired.(map[string]any)
		for key, value := range held {
			var below *fieldpath.Set
			if element := (fieldpath.PathElement{FieldName: &key}); owned != nil {
				below, _ = owned.Children.Get(element)
				if below == nil && !owned.Members.Has(element) {
					continue
				}
			}
			here := append(slices.Clone(at), key)
			if _, isMap := value.(map[string]any); stated[key] == nil && (!isMap || below == nil) {
				found = append(found, here)
			} else {
				found = append(found, removedByApply(value, stated[key], below, here)...)
			}
		}
	case []any:
		// Lists of two lengths differ anyway.
		if stated, _ := desired.([]any); len(stated) == len(held) {
			for i := range held {
				found = append(found, removedByApply(held[i], stated[i], nil, append(slices.Clone(at), i))...)
			}
		}
	}
	return found
}

// notDefaulted removes some fields in a dry run, and returns those that the server does not restore as defaults.
func notDefaulted(ctx context.Context, member client.Writer, live *unstructured.Unstructured, removed []path) (paths []string, err error) {
	removed = slices.DeleteFunc(removed, func(p path) bool { return p.in(live.Object) == nil })
	if len(removed) == 0 {
		return nil, nil
	}
	var operations []any
	for _, p := range removed {
		operations = append(operations, map[string]any{"op": "remove", "path": p.pointer()})
	}
	patch, err := json.Marshal(operations)
	if err != nil {
		return nil, err
	}
	trial := live.DeepCopy()
	err = member.Patch(ctx, trial, client.RawPatch(types.JSONPatchType, patch), client.DryRunAll)
	if err != nil && !apierrors.IsInvalid(err) {
		return nil, fmt.Errorf("trying it without the fields that the hub lacks, as a dry run: %w", err)
	}
	for _, p := range removed {
		if err != nil || !reflect.DeepEqual(p.in(trial.Object), p.in(live.Object)) {
			paths = append(paths, p.String())
		}
	}
	return paths, nil
}
