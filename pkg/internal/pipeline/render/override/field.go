package override

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// editString changes the string at a path. A Secret's data is edited as the text that it encodes.
func editString(manifest *unstructured.Unstructured, at string, edit func(string) (string, error)) error {
	path, err := parsePointer(at)
	if err != nil {
		return err
	}
	value, found := path.in(manifest.Object)
	text, isString := value.(string)
	switch {
	case !found:
		return errNoTarget
	case !isString:
		return errors.New("the path does not lead to a string: use plaintext")
	}
	encoded := path[0] == "data" && manifest.GroupVersionKind().GroupKind() == interpreter.Secret
	if encoded {
		decoded, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return errors.New("an earlier override left it as something other than base64")
		}
		text = string(decoded)
	}
	if text, err = edit(text); err != nil {
		return err
	}
	if encoded {
		text = base64.StdEncoding.EncodeToString([]byte(text))
	}
	path.set(manifest.Object, text)
	return nil
}

// field patches the JSON or YAML document that a string holds.
func field(manifest *unstructured.Unstructured, o policyv1alpha1.FieldOverrider) error {
	return editString(manifest, o.FieldPath, func(text string) (string, error) {
		if len(o.JSON) > 0 {
			return editJSON(text, o.JSON)
		}
		if len(o.YAML) > 0 {
			return editYAML(text, o.YAML)
		}
		return text, nil
	})
}

func editJSON(text string, operations []policyv1alpha1.JSONPatchOperation) (string, error) {
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(text)) != nil {
		return "", errors.New("the string is not JSON: correct it, or use yaml")
	}
	document := compact.Bytes()
	if document[0] != '{' && document[0] != '[' {
		return "", errors.New("the string is not a JSON object or list: use plaintext")
	}
	for _, o := range operations {
		var err error
		if document, err = patchJSON(document, operation{o.Operator, o.SubPath, o.Value.Raw}); err != nil {
			return "", fmt.Errorf("%s %s: %w", o.Operator, o.SubPath, err)
		}
	}
	return string(document), nil
}
