package works_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = It("A disruption budget follows the shares and the labels of a Divided workload", func(ctx SpecContext) {
	budget := place(ctx, object("policy/v1", "PodDisruptionBudget", "web", "minAvailable: 3, selector: {matchLabels: {app: web, tier: front}}"), east, west)
	awaitParts := func(inEast, inWest string) {
		GinkgoHelper()
		Eventually(ctx, budget.workIn(east)).Should(haveManifest(`"minAvailable":` + inEast))
		Eventually(ctx, budget.workIn(west)).Should(haveManifest(`"minAvailable":` + inWest))
	}
	awaitParts("3", "3")

	web := harness.NewDeployment(env.Namespace, "web", 6)
	web.Spec.Template.Labels = map[string]string{"app": "web", "tier": "front"}
	env.Hub.Make(ctx, web)
	binding := harness.NewBinding(web, map[string]int32{east: 4, west: 2})
	binding.Spec.Placement = new(harness.Divided(map[string]int64{east: 2, west: 1}))
	env.Hub.Make(ctx, binding)
	awaitParts("2", "1")

	env.Hub.Merge(ctx, binding, `{"spec":{"clusters":[{"name":%q,"replicas":6}]}}`, west)
	awaitParts("0", "3")

	env.Restart(ctx)
	env.Hub.Merge(ctx, binding, `{"spec":{"clusters":[{"name":%q,"replicas":2},{"name":%q,"replicas":4}]}}`, east, west)
	start()
	awaitParts("1", "2")

	env.Hub.Merge(ctx, web, `{"spec":{"template":{"metadata":{"labels":{"tier":"back"}}}}}`)
	awaitParts("3", "3")
})

var _ = Describe("A disruption budget of a Divided workload", func() {
	var budget, web placed
	awaitParts := func(ctx context.Context, inEast, inWest string) {
		GinkgoHelper()
		Eventually(ctx, budget.workIn(east)).Should(haveManifest(`"minAvailable":` + inEast))
		Eventually(ctx, budget.workIn(west)).Should(haveManifest(`"minAvailable":` + inWest))
	}
	BeforeEach(func(ctx SpecContext) {
		budget = place(ctx, object("policy/v1", "PodDisruptionBudget", "web", "minAvailable: 4, selector: {matchLabels: {app: web}}"), east, west)
		web.template = harness.NewDeployment(env.Namespace, "web", 6)
		env.Hub.Make(ctx, web.template)
		web.binding = harness.NewBinding(web.template, map[string]int32{east: 3, west: 3})
		web.binding.Spec.Placement = new(harness.Divided(nil))
		env.Hub.Make(ctx, web.binding)
		awaitParts(ctx, "2", "2")
	})

	It("counts the replicas that an override sets", func(ctx SpecContext) {
		fewer := object("policy.karmada.io/v1alpha1", "OverridePolicy", "fewer", `resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}],
			overrideRules: [{targetCluster: {clusterNames: [west]}, overriders: {plaintext: [{operator: replace, path: /spec/replicas, value: 1}]}}]`)
		env.Hub.Make(ctx, fewer)
		awaitParts(ctx, "3", "1")
		Expect(env.Hub.Delete(ctx, fewer)).To(Succeed())
		awaitParts(ctx, "2", "2")
	})

	It("stays divided while the copies outlive their template", func(ctx SpecContext) {
		Eventually(ctx, web.workIn(west)).ShouldNot(BeNil())
		env.Hub.Merge(ctx, web.binding, `{"metadata":{"ownerReferences":null}}`)
		Expect(env.Hub.Delete(ctx, web.template)).To(Succeed())
		Eventually(ctx, env.Templates.Find).WithArguments(names.TemplateOf(web.binding.Spec.Resource)).Should(BeEmpty())
		env.Hub.Merge(ctx, budget.template, `{"spec":{"minAvailable":2}}`)
		awaitParts(ctx, "1", "1")

		Expect(env.Hub.Delete(ctx, web.binding)).To(Succeed())
		awaitParts(ctx, "2", "2")
	})
})

var _ = It("A disruption budget counts a workload whose binding is seen before its template", func(ctx SpecContext) {
	web := harness.NewDeployment(env.Namespace, "web", 6)
	binding := harness.NewBinding(web, map[string]int32{east: 4, west: 2})
	binding.OwnerReferences, binding.Spec.Placement = nil, new(harness.Divided(map[string]int64{east: 2, west: 1}))
	env.Hub.Make(ctx, binding)
	budget := place(ctx, object("policy/v1", "PodDisruptionBudget", "web", "minAvailable: 3, selector: {}"), east, west)
	Consistently(ctx, budget.workIn(east)).Should(haveManifest(`"minAvailable":3`))

	env.Hub.Make(ctx, web)
	Eventually(ctx, budget.workIn(east)).Should(haveManifest(`"minAvailable":2`))
})
