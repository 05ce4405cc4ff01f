package e2e

import (
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var _ = Describe("Capacity that a custom workload takes", func() {
	It("is booked until its operator's Pods are there, and then counted once", func(ctx SpecContext) {
		p := newPlot(ctx)
		p.add(ctx, m1, 1, "cpu=8 nvidia.com/gpu=4")
		crd := newCRD(p.ns+".example.com", "Model")
		crd.Spec.Versions[0].Subresources.Scale = &apiextensionsv1.CustomResourceSubresourceScale{SpecReplicasPath: ".spec.replicas", StatusReplicasPath: ".status.replicas"}
		models, policy := serveKind(ctx, crd, m1), p.policy(policyv1alpha1.ReplicaDivisionPreferenceAggregated)
		policy.Spec.ResourceSelectors = append(policy.Spec.ResourceSelectors, models)
		p.awaitReported(ctx)
		model := newCustom(models, p.ns, "chat", "{replicas: 2, template: {spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 1}}}]}}}")
		hub.Make(ctx, policy, model)
		Eventually(ctx, func() error { return m1.Get(ctx, client.ObjectKeyFromObject(model), model) }).Should(Succeed())
		web := p.deployment("web", 3, "nvidia.com/gpu=1")
		hub.Make(ctx, web)
		p.awaitRefused(ctx, "web", "1 lacks free nvidia.com/gpu")

		servers := p.deployment("chat-servers", 2, "nvidia.com/gpu=1")
		servers.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(model, model.GroupVersionKind())}
		m1.Make(ctx, servers)
		// The garbage collector would take half a minute to learn of the kind.
		DeferCleanup(func(ctx SpecContext) { Expect(client.IgnoreNotFound(m1.Delete(ctx, servers))).To(Succeed()) })
		awaitSummary(ctx, m1, showsFree("nvidia.com/gpu", "2"))
		hub.Merge(ctx, web, `{"spec":{"replicas":2}}`)
		p.awaitRunning(ctx, "web", map[string]int32{"member1": 2})
	})
})
