package install

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// Expected returns what Install puts on a hub of one mode.
func Expected(mode hub.Mode) ([]*unstructured.Unstructured, error) {
	all, err := manifests()
	return slices.DeleteFunc(all, func(object *unstructured.Unstructured) bool {
		only := object.GetAnnotations()[modeAnnotation]
		return only != "" && only != string(mode)
	}), err
}

// Installed reports whether Install wrote an object, and not another program that uses the same API.
func Installed(object *unstructured.Unstructured) bool {
	return object.GetLabels()[managedByLabel] == names.FieldManager
}
