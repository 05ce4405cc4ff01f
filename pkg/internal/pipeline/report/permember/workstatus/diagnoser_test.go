package workstatus_test

import (
	"context"
	"regexp"
	"strings"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/deliver/permember/apply"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/permember/workstatus"
	"github.com/navarch-io/navarch/test/harness"
)

// diagnoses counts the diagnoser's reconciles so far.
func diagnoses() (count uint64) {
	families, err := metrics.Registry.Gather()
	Expect(err).NotTo(HaveOccurred())
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == "controller_runtime_reconcile_time_seconds" && metric.GetLabel()[0].GetValue() == "diagnose" {
				count += metric.GetHistogram().GetSampleCount()
			}
		}
	}
	return count
}

var _ = Describe("The cause in a Work's status", func() {
	var env *controllertest.Env
	var server *harness.Cluster
	var work *Work

	stored := func(ctx context.Context, g Gomega) *Work {
		return harness.Get[Work](ctx, g, env.Hub, work.Namespace, work.Name)
	}
	reports := func(ctx context.Context, health workv1alpha1.ResourceHealth, cause string) func(Gomega) {
		return func(g Gomega) {
			entries := stored(ctx, g).Status.ManifestStatuses
			g.Expect(entries).To(ConsistOf(And(HaveField("Health", health), HaveField("Status", Not(BeNil())))))
			g.Expect(interpreter.ReflectedCause(entries[0].Status.Raw).String()).To(Equal(cause))
		}
	}
	// unwritten lets some time pass, in which the Work must not change and the diagnoser must be nearly idle.
	unwritten := func(ctx context.Context, step time.Duration) {
		GinkgoHelper()
		version, before := stored(ctx, Default).ResourceVersion, diagnoses()
		Consistently(ctx, func(g Gomega) string {
			env.Clock.Step(step)
			return stored(ctx, g).ResourceVersion
		}).WithTimeout(time.Second).WithPolling(100 * time.Millisecond).Should(Equal(version))
		Expect(diagnoses() - before).To(BeNumerically("<", 25))
	}
	deliver := func(ctx context.Context, object client.Object, health workv1alpha1.ResourceHealth) {
		work = harness.NewWork(server.Name, "web", object)
		work.Finalizers, work.Labels = []string{names.WorkFinalizer}, map[string]string{workv1alpha2.WorkPermanentIDLabel: "id"}
		env.Hub.Make(ctx, work)
		Eventually(ctx, reports(ctx, health, "")).Should(Succeed())
	}
	ownedBy := func(apiVersion, kind, name string) []metav1.OwnerReference {
		return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: "uid", Controller: new(true)}}
	}
	makePod := func(ctx context.Context, name string, owners []metav1.OwnerReference) *corev1.Pod {
		pod := &corev1.Pod{ObjectMeta: harness.Named(env.Namespace, name), Spec: harness.PodTemplate("web").Spec}
		pod.Labels, pod.OwnerReferences = map[string]string{"pod-template-hash": "5d4f"}, owners
		pod.Spec.NodeName, pod.Spec.TerminationGracePeriodSeconds = "n1", new(int64(0))
		server.Make(ctx, pod)
		return pod
	}
	setContainer := func(ctx context.Context, pod *corev1.Pod, fields string) {
		server.MergeStatus(ctx, pod, `{"status":{"containerStatuses":[{"name":"main",%s}]}}`, fields)
	}
	replicaSet := ownedBy("apps/v1", "ReplicaSet", "web-5d4f")
	const pulling = `"state":{"waiting":{"reason":"ErrImagePull"}}`
	const cannotPull = `ImagePullBackOff: container main cannot pull the image "app:1"`
	const ready = `{"status":{"observedGeneration":1,"replicas":1,"updatedReplicas":1,"readyReplicas":1,"availableReplicas":1}}`

	BeforeEach(func(ctx SpecContext) {
		env = controllertest.New(ctx)
		server = env.Member(ctx)
		env.RunMember(ctx, apply.Run, workstatus.Run)
	})

	It("is the Pods' own, costs no write while they keep failing or the manager restarts, and goes with the trouble", func(ctx SpecContext) {
		const crashed = `"lastState":{"terminated":{"exitCode":1,"message":"hunter2"}},`
		const crashLoop = "CrashLoopBackOff: container main keeps exiting with code 1"
		web := harness.NewDeployment(env.Namespace, "web", 1)
		deliver(ctx, web, workv1alpha1.ResourceUnhealthy)
		pod := makePod(ctx, "web-5d4f-a", replicaSet)
		setContainer(ctx, pod, crashed+`"restartCount":2,"state":{"waiting":{"reason":"CrashLoopBackOff","message":"back-off 20s"}}`)
		env.FastForward(ctx, time.Second, reports(ctx, workv1alpha1.ResourceUnhealthy, crashLoop))

		setContainer(ctx, pod, crashed+`"restartCount":3,"state":{"running":{}}`)
		setContainer(ctx, makePod(ctx, "web-5d4f-b", replicaSet), crashed+`"restartCount":7,"state":{"waiting":{"reason":"CrashLoopBackOff","message":"back-off 5m"}}`)
		unwritten(ctx, 2*time.Second)
		version := stored(ctx, Default).ResourceVersion
		env.Restart(ctx)
		env.RunMember(ctx, apply.Run, workstatus.Run)
		unwritten(ctx, 2*time.Second)
		Expect(stored(ctx, Default).ResourceVersion).To(Equal(version))

		server.MergeStatus(ctx, web, ready)
		Eventually(ctx, reports(ctx, workv1alpha1.ResourceHealthy, "")).Should(Succeed())

		By("coming back in the same write as the bad health")
		server.MergeStatus(ctx, web, `{"status":{"readyReplicas":0,"availableReplicas":0}}`)
		Eventually(ctx, func(g Gomega) {
			g.Expect(stored(ctx, g).Status.ManifestStatuses[0].Health).To(Equal(workv1alpha1.ResourceUnhealthy))
		}).Should(Succeed())
		reports(ctx, workv1alpha1.ResourceUnhealthy, crashLoop)(Default)

		Expect(server.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(env.Namespace))).To(Succeed())
		env.FastForward(ctx, time.Second, reports(ctx, workv1alpha1.ResourceUnhealthy, ""))
	})

	It("costs a rollout with a passing trouble no write, and the member no read", func(ctx SpecContext) {
		reads := func() string {
			metrics, err := kubernetes.NewForConfigOrDie(server.Config).RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
			Expect(err).NotTo(HaveOccurred())
			return strings.Join(regexp.MustCompile(`(?m)^apiserver_request_total\{.*resource="(events|replicasets)".*verb="(GET|LIST)".*$`).FindAllString(string(metrics), -1), "\n")
		}
		before := reads()
		deliver(ctx, harness.NewDeployment(env.Namespace, "web", 1), workv1alpha1.ResourceUnhealthy)
		pod := makePod(ctx, "web-5d4f-a", replicaSet)
		setContainer(ctx, pod, pulling)
		unwritten(ctx, 100*time.Millisecond)
		setContainer(ctx, pod, `"state":{"running":{}}`)
		unwritten(ctx, 100*time.Millisecond)
		unwritten(ctx, 3*time.Second)
		Expect(reads()).To(Equal(before))
	})

	It("comes from an event for a Job whose Pods are refused, and from the Job once it has failed", func(ctx SpecContext) {
		job := harness.NewJob(env.Namespace, "web")
		deliver(ctx, job, workv1alpha1.ResourceHealthy)
		server.Make(ctx, &corev1.Event{
			ObjectMeta: harness.Named(env.Namespace, "refused"), Type: corev1.EventTypeWarning, Reason: "FailedCreate",
			InvolvedObject: corev1.ObjectReference{APIVersion: "batch/v1", Kind: "Job", Namespace: env.Namespace, Name: "web"},
			Message:        `Error creating: pods "web-x7k2p" is forbidden: exceeded quota: team`,
		})
		env.FastForward(ctx, time.Second, reports(ctx, workv1alpha1.ResourceHealthy, "FailedCreate: the member refuses its Pods: exceeded quota: team"))

		server.MergeStatus(ctx, job, `{"status":{"startTime":"2020-01-01T00:00:00Z","conditions":[{"type":"FailureTarget",%[1]s},{"type":"Failed",%[1]s}]}}`,
			`"status":"True","reason":"DeadlineExceeded","message":"too late"`)
		Eventually(ctx, reports(ctx, workv1alpha1.ResourceUnhealthy, "DeadlineExceeded: too late")).Should(Succeed())
	})

	It("is found in Pods that the copy owns through another object", func(ctx SpecContext) {
		job := harness.NewJob(env.Namespace, "web-1")
		cron := &batchv1.CronJob{ObjectMeta: harness.Named(env.Namespace, "web"), Spec: batchv1.CronJobSpec{Schedule: "@daily", JobTemplate: batchv1.JobTemplateSpec{Spec: job.Spec}}}
		deliver(ctx, cron, workv1alpha1.ResourceHealthy)
		job.OwnerReferences = ownedBy("batch/v1", "CronJob", "web")
		server.Make(ctx, job)
		server.MergeStatus(ctx, cron, `{"status":{"active":[{"name":"web-1"}]}}`)
		setContainer(ctx, makePod(ctx, "web-1-a", ownedBy("batch/v1", "Job", "web-1")), pulling)
		env.FastForward(ctx, time.Second, reports(ctx, workv1alpha1.ResourceHealthy, cannotPull))
	})
})
