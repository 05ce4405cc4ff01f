package render_test

import (
	"crypto/rand"
	"encoding/base64"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

var _ = Describe("A stored revision", func() {
	builtIn := interpreter.BuiltIn(interpreter.Deployment)
	pack := func(template *unstructured.Unstructured) []byte {
		data, err := revision(template).Pack()
		Expect(err).NotTo(HaveOccurred())
		return data
	}

	It("leaves a Work's manifest as it is, whether it was packed or found there", func() {
		work, share := newWork(), scheduler.Share{Name: "m1", Replicas: 3}
		spec := workv1alpha2.ResourceBindingSpec{Replicas: 3}
		before := rendered(work, deployment("generation: 2", "replicas: 3, minReadySeconds: 9007199254740993"), spec, share)
		template := deployment("generation: 3", "replicas: 3, paused: true")
		unpacked, err := revision(template).Unpack(pack(deployment("generation: 1", "replicas: 1, minReadySeconds: 9007199254740993")), builtIn)
		Expect(err).NotTo(HaveOccurred())
		found, err := revision(template).FromWork(work, builtIn)
		Expect(err).NotTo(HaveOccurred())
		for _, earlier := range []render.Revision{unpacked, found} {
			binding := &workv1alpha2.ResourceBinding{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web-deployment"}, Spec: spec}
			Expect(render.Work(work, render.Source{Template: template, Revision: earlier, Rule: builtIn, Binding: binding}, share)).Error().NotTo(HaveOccurred())
			Expect(render.Parse(work.Spec.Workload.Manifests[0])).To(Equal(before))
		}
	})

	It("is not read if it is damaged, or another object's", func() {
		for _, data := range [][]byte{nil, pack(deployment("", ""))[:20], pack(deployment("namespace: other", ""))} {
			Expect(revision(deployment("", "")).Unpack(data, builtIn)).Error().To(MatchError(render.ErrDamaged))
		}
	})

	It("has room for the largest Secret, and refuses what etcd would", func() {
		secret := func(size int) render.Revision {
			data := make([]byte, size)
			_, _ = rand.Read(data)
			return revision(&unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Secret", "data": map[string]any{"key": base64.StdEncoding.EncodeToString(data)}}})
		}
		Expect(secret(1 << 20).Pack()).NotTo(BeEmpty())
		Expect(secret(1200 << 10).Pack()).Error().To(MatchError(ContainSubstring("split it")))
	})
})

var _ = DescribeTable("Two versions of a custom kind are alike", func(metadata, spec string, want bool) {
	pool := func(metadata, spec string) *unstructured.Unstructured {
		return object("{apiVersion: example.com/v1, kind: Pool, metadata: {name: a, %s}, spec: {%s}}", metadata, spec)
	}
	rule := interpreter.NewRule(schema.GroupKind{Group: "example.com", Kind: "Pool"}, interpreter.Definition{CRD: true, SpecReplicasPath: ".spec.size"}, nil)
	Expect(render.Alike(pool("", "size: 2"), pool(metadata, spec), rule)).To(Equal(want))
},
	Entry("when scaled", "", "size: 5", true),
	Entry("when the count is left out", "", "", true),
	Entry("when an autoscaler takes over", "labels: {resourcetemplate.karmada.io/retain-replicas: 'true'}", "size: 2", true),
	Entry("but not with another spec", "", "size: 2, version: b", false),
)
