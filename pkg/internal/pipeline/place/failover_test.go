package place_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/reservation"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

const (
	evenly    = "replicaScheduling: {}"
	groups    = "clusterAffinities: [{affinityName: first, clusterNames: [a]}, {affinityName: second, clusterNames: [b]}]"
	anyOne    = "spreadConstraints: [{maxGroups: 1}]"
	forMinute = "clusterTolerations: [{key: down, operator: Exists, tolerationSeconds: 60}], "
)

// story is one Deployment in three members, as time passes.
type story struct {
	place.World
	from    claim.Source
	subject place.Subject
	web     *place.Binding
	outcome place.Outcome
}

func newStory(replicas int, placement, settings, failbackAfter string) *story {
	s := &story{from: source("web", replicas, placement), subject: deployments}
	s.Now, s.Clusters = time.Unix(1e9, 0), []*clusterv1alpha1.Cluster{cluster("a"), cluster("b"), cluster("c")}
	for _, c := range s.Clusters {
		c.Status.Conditions[0].LastTransitionTime = metav1.NewTime(s.Now.Add(-24 * time.Hour))
	}
	s.Reservations = reservation.Of([]*v1alpha1.Member{member("a", nodes(1, 100)), member("b", nodes(1, 100)), member("c", nodes(1, 100))}, nil)
	s.subject.Revision, s.from.Policy.Annotations = "1", map[string]string{"navarch.io/failback-after": failbackAfter}
	if settings != "" {
		s.from.Policy.Spec.Failover = parse[policyv1alpha1.FailoverBehavior]("{%s}", settings)
	}
	s.after(0)
	return s
}

// after lets time pass, places the binding and describes it.
func (s *story) after(wait time.Duration) string {
	s.Now = s.Now.Add(wait)
	stored := s.web
	s.web, _ = claim.MakeBinding(stored, s.from)
	s.outcome = place.Place(s.web, s.subject, s.World)
	s.outcome.Done(false)
	if stored == nil || !slices.Equal(stored.Spec.Clusters, s.web.Spec.Clusters) {
		s.web.Generation++
	}
	text := scheduler.Describe(s.web.Spec.Clusters, true)
	for _, task := range s.web.Spec.GracefulEvictionTasks {
		text += fmt.Sprintf(" (%s %s)", task.FromCluster, task.Reason)
	}
	return text
}

// report has every member say that it is healthy, but for some, and places the binding.
func (s *story) report(unhealthy string) string {
	s.web.Status = workv1alpha2.ResourceBindingStatus{Conditions: []metav1.Condition{{Type: workv1alpha2.FullyApplied, ObservedGeneration: s.web.Generation}}}
	for _, share := range s.web.Spec.Clusters {
		item := workv1alpha2.AggregatedStatusItem{ClusterName: share.Name, Applied: true, Health: workv1alpha2.ResourceHealthy}
		if strings.Contains(unhealthy, share.Name) {
			item.Health = workv1alpha2.ResourceUnhealthy
		}
		s.web.Status.AggregatedStatus = append(s.web.Status.AggregatedStatus, item)
	}
	return s.after(0)
}

func (s *story) named(name string) *clusterv1alpha1.Cluster { return s.Clusters[name[0]-'a'] }

func (s *story) taint(name, key, value string) {
	s.named(name).Spec.Taints = []corev1.Taint{{Key: key, Value: value, Effect: corev1.TaintEffectNoExecute, TimeAdded: new(metav1.NewTime(s.Now))}}
}

func (s *story) fail(name string) {
	s.named(name).Status.Conditions[0] = metav1.Condition{Type: "Ready", Status: "False", LastTransitionTime: metav1.NewTime(s.Now)}
	s.taint(name, "down", "")
}

func (s *story) revive(name string) {
	s.named(name).Status.Conditions[0] = metav1.Condition{Type: "Ready", Status: "True", LastTransitionTime: metav1.NewTime(s.Now)}
	s.named(name).Spec.Taints = nil
}

func (s *story) message() string { return s.outcome.Condition(s.web).Message }

var _ = Describe("Cluster failover", func() {
	It("waits out a toleration, and then keeps the member out for as long as it is tainted", func() {
		s := newStory(6, forMinute+evenly, "", "")
		s.taint("a", "down", "")
		Expect(s.after(59 * time.Second)).To(Equal("a:2, b:2, c:2"))
		Expect(s.outcome.Again).To(Equal(s.Now.Add(time.Second)))
		Expect(s.after(time.Second)).To(Equal("b:3, c:3 (a TaintUntolerated)"))
		Expect(s.report("b")).To(HaveSuffix("(a TaintUntolerated)"))
		Expect(s.report("")).To(Equal("b:3, c:3"))
		s.from.Template = source("web", 8, "").Template
		Expect(s.after(0)).To(Equal("b:4, c:4"))
	})

	It("lets the first matching toleration count", func() {
		s := newStory(3, "clusterTolerations: [{operator: Exists}, {key: down, operator: Exists, tolerationSeconds: 1}], "+evenly, "", "")
		s.fail("a")
		Expect(s.after(time.Hour)).To(Equal("a:1, b:1, c:1"))
		Expect(s.message()).To(Equal("placed"))
	})

	It("still scales what has nowhere to go, until a forced drain removes it", func() {
		s := newStory(2, only("a"), "", "")
		s.fail("a")
		s.from.Template = source("web", 3, "").Template
		Expect(s.after(time.Hour)).To(Equal("a:3"))
		Expect(s.outcome.Condition(s.web)).To(And(HaveField("Status", metav1.ConditionFalse), HaveField("Reason", "NoClusterFit")))
		s.taint("a", "navarch.io/drain", "force")
		Expect(s.after(0)).To(BeEmpty())
	})

	It("doubts a member's failure for a moment, and its taint on its return", func() {
		s := newStory(3, evenly, "", "")
		s.EvictionSettlePeriod = 10 * time.Second
		s.fail("a")
		Expect(s.after(9 * time.Second)).To(Equal("a:1, b:1, c:1"))
		s.fail("b")
		Expect(s.after(time.Hour)).To(Equal("a:1, b:1, c:1"))
		Expect(s.message()).To(ContainSubstring("most members (2 of 3) look down"))
		taints := s.named("a").Spec.Taints
		s.revive("a")
		s.named("a").Spec.Taints = taints
		Expect(s.after(9 * time.Second)).To(Equal("a:1, b:1, c:1"))
		s.revive("a")
		Expect(s.after(59 * time.Second)).To(Equal("a:1, b:1, c:1"))
		Expect(s.after(time.Second)).To(HaveSuffix("(b TaintUntolerated)"))
	})

	DescribeTable("evicts nothing from a member that only rejects the credential", func(change func(*story)) {
		s := newStory(6, evenly, "", "")
		s.fail("a")
		s.named("a").Status.Conditions[0].Message = "authentication failed: the member rejects the hub's token"
		Expect(s.after(time.Hour)).To(Equal("a:2, b:2, c:2"))
		Expect(s.message()).To(ContainSubstring("only rejects Navarch's credential: run `navarch join`"))
		change(s)
		Expect(s.after(0)).To(HavePrefix("b:3, c:3"))
	},
		Entry("until it is drained", func(s *story) { s.taint("a", v1alpha1.DrainTaint, "") }),
		Entry("until it fails in another way", func(s *story) { s.named("a").Status.Conditions[0].Message = "cannot reach it" }),
	)

	It("evicts nothing after a restart until the manager could have found the others down too", func() {
		s := newStory(3, evenly, "", "")
		s.fail("a")
		s.EvictionSettlePeriod, s.FailureThreshold, s.Started = 13*time.Second, 30*time.Second, s.Now.Add(5*time.Second)
		Expect(s.after(47 * time.Second)).To(Equal("a:1, b:1, c:1"))
		Expect(s.after(time.Second)).To(HaveSuffix("(a TaintUntolerated)"))
	})

	It("doubts a taint that is dated in the second of its member's return", func() {
		s := newStory(3, evenly, "", "")
		s.EvictionSettlePeriod = 10 * time.Second
		s.revive("a")
		s.taint("a", "down", "")
		Expect(s.after(9 * time.Second)).To(Equal("a:1, b:1, c:1"))
		Expect(s.after(time.Second)).To(HaveSuffix("(a TaintUntolerated)"))
	})

	DescribeTable("keeps a whole copy that nothing replaces for its member's return", func(settings string, left []corev1.Taint) {
		s := newStory(1, "", settings, "")
		s.fail("a")
		s.after(0)
		Expect(s.report("")).To(Equal("b:1, c:1 (a TaintUntolerated)"))
		Expect(s.web.Spec.GracefulEvictionTasks[0].PurgeMode).To(Equal(policyv1alpha1.PurgeModeGracefully))
		s.revive("a")
		s.named("a").Spec.Taints = left
		Expect(s.after(0)).To(Equal("a:1, b:1, c:1"))
	},
		Entry("by default", "", nil),
		Entry("under Directly", "cluster: {purgeMode: Directly}", nil),
		Entry("in a cordoned member", "", []corev1.Taint{{Key: "cordon", Effect: corev1.TaintEffectNoSchedule}}),
	)

	It("does not take a member that joins or returns for its replacement", func() {
		s := newStory(1, "", "", "")
		s.taint("b", "down", "")
		s.after(0)
		s.report("")
		s.fail("a")
		s.after(0)
		s.revive("b")
		s.after(0)
		Expect(s.report("")).To(Equal("b:1, c:1 (a TaintUntolerated)"))
	})

	It("keeps it while the member that returned is slow to lose its taint, but not for good", func() {
		s := newStory(1, "", "", "")
		s.fail("a")
		s.after(0)
		s.report("")
		taints := s.named("a").Spec.Taints
		s.revive("a")
		s.named("a").Spec.Taints = taints
		Expect(s.after(0)).To(Equal("b:1, c:1 (a TaintUntolerated)"))
		Expect(s.after(50 * time.Second)).To(Equal("b:1, c:1 (a TaintUntolerated)"))
		Expect(s.after(time.Minute)).To(Equal("b:1, c:1"))
	})

	It("asks for a turn only for a move that it can make", func() {
		s, asked := newStory(1, groups, "", ""), 0
		s.AllowEviction = func(bool) bool { asked++; return asked > 1 }
		s.taint("a", "down", "")
		s.taint("b", "down", "")
		Expect(s.after(0)).To(Equal("a:1"))
		s.revive("b")
		Expect(s.after(0)).To(Equal("a:1"))
		Expect(s.message()).To(ContainSubstring("waits for its turn"))
		Expect(s.after(0)).To(Equal("b:1 (a TaintUntolerated)"))
	})

	It("does not leave for members that are down themselves", func() {
		s := newStory(1, only("a, b"), "cluster: {purgeMode: Directly}", "")
		s.fail("b")
		s.named("b").Spec.Taints = nil
		s.taint("a", "down", "")
		Expect(s.after(0)).To(Equal("a:1, b:1"))
	})

	It("gives nothing to a member that is down", func() {
		s := newStory(6, evenly, "", "")
		s.fail("b")
		s.named("b").Spec.Taints = nil
		s.taint("a", "down", "")
		Expect(s.after(0)).To(Equal("b:2, c:4 (a TaintUntolerated)"))
	})

	It("does not wait for a time that a member has put in the future", func() {
		s := newStory(1, groups, "", "")
		s.fail("a")
		s.named("a").Status.Conditions[0].LastTransitionTime = metav1.NewTime(s.Now.Add(time.Hour))
		Expect(s.after(0)).To(HavePrefix("b:1"))
	})

	DescribeTable("purges nothing directly while dispatching is suspended", func(member string) {
		s := newStory(1, groups, "cluster: {purgeMode: Directly}", "")
		s.from.Policy.Spec.Suspension = parse[policyv1alpha1.Suspension]("{dispatchingOnClusters: {clusterNames: [%s]}}", member)
		s.taint("a", "down", "")
		Expect(s.after(0)).To(Equal("a:1"))
		Expect(s.message()).To(ContainSubstring("dispatching to " + member + " is suspended"))
	}, Entry("to the old member", "a"), Entry("to the new one", "b"))

	It("removes by force only in turn", func() {
		s := newStory(1, only("a"), "", "")
		s.AllowEviction = func(bool) bool { return false }
		s.taint("a", "navarch.io/drain", "force")
		Expect(s.after(0)).To(Equal("a:1"))
	})

	It("lets a drain through the stop only for what does not tolerate it", func() {
		for tolerations, want := range map[string]string{"": "c:1 (a TaintUntolerated)", "{key: navarch.io/drain, operator: Exists}": "a:1"} {
			s := newStory(1, anyOne+", clusterTolerations: ["+tolerations+"]", "", "")
			s.fail("a")
			s.fail("b")
			s.named("a").Spec.Taints = append(s.named("a").Spec.Taints, corev1.Taint{Key: "navarch.io/drain", Effect: corev1.TaintEffectNoExecute})
			Expect(s.after(0)).To(Equal(want))
		}
	})

	It("does not share out a Job's completions again", func() {
		s := newStory(3, evenly, "", "")
		s.subject.HasCompletions = true
		s.fail("a")
		Expect(s.after(0)).To(Equal("a:1, b:1, c:1"))
		Expect(s.message()).To(ContainSubstring("completions"))
	})

	It("moves a workload whose affinity group must leave too", func() {
		s := newStory(1, groups+", workloadAffinity: {affinity: {groupByLabelKey: app}}", "", "")
		peer := s.web.DeepCopy()
		peer.Name, s.Bindings = "peer", []*place.Binding{peer}
		s.fail("a")
		Expect(s.after(0)).To(HavePrefix("b:1"))
	})

	It("leaves the replacement to another scheduler", func() {
		s := newStory(2, only("a, b"), "", "")
		s.from.Policy.Spec.SchedulerName = "theirs"
		s.taint("a", "down", "")
		Expect(s.after(0)).To(Equal("b:2 (a TaintUntolerated)"))
	})
})

var _ = Describe("Application failover", func() {
	const settings = "application: {decisionConditions: {tolerationSeconds: 30}}"

	It("starts its clock again after a break, or when the copy gets further", func() {
		s := newStory(3, groups, settings, "")
		s.report("")
		s.report("a")
		s.after(29 * time.Second)
		s.report("")
		s.report("a")
		Expect(s.after(29 * time.Second)).To(Equal("a:3"))
		s.web.Status.AggregatedStatus[0].Status = &runtime.RawExtension{Raw: []byte(`{"readyReplicas": 1}`)}
		s.after(0)
		Expect(s.after(29 * time.Second)).To(Equal("a:3"))
		Expect(s.after(time.Second)).To(Equal("b:3 (a ApplicationFailure)"))
	})

	It("does not measure an update's progress against the counts from before it", func() {
		s := newStory(2, groups, settings, "")
		s.report("")
		s.report("a")
		for _, status := range []string{`"observedGeneration": 1, "updatedReplicas": 2`, `"observedGeneration": 2`, `"observedGeneration": 2, "updatedReplicas": 1`} {
			s.web.Status.AggregatedStatus[0].Status = &runtime.RawExtension{Raw: []byte(`{"generation": 2, "readyReplicas": 2, ` + status + "}")}
			s.after(0)
			Expect(s.after(20 * time.Second)).To(Equal("a:2"))
		}
	})

	It("gives a first rollout longer", func() {
		s := newStory(1, groups, settings, "")
		s.report("a")
		Expect(s.after(89 * time.Second)).To(Equal("a:1"))
		Expect(s.after(time.Second)).To(HavePrefix("b:1"))
	})

	It("keeps away from a member for twice as long each time, or until the template changes", func() {
		s := newStory(1, only("a, b"), settings, "")
		failIn := func() {
			s.report("")
			s.report("a")
			s.after(30 * time.Second)
			Expect(s.report("")).To(Equal("b:1"))
		}
		failIn()
		Expect(s.after(59 * time.Minute)).To(Equal("b:1"))
		Expect(s.after(time.Minute)).To(Equal("a:1, b:1"))
		failIn()
		Expect(s.after(119 * time.Minute)).To(Equal("b:1"))
		s.subject.Revision = "2"
		Expect(s.after(0)).To(Equal("a:1, b:1"))
	})

	It("goes back to where it failed only to escape a taint", func() {
		s := newStory(1, groups, settings, "")
		s.report("a")
		s.after(time.Hour)
		s.report("")
		s.report("b")
		Expect(s.after(time.Minute)).To(Equal("b:1"))
		s.fail("b")
		Expect(s.after(0)).To(Equal("a:1 (b TaintUntolerated)"))
	})

	It("takes no copy away that is no worse than the others", func() {
		s := newStory(1, only("a, b"), settings, "")
		s.report("")
		s.report("a")
		s.after(20 * time.Second)
		s.report("ab")
		Expect(s.after(time.Hour)).To(Equal("a:1, b:1"))
	})
})

var _ = Describe("Failback", func() {
	away := func(replicas int, placement, settings string) *story {
		s := newStory(replicas, placement, settings, "10m")
		s.fail("a")
		s.after(0)
		s.report("")
		s.revive("a")
		return s
	}

	It("returns to the first group once its member has stayed healthy", func() {
		s := away(2, groups, "")
		for range 3 {
			Expect(s.after(9 * time.Minute)).To(Equal("b:2"))
			s.revive("a")
		}
		Expect(s.after(10 * time.Minute)).To(Equal("a:2 (b Failback)"))
		Expect(s.report("")).To(Equal("a:2"))
	})

	It("returns to the weights, and shrinks the others last", func() {
		s := away(6, evenly, "")
		Expect(s.after(10 * time.Minute)).To(Equal("a:2, b:3, c:3"))
		Expect(s.report("a")).To(Equal("a:2, b:3, c:3"))
		Expect(s.report("")).To(Equal("a:2, b:2, c:2"))
		Expect(s.web.Annotations).NotTo(HaveKey("navarch.io/failover"))
	})

	It("gives up if the member fails again meanwhile", func() {
		s := away(6, evenly, "")
		s.after(10 * time.Minute)
		s.fail("a")
		Expect(s.after(0)).To(Equal("b:3, c:3 (a TaintUntolerated)"))
	})

	DescribeTable("returns to the member that it was taken from, where the policy prefers none", func(replicas int, placement, moved, back string) {
		s := away(replicas, placement, "")
		Expect(s.after(9 * time.Minute)).To(Equal(moved))
		s.after(time.Minute)
		s.report("")
		Expect(s.report("")).To(Equal(back))
		Expect(s.web.Annotations).NotTo(HaveKey("navarch.io/failover"))
	},
		Entry("with one copy", 1, anyOne, "b:1", "a:1"),
		Entry("aggregated", 2, "replicaScheduling: {replicaDivisionPreference: Aggregated}", "b:2", "a:2"),
		Entry("by room", 6, dynamic, "b:3, c:3", "a:2, b:2, c:2"),
	)

	It("does not return to a member that only stood in", func() {
		s := away(1, anyOne, "")
		s.after(time.Second)
		s.fail("b")
		s.taint("a", "down", "")
		Expect(s.after(0)).To(HavePrefix("c:1"))
		s.revive("a")
		s.revive("b")
		s.after(time.Hour)
		s.report("")
		Expect(s.after(time.Hour)).To(Equal("a:1"))
	})

	It("never runs two copies of what is purged directly", func() {
		s := away(1, groups, "cluster: {purgeMode: Directly}")
		s.after(time.Hour)
		Expect(s.web.Spec.GracefulEvictionTasks).To(ConsistOf(HaveField("PurgeMode", policyv1alpha1.PurgeModeDirectly)))
	})
})

var _ = It("never has fewer replicas than asked for, whatever fails, and comes to rest where it began", func() {
	rapid.Check(GinkgoT(), func(t *rapid.T) {
		g, replicas := NewWithT(t), rapid.IntRange(1, 9).Draw(t, "replicas")
		placement := rapid.SampledFrom([]string{"", evenly, groups, anyOne, forMinute + evenly, groups + ", " + evenly}).Draw(t, "placement")
		s := newStory(replicas, placement, rapid.SampledFrom([]string{"", "cluster: {purgeMode: Directly}"}).Draw(t, "settings"), "5m")
		home := s.after(0)
		for range 20 {
			member := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "member")
			switch rapid.IntRange(0, 3).Draw(t, "step") {
			case 0:
				s.fail(member)
			case 1:
				s.revive(member)
			case 2:
				s.report(member)
			}
			state := s.after(time.Duration(rapid.IntRange(0, 600).Draw(t, "seconds")) * time.Second)
			var sum int32
			for _, share := range s.web.Spec.Clusters {
				sum += share.Replicas
				g.Expect(s.web.Spec.ClusterInGracefulEvictionTasks(share.Name)).To(BeFalse(), state)
			}
			g.Expect(sum).To(BeNumerically(">=", replicas), state)
		}
		for _, member := range []string{"a", "b", "c"} {
			s.revive(member)
		}
		for range 4 {
			s.after(time.Hour)
			s.report("")
		}
		stored := s.web
		g.Expect(s.after(time.Hour)).To(Equal(home))
		g.Expect(claim.Changed(stored, s.web)).To(BeFalse())
	})
})
