package interpreter_test

import (
	"encoding/json"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

var _ = Describe("A member's status", func() {
	// live is an object at generation 2, given as YAML.
	live := func(kind schema.GroupKind, lines ...string) *unstructured.Unstructured {
		object := &unstructured.Unstructured{}
		head := "{kind: " + kind.Kind + ", apiVersion: " + kind.WithVersion("v1").GroupVersion().String() + ", "
		Expect(yaml.Unmarshal([]byte(head+strings.Join(lines, ", ")+"}"), object)).To(Succeed())
		object.SetGeneration(2)
		return object
	}
	widget := schema.GroupKind{Group: "example.com", Kind: "Widget"}

	DescribeTable("is reflected", func(kind schema.GroupKind, object, want string) {
		Expect(json.Marshal(interpreter.Reflect(live(kind, object)))).To(MatchYAML(want))
	},
		Entry("for a Deployment with its generations, and conditions without times", interpreter.Deployment,
			`metadata: {annotations: {resourcetemplate.karmada.io/generation: "7", navarch.io/revision: abc}},
			status: {replicas: 2, collisionCount: 1, observedGeneration: 1, conditions: [{type: Available, status: "True", lastUpdateTime: "2030-01-01T00:00:00Z"}]}`,
			`{replicas: 2, generation: 2, observedGeneration: 1, resourceTemplateGeneration: 7, resourceTemplateRevision: abc, conditions: [{type: Available, status: "True"}]}`),
		Entry("for a workload that its controller has not seen", interpreter.DaemonSet, `spec: {}`, `{generation: 2, observedGeneration: 0}`),
		Entry("for a StatefulSet with its revisions", interpreter.StatefulSet, `status: {observedGeneration: 2, currentRevision: a, updateRevision: b, collisionCount: 0}`,
			`{generation: 2, observedGeneration: 2, currentRevision: a, updateRevision: b}`),
		Entry("for a Job without its bookkeeping", interpreter.Job, `status: {active: 1, uncountedTerminatedPods: {}}`, `{active: 1}`),
		Entry("for a Job that has not started, as empty", interpreter.Job, `spec: {}`, `{}`),
		Entry("for an autoscaler without its metrics", interpreter.Autoscaler, `status: {desiredReplicas: 1, currentMetrics: [{}]}`, `{desiredReplicas: 1}`),
		Entry("for a load balancer", interpreter.Service, `spec: {type: LoadBalancer}, status: {loadBalancer: {}, conditions: []}`, `{loadBalancer: {}}`),
		Entry("for no other Service", interpreter.Service, `status: {loadBalancer: {}}`, `null`),
		Entry("for a Pod without what its containers wrote as they ended", interpreter.Pod,
			`status: {containerStatuses: [{state: {terminated: {exitCode: 1, message: hunter2}}, lastState: {terminated: {exitCode: 2, message: hunter2}}}]}`,
			`{containerStatuses: [{state: {terminated: {exitCode: 1}}, lastState: {terminated: {exitCode: 2}}}]}`),
		Entry("whole for a kind with no rule", widget, `status: {any: [thing]}`, `{any: [thing]}`),
		Entry("not if it is no object", widget, `status: fine`, `null`),
	)

	const address = `status: {loadBalancer: {ingress: [{}, {hostname: lb}]}}`
	DescribeTable("is judged", func(kind schema.GroupKind, healthy string, unhealthy ...string) {
		Expect(interpreter.Healthy(live(kind, healthy))).To(BeTrue())
		Expect(interpreter.BuiltIn(kind).JudgesHealth()).To(Equal(len(unhealthy) > 0))
		for _, object := range unhealthy {
			Expect(interpreter.Healthy(live(kind, object))).To(BeFalse(), object)
		}
	},
		Entry("for a Deployment", interpreter.Deployment, `spec: {replicas: 2}, status: {observedGeneration: 2, updatedReplicas: 2, availableReplicas: 2}`,
			`spec: {replicas: 2}, status: {observedGeneration: 1, updatedReplicas: 2, availableReplicas: 2}`,
			`spec: {replicas: 2}, status: {observedGeneration: 2, updatedReplicas: 1, availableReplicas: 2}`,
			`spec: {replicas: 2}, status: {observedGeneration: 2, updatedReplicas: 2, availableReplicas: 1}`),
		Entry("for a Deployment by its new Pods, not by an old one that is still available", interpreter.Deployment,
			`spec: {replicas: 1}, status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1, availableReplicas: 1}`,
			`spec: {replicas: 1}, status: {observedGeneration: 2, replicas: 2, updatedReplicas: 1, availableReplicas: 1}`),
		Entry("for a StatefulSet, less its partition", interpreter.StatefulSet,
			`spec: {replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}}}, status: {observedGeneration: 2, updatedReplicas: 1, availableReplicas: 2}`,
			`spec: {replicas: 2}, status: {observedGeneration: 2, updatedReplicas: 1, availableReplicas: 2}`),
		Entry("for a StatefulSet that is updated on deletion", interpreter.StatefulSet,
			`spec: {replicas: 2, updateStrategy: {type: OnDelete}}, status: {observedGeneration: 2, availableReplicas: 2}`,
			`spec: {replicas: 2, updateStrategy: {type: OnDelete}}, status: {observedGeneration: 2, availableReplicas: 1}`),
		Entry("for a ReplicaSet", interpreter.ReplicaSet, `spec: {replicas: 0}, status: {observedGeneration: 2}`, `spec: {replicas: 1}, status: {observedGeneration: 2}`),
		Entry("for a DaemonSet", interpreter.DaemonSet, `status: {observedGeneration: 2, desiredNumberScheduled: 1, updatedNumberScheduled: 1, numberAvailable: 1}`,
			`status: {}`, `status: {observedGeneration: 2, desiredNumberScheduled: 1, numberAvailable: 1}`,
			`status: {observedGeneration: 2, desiredNumberScheduled: 1, updatedNumberScheduled: 1}`),
		Entry("for a DaemonSet that is updated on deletion", interpreter.DaemonSet,
			`spec: {updateStrategy: {type: OnDelete}}, status: {observedGeneration: 2, desiredNumberScheduled: 1, numberAvailable: 1}`,
			`spec: {updateStrategy: {type: OnDelete}}, status: {observedGeneration: 2, desiredNumberScheduled: 1}`),
		Entry("for a Service", interpreter.Service, `spec: {type: ClusterIP}`, `spec: {type: LoadBalancer}`),
		Entry("for a load balancer", interpreter.Service, `spec: {type: LoadBalancer}, `+address, `spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{}]}}`),
		Entry("for an Ingress", interpreter.Ingress, address, `status: {}`),
		Entry("for a Pod that runs", interpreter.Pod, `status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`,
			`status: {phase: Running, conditions: [{type: Ready, status: "False"}]}`, `status: {phase: Pending}`),
		Entry("for a Pod that has ended", interpreter.Pod, `status: {phase: Succeeded}`, `status: {phase: Failed}`),
		Entry("for a claim", interpreter.PersistentVolumeClaim, `status: {phase: Bound}`, `status: {phase: Lost}`),
		Entry("for a disruption budget", interpreter.DisruptionBudget, `status: {currentHealthy: 1, desiredHealthy: 1}`, `status: {desiredHealthy: 1}`),
		Entry("healthy for a kind with no rule", widget, `status: {phase: Anything}`),
	)

	DescribeTable("is unhealthy", func(kind schema.GroupKind, status string) {
		Expect(interpreter.Healthy(live(kind, "status: {"+status+"}"))).To(BeFalse())
	},
		Entry("for a failed Job", interpreter.Job, `conditions: [{type: Failed, status: "True"}]`),
		Entry("for a route that one parent refuses", widget,
			`parents: [{conditions: [{type: Accepted, status: "True"}]}, {conditions: [{type: Accepted, status: "False"}]}]`),
		Entry("for a Gateway that waits for its controller", widget, `conditions: [{type: Programmed, status: Unknown}]`),
		Entry("for a Gateway with a conflicting listener", widget, `conditions: [{type: Ready, status: "True"}], listeners: [{conditions: [{type: Conflicted, status: "True"}]}]`),
		Entry("for a route of which only an earlier version is accepted", widget, `parents: [{conditions: [{type: Accepted, status: "True", observedGeneration: 1}]}]`),
		Entry("for a failed RayJob", widget, `jobStatus: FAILED, jobDeploymentStatus: Failed`),
		Entry("for a failure in a nested state", widget, `applicationState: {state: SUBMISSION_FAILED}`),
		Entry("for a failed run", widget, `conditions: [{type: Succeeded, status: "False"}]`),
		Entry("for what is ready, but degraded", widget, `conditions: [{type: Ready, status: "True"}, {type: Degraded, status: "True"}]`),
		Entry("for an unknown condition whose reason is a failure", widget, `conditions: [{type: Deployed, status: "False", reason: InstallFailed}]`),
	)

	DescribeTable("is healthy", func(status string) {
		Expect(interpreter.Healthy(live(widget, "status: {"+status+"}"))).To(BeTrue())
	},
		Entry("with conditions that are False while all is well",
			`conditions: [{type: Active, status: "False"}, {type: UpdateAvailable, status: "False"}, {type: Conflicted, status: "False", reason: NoConflicts}]`),
		Entry("with a condition that denies trouble", `conditions: [{type: NoErrors, status: "True"}, {type: Issuing, status: "False", reason: NotFailed}]`),
		Entry("when it is Ready despite a lesser condition", `conditions: [{type: Ready, status: "True"}, {type: BackupReady, status: "False"}]`),
		Entry("with a failure in its past", `lastRunStatus: Failed, history: [{conditions: [{type: Failed, status: "True"}]}]`),
		Entry("when its work is done and its parts are shut down", `jobStatus: SUCCEEDED, cluster: {conditions: [{type: HeadPodReady, status: "False"}]}`),
		Entry("while it runs", `conditions: [{type: Succeeded, status: Unknown}]`),
	)

	DescribeTable("is final", func(kind schema.GroupKind, condition string, want bool) {
		object := live(kind, `status: {conditions: [`+condition+`]}`)
		reflected, err := json.Marshal(interpreter.Reflect(object))
		Expect(err).NotTo(HaveOccurred())
		Expect([]bool{interpreter.JobFinished(object), interpreter.FinishedStatus(kind, reflected)}).To(HaveEach(want))
	},
		Entry("for a complete Job", interpreter.Job, `{type: Complete, status: "True"}`, true),
		Entry("for a failed Job", interpreter.Job, `{type: Failed, status: "True"}`, true),
		Entry("not for a Job that is about to fail", interpreter.Job, `{type: FailureTarget, status: "True"}, {type: Failed, status: "False"}`, false),
		Entry("not for another kind", widget, `{type: Complete, status: "True"}`, false),
	)
})
