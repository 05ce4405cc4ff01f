package render

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// headFields stay readable in a compressed manifest.
var headFields = []string{"apiVersion", "kind", "metadata"}

// encodeManifest returns a manifest as a Work holds it. The hub stores a Work as JSON, which takes six bytes for each of <, > and &,
// so an object that any cluster takes may fit only if it is compressed.
func encodeManifest(manifest *unstructured.Unstructured) ([]byte, error) {
	raw, err := json.Marshal(manifest.Object)
	if err != nil {
		return nil, fmt.Errorf("encoding the manifest: %w", err)
	}
	// A template's own field of that name must not be taken for ours.
	if _, ambiguous := manifest.Object[v1alpha1.CompressedField]; len(raw) <= MaxManifestBytes && !ambiguous {
		return raw, nil
	}
	outer := map[string]any{v1alpha1.CompressedField: compress(raw)}
	for _, key := range headFields {
		outer[key] = manifest.Object[key]
	}
	if spec, _ := manifest.Object["spec"].(map[string]any); manifest.GroupVersionKind().GroupKind() == interpreter.CRD {
		// The order of delivery depends on these.
		outer["spec"] = map[string]any{"group": spec["group"], "names": spec["names"]}
	}
	compressed, err := json.Marshal(outer)
	if len(compressed) > MaxManifestBytes || len(raw) > maxUnpackedBytes {
		return nil, fmt.Errorf("the object is %d KiB as JSON, or %d KiB compressed, and a Work holds at most %d KiB: split it", len(raw)>>10, len(compressed)>>10, MaxManifestBytes>>10)
	}
	return compressed, err
}

// expand undoes the compression of a manifest, if it has any. Its errors quote no content.
func expand(outer *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	text, compressed := outer.Object[v1alpha1.CompressedField].(string)
	if !compressed {
		return outer, nil
	}
	raw, err := base64.StdEncoding.DecodeString(text)
	if err == nil {
		raw, err = decompress(raw)
	}
	var content map[string]any
	if err != nil || utiljson.Unmarshal(raw, &content) != nil || content == nil {
		return nil, errors.New("its field " + v1alpha1.CompressedField + " is damaged")
	}
	// ParseHead and Parse must agree on which object this is.
	for _, key := range headFields {
		content[key] = outer.Object[key]
	}
	return &unstructured.Unstructured{Object: content}, nil
}

func compress(raw []byte) []byte {
	var data bytes.Buffer
	writer := gzip.NewWriter(&data)
	_, _ = writer.Write(raw) // A Buffer cannot fail.
	_ = writer.Close()
	return data.Bytes()
}

// decompress cuts its result off at maxUnpackedBytes.
func decompress(data []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(reader, maxUnpackedBytes))
}
