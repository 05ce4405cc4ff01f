package mirror

import (
	"fmt"
	"math"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

type plain bool

func (p plain) Plain() bool { return bool(p) }

var _ = Describe("A packed object", func() {
	written := func(manager, operation, text string) *unstructured.Unstructured {
		entry := map[string]any{"manager": manager, "operation": operation, "fieldsV1": map[string]any{"f:data": map[string]any{}}}
		return &unstructured.Unstructured{Object: map[string]any{
			"metadata": map[string]any{"name": "a", "managedFields": []any{entry}},
			"data":     map[string]any{"text": text, "count": int64(3)},
		}}
	}

	DescribeTable("comes back whole, whatever is packed or unpacked after it", func(size int) {
		original := written("kubectl", "Update", strings.Repeat("é", size))
		first, err := Pack(original)
		Expect(err).NotTo(HaveOccurred())
		early := first.Unpack()
		second, err := Pack(written("helm", "Update", strings.Repeat("z", size+1)))
		Expect(err).NotTo(HaveOccurred())
		Expect(second.Unpack()).NotTo(Equal(original))
		Expect([]*unstructured.Unstructured{early, first.Unpack()}).To(HaveEach(original))
	},
		Entry("within a page", 100),
		Entry("beyond one", len(page{})),
	)

	It("is patched key by key, so that annotations which it leaves out are kept", func() {
		original := written("kubectl", "Update", "")
		original.SetResourceVersion("7")
		original.SetLabels(map[string]string{"same": "1", "changed": "1"})
		original.SetAnnotations(map[string]string{"gone": "1", "resourcetemplate.karmada.io/uid": "theirs"})
		packed, err := Pack(original)
		Expect(err).NotTo(HaveOccurred())
		Expect(packed.PatchTo(&metav1.ObjectMeta{Labels: map[string]string{"same": "1", "changed": "2", "new": ""}})).
			To(MatchJSON(`{"metadata": {"resourceVersion": "7", "labels": {"changed": "2", "new": ""}, "annotations": {"gone": null}}}`))
	})

	It("comes back whole, and smaller, once its kind has a sample", func() {
		const common = "what every object of a kind says alike, at some length and with little repetition"
		var sizes []int
		for i := range 3 * sampleAfter {
			original := written("kubectl", "Update", fmt.Sprint(common, strings.Repeat("é", i/(2*sampleAfter)*i*i)))
			original.SetKind("Sampled")
			object, err := Pack(original)
			Expect(err).NotTo(HaveOccurred())
			Expect(object.Unpack()).To(Equal(original))
			sizes = append(sizes, len(object.packed))
		}
		Expect(sizes[sampleAfter+1]).To(BeNumerically("<", sizes[0]/2))
	})

	It("is packed once if it comes twice, and never taken for another", func() {
		const answer = `{"kind":"A","metadata":{"name":"a","resourceVersion":"%d"}}`
		for version := range 2 * len(twins) {
			first, err := packAnswer(fmt.Appendf(nil, answer+"\n", version))
			Expect(err).NotTo(HaveOccurred())
			Expect(first.ResourceVersion).To(Equal(fmt.Sprint(version)))
			if version%2 == 0 {
				Expect(packAnswer(fmt.Appendf(nil, answer, version))).To(BeIdenticalTo(first))
			}
		}
	})

	It("never keeps a Secret as a sample", func() {
		secret := written("kubectl", "Update", "hunter2")
		secret.SetKind("Secret")
		for range 2 * sampleAfter {
			object, err := Pack(secret)
			Expect(err).NotTo(HaveOccurred())
			Expect(object.sample).To(BeNil())
		}
	})

	DescribeTable("leaves out for a plain reader only what it has no use for", func(sent, forReading, forJudging string) {
		object, err := packAnswer([]byte(sent))
		Expect(err).NotTo(HaveOccurred())
		Expect(object.UnpackFor(plain(true)).MarshalJSON()).To(MatchJSON(forReading))
		Expect(object.UnpackToJudge(plain(true)).MarshalJSON()).To(MatchJSON(forJudging))
		for _, whole := range []*unstructured.Unstructured{object.Unpack(), object.UnpackFor(plain(false)), object.UnpackToJudge(plain(false))} {
			Expect(whole.MarshalJSON()).To(MatchJSON(sent))
		}
	},
		Entry("as a server lays it out", `{"kind":"A","metadata":{"managedFields":[{"manager":"m"}],"name":"a"},"spec":{"replicas":1,"template":{"a":1}},"status":{"template":2}}`,
			`{"kind":"A","metadata":{"name":"a"},"spec":{"replicas":1,"template":{"a":1}},"status":{"template":2}}`,
			`{"kind":"A","metadata":{"name":"a"},"spec":{"replicas":1},"status":{"template":2}}`),
		Entry("in another order, with spaces", `{ "spec" : { "template" : [ ] , "b" : 1 } , "kind" : "A", "metadata" : { "managedFields" : [ ] } }`,
			`{"kind":"A","metadata":{},"spec":{"template":[],"b":1}}`, `{"kind":"A","metadata":{},"spec":{"b":1}}`),
		Entry("with those names elsewhere", `{"kind":"A","metadata":{"labels":{"managedFields":"x"}},"spec":{"a":{"template":1},"managedFields":1}}`,
			`{"kind":"A","metadata":{"labels":{"managedFields":"x"}},"spec":{"a":{"template":1},"managedFields":1}}`,
			`{"kind":"A","metadata":{"labels":{"managedFields":"x"}},"spec":{"a":{"template":1},"managedFields":1}}`),
		Entry("with the shortest values", `{"kind":"A","spec":{"template":1}}`, `{"kind":"A","spec":{"template":1}}`, `{"kind":"A","spec":{}}`),
		Entry("with a spec that is no object", `{"kind":"A","spec":"template"}`, `{"kind":"A","spec":"template"}`, `{"kind":"A","spec":"template"}`),
	)

	It("tells a change of the fields that Navarch owns from one of another's", func() {
		owned := func(theirs, ours string) uint64 {
			object, err := packAnswer(fmt.Appendf(nil, `{"kind":"A","metadata":{"managedFields":[{"manager":"kubectl","operation":"Apply","fieldsV1":{%q:{}}},
				{"fieldsV1":{%q:{}},"manager":"navarch","operation":"Apply"}]}}`, theirs, ours))
			Expect(err).NotTo(HaveOccurred())
			return object.Owned
		}
		Expect(owned("f:a", "f:b")).To(And(Equal(owned("f:longer", "f:b")), Not(Equal(owned("f:a", "f:c")))))
	})

	It("has at hand every annotation but the bulky marks, which it still holds", func() {
		object, err := packAnswer([]byte(`{"kind":"A","metadata":{"annotations":{"a":"1","resourcetemplate.karmada.io/managed-labels":"x","b":null,"work.karmada.io/name":"w"}}}`))
		Expect(err).NotTo(HaveOccurred())
		Expect(object.Annotations).To(Equal(map[string]string{"a": "1", "b": "", "work.karmada.io/name": "w"}))
		Expect(object.Unpack().GetAnnotations()).To(HaveLen(4))
		Expect(packAnswer([]byte(`{"kind":"A","metadata":{"annotations":null}}`))).To(HaveField("Annotations", BeNil()))
	})

	It("opens whatever number the server sent", func() {
		object, err := packAnswer([]byte(`{"apiVersion":"v1","kind":"A","size":-1e999}`))
		Expect(err).NotTo(HaveOccurred())
		Expect(object.Unpack().Object).To(HaveKeyWithValue("size", -math.MaxFloat64))
	})

	DescribeTable("is not made of an answer that is no object", func(answer string) {
		Expect(packAnswer([]byte(answer))).Error().To(HaveOccurred())
	},
		Entry(nil, `null`), Entry(nil, `[]`), Entry(nil, `<html>`), Entry(nil, `{"a":1}`), Entry(nil, `{"kind":"A"} {}`), Entry(nil, `{"kind":"A","a":[}`),
		Entry(nil, `{"apiVersion":"v1","kind":"Status"}`), Entry(nil, `{"kind":"A","metadata":{"annotations":{"a":1}}}`), Entry(nil, `{"kind":"A","metadata":{"annotations":{"a"`),
	)

	DescribeTable("knows whether Navarch applied it", func(manager, operation string, applied bool) {
		Expect(Pack(written(manager, operation, ""))).To(HaveField("Applied", applied))
	},
		Entry("by our apply", "navarch", "Apply", true),
		Entry("not by our update", "navarch", "Update", false),
		Entry("nor by another's apply", "kubectl", "Apply", false),
	)
})
