package binding_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("A member's copy that is written to the hub", func() {
	withFleet()
	exported := func(name string) *corev1.ConfigMap {
		configMap := harness.NewConfigMap(ns, name, "for one member")
		configMap.Labels, configMap.Annotations = map[string]string{"karmada.io/managed": "true"}, map[string]string{"navarch.io/hub": "a-hub"}
		return configMap
	}
	refusal := MatchError(ContainSubstring("this is a copy that was exported from a member"))

	It("is refused, as a new template and in place of its own", func(ctx SpecContext) {
		Expect(env.Hub.Create(ctx, exported("new"))).To(refusal)
		env.Hub.Make(ctx, harness.NewConfigMap(ns, "old", "for all"))
		Expect(env.Hub.Update(ctx, exported("old"))).To(refusal)
	})

	It("is accepted from another hub, and can then be edited, and its marks passed on", func(ctx SpecContext) {
		delivered := exported("delivered")
		Expect(env.Hub.Create(ctx, delivered, client.FieldOwner("navarch"))).To(Succeed())
		env.Hub.Merge(ctx, delivered, `{"data":{"key":"edited"}}`)
		owned, half := exported("owned"), exported("half")
		owned.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(delivered, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
		half.Annotations = nil
		env.Hub.Make(ctx, owned, half)
	})
})

var _ = Describe("Reading a template's replicas", func() {
	withFleet()

	It("is recorded as an event, for a kind that has replicas", func(ctx SpecContext) {
		env.Hub.Make(ctx, newPolicy(ns, "p", "a", 0, harness.ConfigMaps, harness.Deployments), harness.NewConfigMap(ns, "settings", "1"))
		Eventually(ctx, hasEvent(ctx, ns, "settings", "ApplyPolicySucceed", "")).Should(Succeed())
		env.Hub.Make(ctx, harness.NewDeployment(ns, "web", 3))
		Eventually(ctx, hasEvent(ctx, ns, "web", "ApplyPolicySucceed", "")).Should(Succeed())
		Expect(env.Hub.Events(ctx, Default, ns, "web", "GetReplicasSucceed")).To(ConsistOf(HaveField("Message", "Its replica count is 3")))
		Expect(env.Hub.Events(ctx, Default, ns, "settings", "GetReplicasSucceed")).To(BeEmpty())
	})
})
