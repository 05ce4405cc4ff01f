package syncmap_test

import (
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
)

var _ = Describe("A map", func() {
	It("tells listeners of news only, and lets them read it", func() {
		var book syncmap.Map[string, []int]
		var heard [][]int
		book.Listen(func(key string) {
			outcome, _ := book.Get(key)
			heard = append(heard, outcome)
		})
		book.Set("a", nil)
		book.Set("a", []int{1})
		book.Set("a", []int{1})
		book.Delete("a")
		book.Set("a", []int{1})
		Expect(heard).To(Equal([][]int{nil, {1}, {1}}))
	})

	It("tells a zero outcome from none", func() {
		var book syncmap.Map[string, int]
		book.Delete("a")
		_, ok := book.Get("a")
		Expect(ok).To(BeFalse())
		book.Set("a", 0)
		_, ok = book.Get("a")
		Expect(ok).To(BeTrue())
	})

	It("lists the keys that many writers posted, by outcome", func() {
		var book syncmap.Map[int, bool]
		var writers sync.WaitGroup
		for i := range 100 {
			writers.Go(func() { book.Set(i, i%40 == 0) })
		}
		writers.Wait()
		Expect(book.Keys(func(failed bool) bool { return failed })).To(ConsistOf(0, 40, 80))
	})
})
