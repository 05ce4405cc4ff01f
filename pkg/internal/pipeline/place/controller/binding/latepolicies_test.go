package binding

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

var _ = DescribeTable("A policy that is seen after a template's first claim", func(storedAt string, generationNow int, counts bool) {
	at := func(version string) *dynamiccache.Object {
		return &dynamiccache.Object{ObjectMeta: metav1.ObjectMeta{UID: "web", ResourceVersion: version}}
	}
	policy := &claim.Policy{ObjectMeta: metav1.ObjectMeta{UID: "late", ResourceVersion: storedAt, Generation: 1}}
	l := newLatePolicies(clock.RealClock{})
	l.begin(at("100"))
	l.observe(policy, at("120"))
	// A claim whose answer was lost is begun again.
	l.begin(at("100"))

	policy.ResourceVersion, policy.Generation = "130", int64(generationNow)
	other := &claim.Policy{ObjectMeta: metav1.ObjectMeta{UID: "other", ResourceVersion: "5", Generation: 1}}
	if found := l.among([]*claim.Policy{other, policy}, at("120")); counts {
		Expect(found).To(ConsistOf(policy))
	} else {
		Expect(found).To(BeEmpty())
	}
},
	Entry("is late if it was stored first", "99", 1, true),
	Entry("is not late if it was stored between the template and its mark", "110", 1, false),
	Entry("is no longer late once it is edited", "99", 2, false),
)
