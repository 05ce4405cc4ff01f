package override

import (
	"encoding/json"
	"strings"
	"testing"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

func FuzzImage(f *testing.F) {
	digest := "sha256:" + strings.Repeat("a", 64)
	for _, text := range []string{"app", "team/app:1", "localhost/app", "host:5000/team/app:1@" + digest, "app@" + digest, ":@/"} {
		f.Add(text, "v2")
	}
	f.Fuzz(func(t *testing.T, text, tag string) {
		g := NewWithT(t)
		parsed := parseImage(text)
		// Only the separators of empty parts may go.
		bare := strings.NewReplacer(":", "", "@", "").Replace
		g.Expect(bare(parsed.String())).To(Equal(bare(text)))

		edited, err := editImage(text, policyv1alpha1.ImageOverrider{Component: policyv1alpha1.Tag, Operator: replace, Value: tag})
		if err == nil && validTag.MatchString(tag) {
			g.Expect(parseImage(edited)).To(Equal(image{parsed.registry, parsed.repository, tag, map[bool]string{true: parsed.digest}[tag == parsed.tag]}))
		}
	})
}

func FuzzPointer(f *testing.F) {
	for _, key := range []string{"spec", "a/b", "~1", "", "-1"} {
		f.Add(key, "0")
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		escape := strings.NewReplacer("~", "~0", "/", "~1").Replace
		NewWithT(t).Expect(parsePointer("/" + escape(first) + "/" + escape(second))).To(Equal(pointer{first, second}))
	})
}

var operators = []policyv1alpha1.OverriderOperator{add, remove, replace}

func FuzzEmbeddedYAML(f *testing.F) {
	f.Add("a: {b: 1} # note\n", uint8(0), "/a/c", `"x"`)
	f.Add("a: &x {b: [1]}\nc: *x\nd: {<<: *x}\n", uint8(1), "/a/b/0", "")
	f.Add("- |\n  text\n- ? k\n", uint8(2), "/-1", `{"a": null}`)
	f.Fuzz(func(t *testing.T, text string, operator uint8, path, value string) {
		o := policyv1alpha1.YAMLPatchOperation{Operator: operators[operator%3], SubPath: path, Value: apiextensionsv1.JSON{Raw: []byte(value)}}
		if edited, err := editYAML(text, []policyv1alpha1.YAMLPatchOperation{o}); err == nil {
			NewWithT(t).Expect(parseYAML(edited)).Error().NotTo(HaveOccurred(), "the result is %q", edited)
		}
	})
}

func FuzzEmbeddedJSON(f *testing.F) {
	f.Add(`{"a": {"b": 1}}`, uint8(0), "/a/c", `"<x>"`)
	f.Add(`[null, [1e400]]`, uint8(1), "/-1/0", "")
	f.Add(`{"a": null}`, uint8(2), "/a", `[]`)
	f.Fuzz(func(t *testing.T, text string, operator uint8, path, value string) {
		o := policyv1alpha1.JSONPatchOperation{Operator: operators[operator%3], SubPath: path, Value: apiextensionsv1.JSON{Raw: []byte(value)}}
		if edited, err := editJSON(text, []policyv1alpha1.JSONPatchOperation{o}); err == nil {
			NewWithT(t).Expect(json.Valid([]byte(edited))).To(BeTrue(), "the result is %q", edited)
		}
	})
}
