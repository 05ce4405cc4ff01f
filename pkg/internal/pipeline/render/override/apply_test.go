package override_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/override"
)

var digest, otherDigest = "sha256:" + strings.Repeat("ab", 32), "sha256:" + strings.Repeat("cd", 32)

func parse[T any](format string, args ...any) (value T) {
	GinkgoHelper()
	Expect(yaml.Unmarshal(fmt.Appendf(nil, format, args...), &value)).To(Succeed())
	return value
}

func object(apiVersion, kind, rest string) *unstructured.Unstructured {
	GinkgoHelper()
	return &unstructured.Unstructured{Object: parse[map[string]any](`{apiVersion: %s, kind: %s, metadata: {namespace: shop, name: web}, %s}`, apiVersion, kind, rest)}
}

func pod(containers string) *unstructured.Unstructured {
	return object("v1", "Pod", "spec: {containers: ["+containers+"]}")
}

// overridden applies one rule, given as YAML, to what is delivered of a template.
func overridden(template *unstructured.Unstructured, overriders string) (*unstructured.Unstructured, error) {
	GinkgoHelper()
	rule := parse[override.Rule](`{Overriders: {%s}}`, overriders)
	rule.Policy = types.NamespacedName{Namespace: "shop", Name: "local"}
	manifest := interpreter.Prune(template)
	return manifest, override.Apply(manifest, template, []override.Rule{rule})
}

var _ = DescribeTable("An image",
	func(image, component, operator, value, want string) {
		overrider := fmt.Sprintf(`imageOverrider: [{component: %s, operator: %s, value: %q}]`, component, operator, value)
		Expect(overridden(pod(fmt.Sprintf("{image: %q}", image)), overrider)).To(Equal(pod(fmt.Sprintf("{image: %q}", want))))
	},
	Entry(nil, "reg.example:5000/team/app:v1@"+digest, "Registry", "replace", "mirror.example", "mirror.example/team/app:v1@"+digest),
	Entry(nil, "team/app", "Registry", "replace", "mirror.example", "mirror.example/team/app"),
	Entry(nil, "app:1.2", "Registry", "replace", "mirror.example/hub/", "mirror.example/hub/app:1.2"),
	Entry(nil, "localhost/app", "Registry", "add", ":5000", "localhost:5000/app"),
	Entry(nil, "[::1]:5000/app", "Registry", "remove", "", "app"),
	Entry(nil, "reg.example/team/app@"+digest, "Repository", "replace", "other", "reg.example/other@"+digest),
	Entry(nil, "app:v1@"+digest, "Repository", "add", "-arm", "app-arm:v1@"+digest),
	Entry(nil, "reg.example:5000/app", "Tag", "replace", "v2", "reg.example:5000/app:v2"),
	Entry(nil, "app:v1", "Tag", "add", "-arm", "app:v1-arm"),
	Entry(nil, "app", "Tag", "add", "v1", "app:v1"),
	Entry(nil, "app@"+digest, "Tag", "add", "-arm", "app@"+digest),
	Entry(nil, "app:v1", "Tag", "replace", digest, "app@"+digest),
	Entry(nil, "app:v1@"+digest, "Tag", "replace", "v1", "app:v1@"+digest),
	Entry(nil, "app:v1@"+digest, "Tag", "replace", "v2", "app:v2"),
	Entry(nil, "app:v1@"+digest, "Tag", "replace", "v2@"+otherDigest, "app:v2@"+otherDigest),
	Entry(nil, "app:v1@"+digest, "Tag", "replace", "not a tag", "app:v1@"+digest),
	Entry(nil, "app:v1@"+digest, "Tag", "remove", "", "app"),
)

var _ = It("Moving an image to another registry changes nothing else of it", func() {
	rapid.Check(GinkgoT(), func(t *rapid.T) {
		registry := rapid.StringMatching(`(localhost/|[a-z]{1,3}(\.[a-z]{2}|:[0-9]{2})/)?`).Draw(t, "registry")
		rest := rapid.StringMatching(`([a-z]{1,3}/){0,2}[a-z]{1,3}(:[a-z0-9][a-z0-9.]{0,3})?(@sha256:[0-9a-f]{64})?`).Draw(t, "rest")
		NewWithT(t).Expect(overridden(pod(fmt.Sprintf("{image: %q}", registry+rest)), "imageOverrider: [{component: Registry, operator: replace, value: m.example}]")).
			To(Equal(pod(fmt.Sprintf("{image: %q}", "m.example/"+rest))))
	})
})

var _ = DescribeTable("Containers are found",
	func(apiVersion, kind, shape string, found bool) {
		with := func(image string) *unstructured.Unstructured {
			return object(apiVersion, kind, fmt.Sprintf(shape, fmt.Sprintf("spec: {containers: [{image: %q}], initContainers: [{image: %[1]q}]}", image)))
		}
		Expect(overridden(with("app"), "imageOverrider: [{component: Tag, operator: replace, value: v2}]")).To(Equal(with(map[bool]string{true: "app:v2", false: "app"}[found])))
	},
	Entry("in a Pod", "v1", "Pod", "%s", true),
	Entry("in a Deployment", "apps/v1", "Deployment", "spec: {template: {%s}}", true),
	Entry("in a CronJob", "batch/v1", "CronJob", "spec: {jobTemplate: {spec: {template: {%s}}}}", true),
	Entry("in a custom kind's Pod templates", "example.com/v1", "Batch", "spec: {tasks: [{podTemplate: {%s}}]}", true),
	Entry("but not in a pattern for Pods", "example.com/v1", "Policy", "spec: {rules: [{pattern: {%s}}]}", false),
)

var _ = DescribeTable("A rule",
	func(before, overriders, after string) {
		Expect(overridden(pod(before), overriders)).To(Equal(pod(after)))
	},
	Entry("changes only the image that a predicate names", "{image: a}, {image: b}",
		"imageOverrider: [{predicate: {path: /spec/containers/1/image}, component: Tag, operator: add, value: v}]", `{image: a}, {image: "b:v"}`),
	Entry("appends to a command, making it if need be", "{name: a}, {name: b}", "commandOverrider: [{containerName: a, operator: add, value: [p, q]}]", "{name: a, command: [p, q]}, {name: b}"),
	Entry("removes every equal arg", "{name: a, args: [p, q, p]}", "argsOverrider: [{containerName: a, operator: remove, value: [p, r]}]", "{name: a, args: [q]}"),
	Entry("passes over an unknown container", "{name: a}", "argsOverrider: [{containerName: b, operator: add, value: [p]}]", "{name: a}"),
	Entry("patches in order, and keeps large integers", "{name: a, args: [p]}", `plaintext: [{operator: add, path: /spec/containers/0/args/-, value: q},
		{operator: remove, path: /spec/containers/0/args/0}, {operator: add, path: /spec/containers/0/big, value: 9007199254740993}]`, "{name: a, args: [q], big: 9007199254740993}"),
	Entry("runs image, args, field and plaintext in that order", `{name: a, image: app}`, `
		plaintext: [{operator: add, path: /spec/containers/0/args/0, value: first}, {operator: add, path: /spec/containers/0/image, value: last}],
		fieldOverrider: [{fieldPath: /spec/containers/0/args/0, json: [{operator: add, subPath: /k, value: 1}]}],
		argsOverrider: [{containerName: a, operator: add, value: ["{}"]}], imageOverrider: [{component: Tag, operator: add, value: v}]`, `{name: a, image: last, args: [first, '{"k":1}']}`),
)

var _ = DescribeTable("Labels and annotations",
	func(before map[string]string, overrider string, want map[string]string) {
		template := pod("")
		template.SetLabels(before)
		template.SetAnnotations(before)
		Expect(overridden(template, fmt.Sprintf("labelsOverrider: [{%s}], annotationsOverrider: [{%[1]s}]", overrider))).
			To(And(HaveField("GetLabels()", want), HaveField("GetAnnotations()", want)))
	},
	Entry("are added where there are none", nil, "operator: add, value: {example.com/owner: a}", map[string]string{"example.com/owner": "a"}),
	Entry("are replaced only if there", map[string]string{"a": "1"}, "operator: replace, value: {a: p, b: q}", map[string]string{"a": "p"}),
	Entry("are removed whatever their value", map[string]string{"a": "1", "c": "2"}, "operator: remove, value: {a: p, b: q}", map[string]string{"c": "2"}),
)

var _ = Describe("A path written for the object on the hub", func() {
	It("may add an annotation where delivery has left none", func() {
		Expect(overridden(pod(""), "plaintext: [{operator: add, path: /metadata/annotations/a~1b, value: c}]")).To(HaveField("GetAnnotations()", map[string]string{"a/b": "c"}))
	})

	It("may remove or replace what the hub allocated", func() {
		service := object("v1", "Service", "spec: {clusterIP: 10.0.0.1, ports: [{port: 80, protocol: TCP, nodePort: 31000}]}")
		Expect(unstructured.SetNestedSlice(service.Object, parse[[]any](`[{manager: kubectl, operation: Update, fieldsType: FieldsV1, fieldsV1: {"f:spec": {}}}]`), "metadata", "managedFields")).To(Succeed())
		Expect(overridden(service, "plaintext: [{operator: remove, path: /spec/clusterIP}, {operator: replace, path: /spec/ports/0/nodePort, value: 30080}]")).
			To(Equal(object("v1", "Service", "spec: {ports: [{port: 80, protocol: TCP, nodePort: 30080}]}")))
	})
})

var _ = DescribeTable("A document in a string",
	func(format, before, operations, want string) {
		holding := func(text string) *unstructured.Unstructured {
			return object("v1", "ConfigMap", fmt.Sprintf("data: {a: %q}", text))
		}
		Expect(overridden(holding(before), fmt.Sprintf("fieldOverrider: [{fieldPath: /data/a, %s: [%s]}]", format, operations))).To(Equal(holding(want)))
	},
	Entry("keeps JSON's order and numbers", "json", `{"z": 1.50, "a": "<&>"}`, `{operator: add, subPath: /m, value: [true]}`, `{"z":1.50,"a":"<&>","m":[true]}`),
	Entry("keeps YAML's comments, order and scalars", "yaml", "# top\nz: 0644\nhost: hub # where\nq: 'on'\n", "{operator: replace, subPath: /host, value: near}",
		"# top\nz: 0644\nhost: near # where\nq: 'on'\n"),
	Entry("quotes what a reader would take for another type", "yaml", "", `{operator: add, subPath: /a, value: "yes"}, {operator: add, subPath: /1, value: "2"}, {operator: add, subPath: /c, value: 3}`,
		"a: \"yes\"\n\"1\": \"2\"\nc: 3\n"),
	Entry("edits lists", "yaml", "l:\n- a\n- b\ngone: 1\n",
		"{operator: add, subPath: /l/-, value: c}, {operator: add, subPath: /l/0, value: {k: v}}, {operator: remove, subPath: /l/1}, {operator: remove, subPath: /gone}", "l:\n- k: v\n- b\n- c\n"),
	Entry("keeps anchors that the path does not meet", "yaml", "a: &x\n  k: 1\nb:\n  <<: *x\nc: 1\n", "{operator: replace, subPath: /c, value: 2}", "a: &x\n  k: 1\nb:\n  <<: *x\nc: 2\n"),
	Entry("changes an anchor and not its aliases", "yaml", "a: &x\n  k: 1\nb: *x\n", "{operator: replace, subPath: /a/k, value: 2}", "a:\n  k: 2\nb:\n  k: 1\n"),
	Entry("reaches through a merge", "yaml", "a: &x\n  k: 1\n  j: 1\nb:\n  <<: *x\n  j: 3\n", "{operator: replace, subPath: /b/k, value: 2}", "a:\n  k: 1\n  j: 1\nb:\n  j: 3\n  k: 2\n"),
)

var _ = It("A document is patched the same as JSON and as YAML", func() {
	rapid.Check(GinkgoT(), func(t *rapid.T) {
		g := NewWithT(t)
		operations := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
			return fmt.Sprintf("{operator: %s, subPath: %q, value: %s}", rapid.SampledFrom([]string{"add", "remove", "replace"}).Draw(t, "operator"),
				rapid.StringMatching(`/(a|l|n)(/(a|0|1|2|-|-1))?`).Draw(t, "path"), rapid.SampledFrom([]string{"1", `"1"`, "[]", "{a: b}"}).Draw(t, "value"))
		}), 1, 3).Draw(t, "operations")
		var results []any
		for _, format := range []string{"json", "yaml"} {
			manifest, err := overridden(object("v1", "ConfigMap", `data: {d: '{"a": {"a": 1}, "l": [1, 2]}'}`), fmt.Sprintf("fieldOverrider: [{fieldPath: /data/d, %s: [%s]}]", format, strings.Join(operations, ",")))
			text, _, _ := unstructured.NestedString(manifest.Object, "data", "d")
			results = append(results, []any{fmt.Sprint(err), parse[map[string]any]("%s", text)})
		}
		g.Expect(results[0]).To(Equal(results[1]))
	})
})

var _ = DescribeTable("A failure names the policy and the path, and quotes no value",
	func(content, overriders, want string) {
		encoded := base64.StdEncoding.EncodeToString([]byte(content))
		_, err := overridden(object("v1", "Secret", fmt.Sprintf("data: {a: %q}", encoded)), overriders)
		Expect(err).To(MatchError(And(HavePrefix("OverridePolicy shop/local, overrideRules[0] "), ContainSubstring(want))))
		Expect(err.Error()).NotTo(Or(ContainSubstring("hush"), ContainSubstring(encoded)))
	},
	Entry(nil, "hush", "plaintext: [{operator: replace, path: /data/b, value: hush}]", "plaintext[0] (replace /data/b): the path does not exist"),
	Entry(nil, "hush", "plaintext: [{operator: remove, path: /data/b}]", "the path does not exist"),
	Entry(nil, "hush", "plaintext: [{operator: add, path: /data/a/b, value: hush}]", "parent does not exist"),
	Entry(nil, "hush", `plaintext: [{operator: replace, path: "", value: hush}]`, "whole document"),
	Entry(nil, "hush", "plaintext: [{operator: replace, path: /metadata/name, value: hush}]", "object's name"),
	Entry(nil, "hush", "plaintext: [{operator: remove, path: /metadata/namespace}]", "object's namespace"),
	Entry(nil, "hush", "plaintext: [{operator: replace, path: /apiVersion, value: hush/v1}]", "object's kind"),
	Entry(nil, "hush", "imageOverrider: [{predicate: {path: /metadata/name}, component: Repository, operator: add, value: hush}]", "(/metadata/name): an override may not change"),
	Entry(nil, "hush", "plaintext: [{operator: add, path: /metadata/labels/hub, value: 1}]", "quote numbers"),
	Entry(nil, "hush", "plaintext: [{operator: add, path: /metadata/finalizers, value: [hush]}]", "never delivered"),
	Entry(nil, "hush", "imageOverrider: [{predicate: {path: /data/a}, component: Repository, operator: remove}]", "no repository"),
	Entry(nil, "hush", "fieldOverrider: [{fieldPath: /data, json: [{operator: remove, subPath: /a}]}]", "does not lead to a string"),
	Entry(nil, "hush", "fieldOverrider: [{fieldPath: /data/a, json: [{operator: remove, subPath: /a}]}]", "(/data/a): the string is not JSON"),
	Entry(nil, `"hush"`, "fieldOverrider: [{fieldPath: /data/a, json: [{operator: remove, subPath: /a}]}]", "not a JSON object"),
	Entry(nil, "a: *hush", "fieldOverrider: [{fieldPath: /data/a, yaml: [{operator: remove, subPath: /a}]}]", "not YAML"),
	Entry(nil, "a: 1\nb: hush: c", "fieldOverrider: [{fieldPath: /data/a, yaml: [{operator: remove, subPath: /a}]}]", "line 2"),
	Entry(nil, "a: hush\n---\nb: 1", "fieldOverrider: [{fieldPath: /data/a, yaml: [{operator: remove, subPath: /a}]}]", "several YAML documents"),
	Entry(nil, "a: hush", "fieldOverrider: [{fieldPath: /data/a, yaml: [{operator: replace, subPath: /b, value: hush}]}]", "replace /b: the path does not exist"),
	Entry(nil, "a: &hush [*hush]", "fieldOverrider: [{fieldPath: /data/a, yaml: [{operator: remove, subPath: /a/0}]}]", "aliases expand"),
)

var _ = It("A Secret's document is patched as the text that it encodes", func() {
	holding := func(text string) *unstructured.Unstructured {
		encoded, err := json.Marshal([]byte(text))
		Expect(err).NotTo(HaveOccurred())
		return object("v1", "Secret", fmt.Sprintf("data: {a: %s}", encoded))
	}
	Expect(overridden(holding(`{"k":1}`), "fieldOverrider: [{fieldPath: /data/a, json: [{operator: replace, subPath: /k, value: 2}]}]")).To(Equal(holding(`{"k":2}`)))
})
