package works_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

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
