package manager

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("The heap's growth between collections", func(mibPerSecond, liveMiB, percent int) {
	Expect(growth(uint64(mibPerSecond)<<20, uint64(liveMiB)<<20)).To(Equal(percent))
},
	Entry("is least at rest", 0, 50, 25),
	Entry("and under light work", 20, 50, 25),
	Entry("rises with the load", 40, 50, 100),
	Entry("lets a small heap treble in a burst", 500, 10, 200),
	Entry("lets a large one only double", 500, 400, 100),
	Entry("is known before the first collection", 500, 0, 200),
)
