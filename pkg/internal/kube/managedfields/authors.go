package managedfields

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Origin says whether an author sent a field, or the API server filled it in.
type Origin int

const (
	// Sent is a field that was in an apply.
	Sent Origin = iota
	// Unknown is a field from a create, an update or a patch. The server adds its defaults before it records who owns what.
	// It is also any field inside a value that is owned as a whole.
	Unknown
	// NotSent is a field that no author has sent.
	NotSent
)

// Authors knows the Origin of an object's fields.
type Authors struct {
	// recorded is false if no API server has stored the object, so that its author wrote every field.
	recorded         bool
	applied, updated *fieldpath.Set
	lastApplied      map[string]any
}

// AuthorsOf reads an object's managedFields, and the manifest that a client-side apply leaves in an annotation.
func AuthorsOf(object metav1.Object) Authors {
	entries := object.GetManagedFields()
	a := Authors{recorded: len(entries) > 0, applied: &fieldpath.Set{}, updated: &fieldpath.Set{}}
	if text := object.GetAnnotations()[corev1.LastAppliedConfigAnnotation]; text != "" && utiljson.Unmarshal([]byte(text), &a.lastApplied) != nil {
		a.lastApplied = nil
	}
	for _, entry := range entries {
		switch {
		case entry.Subresource == "status":
		case entry.Manager == "kubectl-client-side-apply" && a.lastApplied != nil:
			// The annotation has the same fields, without the defaults.
		case entry.Operation == metav1.ManagedFieldsOperationApply:
			a.applied = a.applied.Union(setOf(entry))
		default:
			a.updated = a.updated.Union(setOf(entry))
		}
	}
	return a
}

// Origin is that of a field of content, which is the object or a part of its fields. The path has keys, and indexes into lists.
func (a Authors) Origin(content map[string]any, path []string) Origin {
	applied, inApplied := owns(a.applied, content, path)
	updated, inUpdated := owns(a.updated, content, path)
	switch {
	case !a.recorded || applied || states(a.lastApplied, content, path):
		return Sent
	case inApplied || updated || inUpdated:
		return Unknown
	}
	return NotSent
}

// owns reports whether a set has the field at a path, or else has a value that contains the field, as a whole.
func owns(set *fieldpath.Set, node any, path []string) (field, container bool) {
	for i, step := range path {
		element := fieldpath.PathElement{FieldName: &step}
		_, inList := node.([]any)
		if node = child(node, step); inList {
			var known bool
			if element, known = identify(set, node); !known {
				return false, false
			}
		}
		below, deeper := set.Children.Get(element)
		if i == len(path)-1 {
			return deeper || set.Members.Has(element), false
		}
		if !deeper {
			return false, set.Members.Has(element)
		}
		set = below
	}
	return false, false
}

// states reports whether a manifest has the field that is at a path in node. Others may have added named items to node's lists.
func states(manifest, node any, path []string) bool {
	for _, step := range path {
		node = child(node, step)
		list, inList := manifest.([]any)
		manifest = child(manifest, step)
		if name, named := child(node, "name").(string); inList && named && child(manifest, "name") != name {
			manifest = find(list, func(item any) bool { return child(item, "name") == name })
		}
	}
	return manifest != nil
}

func child(node any, step string) any {
	switch node := node.(type) {
	case map[string]any:
		return node[step]
	case []any:
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(node) {
			return node[i]
		}
	}
	return nil
}
