package binding_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("A new total of an autoscaled workload", func() {
	withFleet()

	It("decides its members and counts according to who has set it", func(ctx SpecContext) {
		web := harness.NewDeployment(ns, "web", 1)
		web.Labels = map[string]string{names.RetainReplicasLabel: "true"}
		env.Hub.Make(ctx, harness.NewPolicy(ns, "p", harness.Divided(map[string]int64{"a": 3, "b": 2}), harness.Deployments), web)
		Eventually(ctx, isOn(ctx, "web", shares{"a": 1})).Should(Succeed())
		total := func(replicas string) client.Patch {
			return client.RawPatch(types.MergePatchType, []byte(`{"spec":{"replicas":`+replicas+`}}`))
		}

		By("keeping them for a sum that the members' reports do not bear out")
		Expect(env.Hub.Patch(ctx, web, total("2"), client.FieldOwner(names.FieldManager))).To(Succeed())
		Eventually(ctx, isOn(ctx, "web", shares{"a": 2})).Should(Succeed())

		By("adding a member for an edit")
		Expect(env.Hub.Patch(ctx, web, total("5"), client.FieldOwner("kubectl-edit"))).To(Succeed())
		Eventually(ctx, isOn(ctx, "web", shares{"a": 3, "b": 2})).Should(Succeed())

		By("lowering the count for the scale command")
		Expect(env.Hub.SubResource("scale").Patch(ctx, web, total("1"), client.WithSubResourceBody(&autoscalingv1.Scale{}))).To(Succeed())
		Eventually(ctx, isOn(ctx, "web", shares{"a": 1})).Should(Succeed())
		Expect(names.Handovers(bindingOf(ctx, Default, "web"))).To(HaveKeyWithValue("a", HaveField("Replicas", int32(1))))
	})
})
