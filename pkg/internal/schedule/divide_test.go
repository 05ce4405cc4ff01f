package schedule_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/internal/schedule"
)

var _ = Describe("Divide", func() {
	It("hands out exactly the count, and one more replica takes from nobody", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g := NewWithT(t)
			var weights []schedule.Weight
			for i, weight := range rapid.SliceOfN(rapid.Int64Min(1), 1, 12).Draw(t, "weights") {
				weights = append(weights, schedule.Weight{Name: fmt.Sprint("m", i), Weight: weight})
			}
			count, uid := rapid.Int32Range(0, 1<<30).Draw(t, "count"), types.UID(rapid.String().Draw(t, "uid"))

			var sum int32
			more := schedule.Divide(count+1, weights, uid)
			for i, share := range schedule.Divide(count, weights, uid) {
				sum += share.Replicas
				g.Expect(more[i].Replicas).To(BeNumerically(">=", share.Replicas))
			}
			g.Expect(sum).To(Equal(count))
		})
	})
})
