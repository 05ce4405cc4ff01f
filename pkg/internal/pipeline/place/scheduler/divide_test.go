package scheduler_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

func divide(count int32, uid types.UID, weights ...int64) []int32 {
	return scheduler.Divide(count, weights, uid)
}

var _ = Describe("Divide", func() {
	DescribeTable("gives Webster's results, and over many templates each way of breaking a tie", func(count int, weights []int64, want ...string) {
		seen := map[string]bool{}
		for i := range 30 {
			seen[fmt.Sprint(divide(int32(count), types.UID(fmt.Sprint("uid", i)), weights...))] = true
		}
		Expect(slices.Collect(maps.Keys(seen))).To(ConsistOf(want))
	},
		Entry(nil, 9, []int64{1, 2}, "[3 6]"),
		Entry(nil, 9, []int64{1, 3}, "[2 7]"),
		Entry(nil, 2, []int64{1, 3}, "[1 1]"),
		Entry(nil, 3, []int64{1, 1}, "[2 1]", "[1 2]"),
		Entry(nil, 6, []int64{2, 1, 1}, "[3 2 1]", "[3 1 2]"),
		Entry(nil, 7, []int64{2, 1, 1}, "[3 2 2]"),
	)

	It("spreads single replicas evenly over all members", func() {
		got := make([]int, 3)
		for i := range 900 {
			got[slices.Index(divide(1, types.UID(fmt.Sprint("uid", i)), 1, 1, 1), 1)]++
		}
		Expect(got).To(HaveEach(BeNumerically("~", 300, 50)))
	})

	It("agrees with handing replicas out one at a time", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			weights, uid := rapid.SliceOfN(rapid.Int64Range(1, 20), 1, 8).Draw(t, "weights"), types.UID(rapid.String().Draw(t, "uid"))
			// Among equals, a lone replica shows whose turn is first.
			first := slices.Index(divide(1, uid, slices.Repeat([]int64{1}, len(weights))...), 1)
			want := make([]int32, len(weights))
			for count := range int32(120) {
				NewWithT(t).Expect(divide(count, uid, weights...)).To(Equal(want))
				best := first
				for turn := range weights {
					i := (first + turn) % len(weights)
					lead := weights[i]*int64(2*want[best]+1) - weights[best]*int64(2*want[i]+1)
					if lead > 0 || lead == 0 && want[i] < want[best] {
						best = i
					}
				}
				want[best]++
			}
		})
	})

	It("hands out exactly the count, and one more replica takes from nobody", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g := NewWithT(t)
			weights := rapid.SliceOfN(rapid.Int64Min(1), 1, 12).Draw(t, "weights")
			count, uid := rapid.Int32Range(0, 1<<30).Draw(t, "count"), types.UID(rapid.String().Draw(t, "uid"))

			var sum int32
			more := scheduler.Divide(count+1, weights, uid)
			for i, share := range scheduler.Divide(count, weights, uid) {
				sum += share
				g.Expect(more[i]).To(BeNumerically(">=", share))
			}
			g.Expect(sum).To(Equal(count))
		})
	})
})

func BenchmarkDivide(b *testing.B) {
	for _, members := range []int{3, 1000} {
		weights := make([]int64, members)
		for i := range weights {
			weights[i] = int64(1 + i*7919%1009)
		}
		for _, count := range []int32{10, 1e9} {
			b.Run(fmt.Sprintf("%d members/%d replicas", members, count), func(b *testing.B) {
				for b.Loop() {
					scheduler.Divide(count, weights, "uid")
				}
			})
		}
	}
}
