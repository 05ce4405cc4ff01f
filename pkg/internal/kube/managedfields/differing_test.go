package managedfields_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
)

var _ = DescribeTable("The fields that differ", func(desired, live string, want ...string) {
	Expect(managedfields.Differing(parse(desired), parse(live))).To(HaveExactElements(want))
},
	Entry("leave out what the member added, and zeros that it dropped", `{"spec":{"a":1,"off":false}}`, `{"spec":{"a":1,"b":2}}`),
	Entry("reach into lists", `{"spec":{"n":0,"list":[{"image":"b"}]}}`, `{"spec":{"n":3,"list":[{"image":"a"}]}}`, "spec.list[0].image", "spec.n"),
	Entry("name a list of another length, and a map that is missing", `{"data":{"k":"v"},"list":[1]}`, `{"list":[1,2]}`, "data", "list"),
)
