package works_test

import (
	"context"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("A staged change", func() {
	makePolicy := func(ctx context.Context) {
		env.Hub.Make(ctx, object("navarch.io/v1alpha1", "RolloutPolicy", "canary", "resourceSelectors: [{apiVersion: v1, kind: ConfigMap}], "+
			"progressDeadline: 30m, stages: [{name: canary, clusters: {clusterNames: [east]}, soak: 1h}, {name: rest}]"))
	}
	awaitRollout := func(ctx context.Context, p placed, matcher OmegaMatcher) {
		GinkgoHelper()
		harness.Await(ctx, env.Hub, env.Namespace, p.binding.Name, func(g Gomega, r *v1alpha1.StagedRollout) { g.Expect(r.Status).To(matcher) })
	}
	// atCanary returns an object whose edit has reached the first stage.
	atCanary := func(ctx context.Context) placed {
		p := place(ctx, settings("settings"), east, west)
		makePolicy(ctx)
		awaitRollout(ctx, p, HaveField("Phase", v1alpha1.RolloutComplete))
		p.edit(ctx)
		Eventually(ctx, p.workIn(east)).Should(haveManifest(`"key":"new"`))
		return p
	}

	It("reaches the next stage only after the soak", func(ctx SpecContext) {
		p := atCanary(ctx)
		report(ctx, p.work(ctx, east), workv1alpha1.ResourceHealthy)
		awaitRollout(ctx, p, HaveField("Members", ContainElement(HaveField("State", v1alpha1.ProgressSoaking))))
		env.Clock.Step(50 * time.Minute)
		Consistently(ctx, p.workIn(west)).Should(haveManifest(`"key":"old"`))
		env.FastForward(ctx, time.Minute, func(g Gomega) { g.Expect(p.workIn(west)(ctx)).To(haveManifest(`"key":"new"`)) })
	})

	It("is rolled back when the canary misses its deadline", func(ctx SpecContext) {
		p := atCanary(ctx)
		generation := p.work(ctx, west).Generation
		env.FastForward(ctx, 5*time.Minute, func(g Gomega) { g.Expect(p.workIn(east)(ctx)).To(haveManifest(`"key":"old"`)) })
		awaitRollout(ctx, p, HaveField("Reason", "ProgressDeadlineExceeded"))
		Expect(p.work(ctx, west).Generation).To(Equal(generation))
	})

	It("says so while a finalizer keeps the StagedRollout of an earlier object", func(ctx SpecContext) {
		earlier := object("navarch.io/v1alpha1", "StagedRollout", "settings-configmap", "resource: {apiVersion: v1, kind: ConfigMap, name: settings, namespace: "+env.Namespace+"}")
		earlier.SetFinalizers([]string{"example.com/keep"})
		env.Hub.Make(ctx, earlier)
		p := place(ctx, settings("settings"), east)
		makePolicy(ctx)
		Eventually(ctx, p.reasonIn(east)).Should(ContainSubstring("example.com/keep"))

		env.Hub.Merge(ctx, earlier, `{"metadata":{"finalizers":null}}`)
		awaitRollout(ctx, p, HaveField("Phase", v1alpha1.RolloutComplete))
	})
})
