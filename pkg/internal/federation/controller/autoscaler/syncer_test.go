package autoscaler

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/navarch-io/navarch/pkg/internal/hub"
)

var _ = DescribeTable("The members' total",
	func(applied, second string, want int) {
		const current = "generation: 1, observedGeneration: 1, resourceTemplateGeneration: 4"
		var binding hub.Binding
		Expect(yaml.Unmarshal(fmt.Appendf(nil, `{metadata: {generation: 2}, spec: {clusters: [{name: m1}, {name: m2}]}, status: {
			conditions: [{type: Scheduled, status: "True", observedGeneration: 2}, {type: FullyApplied, %s}],
			aggregatedStatus: [{clusterName: m1, status: {%s, replicas: 2, updatedReplicas: 2, availableReplicas: 2}}, {clusterName: m2, status: {%[2]s, %s}}]}}`,
			applied, current, second), &binding)).To(Succeed())
		total, settled := memberReplicas(&binding, 4)
		Expect([]any{int(total), settled}).To(Equal([]any{want, want > 0}))
		_, settled = memberReplicas(&binding, 5)
		Expect(settled).To(BeFalse(), "the template has been edited since")
	},
	Entry("counts Pods that are not ready yet", `status: "True", observedGeneration: 2`, "replicas: 3, updatedReplicas: 3, availableReplicas: 1, unavailableReplicas: 2", 5),
	Entry("waits out a surge", `status: "True", observedGeneration: 2`, "replicas: 4, updatedReplicas: 1, availableReplicas: 3, unavailableReplicas: 1", 0),
	Entry("waits for Pods to be made", `status: "True", observedGeneration: 2`, "replicas: 1, updatedReplicas: 1, unavailableReplicas: 3", 0),
	Entry("waits while a member reports none", `status: "True", observedGeneration: 2`, "replicas: 0", 0),
	Entry("waits while a member is unknown", `status: "False", observedGeneration: 2`, "replicas: 1, updatedReplicas: 1, availableReplicas: 1", 0),
	Entry("waits for a new placement's reports", `status: "True", observedGeneration: 1`, "replicas: 1, updatedReplicas: 1, availableReplicas: 1", 0),
)
