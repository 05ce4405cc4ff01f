package e2e

import (
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var _ = Describe("Application failover", func() {
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })
	awaitProven := func(ctx SpecContext, name string) {
		GinkgoHelper()
		Await(ctx, hub, ns, name+"-deployment", func(g Gomega, b *Binding) {
			g.Expect(b.Annotations).To(HaveKeyWithValue("navarch.io/failover", ContainSubstring(`"proven":{"member1"`)))
		})
	}

	It("removes a failed copy first under Directly, and hands its state to the replacement", func(ctx SpecContext) {
		web := newDeployment(ns, "web", 2)
		mend := breakPodsIn(ctx, m2, ns, "web")
		hub.Make(ctx, web, failoverPolicy(ns, "web", "propagateDeps: true, placement: {"+primaryThenBackup+`}, failover: {application: {
			decisionConditions: {tolerationSeconds: 1}, purgeMode: Directly, statePreservation: {rules: [
			{aliasLabelName: example.com/ready, jsonPath: "{.readyReplicas}"}, {aliasLabelName: example.com/absent, jsonPath: "{.absent}"}]}}}`))
		awaitProven(ctx, "web")
		old := Get[appsv1.Deployment](ctx, Default, m1, ns, "web")
		m1.Merge(ctx, old, `{"metadata":{"finalizers":["example.com/slow"]}}`)
		release := func(ctx SpecContext) {
			Expect(client.IgnoreNotFound(m1.Patch(ctx, old, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))))).To(Succeed())
		}
		DeferCleanup(release)

		breakPodsIn(ctx, m1, ns, "web")
		Expect(awaitScheduled(ctx, ns, "web", scheduledAs{m2.Name: 2}).Spec.GracefulEvictionTasks).To(ConsistOf(And(
			HaveField("Reason", "ApplicationFailure"), HaveField("Producer", "resource-binding-application-failover-controller"),
			HaveField("ClustersBeforeFailover", ConsistOf(m1.Name)), HaveField("PreservedLabelState", Equal(map[string]string{"example.com/ready": "2"})),
			HaveField("Message", ContainSubstring("example.com/absent is not preserved")))))
		awaitUnappliedIn(ctx, m2, ns, "web-deployment", ContainSubstring("waiting for the old copy to be removed from member1"))
		Await(ctx, m1, ns, "web", func(g Gomega, d *appsv1.Deployment) { g.Expect(d.DeletionTimestamp).NotTo(BeNil()) })
		Consistently(ctx, func() (bool, error) { return Exists[appsv1.Deployment](ctx, m2, ns, "web") }).Should(BeFalse())

		release(ctx)
		Expect(Await[appsv1.Deployment](ctx, m2, ns, "web").Labels).To(HaveKeyWithValue("example.com/ready", "2"))
		mend()
		Await(ctx, m2, ns, "web", func(g Gomega, d *appsv1.Deployment) { g.Expect(d.Labels).NotTo(HaveKey("example.com/ready")) })

		By("not going back to where it has failed")
		Await(ctx, hub, ns, "web-deployment", func(g Gomega, b *Binding) { g.Expect(b.Spec.GracefulEvictionTasks).To(BeEmpty()) })
		breakPodsIn(ctx, m2, ns, "web")
		Expect(shares(awaitUnscheduled(ctx, ns, "web", "NoClusterFit", "has lately failed to run it (member1)"))).To(Equal(scheduledAs{m2.Name: 2}))
	})

	It("keeps its clocks through a restart, and under Never the old copy until it is told", func(ctx SpecContext) {
		web := newDeployment(ns, "web", 2)
		policy := failoverPolicy(ns, "web", "propagateDeps: true, placement: {"+primaryThenBackup+"}, failover: {application: {decisionConditions: {}, purgeMode: Never}}")
		hub.Make(ctx, web, policy)
		awaitProven(ctx, "web")
		unharmed := unharmedIn(ctx, m1, web)
		breakPodsIn(ctx, m1, ns, "web")
		var since string
		Await(ctx, hub, ns, "web-deployment", func(g Gomega, b *Binding) {
			g.Expect(b.Annotations["navarch.io/failover"]).To(ContainSubstring(`"progress":3`))
			since = regexp.MustCompile(`"since":"([^".Z]+)`).FindStringSubmatch(b.Annotations["navarch.io/failover"])[1]
		})

		fleet.RestartManager(ctx, func() {
			hub.Merge(ctx, policy, `{"spec":{"failover":{"application":{"decisionConditions":{"tolerationSeconds":2}}}}}`)
		})
		binding := awaitScheduled(ctx, ns, "web", scheduledAs{m2.Name: 2})
		Expect(binding.Spec.GracefulEvictionTasks).To(ConsistOf(And(HaveField("SuppressDeletion", HaveValue(BeTrue())), HaveField("Message", ContainSubstring(since)))))
		Await(ctx, m2, ns, "web", hasReady(2))
		Consistently(ctx, unharmed).Should(Succeed())
		Expect(hub.Patch(ctx, binding, client.RawPatch(types.JSONPatchType, []byte(`[{"op":"replace","path":"/spec/gracefulEvictionTasks/0/suppressDeletion","value":false}]`)))).To(Succeed())
		AwaitGone[appsv1.Deployment](ctx, m1, ns, "web")
	})
})
