package interpreter

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Field is a field of an object's content. A map counts only if it is empty, as its own fields stand for it otherwise.
type Field struct {
	// Path has an index for each item of a list.
	Path  FieldPath
	value any
	// parent is the map that has the field.
	parent map[string]any
	// place is like Path, but has an item's key, or its hash if it has none. So it stays the same when the item moves.
	place []any
}

// Fields lists the fields of an object, apart from its metadata.
func Fields(object *unstructured.Unstructured) (fields []Field) {
	var visit func(parent map[string]any, path FieldPath, place []any)
	visit = func(parent map[string]any, path FieldPath, place []any) {
		for key, value := range parent {
			if len(path) == 0 && key == "metadata" {
				continue
			}
			field := Field{Path: append(slices.Clip(path), key), value: value, parent: parent, place: append(slices.Clip(place), key)}
			if inner, _ := value.(map[string]any); len(inner) > 0 {
				visit(inner, field.Path, field.place)
				continue
			}
			fields = append(fields, field)
			list, _ := value.([]any)
			if len(list) == 0 {
				continue
			}
			name := itemKey(list)
			for i, item := range list {
				if inner, isMap := item.(map[string]any); isMap {
					identity := inner[name]
					if name == "" {
						identity = shortDigest(inner)
					}
					visit(inner, append(slices.Clip(field.Path), strconv.Itoa(i)), append(slices.Clip(field.place), identity))
				}
			}
		}
	}
	visit(object.Object, nil, nil)
	return fields
}

// ID identifies the field together with its value. IDs are stored, so the encoding must never change.
func (f Field) ID() string { return shortDigest([]any{f.place, f.value}) }

func shortDigest(value any) string {
	text, _ := json.Marshal(value) // It was decoded from JSON.
	sum := sha256.Sum256(text)
	return base64.RawStdEncoding.EncodeToString(sum[:6])
}
