// Package manifest reads Kubernetes objects from files as people save them.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// MaxBytes is the most that one file may hold.
const MaxBytes = 16 << 20

// Read decodes YAML documents or JSON values, in UTF-8 or UTF-16. It skips empty ones and opens Lists.
func Read(file io.Reader) ([]*unstructured.Unstructured, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("it is over %d MiB: split it", MaxBytes>>20)
	}
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096)
	for document := 1; ; document++ {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, fmt.Errorf("document %d is not YAML or JSON: %w", document, err)
		}
		if len(raw) == 0 || string(raw) == "null" {
			continue
		}
		// The decoder's error would quote the document, which may be a Secret.
		switch decoded, _ := runtime.Decode(unstructured.UnstructuredJSONScheme, raw); decoded := decoded.(type) {
		case *unstructured.Unstructured:
			objects = append(objects, decoded)
		case *unstructured.UnstructuredList:
			for i := range decoded.Items {
				objects = append(objects, &decoded.Items[i])
			}
		default:
			return nil, fmt.Errorf("document %d is not a Kubernetes object: it needs apiVersion and kind", document)
		}
	}
}
