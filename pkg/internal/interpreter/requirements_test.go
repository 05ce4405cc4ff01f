package interpreter_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

var _ = Describe("A replica", func() {
	DescribeTable("requests what the kubelet counts",
		func(spec, cpu string) {
			needs, err := interpreter.Requirements(manifestOf(interpreter.Deployment, "spec: {template: {spec: {"+spec+"}}}"))
			Expect(err).NotTo(HaveOccurred())
			Expect(needs.ResourceRequest.Cpu().String()).To(Equal(cpu))
		},
		Entry("the larger of init and main containers", "initContainers: [{resources: {limits: {cpu: 3}}}], containers: [{resources: {requests: {cpu: 1}}}]", "3"),
		Entry("a sidecar beside the main ones", "initContainers: [{restartPolicy: Always, resources: {requests: {cpu: 3}}}], containers: [{resources: {requests: {cpu: 1}}}]", "4"),
		Entry("and beside later init containers",
			"initContainers: [{restartPolicy: Always, resources: {requests: {cpu: 1}}}, {resources: {requests: {cpu: 4}}}], containers: [{resources: {requests: {cpu: 1}}}]", "5"),
		Entry("overhead", "overhead: {cpu: 250m}, containers: [{resources: {requests: {cpu: 1}}}]", "1250m"),
		Entry("a request of zero, despite a limit", "containers: [{resources: {requests: {cpu: 0}, limits: {cpu: 2}}}]", "0"),
		Entry("the Pod's own request", "resources: {requests: {cpu: 4}}, containers: [{resources: {requests: {cpu: 1}}}]", "4"),
		Entry("the Pod's own limit, if nothing asks", "resources: {limits: {cpu: 4}}, containers: [{}]", "4"),
		Entry("but not if a container does", "resources: {limits: {cpu: 4}}, containers: [{resources: {requests: {cpu: 1}}}]", "1"),
	)

	It("has details only where its requirements do not say it all", func() {
		Expect(interpreter.PodDetails(manifestOf(interpreter.Pod, "spec: {containers: [{resources: {limits: {cpu: 1}}}]}"))).To(BeEmpty())
		Expect(interpreter.PodDetails(manifestOf(interpreter.Secret, "data: {}"))).To(BeEmpty())
		Expect(interpreter.PodDetails(manifestOf(schema.GroupKind{Group: "example.com", Kind: "Rollout"}, `spec: {template: {
			metadata: {annotations: {nvidia.com/use-gputype: T4}},
			spec: {priorityClassName: high, affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{namespaces: [a]}]}},
				initContainers: [{resources: {limits: {volcano.sh/vgpu-number: 1}}}],
				containers: [{resources: {requests: {cpu: 1}, limits: {cpu: 2, volcano.sh/vgpu-memory: 4096}}}]}}}`))).
			To(MatchJSON(`{"limits":{"cpu":"2"},"gpu":{"asks":[{"cards":1,"memory":4096}],"types":["T4"]},"priorityClass":"high","crossNamespace":true}`))
	})

	DescribeTable("is idle once it will have no Pod",
		func(kind schema.GroupKind, object string, want int) {
			Expect(interpreter.Idle(manifestOf(kind, object))).To(BeEquivalentTo(want))
		},
		Entry(nil, interpreter.Deployment, "spec: {replicas: 3}", 0),
		Entry(nil, interpreter.Pod, "status: {phase: Failed}", 1),
		Entry(nil, interpreter.Job, "spec: {parallelism: 4, suspend: true}", 4),
		Entry(nil, interpreter.Job, "spec: {parallelism: 4, completions: 9}, status: {succeeded: 5}", 0),
		Entry(nil, interpreter.Job, "spec: {parallelism: 4, completions: 9}, status: {succeeded: 8}", 3),
		Entry(nil, interpreter.Job, "spec: {parallelism: 4}, status: {succeeded: 1}", 4),
		Entry(nil, interpreter.Job, "spec: {parallelism: 4, completions: 9}, status: {conditions: [{type: Failed, status: 'True'}]}", 4),
	)

	It("may have its Pod refused", func() {
		since, why := interpreter.RefusedPods(manifestOf(interpreter.Deployment,
			"status: {conditions: [{type: ReplicaFailure, status: 'True', reason: FailedCreate, message: no quota, lastTransitionTime: '2026-01-02T03:04:05Z'}]}"))
		Expect(since).To(BeTemporally("==", time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)))
		Expect(why).To(Equal("no quota"))
		since, _ = interpreter.RefusedPods(manifestOf(interpreter.Deployment,
			"status: {replicas: 3, conditions: [{type: ReplicaFailure, status: 'True', reason: FailedCreate, lastTransitionTime: '2026-01-02T03:04:05Z'}]}"))
		Expect(since).To(BeZero(), "in a rollout")
	})
})
