package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

var _ = Describe("A staged rollout", func() {
	const name = "web-deployment"
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })

	It("holds the content of what depends on it, staged or not, but never its scale", func(ctx SpecContext) {
		placement, settings := newPolicy(ns, "all", on(m1, m2), deployments), newConfigMap(ns, "settings", "1")
		placement.Spec.PropagateDeps = true
		web, plain := mountConfigMap(newDeployment(ns, "web", 1), "settings"), dependingOn(newDeployment(ns, "plain", 1), "/namespaces/"+ns+"/ConfigMap/settings")
		hub.Make(ctx, newRolloutPolicy(ns, "settings", "resourceSelectors: [{apiVersion: v1, kind: ConfigMap}], "+canaryThenGate),
			newRolloutPolicy(ns, "web", "resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: web}], stages: [{name: all}]"), placement, settings, web, plain)
		awaitStaged(ctx, ns, "settings-configmap", 1, "Complete")
		Await(ctx, hub, ns, "web", hasReady(2))
		Await(ctx, hub, ns, "plain", hasReady(2))

		fleet.RestartManager(ctx, func() {
			releaseImage(ctx, web, "app:2", true)
			hub.Merge(ctx, settings, `{"data":{"key":"2"}}`)
			Expect(navarchRollout(ctx, ns, "undo", "deploy/web").Fails()).To(ContainSubstring("the manager has not processed the change yet"))
		})
		awaitStaged(ctx, ns, name, 2, "WaitingForMember", stagedMember(m1, v1alpha1.ProgressPassed),
			HaveField("Message", ContainSubstring("for member2: the rollout of ConfigMap "+ns+"/settings")))
		holdsValue("2")(Default, Get[corev1.ConfigMap](ctx, Default, m1, ns, "settings"))
		holdsValue("1")(Default, Get[corev1.ConfigMap](ctx, Default, m2, ns, "settings"))
		releaseImage(ctx, plain, "app:2", true)
		hub.Merge(ctx, plain, `{"spec":{"replicas":2}}`)
		Await(ctx, m2, ns, "plain", runsImage("app:1"), hasReady(2))
		Expect(Get[appsv1.Deployment](ctx, Default, m2, ns, "web").Generation).To(Equal(int64(1)))

		awaitStaged(ctx, ns, "settings-configmap", 2, "AwaitingApproval")
		navarchRollout(ctx, ns, "approve", "configmap/settings").OK()
		awaitStaged(ctx, ns, name, 2, "Complete")
		holdsValue("2")(Default, Get[corev1.ConfigMap](ctx, Default, m2, ns, "settings"))
		Await(ctx, m2, ns, "plain", runsImage("app:2"))
	})

	It("is not taken for done while its first revision is broken, and survives the loss of a revision and of its record", func(ctx SpecContext) {
		web := newDeployment(ns, "web", 1)
		web.Spec.Template.Annotations = map[string]string{outcome: "unready"}
		hub.Make(ctx, newRolloutPolicy(ns, "careful", stagesDeployments+", "+canaryThenGate), newPolicy(ns, "all", on(m1, m2), deployments), web)
		first := awaitStaged(ctx, ns, name, 1, "Complete").History[0]
		Expect(navarchRollout(ctx, ns, "status", "deploy/web", "--watch=false").OK()).To(ContainSubstring("not yet healthy in member1, member2"))
		Await[appsv1.Deployment](ctx, m2, ns, "web")
		releaseImage(ctx, web, "app:2", true)
		awaitStaged(ctx, ns, name, 2, "AwaitingApproval")

		By("scaling a member whose revision is lost")
		Expect(hub.Delete(ctx, &v1alpha1.RolloutRevision{ObjectMeta: named(v1alpha1.SystemNamespace, first.Name)})).To(Succeed())
		hub.Merge(ctx, web, `{"spec":{"replicas":2}}`)
		Await(ctx, m2, ns, "web", runsImage("app:1"), func(g Gomega, d *appsv1.Deployment) { g.Expect(*d.Spec.Replicas).To(Equal(int32(2))) })
		awaitUnappliedIn(ctx, m2, ns, name, ContainSubstring("revision 1 is lost"))

		By("not taking the canary's superseded revision for a good one")
		navarchRollout(ctx, ns, "pause", "deploy/web").OK()
		releaseImage(ctx, web, "app:3", true)
		awaitStaged(ctx, ns, name, 3, "Paused")
		Expect(hub.Delete(ctx, &v1alpha1.StagedRollout{ObjectMeta: named(ns, name)})).To(Succeed())
		status := awaitStaged(ctx, ns, name, 3, "AwaitingApproval", HaveField("GoodRevision", int64(1)))
		Expect(status.Members).To(HaveExactElements(HaveField("GoodRevision", int64(2)), HaveField("Revision", int64(1))))
		Expect(status.History[1].Outcome).To(Equal(v1alpha1.RolloutFound))
		runsImage("app:1")(Default, Get[appsv1.Deployment](ctx, Default, m2, ns, "web"))
	})
})
