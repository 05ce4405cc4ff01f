package place_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
)

// scale gives the template of an autoscaled workload another total.
func (f *fleet) scale(replicas int, by managedfields.Scaler) {
	if replicas != f.replicas {
		f.subject.Scaling = &place.Scaling{From: int32(f.replicas), By: by}
	}
	defer func() { f.subject.Scaling = nil }()
	f.edit(replicas, f.placement)
}

var _ = Describe("The total of an autoscaled workload", func() {
	type counts = map[string]int32
	// grown has started with one replica, and that member's autoscaler has raised its count.
	grown := func(placement string, count int32) (f *fleet, first string) {
		f = newFleet(1, placement)
		first = f.web.Spec.Clusters[0].Name
		f.autoscale(counts{first: count})
		return f, first
	}

	DescribeTable("spreads it as it grows, and no ready Pod goes first", func(placement string) {
		f, first := grown(placement, 6)
		f.scale(6, managedfields.Autoscaler)
		f.step()
		Expect(f.readyIn(first)).To(BeEquivalentTo(6))
		Expect(f.settle()).To(HaveLen(3))
		Expect(f.ready()).To(BeEquivalentTo(6))
		Expect(place.Shifting(f.web)).To(BeFalse())
	},
		Entry("by weights", evenly),
		Entry("by capacity", dynamic),
	)

	It("leaves it together if it is Aggregated", func() {
		f, first := grown("replicaScheduling: {replicaDivisionPreference: Aggregated}", 6)
		f.scale(6, managedfields.Autoscaler)
		Expect(f.settle()).To(Equal(counts{first: 6}))
	})

	DescribeTable("adds and removes members when a user sets it", func(by managedfields.Scaler) {
		f, _ := grown(weighted(1, 1, 0), 1)
		f.scale(2, by)
		Expect(f.settle()).To(Equal(counts{"a": 1, "b": 1}))
		f.scale(1, by)
		Expect(f.settle()).To(And(HaveLen(1), HaveEach(int32(1))))
		f.scale(6, by)
		Expect(f.settle()).To(Equal(counts{"a": 3, "b": 3}))
	},
		Entry("with the scale command", managedfields.ScaleCommand),
		Entry("with an edit", managedfields.Author),
	)

	It("adds a member although the first runs more than the hub has heard of", func() {
		f, first := grown(weighted(1, 1, 0), 5)
		f.scale(2, managedfields.Author)
		Expect(f.settle()).To(And(HaveLen(2), HaveKeyWithValue(first, int32(5))))
	})

	DescribeTable("under load", func(replicas int, by managedfields.Scaler, want counts) {
		f := newFleet(24, evenly)
		f.autoscale(counts{"a": 12, "b": 9, "c": 3})
		f.scale(replicas, by)
		Expect(f.settle()).To(Equal(want))
		Expect(place.Shifting(f.web)).To(BeFalse())
	},
		Entry("is lowered by the scale command", 6, managedfields.ScaleCommand, counts{"a": 2, "b": 2, "c": 2}),
		Entry("is not lowered by a manifest that is applied again", 3, managedfields.Author, counts{"a": 12, "b": 9, "c": 3}),
		Entry("sets no count when it is an outdated sum", 30, managedfields.Autoscaler, counts{"a": 12, "b": 9, "c": 3}),
		Entry("removes no member when it is a sum", 2, managedfields.Autoscaler, counts{"a": 12, "b": 9, "c": 3}),
	)

	It("stops it at 0, and starts it again", func() {
		f := newFleet(3, evenly)
		f.autoscale(counts{"a": 4})
		f.scale(0, managedfields.ScaleCommand)
		f.place()
		Expect(f.settle()).To(Equal(counts{"a": 0, "b": 0, "c": 0}))
		f.scale(3, managedfields.ScaleCommand)
		Expect(f.settle()).To(Equal(counts{"a": 1, "b": 1, "c": 1}))
	})
})
