package aggregate_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/aggregate"
)

func holding(kind batchv1.JobConditionType) []batchv1.JobCondition {
	return []batchv1.JobCondition{{Type: kind, Status: corev1.ConditionTrue}}
}

func running(start int) aggregate.Report {
	return runs(1, batchv1.JobStatus{Active: 1, Ready: new(int32(1)), StartTime: minute(start)})
}

func complete(start, end int) aggregate.Report {
	return runs(1, batchv1.JobStatus{Succeeded: 1, StartTime: minute(start), CompletionTime: minute(end), Conditions: holding(batchv1.JobComplete)})
}

func failed(start int) aggregate.Report {
	return runs(1, batchv1.JobStatus{Failed: 1, StartTime: minute(start), Conditions: holding(batchv1.JobFailed)})
}

func held(status batchv1.JobStatus) (kinds []string) {
	for _, condition := range status.Conditions {
		if condition.Status == corev1.ConditionTrue {
			kinds = append(kinds, string(condition.Type))
		}
	}
	return kinds
}

var _ = Describe("A Job", func() {
	status := func(steps ...aggregate.Totals) batchv1.JobStatus {
		return add(Default, &batchv1.Job{ObjectMeta: template}, steps...).Status
	}
	suspended := runs(1, batchv1.JobStatus{Conditions: holding(batchv1.JobSuspended)})

	DescribeTable("is", func(totals aggregate.Totals, conditions ...string) {
		Expect(held(status(totals))).To(HaveExactElements(conditions))
	},
		Entry("complete when every member is", duplicated(complete(1, 2), complete(1, 3)), "SuccessCriteriaMet", "Complete"),
		Entry("not complete while one runs", duplicated(complete(1, 2), running(1))),
		Entry("not complete while one is unreachable", duplicated(complete(1, 2), unreachable(1))),
		Entry("not complete while one refuses it", duplicated(complete(1, 2), refusing(1))),
		Entry("not complete with no member", duplicated()),
		Entry("about to fail while others run", duplicated(failed(1), running(1)), "FailureTarget"),
		Entry("about to fail while another may be running", duplicated(failed(1), unreachable(1), awaited(1)), "FailureTarget"),
		Entry("failed once the others have ended, or will not start", duplicated(failed(1), complete(1, 2), refusing(1)), "FailureTarget", "Failed"),
	)

	It("fails, when Divided, if the members that remain have fewer completions than it asks for", func() {
		job := &batchv1.Job{ObjectMeta: template, Spec: batchv1.JobSpec{Completions: new(int32(3))}}
		totals := duplicated(complete(1, 2), complete(1, 3))
		totals.Duplicated = false
		Expect(held(add(Default, job, totals).Status)).To(HaveExactElements("FailureTarget", "Failed"))
	})

	It("fails if it is Indexed and was divided, since every member ran the same indexes", func() {
		job := &batchv1.Job{ObjectMeta: template, Spec: batchv1.JobSpec{Completions: new(int32(2)), CompletionMode: new(batchv1.IndexedCompletion)}}
		totals := duplicated(complete(1, 2), complete(1, 3))
		totals.Duplicated = false
		got := add(Default, job, totals).Status
		Expect(held(got)).To(HaveExactElements("FailureTarget", "Failed"))
		Expect(got.Succeeded).To(BeEquivalentTo(1))
		Expect(got.Conditions[1].Message).To(HavePrefix("Only 1 of 2 indexes have run"))
	})

	It("is suspended while it is so in every member", func() {
		// If the template is not suspended, the members' queues have suspended the copies.
		for _, suspend := range []bool{true, false} {
			job := &batchv1.Job{ObjectMeta: template, Spec: batchv1.JobSpec{Suspend: &suspend}}
			Expect(held(add(Default, job, duplicated(suspended, suspended)).Status)).To(ConsistOf("Suspended"))
			Expect(held(add(Default, job, duplicated(suspended, suspended), duplicated(suspended, running(1))).Status)).To(BeEmpty())
		}
	})

	It("runs from the earliest start, once all have one, to the latest end", func() {
		Expect(status(duplicated(awaited(1), running(2))).StartTime).To(BeNil())
		Expect(status(duplicated(awaited(1), running(2)), duplicated(complete(1, 4), complete(2, 3)))).To(And(
			HaveField("StartTime", minute(1)), HaveField("CompletionTime", minute(4)), HaveField("Succeeded", int32(2))))
	})

	It("names every member in which it failed", func() {
		conditions := status(duplicated(failed(1), running(1)), duplicated(failed(1), failed(1))).Conditions
		Expect(conditions).To(HaveEach(HaveField("Message", "Job failed in m1, m2")))
	})

	It("still fails when the member in which it failed has left", func() {
		conditions := status(duplicated(running(1), failed(1)), duplicated(complete(1, 2))).Conditions
		Expect(conditions).To(And(HaveLen(2), HaveEach(HaveField("Message", "Job failed in m2"))))
	})

	It("keeps the API server's rules through any sequence of reports", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g := NewWithT(t)
			report := rapid.Custom(func(t *rapid.T) aggregate.Report {
				// Members' clocks may be anywhere about the hub's.
				start, end := rapid.IntRange(-3, 3).Draw(t, "start"), rapid.IntRange(-3, 3).Draw(t, "end")
				count := func(name string) int32 { return rapid.Int32Range(0, 3).Draw(t, name) }
				busy := batchv1.JobStatus{Active: count("active"), Ready: new(count("ready")), Succeeded: count("succeeded"), Failed: count("failed")}
				return rapid.SampledFrom([]aggregate.Report{
					running(start), complete(start, end), complete(start, end), failed(start), runs(1, busy), leftOver(busy), suspended,
					runs(1, batchv1.JobStatus{Conditions: holding(batchv1.JobComplete)}), unreachable(1), awaited(1), refusing(1),
				}).Draw(t, "report")
			})
			job := &batchv1.Job{ObjectMeta: template}
			for _, reports := range rapid.SliceOfN(rapid.SliceOfN(report, 0, 3), 1, 10).Draw(t, "steps") {
				job.Spec.Suspend = new(rapid.Bool().Draw(t, "suspend"))
				before := job.Status
				job = add(g, job, duplicated(reports...))
				checkJobUpdate(g, before, job.Status)
			}
		})
	})
})

// checkJobUpdate restates what kube-apiserver demands of a write to a Job's status.
func checkJobUpdate(g Gomega, before, after batchv1.JobStatus) {
	was := func(kind string) bool { return slices.Contains(held(before), kind) }
	is := func(kind string) bool { return slices.Contains(held(after), kind) }
	g.Expect(after.Succeeded).To(BeNumerically(">=", before.Succeeded))
	g.Expect(after.Failed).To(BeNumerically(">=", before.Failed))
	g.Expect(ptr.Deref(after.Ready, 0)).To(BeNumerically("<=", after.Active))
	g.Expect(before.StartTime == nil || before.StartTime.Equal(after.StartTime)).To(BeTrue(), "startTime was rewritten")
	g.Expect(after.CompletionTime != nil).To(Equal(is("Complete")))
	g.Expect(is("SuccessCriteriaMet")).To(Equal(is("Complete")))
	g.Expect(is("FailureTarget") || !is("Failed") && !was("FailureTarget")).To(BeTrue(), "FailureTarget is missing")
	g.Expect(is("Complete") && is("FailureTarget")).To(BeFalse())
	if is("Complete") || is("Failed") {
		g.Expect(after.Active).To(BeZero())
		g.Expect(after.StartTime).NotTo(BeNil())
		g.Expect(after.CompletionTime.Before(after.StartTime)).To(BeFalse())
	}
	if was("Complete") || was("Failed") {
		g.Expect(after).To(Equal(before))
	}
}

var _ = Describe("A CronJob", func() {
	It("lists the active Jobs, and keeps the latest times when their member becomes unreachable", func() {
		first := runs(0, batchv1.CronJobStatus{Active: []corev1.ObjectReference{{Name: "a"}}, LastScheduleTime: minute(5), LastSuccessfulTime: minute(1)})
		second := runs(0, batchv1.CronJobStatus{Active: []corev1.ObjectReference{{Name: "b"}}, LastScheduleTime: minute(4), LastSuccessfulTime: minute(2)})
		cron := add(Default, &batchv1.CronJob{ObjectMeta: template}, duplicated(first, second))
		want := batchv1.CronJobStatus{Active: []corev1.ObjectReference{{Name: "a"}, {Name: "b"}}, LastScheduleTime: minute(5), LastSuccessfulTime: minute(2)}
		Expect(cron.Status).To(Equal(want))
		want.Active = want.Active[1:]
		Expect(add(Default, cron, duplicated(unreachable(0), second)).Status).To(Equal(want))
	})
})
