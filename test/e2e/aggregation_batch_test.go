package e2e

import (
	"context"
	"fmt"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var _ = Describe("Aggregated status of batch work", func() {
	heldJob := func(ns, name string) *batchv1.Job {
		job := newJob(ns, name)
		job.Spec.Template.Annotations = map[string]string{outcome: "run"}
		return job
	}
	end := func(ctx context.Context, member *Cluster, ns, how string) {
		GinkgoHelper()
		member.Merge(ctx, firstRunningPod(ctx, member, ns, "sum"), `{"metadata":{"annotations":{%q:%q}}}`, outcome, how)
	}
	counts := func(active, succeeded, failed int32) func(Gomega, *batchv1.Job) {
		return func(g Gomega, j *batchv1.Job) {
			g.Expect([]int32{j.Status.Active, j.Status.Succeeded, j.Status.Failed}).To(Equal([]int32{active, succeeded, failed}))
		}
	}
	holds := func(kind batchv1.JobConditionType, more ...OmegaMatcher) OmegaMatcher {
		return ContainElement(And(append(more, HaveField("Type", kind), HaveField("Status", corev1.ConditionTrue))...))
	}

	It("completes a Job once every member has, with the start of the earliest although it reports last", Label("skew"), func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		policy := newPolicy(ns, "sum", on(), jobs)
		policy.Spec.Suspension = &policyv1alpha1.Suspension{DispatchingOnClusters: &policyv1alpha1.SuspendClusters{ClusterNames: []string{m1.Name, m2.Name, m3.Name}}}
		hub.Make(ctx, heldJob(ns, "sum"), policy)
		var work Work
		Await(ctx, hub, ns, "sum-job", func(g Gomega, b *Binding) {
			g.Expect(worksOf(ctx, g, b)).To(ContainElement(HaveField("Namespace", "karmada-es-member1"), &work))
		})

		By("starting it in member1, whose reports the hub turns away")
		lift := hub.Refuse(ctx, work.Namespace, "works/status", "not listening", func(ctx context.Context) error {
			return hub.Status().Patch(ctx, work.DeepCopy(), labelForProbe, client.DryRunAll)
		}, admissionv1.Update)
		hub.Merge(ctx, policy, `{"spec":{"suspension":{"dispatchingOnClusters":{"clusterNames":["member2","member3"]}}}}`)
		earliest := Await(ctx, m1, ns, "sum", counts(1, 0, 0)).Status.StartTime
		Eventually(ctx, func(g Gomega) {
			g.Expect(hub.Events(ctx, g, work.Namespace, work.Name, "ReflectStatusFailed")).To(ContainElement(HaveField("Message", ContainSubstring("not listening"))))
		}).Should(Succeed())

		By("starting it in the others in a later second")
		Eventually(ctx, time.Now).Should(BeTemporally(">", earliest.Add(time.Second)))
		hub.Merge(ctx, policy, `{"spec":{"suspension":null}}`)
		Expect(Await(ctx, hub, ns, "sum", counts(2, 0, 0)).Status.StartTime).To(BeNil())
		lift(ctx)
		Expect(Await(ctx, hub, ns, "sum", counts(3, 0, 0)).Status.StartTime).To(Equal(earliest))

		end(ctx, m2, ns, "succeed")
		end(ctx, m3, ns, "succeed")
		Expect(Await(ctx, hub, ns, "sum", counts(1, 2, 0)).Status.Conditions).To(BeEmpty())
		end(ctx, m1, ns, "succeed")
		hub.Kubectl(ctx, "-n", ns, "wait", "--for=condition=Complete", "job/sum", "--timeout=45s").OK()
		done := Await(ctx, hub, ns, "sum", counts(0, 3, 0))
		Expect(done.Status.StartTime).To(Equal(earliest))
		own := Get[batchv1.Job](ctx, Default, m1, ns, "sum")
		Expect(done.Status.CompletionTime.Time).To(BeTemporally(">=", own.Status.CompletionTime.Time))
		// The hub is of the members' release, and takes SuccessCriteriaMet if they set it.
		for _, condition := range own.Status.Conditions {
			Expect(done.Status.Conditions).To(holds(condition.Type))
		}
		Expect(hub.Events(ctx, Default, ns, "sum", "AggregateStatusFailed")).To(BeEmpty())
	})

	It("announces one member's failure at once, and fails the Job when nothing runs any more", Label("skew"), func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		hub.Make(ctx, heldJob(ns, "sum"), newPolicy(ns, "sum", on(), jobs))
		Await(ctx, hub, ns, "sum", counts(3, 0, 0))

		end(ctx, m1, ns, "succeed")
		end(ctx, m2, ns, "fail")
		failing := Await(ctx, hub, ns, "sum", counts(1, 1, 1), func(g Gomega, j *batchv1.Job) {
			g.Expect(j.Status.Conditions).To(holds(batchv1.JobFailureTarget, HaveField("Message", ContainSubstring(m2.Name))))
		})
		Expect(failing.Status.Conditions).NotTo(holds(batchv1.JobFailed))

		end(ctx, m3, ns, "succeed")
		hub.Kubectl(ctx, "-n", ns, "wait", "--for=condition=Failed", "job/sum", "--timeout=45s").OK()
		failed := Await(ctx, hub, ns, "sum", counts(0, 2, 1))
		Expect(failed.Status.Conditions).To(And(HaveLen(2), holds(batchv1.JobFailureTarget), holds(batchv1.JobFailed, HaveField("Reason", "JobFailed"))))
		Expect(hub.Events(ctx, Default, ns, "sum", "AggregateStatusFailed")).To(BeEmpty())
	})

	It("shows a CronJob's active Jobs and latest times", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		// Suspended, so that the runs below are its only ones.
		cron := &batchv1.CronJob{ObjectMeta: named(ns, "nightly"), Spec: batchv1.CronJobSpec{
			Schedule: "0 0 * * *", Suspend: new(true), JobTemplate: batchv1.JobTemplateSpec{Spec: newJob(ns, "nightly").Spec},
		}}
		hub.Make(ctx, cron, newPolicy(ns, "nightly", on(m1, m2), Selector{APIVersion: "batch/v1", Kind: "CronJob"}))
		for member, days := range map[*Cluster][2]int{m1: {5, 2}, m2: {4, 3}} {
			run := heldJob(ns, "run-"+member.Name)
			member.Make(ctx, run)
			reportAsMember(ctx, member, cron, fmt.Sprintf(
				`{"active":[{"kind":"Job","namespace":%q,"name":%q,"uid":%q}],"lastScheduleTime":"2020-01-%02dT00:00:00Z","lastSuccessfulTime":"2020-01-%02dT00:00:00Z"}`,
				ns, run.Name, run.UID, days[0], days[1]))
		}
		Await(ctx, hub, ns, "nightly", func(g Gomega, c *batchv1.CronJob) {
			g.Expect(c.Status.Active).To(HaveExactElements(HaveField("Name", "run-member1"), HaveField("Name", "run-member2")))
			g.Expect(c.Status.LastScheduleTime.UTC().Day()).To(Equal(5))
			g.Expect(c.Status.LastSuccessfulTime.UTC().Day()).To(Equal(3))
		})
	})
})
