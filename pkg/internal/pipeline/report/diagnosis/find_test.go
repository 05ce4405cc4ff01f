package diagnosis_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/diagnosis"
)

var start = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// pod is a Pod that was created at start. Its spec and status are YAML fields.
func pod(spec, status string) *corev1.Pod {
	p := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "db-0", UID: "pod", CreationTimestamp: metav1.NewTime(start)}}
	p.Spec.Containers, p.Spec.NodeName = []corev1.Container{{Name: "main", Image: "app:1"}}, "n1"
	Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, "{spec: {%s}, status: {%s}}", spec, status), p)).To(Succeed())
	return p
}

func container(fields string) string { return "containerStatuses: [{name: main, " + fields + "}]" }

func waiting(reason, message string) string {
	return container(fmt.Sprintf("state: {waiting: {reason: %s, message: %q}}", reason, message))
}

func warning(kind, name, reason, message string) *diagnosis.Warning {
	about := corev1.ObjectReference{APIVersion: "v1", Kind: kind, Name: name}
	if kind == "StatefulSet" {
		about.APIVersion = "apps/v1"
	}
	return diagnosis.OfEvent(&corev1.Event{InvolvedObject: about, Reason: reason, Message: message})
}

var _ = Describe("The cause of a workload", func() {
	db := diagnosis.Subject{Ref: names.NewRef(interpreter.StatefulSet, "", "db"), LacksPods: true}
	find := func(subject diagnosis.Subject, after time.Duration, pods []*corev1.Pod, warnings ...*diagnosis.Warning) (found []string) {
		evidence := diagnosis.Evidence{Now: start.Add(after), Warnings: func(about names.Ref) (own []*diagnosis.Warning, _ bool) {
			for _, w := range warnings {
				if w.About == about {
					own = append(own, w)
				}
			}
			return own, false
		}}
		for _, p := range pods {
			evidence.Pods = append(evidence.Pods, diagnosis.OfPod(p, p.Labels["revision"]))
		}
		causes, _ := diagnosis.Find(subject, evidence)
		for _, cause := range causes {
			found = append(found, cause.String())
		}
		return found
	}
	const crashed = `restartCount: 4, lastState: {terminated: {exitCode: 137, reason: OOMKilled, message: hunter2}}, `
	const crashLoop = "CrashLoopBackOff: container main keeps exiting with code 137 (OOMKilled)"
	const running = `state: {running: {startedAt: "2030-01-01T12:00:00Z"}}`

	DescribeTable("is a Pod's failure", func(status, want string) {
		Expect(find(db, 0, []*corev1.Pod{pod("", status), pod("", status), pod("", "")})).To(ConsistOf(want))
	},
		Entry("with no Node", `conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: "0/3 nodes are available: 3 Insufficient cpu. preemption: 0/3 nodes"}]`,
			"Unschedulable: 0/3 nodes are available: 3 Insufficient cpu."),
		Entry("as it pulls", waiting("ErrImagePull", "https://cdn/?token=hunter2: not found"), `ImagePullBackOff: container main cannot pull the image "app:1": it is not found`),
		Entry("between pulls", waiting("ImagePullBackOff", "Back-off pulling image"), `ImagePullBackOff: container main cannot pull the image "app:1"`),
		Entry("with a missing ConfigMap", waiting("CreateContainerConfigError", `configmap "settings" not found`),
			`CreateContainerConfigError: container main cannot be started: configmap "settings" not found`),
		Entry("without the runtime's words", waiting("CreateContainerError", `invalid environment variable "KEY=hunter2"`), "CreateContainerError: container main cannot be started"),
		Entry("while it backs off", container(crashed+`state: {waiting: {reason: CrashLoopBackOff, message: "back-off 40s restarting pod=db-0"}}`), crashLoop),
		Entry("while it tries again", container(crashed+running), crashLoop),
		Entry("as it exits again", container(crashed+`state: {terminated: {exitCode: 137, reason: OOMKilled, message: hunter2}}`), crashLoop),
		Entry("in an init container", `initContainerStatuses: [{name: main, `+crashed+`state: {waiting: {reason: CrashLoopBackOff}}}]`, crashLoop),
	)

	DescribeTable("is a step of starting only once that is slow", func(spec, status string, slow time.Duration, reason string) {
		pods := []*corev1.Pod{pod(spec, status)}
		Expect(find(db, slow-time.Second, pods)).To(BeEmpty())
		Expect(find(db, slow, pods)).To(ConsistOf(HavePrefix(reason + ": ")))
	},
		Entry(nil, `nodeName: ""`, "", time.Minute, "NotScheduled"),
		Entry(nil, "", waiting("ContainerCreating", ""), time.Minute, "ContainerCreating"),
		Entry(nil, "", container(running), time.Minute, "ContainersNotReady"),
		Entry(nil, "containers: [{name: main, startupProbe: {failureThreshold: 30, periodSeconds: 10}}]", container(running), 6*time.Minute, "ContainersNotReady"),
		Entry(nil, "", `conditions: [{type: Ready, status: "False", lastTransitionTime: "2030-01-01T13:00:00Z"}], `+
			container(`restartCount: 4, lastState: {terminated: {exitCode: 1, finishedAt: "2030-01-01T12:00:00Z"}}, `+running), 61*time.Minute, "ContainersNotReady"),
		Entry(nil, "", container("ready: true, "+running), time.Minute, "PodNotReady"),
	)

	It("is not that a batch Pod is unready", func() {
		Expect(find(diagnosis.Subject{Batch: true}, time.Hour, []*corev1.Pod{pod("", container(running))})).To(BeEmpty())
	})

	It("is that of the newest revision", func() {
		old, next := pod("", waiting("ErrImagePull", "")), pod("", waiting("CrashLoopBackOff", ""))
		next.Labels, next.CreationTimestamp.Time = map[string]string{"revision": "2"}, start.Add(time.Second)
		Expect(find(db, 0, []*corev1.Pod{old, next})).To(ConsistOf(HavePrefix("CrashLoopBackOff")))
	})

	It("comes from a warning if the Pods do not show it", func() {
		creating := []*corev1.Pod{pod("", "")}
		Expect(find(db, 0, creating, warning("Pod", "db-0", "FailedMount", `MountVolume.SetUp failed for volume "cfg" : configmap "settings" not found`))).
			To(ConsistOf(`FailedMount: the volume "cfg" cannot be mounted: configmap "settings" not found`))
		Expect(find(db, 0, creating, warning("Pod", "db-0", "FailedMount", `MountVolume.SetUp failed for volume "share" : mount -o password=hunter2`))).
			To(ConsistOf(`FailedMount: the volume "share" cannot be mounted`))
		Expect(find(db, 0, []*corev1.Pod{pod(`nodeName: "", volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]`, "")},
			warning("PersistentVolumeClaim", "data", "ProvisioningFailed", `storageclass.storage.k8s.io "fast" not found`))).
			To(ConsistOf(`ProvisioningFailed: no volume can be made for the claim data: storageclass.storage.k8s.io "fast" not found`))

		quota := warning("StatefulSet", "db", "FailedCreate", `create Pod db-1 in StatefulSet db failed error: pods "db-1" is forbidden: exceeded quota: team`)
		Expect(find(db, 0, nil, quota)).To(ConsistOf("FailedCreate: the member refuses its Pods: exceeded quota: team"))
		Expect(find(db, 0, creating, quota)).To(BeEmpty(), "a Pod is starting")
		Expect(find(diagnosis.Subject{Ref: db.Ref}, 0, nil, quota)).To(BeEmpty(), "it has all its Pods")
	})

	It("says so if the warnings may not be read", func() {
		causes, _ := diagnosis.Find(db, diagnosis.Evidence{Warnings: func(names.Ref) ([]*diagnosis.Warning, bool) { return nil, true }})
		Expect(causes).To(ConsistOf(HaveField("Message", ContainSubstring("may not list and watch events"))))
	})

	It("stays as reported while only what varies has changed", func() {
		pull, full := interpreter.NewCause("ImagePullBackOff", `"app:1": it is not found`), interpreter.NewCause("Unschedulable", "0/3 nodes: 3 Insufficient cpu")
		after := func(reported interpreter.Cause, found ...interpreter.Cause) time.Duration {
			next, after := diagnosis.Next(reported, found)
			if next == reported {
				return -1
			}
			return after
		}
		Expect(after(full, pull, full)).To(BeEquivalentTo(-1))
		Expect(after(pull, interpreter.NewCause(pull.Reason, `"app:1"`))).To(BeEquivalentTo(-1))
		Expect(after(full, interpreter.NewCause(full.Reason, "0/4 nodes: 4 Insufficient cpu"))).To(Equal(10 * time.Minute))
		Expect(after(full, interpreter.NewCause(full.Reason, "0/3 nodes: 3 Insufficient memory"))).To(Equal(diagnosis.SettleTime))
		Expect(after(full)).To(Equal(diagnosis.SettleTime))
	})
})
