package e2e

import (
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var _ = Describe("Delivery holds back", func() {
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })

	It("from removing the only copy while its successor's member is suspended", func(ctx SpecContext) {
		policy := newPolicy(ns, "one", on(m1), configMaps)
		policy.Spec.Suspension = &policyv1alpha1.Suspension{DispatchingOnClusters: &policyv1alpha1.SuspendClusters{ClusterNames: []string{m2.Name}}}
		hub.Make(ctx, policy, newConfigMap(ns, "only", "v"))
		Await[corev1.ConfigMap](ctx, m1, ns, "only")
		hub.Merge(ctx, policy, `{"spec":{"placement":{"clusterAffinity":{"clusterNames":["member2"]}}}}`)
		Await(ctx, hub, ns, "only-configmap", func(g Gomega, b *Binding) { g.Expect(entry(g, b, m2).AppliedMessage).To(ContainSubstring("suspended")) })
		Get[corev1.ConfigMap](ctx, Default, m1, ns, "only")

		hub.Merge(ctx, policy, `{"spec":{"suspension":null}}`)
		Await[corev1.ConfigMap](ctx, m2, ns, "only")
		AwaitGone[corev1.ConfigMap](ctx, m1, ns, "only")
	})

	It("a template with an unsupported annotation, with the reason, but not its policy's protection", func(ctx SpecContext) {
		policy, template := newPolicy(ns, "one", on(m1), configMaps), newConfigMap(ns, "odd", "v")
		hub.Make(ctx, policy, template)
		awaitAppliedIn(ctx, m1, ns, "odd-configmap")
		hub.Merge(ctx, template, `{"metadata":{"annotations":{"navarch.io/on-drift":"Ignore"}}}`)
		hub.Merge(ctx, policy, `{"spec":{"preserveResourcesOnDeletion":true}}`)
		Await(ctx, hub, ns, "odd-configmap", func(g Gomega, b *Binding) {
			g.Expect(b.Status.Conditions).To(haveCondition("FullyApplied", metav1.ConditionFalse, HaveField("Message", ContainSubstring("use Revert or Report"))))
			g.Expect(b.Spec.PreserveResourcesOnDeletion).To(HaveValue(BeTrue()))
		})
	})

	It("from moving a Divided Job, whose completions are already shared out", func(ctx SpecContext) {
		job := newJob(ns, "batch")
		job.Spec.Parallelism, job.Spec.Completions, job.Spec.Suspend = new(int32(3)), new(int32(3)), new(true)
		hub.Make(ctx, newPolicy(ns, "all", divided(1, 1, 1), jobs), job)
		for _, member := range fleet.Members {
			Await[batchv1.Job](ctx, member, ns, "batch")
		}
		hub.Merge(ctx, job, `{"spec":{"parallelism":1,"suspend":false}}`)
		done := Await(ctx, hub, ns, "batch", func(g Gomega, j *batchv1.Job) { g.Expect(j.Status.CompletionTime).NotTo(BeNil()) })
		Expect(done.Status.Succeeded).To(BeEquivalentTo(3))
	})
})
