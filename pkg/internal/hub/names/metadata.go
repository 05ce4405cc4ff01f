package names

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Label sets a label, or removes it if value is empty.
func Label(object metav1.Object, key, value string) {
	object.SetLabels(with(object.GetLabels(), key, value))
}

// Annotate sets an annotation, or removes it if value is empty.
func Annotate(object metav1.Object, key, value string) {
	object.SetAnnotations(with(object.GetAnnotations(), key, value))
}

func with(m map[string]string, key, value string) map[string]string {
	if value == "" {
		delete(m, key)
		return m
	}
	if m == nil {
		m = map[string]string{}
	}
	m[key] = value
	return m
}

// RemoveKeys removes the labels and annotations whose keys match. It also removes either map if that leaves it empty.
func RemoveKeys(object metav1.Object, matches func(key string) bool) {
	rest := func(entries map[string]string) map[string]string {
		maps.DeleteFunc(entries, func(key, _ string) bool { return matches(key) })
		if len(entries) == 0 {
			return nil
		}
		return entries
	}
	object.SetLabels(rest(object.GetLabels()))
	object.SetAnnotations(rest(object.GetAnnotations()))
}
