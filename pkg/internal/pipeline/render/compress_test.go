package render_test

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"strings"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

var _ = Describe("A large object", func() {
	fill := func(work *workv1alpha1.Work, text string) error {
		template := &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"namespace": "shop", "name": "large"}, "data": map[string]any{"key": text},
		}}
		revision, err := render.NewRevision(template)
		Expect(err).NotTo(HaveOccurred())
		_, err = render.Work(work, render.Source{Template: template, Revision: revision}, scheduler.Share{})
		return err
	}

	DescribeTable("fits in a Work, and is compressed only if it has to be", func(unit string, size int, compressed bool) {
		text := strings.Repeat(unit, size/len(unit))
		var work workv1alpha1.Work
		Expect(fill(&work, text)).To(Succeed())
		stored := work.Spec.Workload.Manifests[0]
		Expect(len(stored.Raw)).To(BeNumerically("<=", render.MaxManifestBytes))
		Expect(len(stored.Raw) < size/2).To(Equal(compressed))

		manifest, err := render.Parse(stored)
		Expect(err).NotTo(HaveOccurred())
		Expect(manifest.Object).To(HaveLen(4))
		got, _, _ := unstructured.NestedString(manifest.Object, "data", "key")
		Expect(sha256.Sum256([]byte(got))).To(Equal(sha256.Sum256([]byte(text))), "the text has changed")
		head, err := render.ParseHead(stored)
		Expect(err).NotTo(HaveOccurred())
		Expect(head.GetAnnotations()).To(Equal(manifest.GetAnnotations()))

		Expect(fill(&work, text)).To(Succeed())
		Expect(&work.Spec.Workload.Manifests[0].Raw[0]).To(BeIdenticalTo(&stored.Raw[0]), "the same content must not be written again")
	},
		Entry("XML", "<a>b</a>", 720<<10, true),
		Entry("the most that JSON can make of a ConfigMap", "\x01", 1<<20, true),
		Entry("plain text", "plain ", 1<<20, false),
	)

	It("is refused with its size if compression does not help", func() {
		noise := make([]byte, 1500<<10)
		_, _ = rand.Read(noise)
		Expect(fill(&workv1alpha1.Work{}, base64.StdEncoding.EncodeToString(noise))).To(MatchError(MatchRegexp(`is 2\d{3} KiB.*at most 1400 KiB`)))
	})
})
