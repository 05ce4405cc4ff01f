package availability

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/jsonpath"
)

// ReadState evaluates a kubectl-style JSONPath on a reflected status, and returns a label value. Its errors never quote the status.
func ReadState(status []byte, path string) (value string, err error) {
	// The library panics on some templates that it has parsed.
	defer func() {
		if recover() != nil {
			value, err = "", errors.New("its jsonPath cannot be evaluated")
		}
	}()
	parsed := jsonpath.New("state")
	if err := parsed.Parse(path); err != nil {
		return "", fmt.Errorf("its jsonPath does not parse: %w", err)
	}
	var root map[string]any
	if json.Unmarshal(status, &root) != nil || root == nil {
		return "", errors.New("the member has reported no status")
	}
	var text strings.Builder
	if parsed.Execute(&text, root) != nil || text.Len() == 0 {
		return "", fmt.Errorf("the status has nothing at %s", path)
	}
	if len(validation.IsValidLabelValue(text.String())) > 0 {
		return "", fmt.Errorf("no label can have the value at %s", path)
	}
	return text.String(), nil
}
