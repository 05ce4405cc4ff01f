package workstatus_test

import (
	"context"
	"sync/atomic"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/controllertest"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/deliver/permember/apply"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/permember/workstatus"
	"github.com/navarch-io/navarch/test/harness"
)

type Work = workv1alpha1.Work

const autoscaler = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`

// observedClock lets a spec act in the middle of a reconcile.
type observedClock struct {
	clock.WithTicker
	onNow func()
}

func (c observedClock) Now() time.Time {
	c.onNow()
	return c.WithTicker.Now()
}

var _ = Describe("A Work's status", func() {
	// The longest wait is far above any timeout, so it can end only when a spec moves the clock.
	const longest = time.Hour
	var env *controllertest.Env
	var server *harness.Cluster
	var work *Work

	start := func(ctx context.Context, controllers ...member.Controller) *member.Member {
		env.View.Debounce = loop.DebounceOptions{Idle: 100 * time.Millisecond, Max: longest}
		return env.RunMember(ctx, controllers...)
	}
	makeWork := func(ctx context.Context, object client.Object) {
		work = harness.NewWork(server.Name, "web", object)
		work.Finalizers, work.Labels = []string{names.WorkFinalizer}, map[string]string{workv1alpha2.WorkPermanentIDLabel: "id"}
		work.Annotations = map[string]string{
			workv1alpha2.ResourceBindingNamespaceAnnotationKey: env.Namespace, workv1alpha2.ResourceBindingNameAnnotationKey: "web",
		}
		env.Hub.Make(ctx, work)
	}
	web := func() client.Object { return harness.NewDeployment(env.Namespace, "web", 2) }
	status := func(ctx context.Context, g Gomega) workv1alpha1.WorkStatus {
		return harness.Get[Work](ctx, g, env.Hub, work.Namespace, work.Name).Status
	}
	await := func(ctx context.Context, matcher OmegaMatcher) {
		GinkgoHelper()
		Eventually(ctx, func(g Gomega) workv1alpha1.WorkStatus { return status(ctx, g) }).Should(matcher)
	}
	staysEmpty := func(ctx context.Context) {
		GinkgoHelper()
		Consistently(ctx, func(g Gomega) workv1alpha1.WorkStatus { return status(ctx, g) }).WithTimeout(2 * time.Second).Should(BeZero())
	}
	becomeReady := func(ctx context.Context) {
		server.MergeStatus(ctx, web(), `{"status":{"observedGeneration":1,"replicas":2,"updatedReplicas":2,"readyReplicas":2,"availableReplicas":2}}`)
	}
	applied := HaveField("Conditions", harness.HaveCondition(workv1alpha1.WorkApplied, metav1.ConditionTrue))
	withHealth := func(health workv1alpha1.ResourceHealth) OmegaMatcher {
		return HaveField("ManifestStatuses", ConsistOf(HaveField("Health", health)))
	}

	BeforeEach(func(ctx SpecContext) {
		env = controllertest.New(ctx)
		server = env.Member(ctx)
	})

	It("follows the member, with one write for each change", func(ctx SpecContext) {
		start(ctx, apply.Run, workstatus.Run)
		const create = 1
		before := env.Hub.Writes(ctx)["works"] + create
		writes := func() int { return env.Hub.Writes(ctx)["works"] - before }
		makeWork(ctx, web())
		await(ctx, And(applied, withHealth(workv1alpha1.ResourceUnhealthy)))
		becomeReady(ctx)
		await(ctx, withHealth(workv1alpha1.ResourceHealthy))
		Expect(status(ctx, Default).ManifestStatuses[0].Status.Raw).To(ContainSubstring(`"readyReplicas":2`))
		Eventually(ctx, writes).Should(Equal(2))
		Consistently(ctx, writes).Should(Equal(2))
	})

	DescribeTable("has a cause for a healthy copy that does not do its job", func(ctx SpecContext, manifest, edit, badStatus, reason, goodStatus string) {
		object := &unstructured.Unstructured{}
		Expect(yaml.Unmarshal([]byte(manifest), object)).To(Succeed())
		object.SetNamespace(env.Namespace)
		object.SetName("web")
		start(ctx, apply.Run, workstatus.Run)
		makeWork(ctx, object)
		await(ctx, applied)
		withCause := func(reason string) OmegaMatcher {
			return And(withHealth(workv1alpha1.ResourceHealthy), WithTransform(func(status workv1alpha1.WorkStatus) string {
				return interpreter.ReflectedCause(ptr.Deref(status.ManifestStatuses[0].Status, runtime.RawExtension{}).Raw).Reason
			}, Equal(reason)))
		}
		server.Merge(ctx, object, "%s", edit)
		server.MergeStatus(ctx, object, `{"status":%s}`, badStatus)
		await(ctx, withCause(reason))
		server.MergeStatus(ctx, object, `{"status":%s}`, goodStatus)
		await(ctx, withCause(""))
	},
		Entry("an autoscaler with no metrics", autoscaler, `{}`,
			`{"desiredReplicas":1,"conditions":[{"type":"ScalingActive","status":"False","reason":"FailedGetResourceMetric"}]}`, "FailedGetResourceMetric",
			`{"conditions":[{"type":"ScalingActive","status":"False","reason":"ScalingDisabled"}]}`),
		Entry("an autoscaler with no target", autoscaler, `{}`,
			`{"desiredReplicas":1,"conditions":[{"type":"AbleToScale","status":"False","reason":"FailedGetScale"}]}`, "FailedGetScale", `{"conditions":null}`),
		Entry("a CronJob whose last run failed",
			`{apiVersion: batch/v1, kind: CronJob, spec: {schedule: "@daily", jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}}}`, `{}`,
			`{"lastScheduleTime":"2020-01-02T00:00:00Z","lastSuccessfulTime":"2020-01-01T00:01:00Z"}`, "LastRunFailed", `{"lastSuccessfulTime":"2020-01-02T00:00:00Z"}`),
		Entry("a StatefulSet whose update the member holds",
			`{apiVersion: apps/v1, kind: StatefulSet, spec: {replicas: 2, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}`,
			`{"spec":{"updateStrategy":{"rollingUpdate":{"partition":5}}}}`,
			`{"observedGeneration":2,"replicas":2,"readyReplicas":2,"availableReplicas":2}`, "UpdateHeld", `{"updatedReplicas":2}`),
	)

	It("is corrected when someone else overwrites it", func(ctx SpecContext) {
		start(ctx, apply.Run, workstatus.Run)
		makeWork(ctx, web())
		for range 2 {
			await(ctx, applied)
			env.Hub.MergeStatus(ctx, work, `{"status":{"conditions":null}}`)
		}
		await(ctx, applied)
	})

	It("is corrected when someone overwrites it during a reconcile that has nothing to write", func(ctx SpecContext) {
		var settled atomic.Pointer[Work]
		entered, resume := make(chan struct{}), make(chan struct{})
		env.View.Debounce = loop.DebounceOptions{}
		m := env.RunMember(ctx, func(ctx context.Context, m *member.Member) error {
			m.Clock = observedClock{m.Clock, func() {
				if work := settled.Load(); work != nil {
					if version, _ := m.Hub.Reporting.Get(work.UID); version == work.ResourceVersion && settled.CompareAndSwap(work, nil) {
						close(entered)
						select {
						case <-resume:
						case <-ctx.Done():
						}
					}
				}
			}}
			return workstatus.Run(ctx, m)
		})
		reporting := func() bool { _, found := m.Hub.Reporting.Get(work.UID); return found }
		dispatching := HaveField("Conditions", harness.HaveCondition(workv1alpha1.WorkDispatching, metav1.ConditionTrue))
		makeWork(ctx, web())
		await(ctx, dispatching)

		settled.Store(harness.Get[Work](ctx, Default, env.Hub, work.Namespace, work.Name))
		m.Pending.Set(work.Name, "")
		Eventually(ctx, entered).Should(BeClosed())
		env.Hub.MergeStatus(ctx, work, `{"status":{"conditions":null}}`)
		Eventually(ctx, reporting).Should(BeFalse())
		close(resume)
		await(ctx, dispatching)
	})

	It("follows the member after a restart although nothing delivers", func(ctx SpecContext) {
		start(ctx, apply.Run, workstatus.Run)
		makeWork(ctx, web())
		await(ctx, applied)
		env.Restart(ctx)
		becomeReady(ctx)
		start(ctx, workstatus.Run)
		await(ctx, And(applied, withHealth(workv1alpha1.ResourceHealthy)))
	})

	It("is written within the longest wait if delivery never gives an outcome", func(ctx SpecContext) {
		start(ctx, workstatus.Run)
		makeWork(ctx, web())
		staysEmpty(ctx)
		env.Clock.Step(longest)
		await(ctx, And(Not(applied), withHealth(workv1alpha1.ResourceUnknown)))
	})

	It("keeps a finished Job's result after the Job is deleted, so that it does not run again", func(ctx SpecContext) {
		start(ctx, apply.Run, workstatus.Run)
		job := harness.NewJob(env.Namespace, "web")
		makeWork(ctx, job)
		await(ctx, applied)
		server.MergeStatus(ctx, job, `{"status":{"succeeded":1,"startTime":%[1]q,"completionTime":%[1]q,
			"conditions":[{"type":"SuccessCriteriaMet","status":"True"},{"type":"Complete","status":"True"}]}}`, "2020-01-01T00:00:00Z")
		complete := HaveField("ManifestStatuses", ConsistOf(HaveField("Status", HaveValue(HaveField("Raw", ContainSubstring(`"Complete"`))))))
		await(ctx, complete)
		env.Restart(ctx)
		Expect(server.Delete(ctx, job, client.PropagationPolicy(metav1.DeletePropagationBackground))).To(Succeed())
		m := start(ctx, apply.Run, workstatus.Run)
		Eventually(ctx, func() bool { outcome, _ := m.Outcomes.Get(work.Name); return outcome.Applied }).Should(BeTrue())
		Consistently(ctx, func(g Gomega) { g.Expect(status(ctx, g)).To(complete) }).Should(Succeed())
		Expect(harness.Exists[batchv1.Job](ctx, server, env.Namespace, "web")).To(BeFalse())
	})

	Context("while deliveries are queued", func() {
		It("waits with its first report, for at most the longest wait, and not at all with a later one", func(ctx SpecContext) {
			m := start(ctx, apply.Run, workstatus.Run)
			env.KeepQueued(ctx, &env.View.Deliveries, env.Namespace)
			makeWork(ctx, web())
			Eventually(ctx, func() bool { outcome, _ := m.Outcomes.Get(work.Name); return outcome.Applied }).Should(BeTrue())
			staysEmpty(ctx)
			env.Clock.Step(longest)
			await(ctx, applied)
			becomeReady(ctx)
			await(ctx, withHealth(workv1alpha1.ResourceHealthy))
		})

		It("is written as soon as the queue is empty", func(ctx SpecContext) {
			start(ctx, apply.Run, workstatus.Run)
			drain := env.KeepQueued(ctx, &env.View.Deliveries, env.Namespace)
			makeWork(ctx, web())
			staysEmpty(ctx)
			drain()
			await(ctx, applied)
		})

		It("does not wait for another namespace", func(ctx SpecContext) {
			start(ctx, apply.Run, workstatus.Run)
			env.KeepQueued(ctx, &env.View.Deliveries, "other")
			makeWork(ctx, web())
			await(ctx, applied)
		})

		It("costs no write before the Work has had its turn in the member's queue", func(ctx SpecContext) {
			m := start(ctx, workstatus.Run)
			env.KeepQueued(ctx, &m.Deliveries, env.Namespace)
			makeWork(ctx, web())
			staysEmpty(ctx)
			env.Clock.Step(longest)
			staysEmpty(ctx)
			m.Outcomes.Set(work.Name, member.Outcome{UID: work.UID, Generation: work.Generation, Applied: true, Reason: "AppliedSuccessful"})
			await(ctx, applied)
		})
	})
})
