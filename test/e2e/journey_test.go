package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

var _ = Describe("The examples", func() {
	It("spread a Deployment over three members, bring its status back, and leave nothing when deleted", func(ctx SpecContext) {
		hub.Kubectl(ctx, "apply", "-f", "../../examples").OK()
		hub.Kubectl(ctx, "-n", "shop", "rollout", "status", "deployment/web").OK()

		Expect(Get[appsv1.Deployment](ctx, Default, hub, "shop", "web").Status.AvailableReplicas).To(BeEquivalentTo(6))
		for member, share := range map[*Cluster]int32{m1: 3, m2: 2, m3: 1} {
			Expect(Get[appsv1.Deployment](ctx, Default, member, "shop", "web").Status.AvailableReplicas).To(Equal(share))
			Await[corev1.Service](ctx, member, "shop", "web")
		}

		hub.Kubectl(ctx, "delete", "-f", "../../examples").OK()
		for _, member := range fleet.Members {
			AwaitGone[corev1.Namespace](ctx, member, "", "shop")
		}
	})
})
