package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/conversion"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// Parse decodes one manifest of a Work. Its errors quote no content, which may be a Secret's.
func Parse(manifest workv1alpha1.Manifest) (*unstructured.Unstructured, error) {
	var content map[string]any
	err := utiljson.Unmarshal(manifest.Raw, &content)
	object, err := checked(content, err)
	if err != nil {
		return nil, err
	}
	return expand(object)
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

func soleManifest(work *workv1alpha1.Work) (*unstructured.Unstructured, error) {
	if len(work.Spec.Workload.Manifests) != 1 {
		return nil, fmt.Errorf("the Work %s/%s does not have one manifest", work.Namespace, work.Name)
	}
	return Parse(work.Spec.Workload.Manifests[0])
}

var equalities = func() conversion.Equalities {
	all := equality.Semantic.Copy()
	utilruntime.Must(all.AddFunc(bytes.Equal))
	return all
}()

// Same is equality.Semantic.DeepEqual for objects that embed raw JSON. It compares byte slices whole, and not one byte at a time by reflection.
func Same[T any](a, b T) bool { return equalities.DeepEqual(a, b) }

// SameJSON compares two documents whatever their key order and escapes.
func SameJSON(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	var left, right any
	decode := func(raw []byte, into *any) bool {
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		return decoder.Decode(into) == nil
	}
	return decode(a, &left) && decode(b, &right) && reflect.DeepEqual(left, right)
}
