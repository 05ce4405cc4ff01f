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

var _ = Describe("An unhealthy object's own cause", func() {
	widget := schema.GroupKind{Group: "example.com", Kind: "Widget"}
	live := func(kind schema.GroupKind, fields string) *unstructured.Unstructured {
		object := &unstructured.Unstructured{}
		Expect(yaml.Unmarshal([]byte("{kind: "+kind.Kind+", apiVersion: "+kind.WithVersion("v1").GroupVersion().String()+", "+fields+"}"), object)).To(Succeed())
		object.SetGeneration(2)
		return object
	}
	const refused = `conditions: [{type: ReplicaFailure, status: "True", reason: FailedCreate, message: 'pods "web-5d4f-x7k2p" is forbidden: exceeded quota: team'}]`
	const refusedRoute = `status: {parents: [{parentRef: {name: gw}, conditions: [{type: Accepted, status: "False", reason: NotAllowedByListeners, message: wrong namespace}]}]}`

	DescribeTable("is", func(kind schema.GroupKind, fields, want string) {
		Expect(interpreter.BuiltIn(kind).Cause(live(kind, fields)).String()).To(Equal(want))
	},
		Entry("none for a rollout", interpreter.Deployment, `status: {observedGeneration: 2, conditions: [{type: Progressing, status: "True"}]}`, ""),
		Entry("a refusal, without the Pod's name", interpreter.Deployment, `status: {observedGeneration: 2, `+refused+`}`, "FailedCreate: the member refuses its Pods: exceeded quota: team"),
		Entry("not the refusal of an earlier version", interpreter.Deployment, `status: {observedGeneration: 1, `+refused+`}`, ""),
		Entry("a missed deadline", interpreter.Deployment,
			`status: {observedGeneration: 2, conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded, message: too slow}]}`, "ProgressDeadlineExceeded: too slow"),
		Entry("a Job's failure", interpreter.Job, `status: {conditions: [{type: Failed, status: "True", reason: BackoffLimitExceeded, message: gave up}]}`, "BackoffLimitExceeded: gave up"),
		Entry("a Pod's exit code", interpreter.Pod, `status: {phase: Failed, containerStatuses: [{name: main, state: {terminated: {exitCode: 3, message: hunter2}}}]}`,
			"PodFailed: container main exited with code 3"),
		Entry("a claim's class", interpreter.PersistentVolumeClaim, `spec: {storageClassName: fast}`, "ClaimPending: it is not bound to a volume of the StorageClass fast"),
		Entry("a nested condition", widget, refusedRoute, "NotAllowedByListeners: Accepted is False in parents gw: wrong namespace"),
		Entry("a state", widget, `status: {jobStatus: FAILED, reason: AppFailed, message: exit 1}`, "AppFailed: its jobStatus is FAILED: exit 1"),
		Entry("a controller that is behind", widget, `status: {observedGeneration: 1}`, "NotObserved: its controller has not seen this version"),
	)

	It("quotes no message of a kind whose script chooses what reaches the hub", func() {
		rule := interpreter.NewRule(widget, interpreter.Definition{Scripts: []interpreter.Script{{Operation: interpreter.ReflectStatus}}}, nil)
		Expect(rule.Cause(live(widget, refusedRoute)).String()).To(Equal("NotAllowedByListeners: Accepted is False in parents gw"))
	})

	It("is read as one word and one bounded line, whatever was stored", func() {
		raw, err := json.Marshal(interpreter.WithCause(nil, interpreter.Cause{Reason: "two words", Message: "a\n\x1b[2Jb " + strings.Repeat("é", 5000)}))
		Expect(err).NotTo(HaveOccurred())
		cause := interpreter.ReflectedCause(raw)
		Expect(cause.String()).To(And(HavePrefix("Unhealthy: a [2Jb é"), HaveSuffix("é…")))
		Expect(len(cause.Message)).To(BeNumerically("<=", 512))
		Expect(interpreter.NewCause(cause.Reason, cause.Message)).To(Equal(cause))
	})
})
