package binding

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

var _ = Describe("Evictions", func() {
	var l *evictionLimiter
	var now time.Time
	BeforeEach(func() { l, now = newEvictionLimiter(0.5, func() {}), time.Now() })
	of := func(namespace, name string) eviction {
		return eviction{types.NamespacedName{Namespace: namespace, Name: name}, names.Ref{Name: name}}
	}
	next := func() string {
		GinkgoHelper()
		granted, wait := l.grant(now)
		Expect(granted).To(BeEmpty())
		Expect(wait).To(BeNumerically("~", 2*time.Second, 10*time.Millisecond))
		now = now.Add(wait)
		granted, _ = l.grant(now)
		Expect(granted).To(HaveLen(1))
		return granted[0].Name
	}

	It("come at the rate, the most urgent first, and are not spent on those that have left", func() {
		ask := func(name string, priority int64) bool {
			return l.allow(of("shop", name), priority, name == "failback", now)
		}
		Expect(ask("first", 0)).To(BeTrue())
		Expect(ask("first", 0)).To(BeTrue(), "again, after a write that failed")
		Expect([]bool{ask("failback", 9), ask("config", 0), ask("early", 1), ask("gone", 9), ask("late", 1), ask("vital", 5), ask("early", 1)}).To(HaveEach(BeFalse()))
		l.forget(of("shop", "gone"))

		for _, name := range []string{"vital", "early", "late", "config", "failback"} {
			Expect(next()).To(Equal(name))
			Expect(ask(name, 0)).To(BeTrue())
		}
	})

	It("go to each namespace in turn, whatever the priorities", func() {
		for i := range 20 {
			l.allow(of("many", fmt.Sprint("many-", i)), 1000, false, now)
		}
		l.allow(of("few", "few-0"), 0, false, now)
		l.allow(of("few", "few-1"), 0, false, now)
		Expect([]string{next(), next(), next(), next()}).To(HaveExactElements("few-0", "many-1", "few-1", "many-2"))
	})

	It("reach a failback while failovers keep coming", func() {
		for i := range 100 {
			l.allow(of("many", fmt.Sprint("many-", i)), 0, false, now)
		}
		l.allow(of("few", "failback"), 0, true, now)
		var given []string
		for range 35 {
			given = append(given, next())
		}
		Expect(given[:29]).NotTo(ContainElement("failback"))
		Expect(given).To(ContainElement("failback"))
	})
})
