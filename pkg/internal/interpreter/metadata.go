package interpreter

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// Label reads one label. Unlike GetLabels, it does not copy the map.
func Label(object *unstructured.Unstructured, key string) string {
	return at[string](object.Object, "metadata", "labels", key)
}

// Annotation does the same for an annotation.
func Annotation(object *unstructured.Unstructured, key string) string {
	return at[string](object.Object, "metadata", "annotations", key)
}
