package e2e

import (
	"context"
	"fmt"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

var _ = Describe("A batch workload", func() {
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })

	firstThenSecond := func() (placement policyv1alpha1.Placement) {
		Expect(yaml.UnmarshalStrict([]byte(primaryThenBackup), &placement)).To(Succeed())
		return placement
	}
	reports := func(member *Cluster, text string) func(Gomega, *Binding) {
		return func(g Gomega, b *Binding) {
			g.Expect(entry(g, b, member).Status).To(And(Not(BeNil()), HaveField("Raw", ContainSubstring(text))))
		}
	}
	// staysAway checks that a member does not get an object.
	staysAway := func(ctx context.Context, member *Cluster, objects ...client.Object) {
		GinkgoHelper()
		Consistently(ctx, func(g Gomega) {
			for _, object := range objects {
				err := member.Get(ctx, client.ObjectKeyFromObject(object), object.DeepCopyObject().(client.Object))
				g.Expect(err).To(MatchError(apierrors.IsNotFound, "IsNotFound"), "%s in %s", object.GetName(), member.Name)
			}
		}).Should(Succeed())
	}
	startJob := func(ctx context.Context, name string) *batchv1.Job {
		job := newJob(ns, name)
		job.Spec.Template.Annotations = map[string]string{outcome: "run"}
		hub.Make(ctx, job)
		Await(ctx, hub, ns, name+"-job", reports(m1, `"active":1`))
		return job
	}
	volcanoJobs := func(ctx context.Context, members ...*Cluster) Selector {
		crd := newCRD("batch.volcano.sh", "Job")
		crd.Spec.Versions[0].Name = "v1alpha1"
		return serveKind(ctx, crd, members...)
	}

	It("goes whole to one member if it is an Indexed Job, and runs every index", func(ctx SpecContext) {
		job := newJob(ns, "shards")
		job.Spec.CompletionMode, job.Spec.Parallelism, job.Spec.Completions = new(batchv1.IndexedCompletion), new(int32(3)), new(int32(6))
		hub.Make(ctx, newPolicy(ns, "all", divided(1, 2, 1), jobs), job)
		hub.Kubectl(ctx, "-n", ns, "wait", "--for=condition=Complete", "job/shards", "--timeout=60s").OK()
		Expect(Get[batchv1.Job](ctx, Default, m2, ns, "shards").Status.CompletedIndexes).To(Equal("0-5"))
		Expect(shares(Get[Binding](ctx, Default, hub, ns, "shards-job"))).To(Equal(map[string]int32{m2.Name: 3}))
		Expect(fleet.Navarch(ctx, "explain", "-n", ns, "job/shards").OK()).To(ContainSubstring("an Indexed Job goes whole to one member"))
	})

	It("is waited for by a drain while it runs, and moved only by force", func(ctx SpecContext) {
		// A drain affects everything in the member.
		Eventually(ctx, func(g Gomega) {
			var earlier workv1alpha2.ResourceBindingList
			g.Expect(hub.List(ctx, &earlier)).To(Succeed())
			g.Expect(earlier.Items).NotTo(ContainElement(HaveField("Spec.Clusters", ContainElement(HaveField("Name", m1.Name)))))
		}).Should(Succeed())
		hub.Make(ctx, newPolicy(ns, "all", firstThenSecond(), jobs))
		short := startJob(ctx, "short")
		Expect(fleet.Navarch(ctx, "drain", "member1", "--timeout=1ms").Fails()).To(ContainSubstring("member1 is still running 1 object: Job " + ns + "/short"))
		session := fleet.Navarch(ctx, "drain", "member1").Start()
		Eventually(ctx, session).Should(gbytes.Say("/short is still running"))
		staysAway(ctx, m2, short)
		m1.Merge(ctx, firstRunningPod(ctx, m1, ns, "short"), `{"metadata":{"annotations":{%q:"succeed"}}}`, outcome)
		Eventually(ctx, session).Should(gexec.Exit(0))

		fleet.Navarch(ctx, "uncordon", "member1").OK()
		startJob(ctx, "long")
		Expect(fleet.Navarch(ctx, "drain", "member1", "--force", "--yes").OK()).To(ContainSubstring("/long would leave: it will be in member2:1, where it starts again from the beginning"))
		Await[batchv1.Job](ctx, m2, ns, "long")
		Expect(Exists[batchv1.Job](ctx, m2, ns, "short")).To(BeFalse())
	})

	It("is not restarted by an edit of its policy while it runs", func(ctx SpecContext) {
		policy := newPolicy(ns, "all", on(m1), jobs)
		hub.Make(ctx, policy)
		job := startJob(ctx, "train")
		same := unharmedIn(ctx, m1, job)
		hub.Merge(ctx, policy, `{"spec":{"placement":{"clusterAffinity":{"clusterNames":["member2"]}}}}`)
		awaitScheduledSaying(ctx, ns, "train-job", "member1 keeps it, as it has started there")
		staysAway(ctx, m2, job)
		same(Default)
	})

	It("leaves its active Jobs to finish if it is a CronJob", func(ctx SpecContext) {
		// The run below is its only one, since the schedule names a day that is months away.
		schedule := fmt.Sprintf("0 0 1 %d *", (time.Now().Month()+5)%12+1)
		cron := &batchv1.CronJob{ObjectMeta: named(ns, "report"), Spec: batchv1.CronJobSpec{
			Schedule: schedule, ConcurrencyPolicy: batchv1.ForbidConcurrent, JobTemplate: batchv1.JobTemplateSpec{Spec: newJob(ns, "report").Spec},
		}}
		suspended := func(want bool) func(Gomega, *batchv1.CronJob) {
			return func(g Gomega, c *batchv1.CronJob) { g.Expect(c.Spec.Suspend).To(HaveValue(Equal(want))) }
		}
		policy, run := newPolicy(ns, "all", on(m1), Selector{APIVersion: "batch/v1", Kind: "CronJob"}), newJob(ns, "tonight")
		run.Spec.Template.Annotations = map[string]string{outcome: "run"}
		hub.Make(ctx, policy, cron)
		m1.Make(ctx, run)
		same := unharmedIn(ctx, m1, cron)
		reportAsMember(ctx, m1, cron, fmt.Sprintf(`{"active":[{"kind":"Job","namespace":%q,"name":%q,"uid":%q}]}`, ns, run.Name, run.UID))
		Await(ctx, hub, ns, "report-cronjob", reports(m1, run.Name))

		hub.Merge(ctx, policy, `{"spec":{"placement":{"clusterAffinity":{"clusterNames":["member2"]}}}}`)
		Await(ctx, m2, ns, "report", suspended(true))
		Await(ctx, m1, ns, "report", suspended(true))
		Consistently(ctx, same).Should(Succeed())
		reportAsMember(ctx, m1, cron, `{"active":null}`)
		Await(ctx, m2, ns, "report", suspended(false))
		AwaitGone[batchv1.CronJob](ctx, m1, ns, "report")
	})

	It("follows an edit of its policy if a quota refuses its Pods", func(ctx SpecContext) {
		policy, job := newPolicy(ns, "all", on(m1), jobs), newJob(ns, "refused")
		Await[corev1.Namespace](ctx, m1, "", ns)
		m1.Kubectl(ctx, "-n", ns, "create", "quota", "none", "--hard=pods=0").OK()
		hub.Make(ctx, policy, job)
		Await(ctx, hub, ns, "refused-job", reports(m1, "startTime"))
		hub.Merge(ctx, policy, `{"spec":{"placement":{"clusterAffinity":{"clusterNames":["member2"]}}}}`)
		awaitScheduledSaying(ctx, ns, "refused-job", "member1 keeps it")
		Await[batchv1.Job](ctx, m2, ns, "refused")
	})

	It("does not run again once it has ended, whatever its kind", func(ctx SpecContext) {
		volcano, general, scripted := volcanoJobs(ctx, m1, m2), serveKind(ctx, newCRD(ns+".example.com", "Export"), m1, m2), serveKind(ctx, newCRD(ns+".example.com", "Render"), m1, m2)
		rule := newCustomization(ns, scripted)
		rule.Annotations = map[string]string{"navarch.io/interpret-phase": `function InterpretPhase(o) return (o.status or {}).done and "Succeeded" or "Running" end`}
		pod := &corev1.Pod{ObjectMeta: named(ns, "once"), Spec: newJob(ns, "once").Spec.Template.Spec}
		train, export, render := newCustom(volcano, ns, "train", "{}"), newCustom(general, ns, "export", "{}"), newCustom(scripted, ns, "render", "{}")
		hub.Make(ctx, rule, newPolicy(ns, "all", firstThenSecond(), volcano, general, scripted, coreSelector("Pod")), pod, train, export, render)
		all := []client.Object{pod, train, export, render}
		unharmedIn(ctx, m1, all...)
		Await(ctx, hub, ns, "once-pod", reports(m1, `"phase":"Running"`))
		Expect(m1.Status().Patch(ctx, pod.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"status":{"phase":"Succeeded"}}`)))).To(Succeed())
		reportCustom(ctx, m1, train, "{state: {phase: Completed}}")
		reportCustom(ctx, m1, export, `{conditions: [{type: Failed, status: "True"}]}`)
		reportCustom(ctx, m1, render, "{done: true}")
		for binding, text := range map[string]string{"once-pod": "Succeeded", "train-job": "Completed", "export-export": "Failed", "render-render": "done"} {
			Await(ctx, hub, ns, binding, reports(m1, text))
		}
		awaitCustom(ctx, hub, render, "status", "{done: true}")

		By("breaking the script")
		hub.Merge(ctx, rule, `{"metadata":{"annotations":{"navarch.io/interpret-phase":"function InterpretPhase() error('broken') end"}}}`)
		awaitEventSaying(ctx, ns, "render", "InterpretPhaseFailed", "broken")
		reportCustom(ctx, m1, render, "{done: true, note: later}")
		Await(ctx, hub, ns, "render-render", reports(m1, "later"), reports(m1, "Succeeded"))

		By("tainting its member")
		fleet.Navarch(ctx, "taint", "member1", "leave:NoExecute").OK()
		for _, name := range []string{"pod/once", "jobs.batch.volcano.sh/train", "exports." + ns + ".example.com/export", "renders." + ns + ".example.com/render"} {
			Expect(fleet.Navarch(ctx, "explain", "-n", ns, name).OK()).To(ContainSubstring("it has finished"), name)
		}
		staysAway(ctx, m2, all...)

		By("deleting it in the member")
		for _, object := range all {
			Expect(m1.Delete(ctx, object.DeepCopyObject().(client.Object))).To(Succeed())
		}
		AwaitGone[corev1.Pod](ctx, m1, ns, "once")
		staysAway(ctx, m1, all...)
		fleet.RestartManager(ctx, nil)
		hub.Make(ctx, newConfigMap(ns, "later", "1"), newPolicy(ns, "later", on(m2), configMaps))
		Await[corev1.ConfigMap](ctx, m2, ns, "later")
		staysAway(ctx, m1, all...)
	})

	It("gives back the room that it was promised once it has failed", func(ctx SpecContext) {
		p := newPlot(ctx)
		p.add(ctx, m1, 1, "cpu=8 nvidia.com/gpu=4")
		kind := volcanoJobs(ctx, m1)
		p.awaitReported(ctx)
		train := newCustom(kind, p.ns, "train", "tasks: [{name: worker, replicas: 4, template: {spec: {containers: [{name: c, resources: {limits: {nvidia.com/gpu: 1}}}]}}}]")
		hub.Make(ctx, p.policy(policyv1alpha1.ReplicaDivisionPreferenceAggregated), newPolicy(p.ns, "train", on(m1), kind), train)
		unharmedIn(ctx, m1, train)
		hub.Make(ctx, p.deployment("web", 2, "nvidia.com/gpu=1"))
		p.awaitRefused(ctx, "web", "lack")
		reportCustom(ctx, m1, train, "{state: {phase: Failed}}")
		p.awaitRunning(ctx, "web", map[string]int32{m1.Name: 2})
	})
})

var _ = Describe("A custom resource with no status yet", func() {
	It("is not healthy, so its old copy stays, unless its kind has no status subresource", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		plain := newCRD(ns+".example.com", "Note")
		plain.Spec.Versions[0].Subresources = nil
		notes, queues := serveKind(ctx, plain, m1), serveKind(ctx, newCRD(ns+".example.com", "Queue"), m1, m2)
		queue, policy := newCustom(queues, ns, "orders", "{}"), failoverPolicy(ns, "orders", "placement: {"+primaryThenBackup+"}")
		policy.Spec.ResourceSelectors = []Selector{queues}
		hub.Make(ctx, policy, queue, newPolicy(ns, "notes", on(m1), notes), newCustom(notes, ns, "hello", "{}"))
		Await(ctx, hub, ns, "hello-note", hasHealthIn(m1, workv1alpha2.ResourceHealthy))
		same := unharmedIn(ctx, m1, queue)
		reportCustom(ctx, m1, queue, "{serving: true}")
		Await(ctx, hub, ns, "orders-queue", hasHealthIn(m1, workv1alpha2.ResourceHealthy))

		fleet.Navarch(ctx, "taint", "member1", "leave:NoExecute").OK()
		Await(ctx, hub, ns, "orders-queue", hasHealthIn(m2, workv1alpha2.ResourceUnknown), func(g Gomega, b *Binding) { g.Expect(entry(g, b, m2).Applied).To(BeTrue()) })
		Consistently(ctx, same).Should(Succeed())
		Expect(fleet.Navarch(ctx, "status", "-n", ns).OK()).To(ContainSubstring("no controller has given it a status"))
		reportCustom(ctx, m2, queue, "{serving: true}")
		Eventually(ctx, func() error { return m1.Get(ctx, client.ObjectKeyFromObject(queue), queue.DeepCopy()) }).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
	})
})
