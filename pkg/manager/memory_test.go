package manager

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("The heap's growth between collections", func(mibPerSecond, liveMiB, percent, whileDelivering int) {
	Expect(growth(uint64(mibPerSecond)<<20, uint64(liveMiB)<<20, false)).To(Equal(percent))
	Expect(growth(uint64(mibPerSecond)<<20, uint64(liveMiB)<<20, true)).To(Equal(whileDelivering))
},
	Entry("is least at rest", 0, 50, 25, 25),
	Entry("and under a steady stream of edits", 4, 50, 25, 25),
	Entry("leaves room for three seconds of light work", 8, 50, 48, 48),
	Entry("up to a limit, which is higher for deliveries", 20, 30, 60, 140),
	Entry("rises with the load", 40, 50, 100, 140),
	Entry("also for a heap that has room for three seconds", 40, 200, 100, 100),
	Entry("lets a small heap treble in a burst", 500, 10, 200, 200),
	Entry("lets a large one only double", 100, 400, 100, 100),
	Entry("unless deliveries would fill that within three seconds", 500, 400, 100, 140),
	Entry("is known before the first collection", 500, 0, 200, 200),
)
