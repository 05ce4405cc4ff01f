package registry_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

var _ = Describe("A batch workload's phase", func() {
	job, pod, volcano := maker("batch/v1", "Job"), maker("v1", "Pod"), maker("batch.volcano.sh/v1alpha1", "Job")
	const none = interpreter.Phase("")

	DescribeTable("is", func(kind func(string) *unstructured.Unstructured, content string, want interpreter.Phase) {
		Expect(ruleFor(kind(content)).Phase(kind(content))).To(Equal(want))
	},
		Entry("Running for a Job with no word yet", job, `status: {}`, interpreter.Running),
		Entry("Pending for a Job that was suspended before it did anything", job, `status: {conditions: [{type: Suspended, status: "True"}]}`, interpreter.Pending),
		Entry("Running for a Job that was suspended half way", job, `status: {succeeded: 1, conditions: [{type: Suspended, status: "True"}]}`, interpreter.Running),
		Entry("Running for a CronJob with an active Job", maker("batch/v1", "CronJob"), `status: {active: [{name: x-1}]}`, interpreter.Running),
		Entry("none for a CronJob between its runs", maker("batch/v1", "CronJob"), `status: {}`, none),
		Entry("Pending for a Pod with no Node", pod, `spec: {restartPolicy: Never}`, interpreter.Pending),
		Entry("Failed for a Pod that failed", pod, `spec: {restartPolicy: Never}, status: {phase: Failed}`, interpreter.Failed),
		Entry("none for a Pod that always restarts", pod, `spec: {restartPolicy: Always}, status: {phase: Failed}`, none),
		Entry("Pending for a Volcano Job in its queue", volcano, `status: {state: {phase: Pending}}`, interpreter.Pending),
		Entry("Running for a Volcano Job that restarts", volcano, `status: {state: {phase: Restarting}}`, interpreter.Running),
		Entry("Failed for a Volcano Job that was terminated", volcano, `status: {state: {phase: Terminated}}`, interpreter.Failed),
		Entry("Succeeded by a custom resource's condition", widget, `status: {conditions: [{type: Complete, status: "True"}]}`, interpreter.Succeeded),
		Entry("Failed by a false outcome with an end", widget, `status: {completionTime: x, conditions: [{type: Succeeded, status: "False"}]}`, interpreter.Failed),
		Entry("Failed by a phase with an end", widget, `status: {finishedAt: x, phase: Error}`, interpreter.Failed),
		Entry("none by a phase alone", widget, `status: {phase: Succeeded}`, none),
		Entry("none for a service that has failed", widget, `status: {conditions: [{type: Failed, status: "True"}, {type: Ready, status: "False"}]}`, none),
	)

	It("is not an end for a Pod that fails because it is being deleted", func() {
		killed := pod(`spec: {restartPolicy: Never}, status: {phase: Failed}`)
		killed.SetDeletionTimestamp(new(metav1.Now()))
		Expect(ruleFor(killed).Phase(killed)).To(Equal(interpreter.Running))
	})

	It("comes from a customization's script, which must return a phase", func() {
		rule := object(`{apiVersion: config.karmada.io/v1alpha1, kind: ResourceInterpreterCustomization, spec: {target: {apiVersion: example.com/v1, kind: Widget}},
			metadata: {name: mine, annotations: {navarch.io/interpret-phase: "function InterpretPhase(o) return o.status.step end"}}}`)
		phaseAt := func(step string) (interpreter.Phase, error) {
			subject := widget("status: {step: " + step + "}")
			return ruleFor(subject, rule).Phase(subject)
		}
		Expect(phaseAt("Succeeded")).To(Equal(interpreter.Succeeded))
		Expect(phaseAt("null")).To(Equal(none))
		Expect(phaseAt("Done")).Error().To(MatchError(ContainSubstring(`InterpretPhase of ResourceInterpreterCustomization mine: it must return "Pending"`)))
		Expect(phaseAt("true")).Error().To(MatchError(ContainSubstring("it returned a boolean")))
	})
})

var _ = DescribeTable("An object awaits its status", func(kind func(string) *unstructured.Unstructured, content string, want bool) {
	Expect(ruleFor(kind(content)).AwaitsStatus(kind(content))).To(Equal(want))
},
	Entry("if it is a custom resource with none", widget, "status: {}", true),
	Entry("not once it has one", widget, "status: {port: 80}", false),
	Entry("not if a script judges it", maker("batch.volcano.sh/v1alpha1", "Job"), "", false),
	Entry("not if its kind is known to get none", maker("networking.istio.io/v1", "VirtualService"), "", false),
	Entry("not if it is built in", maker("networking.k8s.io/v1", "NetworkPolicy"), "", false),
)
