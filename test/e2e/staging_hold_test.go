package e2e

import (
	"context"
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

var _ = Describe("A rollout that loses its policy", func() {
	const name, advice = "web-deployment", "no rollout policy selects it, so the members keep their revisions"
	var ns string
	var web *appsv1.Deployment
	var policy, placement client.Object
	var images func() []string
	BeforeEach(func(ctx SpecContext) {
		ns = fleet.Namespace(ctx)
		web, placement = newDeployment(ns, "web", 1), newPolicy(ns, "all", on(m1, m2), deployments)
		web.Labels = map[string]string{"rollout": "careful"}
		policy = newRolloutPolicy(ns, "careful", "resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, labelSelector: {matchLabels: {rollout: careful}}}], "+canaryThenGate)
		hub.Make(ctx, policy, placement, web)
		awaitStaged(ctx, ns, name, 1, "Complete")
		Await(ctx, hub, ns, "web", hasReady(2))
		images = imagesEverIn(m2, ns)
	})
	// awaitHold returns once the manager has acted on the loss, whichever way it did.
	awaitHold := func(ctx context.Context) {
		GinkgoHelper()
		Eventually(ctx, func(g Gomega) {
			if len(images()) > 1 {
				StopTrying("member2 was given the revision").Now()
			}
			g.Expect(Get[Binding](ctx, g, hub, ns, name).Status.Conditions).To(haveCondition(v1alpha1.ConditionRolledOut, "False", HaveField("Message", ContainSubstring(advice))))
		}).Should(Succeed())
	}
	planWith := func(ctx context.Context, edit func(*appsv1.Deployment)) planned {
		GinkgoHelper()
		stored := Get[appsv1.Deployment](ctx, Default, hub, ns, "web")
		template := &appsv1.Deployment{ObjectMeta: named(ns, "web"), Spec: stored.Spec}
		template.APIVersion, template.Kind = "apps/v1", "Deployment"
		edit(template)
		file, err := json.Marshal(template)
		Expect(err).NotTo(HaveOccurred())
		return planOf(ctx, string(file), "-n", ns)
	}
	misspell := func(ctx context.Context) { hub.Merge(ctx, web, `{"metadata":{"labels":{"rollout":"carful"}}}`) }

	DescribeTable("keeps a failed revision from every member until the template is edited", func(ctx SpecContext, lose func(context.Context)) {
		releaseImage(ctx, web, "app:broken", false)
		Await(ctx, m1, ns, "web", runsImage("app:broken"))
		hub.Merge(ctx, policy, `{"spec":{"progressDeadline":"1s"}}`)
		awaitStaged(ctx, ns, name, 2, "RolledBack")

		lose(ctx)
		awaitHold(ctx)
		awaitEventSaying(ctx, ns, "web", "RolloutOnHold", advice)
		Expect(fleet.Navarch(ctx, "status", "deploy/web", "-n", ns).OK()).To(ContainSubstring(advice))
		behind, _ := diffOf(ctx, fleet, 1, "deploy/web", "-n", ns)
		Expect(behind).To(MatchRegexp("a rollout keeps it at revision 1; .*" + advice))
		plan := planWith(ctx, func(d *appsv1.Deployment) { d.Labels = map[string]string{"team": "a"} })
		Expect(plan.Changes).To(BeEmpty())
		Expect(plan.Warnings).To(ContainElement(HaveField("Message", ContainSubstring(advice))))

		By("scaling and placing the good revision meanwhile")
		hub.Merge(ctx, web, `{"metadata":{"labels":{"team":"a"}},"spec":{"replicas":2}}`)
		hub.Merge(ctx, placement, `{"spec":{"placement":{"clusterAffinity":null}}}`)
		for _, member := range fleet.Members {
			Await(ctx, member, ns, "web", runsImage("app:1"), hasReady(2))
		}

		By("sending the next edit to every member")
		plan = planWith(ctx, func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = "app:2" })
		Expect(plan.Changes).To(HaveLen(3))
		releaseImage(ctx, web, "app:2", true)
		Eventually(ctx, images).Should(Equal([]string{"app:1", "app:2"}))
		AwaitGone[v1alpha1.StagedRollout](ctx, hub, ns, name)
	},
		Entry("when the policy is deleted", func(ctx context.Context) { Expect(hub.Delete(ctx, policy)).To(Succeed()) }),
		Entry("when the template's label is misspelt", misspell),
	)

	It("keeps its hold when its binding is deleted, and goes with its template", func(ctx SpecContext) {
		releaseImage(ctx, web, "app:2", true)
		awaitStaged(ctx, ns, name, 2, "AwaitingApproval")
		Expect(hub.Delete(ctx, policy)).To(Succeed())
		awaitHold(ctx)

		By("giving it only its binding as owner, as earlier releases did")
		staged := Get[v1alpha1.StagedRollout](ctx, Default, hub, ns, name)
		owners := staged.DeepCopy().OwnerReferences
		owner, err := json.Marshal(owners[:1])
		Expect(err).NotTo(HaveOccurred())
		hub.Merge(ctx, staged, `{"metadata":{"ownerReferences":%s}}`, owner)
		Await(ctx, hub, ns, name, func(g Gomega, s *v1alpha1.StagedRollout) { g.Expect(s.OwnerReferences).To(Equal(owners)) })

		binding := Get[Binding](ctx, Default, hub, ns, name)
		Expect(hub.Delete(ctx, binding)).To(Succeed())
		Await(ctx, hub, ns, name, func(g Gomega, b *Binding) { g.Expect(b.UID).NotTo(Equal(binding.UID)) })
		awaitHold(ctx)
		Expect(Get[v1alpha1.StagedRollout](ctx, Default, hub, ns, name).UID).To(Equal(staged.UID))
		Expect(revisionsOfRollout(ctx, staged)()).To(HaveLen(2))
		Expect(images()).To(Equal([]string{"app:1"}))

		Expect(hub.Delete(ctx, web)).To(Succeed())
		AwaitGone[v1alpha1.StagedRollout](ctx, hub, ns, name)
		Eventually(ctx, revisionsOfRollout(ctx, staged)).Should(BeEmpty())
	})

	It("goes with a binding that nothing replaces", func(ctx SpecContext) {
		Expect(hub.Delete(ctx, placement)).To(Succeed())
		binding := Await(ctx, hub, ns, name, func(g Gomega, b *Binding) {
			g.Expect(b.Annotations).NotTo(HaveKey("propagationpolicy.karmada.io/name"))
		})
		Expect(hub.Delete(ctx, binding)).To(Succeed())
		AwaitGone[v1alpha1.StagedRollout](ctx, hub, ns, name)
	})

	It("passes no gate, and goes on when its selector is mended", func(ctx SpecContext) {
		selects := func(value string) {
			hub.Merge(ctx, policy, `{"spec":{"resourceSelectors":[{"apiVersion":"apps/v1","kind":"Deployment","labelSelector":{"matchLabels":{"rollout":%q}}}]}}`, value)
		}
		releaseImage(ctx, web, "app:2", true)
		awaitStaged(ctx, ns, name, 2, "AwaitingApproval")
		selects("carful")
		awaitHold(ctx)
		selects("careful")
		awaitStaged(ctx, ns, name, 2, "AwaitingApproval")
		Expect(images()).To(Equal([]string{"app:1"}))
		navarchRollout(ctx, ns, "approve", "deploy/web").OK()
		Expect(awaitStaged(ctx, ns, name, 2, "Complete").History).To(HaveLen(2))
	})
})
