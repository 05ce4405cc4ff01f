package override

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

var (
	errNoPath   = errors.New("the path does not exist: correct it, or use add")
	errNoParent = errors.New("the path's parent does not exist: add that first")
	errNoTarget = errors.New("the path does not exist: correct it, or drop the operation")
	errWhole    = errors.New("the path is the whole document: name a field in it")
)

// pointer is the steps of a JSON pointer.
type pointer []string

var unescape = strings.NewReplacer("~1", "/", "~0", "~")

func parsePointer(text string) (pointer, error) {
	if text == "" {
		return nil, errWhole
	}
	rest, ok := strings.CutPrefix(text, "/")
	if !ok {
		return nil, errors.New("the path is not a JSON pointer: write it like /spec/replicas")
	}
	steps := strings.Split(rest, "/")
	for i, step := range steps {
		steps[i] = unescape.Replace(step)
	}
	return steps, nil
}

// in returns the value that p points to, which is not a copy.
func (p pointer) in(node any) (value any, found bool) {
	for _, step := range p {
		switch parent := node.(type) {
		case map[string]any:
			if node, found = parent[step]; !found {
				return nil, false
			}
		case []any:
			i, ok := index(step, len(parent))
			if !ok {
				return nil, false
			}
			node = parent[i]
		default:
			return nil, false
		}
	}
	return node, true
}

// set puts a value where p points, if its parent is there.
func (p pointer) set(node, value any) {
	last := p[len(p)-1]
	parent, _ := p[:len(p)-1].in(node)
	switch parent := parent.(type) {
	case map[string]any:
		parent[last] = value
	case []any:
		if i, ok := index(last, len(parent)); ok {
			parent[i] = value
		}
	}
}

// index reads a step into a list. As in the JSON Patch library, a negative one counts from the end.
func index(step string, length int) (int, bool) {
	i, err := strconv.Atoi(step)
	if i < 0 {
		i += length
	}
	return i, err == nil && i >= 0 && i < length
}

// operation is one of JSON Patch. With no value it sets null, which an API server does not store in a policy.
type operation struct {
	Operator policyv1alpha1.OverriderOperator `json:"op"`
	Path     string                           `json:"path"`
	Value    json.RawMessage                  `json:"value"`
}

// failure replaces the error of a library, which may quote the document.
func (o operation) failure() error {
	switch o.Operator {
	case add:
		return errNoParent
	case replace:
		return errNoPath
	}
	return errNoTarget
}

func patchJSON(document []byte, o operation) ([]byte, error) {
	if _, err := parsePointer(o.Path); err != nil {
		return nil, err
	}
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if encoder.Encode([]operation{o}) != nil {
		return nil, errors.New("the value is not JSON")
	}
	patch, err := jsonpatch.DecodePatch([]byte(encoded.String()))
	if err != nil {
		return nil, errors.New("the operator must be add, remove or replace")
	}
	options := jsonpatch.NewApplyOptions()
	options.EscapeHTML = false
	if document, err = patch.ApplyWithOptions(document, options); err != nil {
		return nil, o.failure()
	}
	return document, nil
}

func patchObject(object map[string]any, o operation) (patched map[string]any, err error) {
	document, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	if document, err = patchJSON(document, o); err != nil {
		return nil, err
	}
	if kjson.Unmarshal(document, &patched) != nil {
		return nil, errors.New("the value has a number that no API server takes")
	}
	return patched, nil
}
