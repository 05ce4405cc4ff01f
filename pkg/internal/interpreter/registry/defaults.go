package registry

import (
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

type openAPISchema = apiextensionsv1.JSONSchemaProps

func (s *Sources) setDefaults(kind schema.GroupVersionKind, validation *apiextensionsv1.CustomResourceValidation) {
	if s.defaults == nil {
		s.defaults = map[schema.GroupVersionKind][]interpreter.Default{}
	}
	delete(s.defaults, kind)
	if validation != nil && validation.OpenAPIV3Schema != nil {
		s.defaults[kind] = defaultsIn(validation.OpenAPIV3Schema, nil)
	}
}

// onlyDefaults returns the parts of a schema that lead to a default, or nil.
func onlyDefaults(node *openAPISchema) *openAPISchema {
	if node == nil {
		return nil
	}
	slim := &openAPISchema{Default: node.Default}
	for step, inner := range children(node) {
		if inner := onlyDefaults(&inner); inner != nil {
			if slim.Properties == nil {
				slim.Properties = map[string]openAPISchema{}
			}
			slim.Properties[step] = *inner
		}
	}
	if slim.Default == nil && slim.Properties == nil {
		return nil
	}
	return slim
}

// children has the schemas of a value's fields, by their step in an interpreter.FieldPath.
func children(node *openAPISchema) map[string]openAPISchema {
	switch {
	case node.Items != nil && node.Items.Schema != nil:
		return map[string]openAPISchema{"*": *node.Items.Schema}
	case node.AdditionalProperties != nil && node.AdditionalProperties.Schema != nil:
		return map[string]openAPISchema{"*": *node.AdditionalProperties.Schema}
	}
	return node.Properties
}

// defaultsIn lists the defaults of the schema at a path, in a fixed order.
func defaultsIn(node *openAPISchema, path interpreter.FieldPath) (all []interpreter.Default) {
	var value any
	if node.Default != nil && utiljson.Unmarshal(node.Default.Raw, &value) == nil {
		all = leavesOf(value, path)
	}
	inner := children(node)
	for _, step := range slices.Sorted(maps.Keys(inner)) {
		all = append(all, defaultsIn(new(inner[step]), append(slices.Clip(path), step))...)
	}
	return all
}

// leavesOf splits a default that is an object into one for each of its fields.
func leavesOf(value any, path interpreter.FieldPath) (all []interpreter.Default) {
	fields, isObject := value.(map[string]any)
	if !isObject {
		return []interpreter.Default{{Path: path, Value: value}}
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		all = append(all, leavesOf(fields[key], append(slices.Clip(path), key))...)
	}
	return all
}
