package mirror

import (
	"errors"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var _ = Describe("A kind's copy", func() {
	var kind *Kind
	var watch *store
	var changes []Change
	at := func(version string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": "a", "resourceVersion": version}}}
	}
	isArriving := func(err error) bool { return errors.Is(err, ErrSyncInProgress) }
	BeforeEach(func() {
		changes = nil
		kind = &Kind{mirror: &Mirror{}, answered: make(chan struct{}), answer: func() {}, began: time.Now(), objects: map[string]map[string]*Object{}}
		close(kind.answered)
		kind.mirror.Listen(func(change Change) { changes = append(changes, change) })
		watch = (*store)(kind)
	})

	It("does not pass off an unfilled copy as empty", func(ctx SpecContext) {
		Expect(kind.Get(ctx, "", "a")).Error().To(MatchError(ErrNotSynced))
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

	It("keeps a write that was made while the first list was arriving", func(ctx SpecContext) {
		Expect(kind.Wrote(at("9"))).NotTo(BeNil())
		Expect(kind.Get(ctx, "", "a")).Error().To(MatchError(ErrNotSynced))
		Expect(watch.Replace(nil, "8")).To(Succeed())
		Expect(kind.Get(ctx, "", "a")).To(HaveField("ResourceVersion", "9"))
	})

	It("is arriving from the first object of its first list to the last", func(ctx SpecContext) {
		Expect(kind.Get(ctx, "", "a")).Error().NotTo(Satisfy(isArriving))
		Expect(watch.Transformer()(at("5"))).NotTo(BeNil())
		Expect(kind.Get(ctx, "", "a")).Error().To(And(MatchError(ErrNotSynced), Satisfy(isArriving)))
		Expect(watch.Replace(nil, "5")).To(Succeed())
		Expect(watch.Transformer()(at("6"))).NotTo(BeNil())
		Expect(kind.arriving()).To(BeFalse())
	})

	It("is not arriving if its list stalls, or never ends", func() {
		kind.lastListed.Store(new(time.Now().Add(-fillWait)))
		kind.began = time.Now().Add(-longestFill)
		Expect(watch.Transformer()(at("5"))).NotTo(BeNil())
		Expect(kind.arriving()).To(BeFalse())
	})

	It("keeps its mirror starting only while that is new", func() {
		kind.mirror.kinds = map[schema.GroupVersionResource]*Kind{{}: kind}
		kind.mirror.began.Store(new(time.Now()))
		Expect(kind.mirror.Starting()).To(BeFalse())
		Expect(watch.Transformer()(at("5"))).NotTo(BeNil())
		Expect(kind.mirror.Starting()).To(BeTrue())
		kind.mirror.began.Store(new(time.Now().Add(-startLasts)))
		Expect(kind.mirror.Starting()).To(BeFalse())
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
