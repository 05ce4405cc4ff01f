package works_test

import (
	"context"
	"fmt"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/removal"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("The brake", func() {
	// drop places some objects in east, and then moves them as an edit of their policy would.
	drop := func(ctx context.Context, count int) (all []placed) {
		for i := range count {
			all = append(all, place(ctx, settings(fmt.Sprint("settings-", i)), east))
		}
		for _, p := range all {
			env.Hub.Merge(ctx, p.binding, `{"spec":{"suspension":{"dispatching":true}}}`)
		}
		// They are suspended meanwhile, because no binding controller says when the edit has reached them all.
		for _, p := range all {
			dropped := fmt.Sprintf(`{"east":%q}`, env.Clock.Now().UTC().Format(time.RFC3339Nano))
			env.Hub.Merge(ctx, p.binding, `{"metadata":{"annotations":{%q:%q}},"spec":{"clusters":[]}}`, v1alpha1.DroppedAnnotation, dropped)
		}
		for _, p := range all {
			env.Hub.Merge(ctx, p.binding, `{"spec":{"suspension":null}}`)
		}
		return all
	}
	engaged := func(is bool) func(Gomega, *clusterv1alpha1.Cluster) {
		return func(g Gomega, c *clusterv1alpha1.Cluster) { g.Expect(removal.Engaged(c)).To(Equal(is)) }
	}

	It("lets an edit remove as many objects as its threshold at once", func(ctx SpecContext) {
		for _, p := range drop(ctx, 2) {
			Eventually(ctx, p.workIn(east)).Should(BeNil())
		}
	})

	It("holds a larger edit for its period, through a restart", func(ctx SpecContext) {
		all := drop(ctx, 3)
		harness.Await(ctx, env.Hub, "", east, engaged(true))
		env.Clock.Step(12 * time.Minute)
		env.Restart(ctx)
		start()
		for _, p := range all {
			Eventually(ctx, p.reasonIn(east)).Should(ContainSubstring("the brake holds its removal until"))
			Expect(p.workIn(east)(ctx)).NotTo(BeNil())
		}

		for _, p := range all {
			env.FastForward(ctx, time.Minute, func(g Gomega) { g.Expect(p.workIn(east)(ctx)).To(BeNil()) })
		}
		harness.Await(ctx, env.Hub, "", east, engaged(false))
	})

	It("lets go of the removals that a person releases", func(ctx SpecContext) {
		all := drop(ctx, 3)
		cluster := harness.Await(ctx, env.Hub, "", east, engaged(true))
		env.Hub.Merge(ctx, cluster, `{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.ReleaseBrakeAnnotation, env.Clock.Now().UTC().Format(time.RFC3339Nano))
		for _, p := range all {
			Eventually(ctx, p.workIn(east)).Should(BeNil())
		}
	})
})

var _ = Describe("An old copy", func() {
	It("stays while the member that is to replace it is paused", func(ctx SpecContext) {
		p := place(ctx, settings("settings"), east)
		cluster := harness.NewCluster(west)
		env.Hub.Merge(ctx, cluster, `{"metadata":{"annotations":{%q:"{}"}}}`, v1alpha1.PausedAnnotation)
		Eventually(ctx, func() (*v1alpha1.Pause, error) { return env.View.Clusters.Pause(ctx, west) }).ShouldNot(BeNil())
		p.moveTo(ctx, west)
		Eventually(ctx, p.workIn(west)).ShouldNot(BeNil())
		Consistently(ctx, p.workIn(east)).ShouldNot(BeNil())

		env.Hub.Merge(ctx, cluster, `{"metadata":{"annotations":null}}`)
		Eventually(ctx, p.workIn(east)).Should(BeNil())
	})

	It("goes before its replacement is written if its purge mode is Directly", func(ctx SpecContext) {
		p := place(ctx, harness.NewDeployment(env.Namespace, "web", 0), east)
		old := p.work(ctx, east)
		env.Hub.Merge(ctx, p.binding, `{"spec":{"clusters":[{"name":"west"}],
			"gracefulEvictionTasks":[{"fromCluster":"east","purgeMode":"Directly","reason":"TaintUntolerated","producer":"TaintManager"}]}}`)
		Eventually(ctx, p.workIn(east)).Should(BeNil())
		Eventually(ctx, p.reasonIn(west)).Should(ContainSubstring("waiting for the old copy to be removed from east"))
		Consistently(ctx, p.workIn(west)).Should(BeNil())

		vanish(ctx, old)
		Eventually(ctx, p.workIn(west)).ShouldNot(BeNil())
	})

	It("outlasts a workload of its namespace that is leaving too", func(ctx SpecContext) {
		web, config := place(ctx, harness.NewDeployment(env.Namespace, "web", 0), east), place(ctx, settings("settings"), east)
		workload := web.work(ctx, east)
		web.moveTo(ctx, west)
		Eventually(ctx, web.workIn(east)).Should(BeNil())
		env.Hub.Merge(ctx, config.binding, `{"spec":{"placement":{},"clusters":[{"name":"west"}]}}`)
		Eventually(ctx, config.reasonIn(east)).Should(ContainSubstring("until the workloads that may need it have left"))

		vanish(ctx, workload)
		Eventually(ctx, config.workIn(east)).Should(BeNil())
	})

	It("of a PersistentVolumeClaim is kept for its data", func(ctx SpecContext) {
		p := place(ctx, object("v1", "PersistentVolumeClaim", "data", "accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}"), east)
		p.moveTo(ctx, west)
		Eventually(ctx, p.workIn(east)).Should(HaveField("Annotations", HaveKeyWithValue(v1alpha1.KeptAnnotation, "true")))
	})
})
