package interpreter

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// shortestLine keeps very short lines of a file, such as a lone brace, from being redacted in every message.
const shortestLine = 4

// Redact removes a Secret's values from a message about it, because API servers and webhooks quote what they refuse.
func Redact(message string, about ...*unstructured.Unstructured) string {
	var values []any
	for _, version := range about {
		if kindOf(version) == Secret {
			values = append(values, version.Object["data"], version.Object["stringData"])
		}
	}
	var forms []string
	for _, text := range leaves(values) {
		forms = append(forms, text, base64.StdEncoding.EncodeToString([]byte(text)))
		if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
			forms = append(forms, string(decoded))
		}
	}
	for _, form := range forms {
		quoted := strconv.Quote(form)
		asJSON, _ := json.Marshal(form)
		forms = append(forms, quoted[1:len(quoted)-1], string(asJSON[1:len(asJSON)-1]), strings.TrimSpace(form))
		for line := range strings.Lines(form) {
			if line = strings.TrimSpace(line); len(line) >= shortestLine {
				forms = append(forms, line)
			}
		}
	}
	// The longest come first. Otherwise a value inside a longer one would leave the rest of the longer one visible.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, form := range forms {
		if form != "" {
			pairs = append(pairs, form, "[redacted]")
		}
	}
	return strings.NewReplacer(pairs...).Replace(message)
}

// leaves returns every scalar at any depth, because a hand-written manifest may have any shape.
func leaves(field any) (texts []string) {
	switch field := field.(type) {
	case nil:
	case map[string]any:
		return leaves(slices.Collect(maps.Values(field)))
	case []any:
		for _, item := range field {
			texts = append(texts, leaves(item)...)
		}
	default:
		texts = append(texts, fmt.Sprint(field))
	}
	return texts
}
