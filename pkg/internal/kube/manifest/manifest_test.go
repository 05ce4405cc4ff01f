package manifest_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"github.com/navarch-io/navarch/pkg/internal/kube/manifest"
)

const (
	yamlA = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  text: |\n    grüß\n    dich\n"
	yamlB = "apiVersion: v1\nkind: Secret\nmetadata: {name: b}\n"
	jsonA = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"text": "grüß\ndich\n"}}`
	jsonB = `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "b"}}`
	both  = yamlA + "---\n" + yamlB
)

func utf16(order unicode.Endianness, text string) string {
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		panic(err)
	}
	return encoded
}

func list(items ...string) string {
	return `{"apiVersion": "v1", "kind": "List", "items": [` + strings.Join(items, ",") + `]}`
}

var _ = Describe("Read", func() {
	DescribeTable("finds the same two objects in", func(text string) {
		objects, err := manifest.Read(strings.NewReader(text))
		Expect(objects, err).To(HaveLen(2))
		Expect(objects[0].Object).To(Equal(map[string]any{
			"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "a"}, "data": map[string]any{"text": "grüß\ndich\n"},
		}))
		Expect(objects[1].Object).To(Equal(map[string]any{"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"name": "b"}}))
	},
		Entry("YAML", both),
		Entry("YAML with no last newline", strings.TrimSpace(both)),
		Entry("CRLF", strings.ReplaceAll(both, "\n", "\r\n")),
		Entry("CR", strings.ReplaceAll(both, "\n", "\r")),
		Entry("a byte-order mark", "\ufeff"+both),
		Entry("UTF-16, as PowerShell writes it", utf16(unicode.LittleEndian, strings.ReplaceAll(both, "\n", "\r\n"))),
		Entry("big-endian UTF-16", utf16(unicode.BigEndian, both)),
		Entry("empty documents and comments", "---\n# none\n---\n"+yamlA+"--- # next\n\n---\nnull\n---\n"+yamlB+"---\n"),
		Entry("a stream of JSON", jsonA+"\n"+jsonB),
		Entry("JSON with a byte-order mark", "\ufeff"+jsonA+jsonB),
		Entry("JSON as YAML documents", jsonA+"\n---\n"+jsonB),
		Entry("a List", list(jsonA, jsonB)),
		Entry("Lists in a List", list(list(jsonA), list(), jsonB)),
		Entry("an empty List, as Go prints one", both+"---\napiVersion: v1\nkind: List\nitems: null\n"),
	)

	It("finds nothing in an empty file", func() {
		Expect(manifest.Read(strings.NewReader(""))).To(BeEmpty())
	})

	It("gives the items of a typed list their kind", func() {
		objects, err := manifest.Read(strings.NewReader("{apiVersion: v1, kind: SecretList, items: [{metadata: {name: b}}]}"))
		Expect(objects, err).To(HaveLen(1))
		Expect(objects[0].GetAPIVersion() + " " + objects[0].GetKind()).To(Equal("v1 Secret"))
	})

	It("keeps whole an object that has a field named items, and its integers exact", func() {
		objects, err := manifest.Read(strings.NewReader("apiVersion: shop/v1\nkind: Basket\nitems: [{count: 9007199254740993}]"))
		Expect(objects, err).To(HaveLen(1))
		Expect(objects[0].Object).To(HaveKeyWithValue("items", ConsistOf(HaveKeyWithValue("count", int64(9007199254740993)))))
	})

	It("takes a file of the largest size, and none larger", func() {
		full := jsonB + strings.Repeat(" ", manifest.MaxBytes-len(jsonB))
		Expect(manifest.Read(strings.NewReader(full))).To(HaveLen(1))
		Expect(manifest.Read(strings.NewReader(full + " "))).Error().To(MatchError("it is over 16 MiB: split it"))
	})

	DescribeTable("refuses, and does not quote,", func(text, message string) {
		Expect(manifest.Read(strings.NewReader(text))).Error().To(MatchError(And(ContainSubstring(message), Not(ContainSubstring("hunter2")))))
	},
		Entry("broken YAML", yamlA+"---\ndata:\n\tkey: hunter2", "document 2 is not YAML or JSON"),
		Entry("JSON that is cut short", `{"kind": "Secret", "data": "hunter2`, "document 1 is not YAML or JSON"),
		Entry("two objects with no --- between them", yamlA+yamlB, `key "kind" already set`),
		Entry("an object with no kind", "apiVersion: v1\ndata: hunter2", "document 1 is not a Kubernetes object: it needs apiVersion and kind"),
		Entry("an object with no apiVersion", "kind: Secret\ndata: hunter2", "it needs apiVersion and kind"),
		Entry("an item with no kind", list(`{"data": "hunter2"}`), "it needs apiVersion and kind"),
		Entry("plain text", "hunter2", "is not a Kubernetes object"),
	)
})
