package interpreter

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
)

// Default is a value that an API server gives a field that was left out.
type Default struct {
	Path  FieldPath
	Value any
	// holds takes the place of Value for a default that depends on other fields.
	holds func(Field, managedfields.Origin) bool
}

// WithDefaults returns the rule of a custom kind with the defaults of its schema. They are no part of the rule's hash.
func (r Rule) WithDefaults(defaults []Default) Rule {
	r.defaults = defaults
	return r
}

// Defaults are those of the kind. They must not be changed.
func (r Rule) Defaults() []Default {
	if builtIn, ok := builtInDefaults[r.kind]; ok {
		return builtIn
	}
	return r.defaults
}

// Defaulted lists the fields of content that the hub filled in. content is what Prune has left of template.
// Where the hub has no record of what an author sent, a field counts if it has its default value.
func (r Rule) Defaulted(template, content *unstructured.Unstructured) []Field {
	defaults := r.Defaults()
	if len(defaults) == 0 {
		return nil
	}
	authors := managedfields.AuthorsOf(template)
	return slices.DeleteFunc(Fields(content), func(field Field) bool {
		i := slices.IndexFunc(defaults, func(d Default) bool { return slices.EqualFunc(d.Path, field.Path, selectsKey) })
		if i < 0 {
			return true
		}
		switch origin := authors.Origin(content.Object, field.Path); {
		case origin == managedfields.Sent:
			return true
		case defaults[i].holds != nil:
			return !defaults[i].holds(field, origin)
		}
		return !reflect.DeepEqual(defaults[i].Value, field.value)
	})
}
