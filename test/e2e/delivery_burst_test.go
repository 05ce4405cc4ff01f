package e2e

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
)

var _ = Describe("In a burst of changes", Label("long"), func() {
	It("a deleted object leaves the member before its Work goes, and one that is made again does not wait for that", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		hub.Make(ctx, newPolicy(ns, "one", on(m1), configMaps))
		burst, stop := context.WithCancel(ctx)
		var writers errgroup.Group
		DeferCleanup(func() { stop(); _ = writers.Wait() })
		for i := range 8 {
			busy := newConfigMap(ns, fmt.Sprint("busy-", i), "")
			hub.Make(ctx, busy)
			writers.Go(func() (err error) {
				for ticks := time.Tick(100 * time.Millisecond); err == nil; {
					err = hub.Patch(burst, busy, mergePatch(`{"data":{"key":"%s"}}`, <-ticks))
				}
				return err
			})
		}

		var lingering *Work
		Eventually(ctx, func(g Gomega) {
			hub.Make(ctx, newConfigMap(ns, "again", "old"))
			Await[corev1.ConfigMap](ctx, m1, ns, "again")
			work := workFor(ctx, Default, ns, "again-configmap", m1)
			Expect(hub.Delete(ctx, newConfigMap(ns, "again", ""))).To(Succeed())
			AwaitGone[corev1.ConfigMap](ctx, m1, ns, "again")
			g.Consistently(ctx, func(g Gomega) { lingering = Get[Work](ctx, g, hub, work.Namespace, work.Name) }).Should(Succeed())
		}).Should(Succeed())

		hub.Make(ctx, newConfigMap(ns, "again", "new"))
		Await(ctx, m1, ns, "again", holdsValue("new"))
		Expect(time.Since(lingering.DeletionTimestamp.Time)).To(BeNumerically("<", 20*time.Second), "it would have gone by itself after that")
	})
})
