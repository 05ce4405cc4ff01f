package doctor

import (
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/install"
)

const day = 24 * time.Hour

var _ = DescribeTable("A lifetime is judged", func(lifetime, left time.Duration, want severity) {
	l := &expiryCheck{check: &check{}, now: time.Now()}
	l.checkExpiry("it", l.now.Add(left-lifetime), l.now.Add(left), "renew")
	Expect(l.close().Result).To(Equal(want))
},
	Entry("well with 31 days of a year left", 365*day, 31*day, passed),
	Entry("a warning with 29", 365*day, 29*day, warning),
	Entry("well halfway through an hour", time.Hour, 30*time.Minute, passed),
	Entry("a warning in its last third", time.Hour, 15*time.Minute, warning),
	Entry("an error once it has ended", time.Hour, -time.Second, failure),
)

var _ = DescribeTable("Against a hub on 1.34, a member's version is judged", func(reported string, want severity) {
	c := &check{}
	compareVersions(c, version.MajorMinor(1, 34), "east", reported)
	Expect(c.close().Result).To(Equal(want))
},
	Entry(nil, "v1.31.2-eks-1", passed), Entry(nil, "v1.37.0+k3s1", passed), Entry(nil, "", passed),
	Entry(nil, "v1.30.9", warning), Entry(nil, "v1.38.0", warning), Entry(nil, "v1.28.15", failure),
)

var _ = Describe("A CRD", func() {
	It("is an error if objects may be stored in a version that it has lost", func() {
		all, err := install.Expected(hub.Dedicated)
		Expect(err).NotTo(HaveOccurred())
		want, c := all[len(all)-1], &check{}
		live := want.DeepCopy()
		Expect(unstructured.SetNestedStringSlice(live.Object, []string{"v0"}, "status", "storedVersions")).To(Succeed())
		compareInstalled(c, want, live)
		Expect(c.Findings).To(ConsistOf(And(HaveField("Severity", failure), HaveField("Message", ContainSubstring("stored as v0")))))
	})
})

var _ = DescribeTable("Against navarch v2, an agent's release is judged", func(holder *string, want severity) {
	c, lease := &check{}, bootstrap.Lease("edge")
	lease.Spec.HolderIdentity = holder
	compareAgent(c, dialledMember{Cluster: &clusterv1alpha1.Cluster{}}, bootstrap.AgentRelease(lease), "v2")
	Expect(c.close().Result).To(Equal(want))
},
	Entry("well if it is the same", bootstrap.Holder("pod", "v2"), passed),
	Entry("well before it has run", nil, passed),
	Entry("a warning if it is another", bootstrap.Holder("pod", "v1"), warning),
)

var _ = It("warns of a role whose rules are not this release's", func() {
	all, err := install.Expected(hub.Dedicated)
	Expect(err).NotTo(HaveOccurred())
	want := all[slices.IndexFunc(all, func(u *unstructured.Unstructured) bool {
		return u.Object["rules"] != nil && u.Object["aggregationRule"] == nil
	})]
	live, c := want.DeepCopy(), &check{}
	compareInstalled(c, want, live)
	Expect(c.Findings).To(BeEmpty())
	live.Object["rules"].([]any)[0].(map[string]any)["verbs"] = []any{"impersonate"}
	compareInstalled(c, want, live)
	Expect(c.Findings).To(ConsistOf(HaveField("Message", ContainSubstring("rules"))))
})
