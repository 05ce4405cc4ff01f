package interpreter_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

var _ = Describe("Replicas", func() {
	DescribeTable("is how many Pods run at once",
		func(kind schema.GroupKind, spec string, want int) {
			Expect(interpreter.Replicas(manifestOf(kind, "spec: {"+spec+"}"))).To(BeEquivalentTo(want))
		},
		Entry(nil, interpreter.Deployment, "", 1),
		Entry(nil, interpreter.StatefulSet, "replicas: 0", 0),
		Entry(nil, interpreter.Job, "parallelism: 4", 4),
		Entry(nil, interpreter.Job, "parallelism: 4, completions: 2", 2),
		Entry(nil, interpreter.Pod, "", 1),
		Entry(nil, schema.GroupKind{Group: "example.com", Kind: "Deployment"}, "replicas: 3", 0),
	)

	It("needs what a Pod would request, with limits standing in for requests", func() {
		needs, err := interpreter.Requirements(manifestOf(interpreter.Deployment, `spec: {template: {spec: {nodeSelector: {a: b},
			initContainers: [{resources: {requests: {memory: 1Gi}}}],
			containers: [{resources: {limits: {cpu: 1}}}, {resources: {requests: {cpu: 500m, memory: 1Mi}}}]}}}`))
		Expect(err).NotTo(HaveOccurred())
		Expect(needs.ResourceRequest.Cpu().String()).To(Equal("1500m"))
		Expect(needs.ResourceRequest.Memory().String()).To(Equal("1Gi"))
		Expect(needs.NodeClaim.NodeSelector).To(HaveKey("a"))
		Expect(interpreter.Requirements(manifestOf(interpreter.Pod, `spec: {containers: [{}]}`))).To(BeNil())
	})
})
