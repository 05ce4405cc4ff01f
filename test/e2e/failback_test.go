package e2e

import (
	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
)

var _ = Describe("Failback", func() {
	It("returns replicas to the preferred group and weights, new before old, once a member has stopped flapping", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		grouped := failoverPolicy(ns, "grouped", "placement: {"+primaryThenBackup+"}")
		weighted := failoverPolicy(ns, "weighted", "placement: {clusterAffinity: {exclude: [member3]}, replicaScheduling: {}}")
		grouped.Annotations = map[string]string{"navarch.io/failback-after": "5s"}
		weighted.Annotations = grouped.Annotations
		hub.Make(ctx, grouped, weighted, newDeployment(ns, "grouped", 2), newDeployment(ns, "weighted", 4))
		Await(ctx, hub, ns, "grouped", hasReady(2))
		Await(ctx, hub, ns, "weighted", hasReady(4))

		fleet.Navarch(ctx, "taint", "member1", "broken:NoExecute").OK()
		AwaitGone[appsv1.Deployment](ctx, m1, ns, "grouped")
		AwaitGone[appsv1.Deployment](ctx, m1, ns, "weighted")
		mendGrouped, mendWeighted := breakPodsIn(ctx, m1, ns, "grouped"), breakPodsIn(ctx, m1, ns, "weighted")
		generations := func(g Gomega) []int64 {
			return []int64{Get[Binding](ctx, g, hub, ns, "grouped-deployment").Generation, Get[Binding](ctx, g, hub, ns, "weighted-deployment").Generation}
		}
		settled := generations(Default)

		By("flapping for longer than the wait")
		member := Get[clusterv1alpha1.Cluster](ctx, Default, hub, "", m1.Name)
		for range 3 {
			hub.Merge(ctx, member, `{"spec":{"taints":null}}`)
			Consistently(ctx, generations, "1500ms").Should(Equal(settled))
			hub.Merge(ctx, member, `{"spec":{"taints":[{"key":"broken","effect":"NoExecute"}]}}`)
			Consistently(ctx, generations, "500ms").Should(Equal(settled))
		}
		hub.Merge(ctx, member, `{"spec":{"taints":null}}`)

		awaitScheduled(ctx, ns, "grouped", scheduledAs{m1.Name: 2})
		awaitScheduled(ctx, ns, "weighted", scheduledAs{m1.Name: 2, m2.Name: 4})
		Await[appsv1.Deployment](ctx, m1, ns, "weighted")
		Consistently(ctx, func(g Gomega) {
			hasReady(2)(g, Get[appsv1.Deployment](ctx, g, m2, ns, "grouped"))
			hasReady(4)(g, Get[appsv1.Deployment](ctx, g, m2, ns, "weighted"))
		}).Should(Succeed())

		mendGrouped()
		mendWeighted()
		AwaitGone[appsv1.Deployment](ctx, m2, ns, "grouped")
		awaitScheduled(ctx, ns, "weighted", scheduledAs{m1.Name: 2, m2.Name: 2})
		Await(ctx, m2, ns, "weighted", hasReady(2))
	})
})
