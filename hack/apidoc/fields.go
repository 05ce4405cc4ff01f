package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

type schema = apiextensionsv1.JSONSchemaProps

// tables writes a table of fields for each kind. A set of fields is spelled out once, and pointed to from then on.
type tables struct {
	out   io.Writer
	first map[string]place
}

type place struct{ kind, path string }

func (t tables) write(kind string, root schema) {
	fmt.Fprint(t.out, "| Field | Type | Rules | Meaning |\n|---|---|---|---|\n")
	root.Properties = maps.Clone(root.Properties)
	for _, common := range []string{"apiVersion", "kind", "metadata"} {
		delete(root.Properties, common)
	}
	t.fields(place{kind: kind}, root)
}

func (t tables) fields(at place, parent schema) {
	for _, name := range slices.Sorted(maps.Keys(parent.Properties)) {
		field, path := parent.Properties[name], strings.TrimPrefix(at.path+"."+name, ".")
		inner, steps, typeName := unwrap(field)
		limits := rules(field)
		if steps != "" {
			for _, rule := range rules(inner) {
				limits = append(limits, "each: "+rule)
			}
		}
		if slices.Contains(parent.Required, name) {
			limits = slices.Insert(limits, 0, "required")
		}
		here := place{kind: at.kind, path: path + steps}
		earlier, repeated := t.note(inner, here)
		meaning := cell(field.Description)
		if repeated {
			meaning += " Fields as in `" + earlier.path + "`"
			if earlier.kind != at.kind {
				meaning += " of " + link(earlier.kind)
			}
			meaning += "."
		}
		fmt.Fprintf(t.out, "| `%s` | %s | %s | %s |\n", path, typeName, cell(strings.Join(limits, "; ")), strings.TrimSpace(meaning))
		if !repeated {
			t.fields(here, inner)
		}
	}
}

// note returns where the same fields were already listed, if they were.
func (t tables) note(object schema, at place) (earlier place, repeated bool) {
	if len(object.Properties) < 2 {
		return earlier, false
	}
	key, _ := json.Marshal(schema{Properties: object.Properties, Required: object.Required})
	if earlier, repeated = t.first[string(key)]; !repeated {
		t.first[string(key)] = at
	}
	return earlier, repeated
}

// unwrap steps through lists and maps to what they hold.
func unwrap(s schema) (inner schema, steps, typeName string) {
	switch {
	case s.Items != nil:
		inner, steps, typeName = unwrap(*s.Items.Schema)
		return inner, "[]" + steps, "list of " + typeName
	case s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
		inner, steps, typeName = unwrap(*s.AdditionalProperties.Schema)
		return inner, ".*" + steps, "map of " + typeName
	case s.XIntOrString:
		return s, "", "integer or string"
	case s.Format == "date-time":
		return s, "", "time"
	case s.Type == "":
		return s, "", "any"
	}
	return s, "", s.Type
}

func rules(s schema) (all []string) {
	if s.Default != nil {
		all = append(all, "default "+code(*s.Default))
	}
	if len(s.Enum) > 0 {
		values := make([]string, len(s.Enum))
		for i, value := range s.Enum {
			values[i] = code(value)
		}
		all = append(all, "one of "+strings.Join(values, ", "))
	}
	all = slices.Concat(all, bounds(s.Minimum, s.Maximum, ""), bounds(s.MinLength, s.MaxLength, "length "),
		bounds(s.MinItems, s.MaxItems, "items "), bounds(s.MinProperties, s.MaxProperties, "keys "))
	// A quantity's pattern says less than its type does.
	if s.Pattern != "" && !s.XIntOrString {
		all = append(all, "matches `"+s.Pattern+"`")
	}
	for _, validation := range s.XValidations {
		if validation.Message != "" {
			all = append(all, validation.Message)
		}
	}
	return all
}

func bounds[T int64 | float64](low, high *T, of string) []string {
	switch {
	case low != nil && high != nil:
		return []string{fmt.Sprintf("%s%d to %d", of, int64(*low), int64(*high))}
	case low != nil:
		return []string{fmt.Sprintf("%s≥ %d", of, int64(*low))}
	case high != nil:
		return []string{fmt.Sprintf("%s≤ %d", of, int64(*high))}
	}
	return nil
}

func code(value apiextensionsv1.JSON) string {
	var text string
	if json.Unmarshal(value.Raw, &text) != nil || text == "" {
		text = string(value.Raw)
	}
	return "`" + text + "`"
}

// cell fits text into one cell of a table.
func cell(text string) string {
	return strings.ReplaceAll(strings.Join(strings.Fields(text), " "), "|", `\|`)
}
