// Package manifest reads Kubernetes objects from files as people save them, and shows how two versions of an object differ.
package manifest

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// MaxBytes is the most that one file may hold.
const MaxBytes = 16 << 20

// Read decodes YAML documents or JSON values, in UTF-8 or UTF-16. It skips empty documents, and returns the items of a List.
func Read(file io.Reader) (objects []*unstructured.Unstructured, err error) {
	err = decode(file, func(number int, content any) error {
		found, ok := open(content, "", "")
		if !ok {
			return fmt.Errorf("document %d is not a Kubernetes object: it needs apiVersion and kind", number)
		}
		objects = append(objects, found...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return objects, nil
}

// Values is Read for documents of any shape.
func Values(file io.Reader) (values []any, err error) {
	err = decode(file, func(_ int, content any) error {
		values = append(values, content)
		return nil
	})
	return values, err
}

func decode(file io.Reader, use func(number int, content any) error) error {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), MaxBytes+1))
	if err != nil {
		return err
	}
	if len(text) > MaxBytes {
		return fmt.Errorf("it is over %d MiB: split it", MaxBytes>>20)
	}
	next := documents(text)
	for number := 1; ; number++ {
		raw, err := next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		var content any
		if err == nil {
			err = utiljson.Unmarshal(raw, &content)
		}
		if err != nil {
			return fmt.Errorf("document %d is not YAML or JSON: %w", number, err)
		}
		if content == nil {
			continue
		}
		if err := use(number, content); err != nil {
			return err
		}
	}
}

// documents returns a function that gives each document as JSON, and then io.EOF.
func documents(text []byte) func() ([]byte, error) {
	if isJSON(text) {
		decoder := json.NewDecoder(bytes.NewReader(text))
		return func() ([]byte, error) {
			var raw json.RawMessage
			err := decoder.Decode(&raw)
			return raw, err
		}
	}
	// The reader would take a file with old Mac line ends for one line, and lose every document but the first.
	reader := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)))))
	return func() ([]byte, error) {
		document, err := reader.Read()
		if err != nil {
			return nil, err
		}
		// Decoding is strict, because a repeated key usually means a missing "---", and one object would silently replace the other.
		return yaml.YAMLToJSONStrict(document)
	}
}

// isJSON looks at the whole text, as YAML may begin like JSON.
func isJSON(text []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for {
		if err := decoder.Decode(new(json.RawMessage)); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

// open returns an object, or the items of a list. Those of a typed list, such as a RoleList, need not repeat their type.
func open(content any, apiVersion, kind string) (objects []*unstructured.Unstructured, ok bool) {
	fields, ok := content.(map[string]any)
	if !ok {
		return nil, false
	}
	object := &unstructured.Unstructured{Object: fields}
	object.SetAPIVersion(cmp.Or(object.GetAPIVersion(), apiVersion))
	object.SetKind(cmp.Or(object.GetKind(), kind))
	if object.GetAPIVersion() == "" || object.GetKind() == "" {
		return nil, false
	}
	itemKind, isList := strings.CutSuffix(object.GetKind(), "List")
	items, hasItems := fields["items"].([]any)
	if !isList || !hasItems && (itemKind != "" || fields["items"] != nil) {
		return []*unstructured.Unstructured{object}, true
	}
	apiVersion = object.GetAPIVersion()
	if itemKind == "" {
		apiVersion = ""
	}
	for _, item := range items {
		found, ok := open(item, apiVersion, itemKind)
		if !ok {
			return nil, false
		}
		objects = append(objects, found...)
	}
	return objects, true
}
