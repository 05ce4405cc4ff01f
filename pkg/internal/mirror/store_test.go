package mirror

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var _ = Describe("A kind's copy", func() {
	var kind *Kind
	var watch *store
	var changes []Change
	at := func(version string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": "a", "resourceVersion": version}}}
	}
	BeforeEach(func() {
		changes = nil
		kind = &Kind{mirror: &Mirror{}, answered: make(chan struct{}), answer: func() {}}
		close(kind.answered)
		kind.mirror.Listen(func(change Change) { changes = append(changes, change) })
		watch = (*store)(kind)
	})

	It("does not pass off an unfilled copy as empty", func(ctx SpecContext) {
		Expect(kind.Get(ctx, "", "a")).Error().To(MatchError(ErrNotFilled))
		Expect(watch.Replace(nil, "5")).To(Succeed())
		Expect(kind.Get(ctx, "", "a")).To(BeNil())
	})

	It("keeps our write while older news arrives", func(ctx SpecContext) {
		Expect(watch.Replace([]any{at("5")}, "5")).To(Succeed())
		Expect(kind.Wrote(at("9"))).NotTo(BeNil())
		Expect(watch.Update(at("6"))).To(Succeed())
		Expect(watch.Delete(at("7"))).To(Succeed())
		Expect(watch.Replace(nil, "8")).To(Succeed())
		Expect(watch.Add(at("9"))).To(Succeed())
		Expect(kind.Get(ctx, "", "a")).To(HaveField("ResourceVersion", "9"))
		Expect(changes).To(HaveExactElements(HaveField("Initial", true), HaveField("Initial", false)))
	})

	It("does not bring back an object whose deletion overtook our write's answer", func(ctx SpecContext) {
		Expect(watch.Replace([]any{at("5")}, "5")).To(Succeed())
		Expect(watch.Delete(at("7"))).To(Succeed())
		Expect(kind.Wrote(at("6"))).NotTo(BeNil())
		Expect(kind.Get(ctx, "", "a")).To(BeNil())
	})

	It("believes a server that was restored to an earlier state", func(ctx SpecContext) {
		Expect(watch.Replace([]any{at("9")}, "9")).To(Succeed())
		Expect(watch.Replace(nil, "5")).To(Succeed())
		Expect(kind.Get(ctx, "", "a")).To(BeNil())
		Expect(changes[1].New).To(BeNil())
	})
})
