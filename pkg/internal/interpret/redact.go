package interpret

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Redact takes a Secret's values out of a message about it. API servers and webhooks quote what they refuse.
func Redact(message string, about *unstructured.Unstructured) string {
	if kindOf(about) != Secret {
		return message
	}
	var forms []string
	for _, key := range []string{"data", "stringData"} {
		for _, field := range at[map[string]any](about.Object, key) {
			text := fmt.Sprint(field)
			forms = append(forms, text, base64.StdEncoding.EncodeToString([]byte(text)))
			if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
				forms = append(forms, string(decoded))
			}
		}
	}
	for _, form := range forms {
		quoted := strconv.Quote(form)
		forms = append(forms, quoted[1:len(quoted)-1], strings.TrimSpace(form))
	}
	// Longest first, so that a value inside another does not leave the rest of that one behind.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, form := range forms {
		if form != "" {
			pairs = append(pairs, form, "[redacted]")
		}
	}
	return strings.NewReplacer(pairs...).Replace(message)
}
