package aggregate_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/aggregate"
)

var _ = Describe("A staged template", func() {
	current := rollout.Version(&template, nil)
	in := func(phase v1alpha1.RolloutPhase, version string) aggregate.Totals {
		totals := divided(runs(1, `{"replicas":1,"updatedReplicas":1,"readyReplicas":1,"availableReplicas":1}`))
		totals.AddRollout(&template, &rollout.Status{Phase: phase, ObservedTemplate: version, Message: "how it goes", GoodRevision: 1})
		return totals
	}

	DescribeTable("that is a Deployment, with every member healthy,", func(phase v1alpha1.RolloutPhase, version string, observed bool, reason string) {
		status := add(Default, &appsv1.Deployment{ObjectMeta: template}, in(phase, version)).Status
		Expect(status.ObservedGeneration).To(WithTransform(func(g int64) bool { return g == generation }, Equal(observed)))
		Expect(status.Conditions).To(ContainElement(And(HaveField("Type", appsv1.DeploymentProgressing), HaveField("Reason", reason))))
	},
		Entry("is not done during the last soak", v1alpha1.RolloutProgressing, current, false, "ReplicaSetUpdated"),
		Entry("is done after it", v1alpha1.RolloutComplete, current, true, "NewReplicaSetAvailable"),
		Entry("has failed after a rollback", v1alpha1.RolloutRolledBack, current, true, "ProgressDeadlineExceeded"),
		Entry("has not failed by an earlier version's", v1alpha1.RolloutRolledBack, "earlier", false, "ReplicaSetUpdated"),
	)

	It("that is a StatefulSet is Stalled for as long as its rollout is stopped", func() {
		set := add(Default, &appsv1.StatefulSet{ObjectMeta: template}, in(v1alpha1.RolloutFailed, current))
		Expect(set.Status.Conditions).To(HaveExactElements(And(HaveField("Type", BeEquivalentTo("Stalled")), HaveField("Message", HavePrefix("how it goes")))))
		Expect(add(Default, set, in(v1alpha1.RolloutProgressing, current)).Status.Conditions).To(BeEmpty())
	})
})
