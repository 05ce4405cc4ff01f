package place_test

import (
	"time"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

var _ = Describe("A workload with a bound claim", func() {
	bindIn := func(s *story, member string) {
		s.web.Status.Conditions = append(s.web.Status.Conditions, metav1.Condition{Type: "VolumesBound", Status: metav1.ConditionTrue, Message: member})
	}
	drain := func(s *story) { s.taint("a", "navarch.io/drain", "") }
	force := func(s *story) { s.taint("a", "navarch.io/drain", "force") }
	outage := func(s *story) { s.fail("a") }
	edit := func(s *story) { s.from.Policy = source("web", 1, only("b")).Policy }

	DescribeTable("in its first member", func(mode, failover string, event func(*story), want string) {
		s := newStory(1, groups, failover, "")
		s.from.Policy.Annotations["navarch.io/volumes"] = mode
		bindIn(s, "a")
		event(s)
		s.after(0)
		s.after(time.Hour)
		Expect(scheduler.Describe(s.web.Spec.Clusters, false)).To(Equal(want))
		if want == "a" {
			Expect(s.message()).To(ContainSubstring("but keeps it, as its volumes pin it there"))
		}
	},
		Entry("stays in a drain", "", "", drain, "a"),
		Entry("stays in an outage", "", "", outage, "a"),
		Entry("leaves in a forced drain", "", "", force, "b"),
		Entry("follows an edit of its policy", "", "", edit, "b"),
		Entry("leaves in an outage if its policy has failover", "", "cluster: {}", outage, "b"),
		Entry("stays all the same if it is Pinned", "Pinned", "cluster: {}", outage, "a"),
		Entry("leaves in a drain under Keep", "Keep", "", drain, "b"),
		Entry("leaves in a drain if it is Disposable", "Disposable", "", drain, "b"),
	)

	It("is neither failed back nor rebalanced, and says why", func() {
		s := newStory(1, groups, "", "1m")
		s.fail("a")
		s.after(0)
		s.revive("a")
		Expect(s.report("")).To(Equal("b:1"))
		bindIn(s, "b")
		Expect(s.after(time.Hour)).To(Equal("b:1"))
		Expect(s.message()).To(ContainSubstring("its volumes pin it to b"))
		s.web.Spec.RescheduleTriggeredAt = new(metav1.NewTime(s.Now))
		Expect(s.after(0)).To(Equal("b:1"))
		Expect(s.after(0)).To(Equal("b:1"))
	})

	It("is scaled down and up like any other", func() {
		s := newStory(3, evenly, "", "")
		bindIn(s, "a, b, c")
		s.from.Template = source("web", 1, "").Template
		Expect(s.after(0)).To(MatchRegexp(`^[abc]:1$`))
		s.from.Template = source("web", 6, "").Template
		Expect(s.after(0)).To(Equal("a:2, b:2, c:2"))
	})
})

var _ = Describe("Undoing the deletion of a Cluster", func() {
	undone := func(braked bool) string {
		s := newStory(3, evenly, "", "")
		s.named("a").DeletionTimestamp = new(metav1.NewTime(s.Now))
		Expect(s.after(0)).To(MatchRegexp(`^b:\d, c:\d$`))
		s.report("")
		s.named("a").DeletionTimestamp = nil
		if braked {
			s.named("a").Status.Conditions = append(s.named("a").Status.Conditions, metav1.Condition{Type: "RemovalsHeld", Status: metav1.ConditionTrue})
			s.web.Status.AggregatedStatus = append(s.web.Status.AggregatedStatus, workv1alpha2.AggregatedStatusItem{ClusterName: "a"})
		}
		s.web.Status.Conditions = append(s.web.Status.Conditions, metav1.Condition{Type: "VolumesBound", Status: metav1.ConditionTrue, Message: "a, b, c"})
		s.after(0)
		s.report("")
		return s.report("")
	}
	It("brings divided replicas back to the copy that the brake holds", func() { Expect(undone(true)).To(Equal("a:1, b:1, c:1")) })
	It("moves nothing once that copy has gone", func() { Expect(undone(false)).To(MatchRegexp(`^b:\d, c:\d$`)) })
})

var _ = It("keeps the affinity group in use when a deleted binding is made again", func() {
	s := newStory(1, groups, "", "")
	s.web, _ = claim.MakeBinding(nil, s.from)
	place.Resume(s.web, []scheduler.Share{{Name: "b", Replicas: 1}}, s.Clusters)
	Expect(s.after(0)).To(Equal("b:1"))
})

var _ = It("drops a duplicate once another serves, although a third is unhealthy", func() {
	s := newStory(1, only("a, b, c"), "", "")
	s.report("b")
	s.web.Generation++
	s.from.Policy = source("web", 1, only("a, b")).Policy
	Expect(s.after(0)).To(Equal("a:1, b:1 (c PlacementChanged)"))
	Expect(s.report("b")).To(Equal("a:1, b:1"))
})

var _ = It("undoes an edit that was made and taken back before the binding had any status", func() {
	s := newStory(1, "clusterAffinities: [{affinityName: first, labelSelector: {matchExpressions: [{key: typo, operator: DoesNotExist}]}, clusterNames: [a]}, "+
		"{affinityName: second, clusterNames: [b]}]", "", "")
	s.named("a").Labels = map[string]string{"typo": "yes"}
	s.after(0)
	Expect(s.after(0)).To(HavePrefix("b:1"))
	s.named("a").Labels = nil
	s.named("a").Status.Conditions = append(s.named("a").Status.Conditions, metav1.Condition{Type: "RemovalsHeld", Status: metav1.ConditionTrue})
	Expect(s.after(0)).To(HavePrefix("a:1"))
})
