package e2e

import (
	"context"
	"fmt"
	"slices"
	"sync"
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

// It runs alone, because the bounds hold only if the hub gets the processor time for the writes.
var _ = It("Status stays fresh in a burst and under steady edits, and costs few writes", Serial, func(ctx SpecContext) {
	const count, ns = 120, "burst"
	// burstBound is the promise for any burst. editBound allows for a loaded machine: the benchmark holds the promise of one second.
	const burstBound, editBound = 15 * time.Second, 3 * time.Second
	f := StartFleet(ctx, sandbox.Options{Members: 2, Bare: true})
	f.Hub.Make(ctx, &corev1.Namespace{ObjectMeta: named("", ns)}, newPolicy(ns, "all", on(f.Members...), deployments))
	web := func(i int) *appsv1.Deployment { return newDeployment(ns, fmt.Sprint("web-", i), 1) }
	each := func(do func(i int) error) {
		GinkgoHelper()
		var writers errgroup.Group
		writers.SetLimit(16)
		for i := range count {
			writers.Go(func() error { return do(i) })
		}
		Expect(writers.Wait()).To(Succeed())
	}
	within := func(actual any) AsyncAssertion {
		return Eventually(ctx, actual).WithPolling(time.Second).WithTimeout(burstBound)
	}
	bindings := func(g Gomega) []Binding {
		var list workv1alpha2.ResourceBindingList
		g.Expect(f.Hub.List(ctx, &list, client.InNamespace(ns))).To(Succeed())
		return list.Items
	}
	deploymentsIn := func(c *Cluster) func(Gomega) []appsv1.Deployment {
		return func(g Gomega) []appsv1.Deployment {
			var list appsv1.DeploymentList
			g.Expect(c.List(ctx, &list, client.InNamespace(ns))).To(Succeed())
			return list.Items
		}
	}
	allSay := func(health workv1alpha2.ResourceHealth) OmegaMatcher {
		return And(HaveLen(count), HaveEach(HaveField("Status.AggregatedStatus", And(HaveLen(2), HaveEach(HaveField("Health", health))))))
	}
	reportReady := func(ctx context.Context, i, ready int) error {
		patch := mergePatch(`{"status":{"observedGeneration":1,"replicas":%d,"updatedReplicas":%[1]d,"readyReplicas":%[1]d,"availableReplicas":%[1]d}}`, ready)
		for _, member := range f.Members {
			if err := member.Status().Patch(ctx, web(i), patch); err != nil {
				return err
			}
		}
		return nil
	}
	// expectWrites checks the hub's writes for each Deployment since the last call. One write for each member's report would exceed the margin.
	last := f.Hub.Writes(ctx)
	expectWrites := func(works, bindings float64) {
		GinkgoHelper()
		now := f.Hub.Writes(ctx)
		Expect(float64(now["works"]-last["works"]) / count).To(BeNumerically("<", works+0.5))
		Expect(float64(now["resourcebindings"]-last["resourcebindings"]) / count).To(BeNumerically("<", bindings+0.5))
		last = now
	}

	By("creating them all")
	each(func(i int) error { return f.Hub.Create(ctx, web(i)) })
	for _, member := range f.Members {
		Eventually(ctx, deploymentsIn(member)).WithPolling(time.Second).Should(HaveLen(count))
	}
	within(bindings).Should(allSay(workv1alpha2.ResourceUnhealthy))
	expectWrites(4, 2)

	By("making them all ready")
	each(func(i int) error { return reportReady(ctx, i, 1) })
	within(deploymentsIn(f.Hub)).Should(HaveEach(HaveField("Status.ReadyReplicas", int32(2))))
	within(bindings).Should(allSay(workv1alpha2.ResourceHealthy))
	expectWrites(2, 1)

	By("editing ten a second")
	lags, ticker := make([]time.Duration, 50), time.NewTicker(100*time.Millisecond)
	defer ticker.Stop()
	var edits sync.WaitGroup
	for i := range lags {
		<-ticker.C
		edits.Go(func() {
			defer GinkgoRecover()
			setImage(ctx, f.Hub, web(i), "app:2")
			for _, member := range f.Members {
				Await(ctx, member, ns, web(i).Name, runsImage("app:2"))
			}
			Expect(reportReady(ctx, i, 2)).To(Succeed())
			start := time.Now()
			Await(ctx, f.Hub, ns, web(i).Name, hasReady(4))
			lags[i] = time.Since(start)
		})
	}
	edits.Wait()
	slices.Sort(lags)
	Expect(lags[len(lags)/2]).To(BeNumerically("<", editBound))

	By("deleting them all")
	each(func(i int) error { return f.Hub.Delete(ctx, web(i)) })
	for _, member := range f.Members {
		Eventually(ctx, deploymentsIn(member)).WithPolling(time.Second).Should(BeEmpty())
	}
	within(bindings).Should(BeEmpty())
	within(func() string { return f.Hub.Kubectl(ctx, "get", "works", "-A", "-o", "name").OK() }).ShouldNot(ContainSubstring("web-"))
})
