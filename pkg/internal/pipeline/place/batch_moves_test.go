package place_test

import (
	"fmt"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

var _ = Describe("Moving a batch workload", func() {
	type reports = map[string]string
	var s *story
	// start places an object of the batch group, ten seconds into a minute.
	start := func(kind, spec, placement, settings string) {
		s = newStory(1, placement, settings, "")
		s.Clusters = append(s.Clusters, cluster("d"))
		for _, c := range s.Clusters {
			c.Status.APIEnablements = []clusterv1alpha1.APIEnablement{{GroupVersion: "batch/v1", Resources: []clusterv1alpha1.APIResource{{Kind: kind}}}}
		}
		s.from.Template = parse[unstructured.Unstructured](`{apiVersion: batch/v1, kind: %s, metadata: {namespace: shop, name: web, uid: web}, spec: {%s}}`, kind, spec)
		s.from.Rule = interpreter.BuiltIn(s.from.Template.GroupVersionKind().GroupKind())
		s.web, s.subject, s.Now = nil, place.Subject{Rule: s.from.Rule}, s.Now.Truncate(time.Minute).Add(10*time.Second)
		s.after(0)
		s.web.ResourceVersion = "1"
	}
	report := func(statuses reports) {
		s.web.Status = workv1alpha2.ResourceBindingStatus{Conditions: []metav1.Condition{{Type: workv1alpha2.FullyApplied, ObservedGeneration: s.web.Generation}}}
		for member, status := range statuses {
			s.web.Status.AggregatedStatus = append(s.web.Status.AggregatedStatus, workv1alpha2.AggregatedStatusItem{
				ClusterName: member, Applied: true, Health: workv1alpha2.ResourceHealthy, Status: &runtime.RawExtension{Raw: []byte(status)},
			})
		}
		s.after(0)
	}
	members := func() (names []string) {
		for _, share := range s.web.Spec.Clusters {
			names = append(names, share.Name)
		}
		return names
	}
	drain := func() { s.taint("a", "navarch.io/drain", "") }
	edit := func() { s.from.Policy = source("web", 1, only("b")).Policy }

	Describe("that is a CronJob with an active Job", func() {
		const active, idle = `{"navarch.io/phase":"Running"}`, `{}`
		suspendedIn := func(member string) bool {
			made, err := render.Manifest(s.from.Template, s.from.Rule, s.web, scheduler.Share{Name: member}, nil, nil)
			Expect(err).NotTo(HaveOccurred())
			suspended, _, _ := unstructured.NestedBool(made.Manifest.Object, "spec", "suspend")
			return suspended
		}

		DescribeTable("suspends the old copy once the new one exists, and removes it when its Jobs end", func(concurrency, settings string, event func(), waits bool) {
			start("CronJob", "concurrencyPolicy: "+concurrency, groups, settings)
			report(reports{"a": active})
			event()
			report(reports{"a": active})
			Expect(members()).To(ConsistOf("b"))
			Expect(s.web.Spec.GracefulEvictionTasks).To(ConsistOf(Not(Satisfy(names.PurgesFirst))))
			report(reports{"a": active})
			Expect([]bool{suspendedIn("a"), suspendedIn("b")}).To(Equal([]bool{false, waits}))
			report(reports{"a": active, "b": idle})
			Expect([]bool{suspendedIn("a"), suspendedIn("b")}).To(Equal([]bool{true, waits}))
			Expect(place.RunsIn(s.web, s.from.Rule, s.World, "a")).To(BeTrue())
			report(reports{"a": idle, "b": idle})
			Expect(s.web.Spec.GracefulEvictionTasks).To(BeEmpty())
			Expect(suspendedIn("b")).To(BeFalse())
		},
			Entry("in a drain", "Allow", "", drain, false),
			Entry("in a drain that purges directly", "Allow", "cluster: {purgeMode: Directly}", drain, false),
			Entry("in an unjoin", "Allow", "", func() { s.taint("a", "navarch.io/drain", "unjoin") }, false),
			Entry("after an edit", "Allow", "", edit, false),
			Entry("with the new copy waiting if runs must not overlap", "Forbid", "", edit, true),
		)

		It("does not begin just before a run may be due", func() {
			start("CronJob", "", groups, "")
			report(reports{"a": active})
			drain()
			s.after(45 * time.Second)
			Expect(members()).To(ConsistOf("a"))
			Expect(s.outcome.Again).To(Equal(s.Now.Add(10 * time.Second)))
			s.after(10 * time.Second)
			Expect(members()).To(ConsistOf("b"))
		})

		It("stops waiting for its Jobs when the drain is forced", func() {
			start("CronJob", "", groups, "")
			drain()
			report(reports{"a": active})
			report(reports{"a": active, "b": idle})
			Expect(s.web.Spec.GracefulEvictionTasks).To(HaveLen(1))
			s.taint("a", "navarch.io/drain", "force")
			s.after(0)
			Expect(s.web.Spec.GracefulEvictionTasks).To(BeEmpty())
		})

		It("suspends a last copy for an unjoin, and resumes it if the member stays", func() {
			start("CronJob", "", only("a"), "")
			s.taint("a", "navarch.io/drain", "unjoin")
			report(reports{"a": active})
			report(reports{"a": idle})
			Expect(suspendedIn("a")).To(BeTrue())
			s.named("a").Spec.Taints = nil
			s.after(0)
			Expect(suspendedIn("a")).To(BeFalse())
		})
	})

	DescribeTable("that is a Job waits half a minute for a first Pod", func(status string, event func(), want string) {
		start("Job", "parallelism: 1", groups, "")
		event()
		report(reports{"a": fmt.Sprintf(`{"startTime":%q%s}`, s.Now.UTC().Format(time.RFC3339), status)})
		s.after(29 * time.Second)
		Expect(members()).To(ConsistOf("a"))
		s.after(time.Second)
		Expect(members()).To(ConsistOf(want))
	},
		Entry("and leaves in a drain if it has none", "", drain, "b"),
		Entry("and follows an edit if it has none", "", edit, "b"),
		Entry("and stays if one has failed", `,"failed":1`, drain, "a"),
		Entry("and stays if one has ended and is not counted yet", `,"uncountedTerminatedPods":{"succeeded":["x"]}`, drain, "a"),
	)

	DescribeTable("that is a Duplicated Job does not replace a member that finished it", func(leave func(member string)) {
		const running, complete = `{"active":1}`, `{"conditions":[{"type":"Complete","status":"True"}]}`
		start("Job", "parallelism: 1", "spreadConstraints: [{minGroups: 2, maxGroups: 2}]", "")
		done, other := members()[0], members()[1]
		report(reports{done: complete, other: running})
		leave(done)
		report(reports{other: running})
		report(reports{other: running})
		Expect(members()).To(ConsistOf(other))

		By("still replacing a member that has not finished")
		s.fail(other)
		s.after(time.Hour)
		s.after(0)
		Expect(members()).To(ConsistOf(Not(BeElementOf(done, other))))
	},
		Entry("and was unjoined", func(member string) { s.named(member).DeletionTimestamp = new(metav1.NewTime(s.Now)) }),
		Entry("and was drained by force", func(member string) { s.taint(member, "navarch.io/drain", "force") }),
	)
})
