package e2e

import (
	"fmt"
	"time"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/sandbox"
)

var _ = It("A burst leaves nothing that was put off undone: totals, bindings' status or finalizers", func(ctx SpecContext) {
	const count, ns = 120, "burst"
	f := StartFleet(ctx, sandbox.Options{Members: 2, Bare: true})
	f.Hub.Make(ctx, &corev1.Namespace{ObjectMeta: named("", ns)}, newPolicy(ns, "all", on(f.Members...), deployments))
	each := func(do func(*appsv1.Deployment) error) {
		GinkgoHelper()
		var writers errgroup.Group
		writers.SetLimit(16)
		for i := range count {
			writers.Go(func() error { return do(newDeployment(ns, fmt.Sprint("web-", i), 1)) })
		}
		Expect(writers.Wait()).To(Succeed())
	}
	bindings := func(g Gomega) []Binding {
		var list workv1alpha2.ResourceBindingList
		g.Expect(f.Hub.List(ctx, &list, client.InNamespace(ns))).To(Succeed())
		return list.Items
	}
	templatesIn := func(c *Cluster) func(Gomega) []appsv1.Deployment {
		return func(g Gomega) []appsv1.Deployment {
			var list appsv1.DeploymentList
			g.Expect(c.List(ctx, &list, client.InNamespace(ns))).To(Succeed())
			return list.Items
		}
	}
	allSay := func(health workv1alpha2.ResourceHealth) OmegaMatcher {
		return And(HaveLen(count), HaveEach(HaveField("Status.AggregatedStatus", And(HaveLen(2), HaveEach(HaveField("Health", health))))))
	}

	each(func(web *appsv1.Deployment) error { return f.Hub.Create(ctx, web) })
	Eventually(ctx, bindings).WithPolling(time.Second).Should(allSay(workv1alpha2.ResourceUnhealthy))

	ready := mergePatch(`{"status":{"observedGeneration":1,"replicas":1,"updatedReplicas":1,"readyReplicas":1,"availableReplicas":1}}`)
	for _, member := range f.Members {
		each(func(web *appsv1.Deployment) error { return member.Status().Patch(ctx, web, ready) })
	}
	Eventually(ctx, templatesIn(f.Hub)).WithPolling(time.Second).Should(HaveEach(HaveField("Status.ReadyReplicas", int32(2))))
	Eventually(ctx, bindings).WithPolling(time.Second).Should(allSay(workv1alpha2.ResourceHealthy))

	each(func(web *appsv1.Deployment) error { return f.Hub.Delete(ctx, web) })
	Eventually(ctx, bindings).WithPolling(time.Second).Should(BeEmpty())
	for _, member := range f.Members {
		Eventually(ctx, templatesIn(member)).Should(BeEmpty())
		Eventually(ctx, func() string {
			return f.Hub.Kubectl(ctx, "get", "works", "-n", "karmada-es-"+member.Name, "-o", "name").OK()
		}).ShouldNot(ContainSubstring("web-"))
	}
})
