package render

import (
	"errors"
	"fmt"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Parse decodes one manifest of a Work. Its errors quote no content, which may be a Secret's.
func Parse(manifest workv1alpha1.Manifest) (*unstructured.Unstructured, error) {
	var content map[string]any
	err := utiljson.Unmarshal(manifest.Raw, &content)
	return checked(content, err)
}

// ParseHead is Parse, for only the manifest's type and metadata.
func ParseHead(manifest workv1alpha1.Manifest) (*unstructured.Unstructured, error) {
	// The fields take any JSON, so that a wrong type gets the same error as from Parse.
	var head struct {
		APIVersion any `json:"apiVersion"`
		Kind       any `json:"kind"`
		Metadata   any `json:"metadata"`
	}
	err := utiljson.Unmarshal(manifest.Raw, &head)
	return checked(map[string]any{"apiVersion": head.APIVersion, "kind": head.Kind, "metadata": head.Metadata}, err)
}

func checked(content map[string]any, err error) (*unstructured.Unstructured, error) {
	if err != nil || content == nil {
		return nil, errors.New("it is not a JSON object")
	}
	object := &unstructured.Unstructured{Object: content}
	if gvk := object.GroupVersionKind(); gvk.Version == "" || gvk.Kind == "" || object.GetName() == "" {
		return nil, errors.New("it needs apiVersion, kind and metadata.name")
	}
	for _, key := range []string{"labels", "annotations"} {
		if _, _, err := unstructured.NestedNullCoercingStringMap(object.Object, "metadata", key); err != nil {
			return nil, fmt.Errorf("metadata.%s must map strings to strings: quote numbers and booleans", key)
		}
	}
	return object, nil
}
