package rollout_test

import (
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

var _ = Describe("Observe", func() {
	const applied = "{type: Applied, status: 'True', observedGeneration: 5}"
	work := func(condition, health, status string) *workv1alpha1.Work {
		made := &workv1alpha1.Work{}
		Expect(yaml.Unmarshal([]byte("{metadata: {generation: 5}, status: {conditions: ["+condition+"], manifestStatuses: [{health: "+health+
			", identifier: {group: apps, kind: Deployment, name: web}, status: {"+status+"}}]}}"), made)).To(Succeed())
		rollout.Mark(made, 2, false)
		return made
	}

	DescribeTable("takes a member for neither healthy nor unhealthy", func(condition, health, status string, revision int, why string) {
		Expect(rollout.Observe(work(condition, health, status), int64(revision), "", nil)).To(And(
			HaveField("Healthy", false), HaveField("Unhealthy", false), HaveField("Why", ContainSubstring(why))))
	},
		Entry("while its Work has another revision", applied, "Healthy", "", 3, "its Work to be written"),
		Entry("by its word on an earlier Work", "{type: Applied, status: 'True', observedGeneration: 4}", "Healthy", "", 2, "to apply it"),
		Entry("if it refuses the object", "{type: Applied, status: 'False', observedGeneration: 5, message: denied}", "Healthy", "", 2, "denied"),
		Entry("that was mended by hand", applied+", {type: Drifted, status: 'True', message: kubectl changed it}", "Healthy", "", 2, "kubectl changed it"),
		Entry("before its controller has looked", applied, "Unhealthy", "generation: 2, observedGeneration: 1", 2, "has not seen it"),
		Entry("before a custom kind's has", applied, "Healthy", "navarch.io/generation: 2", 2, "has not seen it"),
		Entry("while old Pods stand in for new ones", applied, "Healthy", "replicas: 2, updatedReplicas: 1, availableReplicas: 1", 2, "1 of 2 replicas"),
	)

	It("knows a workload that has no Pods", func() {
		Expect(rollout.Idle(work(applied, "Healthy", "generation: 1"))).To(BeTrue())
		Expect(rollout.Idle(work(applied, "Healthy", "generation: 1, replicas: 1"))).To(BeFalse())
	})

	It("goes by the worst of an object's users, and notices when one is scaled", func() {
		own, well := work(applied, "Healthy", ""), work(applied, "Healthy", "generation: 1, observedGeneration: 1")
		look := func(users ...*workv1alpha1.Work) rollout.MemberHealth { return rollout.Observe(own, 2, "", users) }
		Expect(look(well).Healthy).To(BeTrue())
		Expect(look(well).Shape).NotTo(Equal(look(work(applied, "Healthy", "generation: 2, observedGeneration: 2")).Shape))
		Expect(look(work(applied, "Unknown", ""), work(applied, "Unhealthy", ""), well)).To(And(
			HaveField("Unhealthy", true), HaveField("Why", HavePrefix("for Deployment web, which uses it"))))
	})
})
