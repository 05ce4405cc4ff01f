package manifest

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// Diff returns a unified diff of two versions of a member's copy, and never shows a Secret's values. Either version may be nil. The result
// is empty if they are equal.
func Diff(member string, ref names.Ref, before, after *unstructured.Unstructured) (string, error) {
	if ref.GroupKind() == interpreter.Secret {
		before, after = masked(before, after, "*** (before)"), masked(after, before, "*** (after)")
	}
	var labels, texts [2]string
	for i, version := range []*unstructured.Unstructured{before, after} {
		labels[i] = "/dev/null"
		if version == nil {
			continue
		}
		text, err := yaml.Marshal(version.Object)
		if err != nil {
			return "", err
		}
		labels[i], texts[i] = member+"/"+strings.Replace(ref.String(), " ", "/", 1), string(text)
	}
	return udiff.Unified(labels[0], labels[1], texts[0], texts[1]), nil
}

// masked hides a Secret's values, and shows only whether each differs from the other version's.
func masked(secret, other *unstructured.Unstructured, changed string) *unstructured.Unstructured {
	if secret == nil {
		return nil
	}
	hidden := secret.DeepCopy()
	// Tools such as kubectl and kapp keep a copy of the whole Secret in an annotation.
	for _, path := range [][]string{{"data"}, {"stringData"}, {"metadata", "annotations"}} {
		field, present, _ := unstructured.NestedFieldNoCopy(hidden.Object, path...)
		values, isMap := field.(map[string]any)
		if present && !isMap {
			_ = unstructured.SetNestedField(hidden.Object, "***", path...) // It was just read there.
		}
		for key, value := range values {
			values[key] = "***"
			if other == nil {
				continue
			}
			if twin, both, _ := unstructured.NestedFieldNoCopy(other.Object, append(path, key)...); both && !equality.Semantic.DeepEqual(value, twin) {
				values[key] = changed
			}
		}
	}
	return hidden
}
