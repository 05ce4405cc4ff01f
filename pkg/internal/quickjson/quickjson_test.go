package quickjson_test

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"
	kjson "sigs.k8s.io/json"

	"github.com/navarch-io/navarch/pkg/internal/quickjson"
)

func TestQuickJSON(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Quick JSON")
}

func agrees(g Gomega, data []byte) {
	var want map[string]any
	if err := kjson.UnmarshalCaseSensitivePreserveInts(data, &want); err != nil || want == nil {
		g.Expect(quickjson.Object(data)).Error().To(HaveOccurred())
		return
	}
	g.Expect(quickjson.Object(data)).To(Equal(want))
}

func values(depth int) *rapid.Generator[any] {
	leaves := []*rapid.Generator[any]{rapid.String().AsAny(), rapid.Int64().AsAny(), rapid.Float64().AsAny(), rapid.Bool().AsAny()}
	if depth > 0 {
		leaves = append(leaves, rapid.SliceOfN(values(depth-1), 0, 3).AsAny(), rapid.MapOfN(rapid.String(), values(depth-1), 0, 3).AsAny())
	}
	return rapid.OneOf(leaves...)
}

var _ = DescribeTable("An object is read as Kubernetes reads it", func(text string) { agrees(Default, []byte(text)) },
	Entry("numbers", `{"a":1,"b":1.0,"c":1e3,"d":-0,"e":9223372036854775807,"f":9223372036854775808}`),
	Entry("a number too large", `{"a":1e999}`),
	Entry("empty things", ` {"a":[],"b":{},"c":null,"":""} `),
	Entry("escapes and broken text", "{\"\\u0061\\n\":\"\\ud800\xff\\\"é\"}"),
	Entry("a key twice", `{"a":1,"a":true}`),
	Entry("a list", `[]`),
	Entry("nothing", ``),
	Entry("a cut", `{"a":[1,`),
	Entry("more after it", `{}{}`),
	Entry("nesting past the limit", strings.Repeat(`{"a":`, 10001)+"1"+strings.Repeat("}", 10001)),
)

var _ = It("writes and reads any object as Kubernetes does", func() {
	rapid.Check(GinkgoT(), func(t *rapid.T) {
		g, object := NewWithT(t), rapid.MapOfN(rapid.String(), values(3), 0, 4).Draw(t, "object")
		standard, err := json.Marshal(object)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(quickjson.Marshal(object)).To(Equal(standard))
		agrees(g, standard)
	})
})

func fillsAlike[T any](text string) {
	var got, want T
	Expect(kjson.UnmarshalCaseSensitivePreserveInts([]byte(text), &want)).To(Succeed())
	Expect(quickjson.Unmarshal([]byte(text), &got)).To(Succeed())
	Expect(got).To(Equal(want))
}

var _ = It("writes keys in order, so that equal objects have equal hashes", func() {
	Expect(quickjson.Marshal(map[string]any{"d": 1, "c": 2, "b": 3, "a": map[string]any{"z": nil, "y": []any(nil)}})).
		To(BeEquivalentTo(`{"a":{"y":null,"z":null},"b":3,"c":2,"d":1}`))
})

var _ = It("writes every byte as encoding/json does, and refuses what that refuses", func() {
	for b := range 256 {
		object := map[string]any{string([]byte{'k', byte(b)}): string([]byte{byte(b)})}
		standard, err := json.Marshal(object)
		Expect(err).NotTo(HaveOccurred())
		Expect(quickjson.Marshal(object)).To(Equal(standard))
	}
	Expect(quickjson.Marshal(map[string]any{"a": math.NaN()})).Error().To(HaveOccurred())
	Expect(quickjson.Marshal(map[string]any{"a": map[string]any(nil)})).To(BeEquivalentTo(`{"a":null}`))
})

var _ = It("reads as an object's head all its metadata, and nothing of its spec", func() {
	head, err := quickjson.Head([]byte(`{"kind":"A","metadata":{"managedFields":[{}],"labels":{"spec":"x"}},"spec":{"metadata":{"a":2}}}`))
	Expect(err).NotTo(HaveOccurred())
	Expect(json.Marshal(head)).To(MatchJSON(`{"kind":"A","metadata":{"managedFields":[{}],"labels":{"spec":"x"}}}`))
})

var _ = It("fills the hub's objects as Kubernetes does", func() {
	fillsAlike[workv1alpha1.Work](`{"kind":"Work","Kind":"x","metadata":{"name":"a","creationTimestamp":null,"deletionTimestamp":"2030-01-01T00:00:00Z","labels":{}},
		"spec":{"workload":{"manifests":[{"kind":"A"}]},"suspendDispatching":false},"status":{"manifestStatuses":[{"status":{"a":1}},{"status":null}]},"unknown":1}`)
	fillsAlike[workv1alpha2.ResourceBinding](`{"spec":{"replicaRequirements":{"resourceRequest":{"cpu":"1m","memory":5}},"clusters":[],
		"placement":{"clusterAffinities":[{"affinityName":"a","clusterNames":["b"]}]},"gracefulEvictionTasks":[{"creationTimestamp":"2030-01-01T00:00:00Z"}]}}`)
})

func FuzzObject(f *testing.F) {
	f.Add([]byte(`{"a":[1,2.5,"b\n",null,{"c":true}]}`))
	f.Fuzz(func(t *testing.T, data []byte) { agrees(NewWithT(t), data) })
}
