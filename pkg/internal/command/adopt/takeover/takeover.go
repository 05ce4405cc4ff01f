// Package takeover holds what promote and migrate share. It makes a template from an object, and finds what delivering that template would
// change.
package takeover

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
)

// maxFieldsNamed limits the fields that one message names.
const maxFieldsNamed = 5

// Template returns an object as the hub should store it, without the fields that belong to the server that it was read from.
func Template(object *unstructured.Unstructured) *unstructured.Unstructured {
	template := interpreter.Prune(object)
	// Members are not sent this, as it is the hub that removes a finished Job.
	if ttl, ok, _ := unstructured.NestedInt64(object.Object, "spec", "ttlSecondsAfterFinished"); ok {
		_ = unstructured.SetNestedField(template.Object, ttl, "spec", "ttlSecondsAfterFinished") // It has a spec.
	}
	return template
}

// Change names the fields that live would gain, lose or have changed if desired were delivered over it. It is empty if there are none.
// It never gives values, and makes only dry runs in the member.
func Change(ctx context.Context, member client.Writer, rule interpreter.Rule, desired, live *unstructured.Unstructured) (string, error) {
	desired, held, adopted := interpreter.Prune(desired), interpreter.Prune(live), live.DeepCopy()
	entries, err := managedfields.Adopt(desired, live)
	if err != nil {
		return "", err
	}
	adopted.SetManagedFields(entries)
	if err := rule.Retain(desired, adopted); err != nil {
		return "", err
	}
	var paths []string
	// A Job's Pod template is skipped, because it is immutable and has labels that the member added.
	if template := podTemplate(desired); template != nil && podTemplate(held) != nil && live.GroupVersionKind().GroupKind() != interpreter.Job {
		if paths, err = templateChanges(ctx, member, template, live); err != nil {
			return "", err
		}
		unstructured.RemoveNestedField(desired.Object, "spec", "template")
		unstructured.RemoveNestedField(held.Object, "spec", "template")
	}
	dropControlKeys(desired)
	dropControlKeys(held)
	removed, err := notDefaulted(ctx, member, live, removedByApply(held.Object, desired.Object, managedfields.Ours(entries), nil))
	if err != nil {
		return "", err
	}
	paths = slices.Concat(paths, removed, managedfields.Differing(desired.Object, live.Object))

	paths = slices.Compact(slices.Sorted(slices.Values(paths)))
	if len(paths) > maxFieldsNamed {
		paths = append(paths[:maxFieldsNamed], fmt.Sprintf("and %d more", len(paths)-maxFieldsNamed))
	}
	return strings.Join(paths, ", "), nil
}

// dropControlKeys removes the labels and annotations that only a control plane reads.
func dropControlKeys(object *unstructured.Unstructured) {
	without := func(all map[string]string) map[string]string {
		maps.DeleteFunc(all, func(key, _ string) bool {
			return strings.Contains(key, "karmada.io/") || strings.HasPrefix(key, v1alpha1.Group+"/")
		})
		return all
	}
	object.SetLabels(without(object.GetLabels()))
	object.SetAnnotations(without(object.GetAnnotations()))
}

// templateChanges uses a dry run in the member, because its defaults and admission may turn two different Pod templates into the same one.
func templateChanges(ctx context.Context, member client.Writer, template map[string]any, live *unstructured.Unstructured) ([]string, error) {
	before := podTemplate(interpreter.Prune(live))
	// Adoption does not take this annotation from kubectl, so it is no change.
	restarted := []string{"metadata", "annotations", "kubectl.kubernetes.io/restartedAt"}
	if at, ok, _ := unstructured.NestedString(before, restarted...); ok {
		if _, stated, _ := unstructured.NestedString(template, restarted...); !stated {
			_ = unstructured.SetNestedField(template, at, restarted...) // A failure shows as a difference.
		}
	}
	if equality.Semantic.DeepEqual(template, before) {
		return nil, nil
	}
	patch, err := json.Marshal([]any{map[string]any{"op": "replace", "path": "/spec/template", "value": template}})
	if err != nil {
		return nil, err
	}
	trial := live.DeepCopy()
	if err := member.Patch(ctx, trial, client.RawPatch(types.JSONPatchType, patch), client.DryRunAll); err != nil {
		return nil, fmt.Errorf("trying the hub's Pod template, as a dry run: %w", err)
	}
	after := podTemplate(interpreter.Prune(trial))
	if equality.Semantic.DeepEqual(after, before) {
		return nil, nil
	}
	paths := slices.Concat(managedfields.Differing(after, before), managedfields.Differing(before, after))
	for i := range paths {
		paths[i] = "spec.template." + paths[i]
	}
	if len(paths) == 0 {
		paths = []string{"spec.template"}
	}
	return paths, nil
}

func podTemplate(object *unstructured.Unstructured) map[string]any {
	template, _, _ := unstructured.NestedMap(object.Object, "spec", "template")
	return template
}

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
