package dynamiccache

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clocktesting "k8s.io/utils/clock/testing"
)

var _ = Describe("The cache of a kind", func() {
	var kind *Kind
	var watch *store
	var changes []Change
	var clock *clocktesting.FakeClock
	at := func(version string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": "a", "resourceVersion": version}}}
	}
	isInProgress := func(err error) bool { return errors.Is(err, ErrSyncInProgress) }
	BeforeEach(func() {
		changes, clock = nil, clocktesting.NewFakeClock(time.Now())
		kind = &Kind{cache: &Cache{clock: clock}, answered: make(chan struct{}), answer: func() {}, began: clock.Now(), objects: map[string]map[string]*Object{}}
		close(kind.answered)
		kind.cache.Listen(func(change Change) { changes = append(changes, change) })
		watch = (*store)(kind)
	})

	It("does not report objects as absent before it has synced", func(ctx SpecContext) {
		Expect(kind.Get(ctx, "", "a")).Error().To(MatchError(ErrNotSynced))
		Expect(watch.Replace(nil, "5")).To(Succeed())
		Expect(kind.Get(ctx, "", "a")).To(BeNil())
	})

	It("keeps our write while older events arrive", func(ctx SpecContext) {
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

	It("reports a sync in progress from the first object of its first list to the last", func(ctx SpecContext) {
		Expect(kind.Get(ctx, "", "a")).Error().NotTo(Satisfy(isInProgress))
		Expect(watch.Transformer()(at("5"))).NotTo(BeNil())
		Expect(kind.Get(ctx, "", "a")).Error().To(And(MatchError(ErrNotSynced), Satisfy(isInProgress)))
		Expect(watch.Replace(nil, "5")).To(Succeed())
		Expect(watch.Transformer()(at("6"))).NotTo(BeNil())
		Expect(kind.syncInProgress()).To(BeFalse())
	})

	It("reports no sync in progress if its list stalls, or never ends", func() {
		Expect(watch.Transformer()(at("5"))).NotTo(BeNil())
		clock.Step(syncWait)
		Expect(kind.syncInProgress()).To(BeFalse())

		clock.Step(maxSyncTime)
		Expect(watch.Transformer()(at("6"))).NotTo(BeNil())
		Expect(kind.syncInProgress()).To(BeFalse())
	})

	It("is trusted through a short failure of its kind, but after a long one only from the next list", func(ctx SpecContext) {
		Expect(watch.Replace([]any{at("5")}, "5")).To(Succeed())
		failure := apierrors.NewInternalError(errors.New("the conversion webhook is down"))
		kind.observeError(failure)
		clock.Step(staleAfter)
		kind.observeError(failure)
		Expect(kind.Get(ctx, "", "a")).NotTo(BeNil())

		clock.Step(time.Second)
		kind.observeError(failure)
		Expect(kind.Get(ctx, "", "a")).Error().To(MatchError(failure))

		Expect(watch.Replace([]any{at("6")}, "6")).To(Succeed())
		kind.observeError(failure)
		Expect(kind.Get(ctx, "", "a")).NotTo(BeNil())
	})

	It("tells a listener of changes in order, although our writes race with the watch", func() {
		Expect(watch.Replace([]any{at("1")}, "1")).To(Succeed())
		var last atomic.Pointer[Object]
		var disordered atomic.Int32
		last.Store(changes[0].New)
		kind.cache = &Cache{}
		kind.cache.Listen(func(change Change) {
			runtime.Gosched()
			if last.Swap(change.New) != change.Old {
				disordered.Add(1)
			}
		})
		var version atomic.Int64
		var writers sync.WaitGroup
		for i := range 8 {
			writers.Go(func() {
				for range 200 {
					if object := at(fmt.Sprint(version.Add(1) + 1)); i == 0 {
						_ = watch.Update(object)
					} else {
						_, _ = kind.Wrote(object)
					}
				}
			})
		}
		writers.Wait()
		Expect(disordered.Load()).To(BeZero())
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
