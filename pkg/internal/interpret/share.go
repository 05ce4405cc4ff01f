package interpret

import (
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// ShareSpec is DeepCopy, but for the fields of the spec, which are most of a workload. They may be replaced, but not changed.
func ShareSpec(object *unstructured.Unstructured) *unstructured.Unstructured {
	content := make(map[string]any, len(object.Object))
	for key, field := range object.Object {
		content[key] = copyField(key, field, true)
	}
	return &unstructured.Unstructured{Object: content}
}

func copyField(key string, field any, shareSpec bool) any {
	if spec, isMap := field.(map[string]any); isMap && shareSpec && key == "spec" {
		return maps.Clone(spec)
	}
	return runtime.DeepCopyJSONValue(field)
}

// Label reads one label without a copy of them all.
func Label(object *unstructured.Unstructured, key string) string {
	return at[string](object.Object, "metadata", "labels", key)
}

// Annotation does the same for an annotation.
func Annotation(object *unstructured.Unstructured, key string) string {
	return at[string](object.Object, "metadata", "annotations", key)
}
