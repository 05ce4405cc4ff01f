package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

var _ = Describe("Rollout policies", func() {
	const stagesConfigMaps = "resourceSelectors: [{apiVersion: v1, kind: ConfigMap}], "

	It("report by name an empty stage and a second policy, and reach only what is theirs", func(ctx SpecContext) {
		ns, other := fleet.Namespace(ctx), fleet.Namespace(ctx)
		settings, free := newConfigMap(ns, "settings", "1"), newConfigMap(other, "settings", "1")
		role := &rbacv1.ClusterRole{ObjectMeta: named("", ns)}
		hub.Make(ctx, newRolloutPolicy(ns, "own", stagesConfigMaps+"stages: [{name: moon, clusters: {clusterNames: [luna]}}, {name: all}]"),
			newPolicy(ns, "all", on(m1, m2), configMaps), newPolicy(other, "all", on(m1, m2), configMaps), settings, free,
			newClusterPolicy(ns, on(m1, m2), Selector{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRole", Name: ns}), role)
		says := func(reason, text string) OmegaMatcher {
			return haveCondition("Ready", metav1.ConditionFalse, HaveField("Reason", reason), HaveField("Message", ContainSubstring(text)))
		}
		Await(ctx, hub, ns, "own", func(g Gomega, p *v1alpha1.RolloutPolicy) {
			g.Expect(p.Status.Conditions).To(says("StageWithoutMembers", "no member belongs to the stage moon"))
			g.Expect(p.Status.Objects).To(Equal(int32(1)))
		})
		awaitEventSaying(ctx, ns, "own", "StageWithoutMembers", "moon")

		hub.Make(ctx, newRolloutPolicy("", ns, "resourceSelectors: [{apiVersion: v1, kind: ConfigMap, namespace: "+ns+"}, "+
			"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: "+ns+"}], "+canaryThenGate))
		conflict := says("PolicyConflict", "ConfigMap "+ns+"/settings is selected by ClusterRolloutPolicy "+ns+", which is in force, and by RolloutPolicy "+ns+"/own")
		Await(ctx, hub, ns, "own", func(g Gomega, p *v1alpha1.RolloutPolicy) { g.Expect(p.Status.Conditions).To(conflict) })
		Await(ctx, hub, "", ns, func(g Gomega, p *v1alpha1.ClusterRolloutPolicy) { g.Expect(p.Status.Conditions).To(conflict) })

		By("staging by the one in force, also an object in no namespace")
		awaitStaged(ctx, v1alpha1.SystemNamespace, ns+"-clusterrole", 1, "Complete")
		Await[rbacv1.ClusterRole](ctx, m2, "", ns)
		hub.Merge(ctx, settings, `{"data":{"key":"2"}}`)
		hub.Merge(ctx, role, `{"metadata":{"labels":{"tier":"2"}}}`)
		awaitStaged(ctx, ns, "settings-configmap", 2, "AwaitingApproval")
		awaitStaged(ctx, v1alpha1.SystemNamespace, ns+"-clusterrole", 2, "AwaitingApproval")
		Expect(Get[rbacv1.ClusterRole](ctx, Default, m2, "", ns).Labels).NotTo(HaveKey("tier"))
		navarchRollout(ctx, ns, "approve", "clusterrole/"+ns).OK()
		navarchRollout(ctx, ns, "status", "clusterrole/"+ns).OK()

		By("costing no write, for an object that they do not select or a rollout that waits")
		// The hub's own count of writes would include the deletion of other specs' namespaces.
		waiting := Get[v1alpha1.StagedRollout](ctx, Default, hub, ns, "settings-configmap")
		hub.Merge(ctx, free, `{"data":{"key":"2"}}`)
		Await(ctx, m2, other, "settings", holdsValue("2"))
		Consistently(ctx, func(g Gomega) {
			g.Expect(Exists[v1alpha1.StagedRollout](ctx, hub, other, waiting.Name)).To(BeFalse())
			g.Expect(Get[v1alpha1.StagedRollout](ctx, g, hub, ns, waiting.Name).ResourceVersion).To(Equal(waiting.ResourceVersion))
		}).Should(Succeed())
		Expect(workFor(ctx, Default, other, "settings-configmap", m2).Annotations).NotTo(HaveKey(v1alpha1.StagedRevisionAnnotation))
		holdsValue("1")(Default, Get[corev1.ConfigMap](ctx, Default, m2, ns, "settings"))
	})

	DescribeTable("are refused", func(ctx SpecContext, spec, message string) {
		Expect(hub.Create(ctx, newRolloutPolicy("default", "bad", spec), client.DryRunAll)).To(MatchError(ContainSubstring(message)))
	},
		Entry("with no stage", stagesConfigMaps+"stages: []", "at least 1 items"),
		Entry("with a stage twice", stagesConfigMaps+"stages: [{name: a}, {name: a}]", "a name of its own"),
		Entry("with no member at a time", stagesConfigMaps+"stages: [{name: a, maxConcurrent: 0}]", "a count from 1"),
		Entry("with more than all at a time", stagesConfigMaps+"stages: [{name: a, maxConcurrent: 101%}]", "1% to 100%"),
		Entry("with a soak in days", stagesConfigMaps+"stages: [{name: a, soak: 1d}]", "soak"),
		Entry("with no time to progress", stagesConfigMaps+"stages: [{name: a}], progressDeadline: 0s", "at least 1s"),
		Entry("with a bad label selector", stagesConfigMaps+"stages: [{name: a, clusters: {labelSelector: {matchExpressions: [{key: a, operator: In}]}}}]", "a labelSelector takes"),
		Entry("for another namespace", "resourceSelectors: [{apiVersion: v1, kind: Secret, namespace: shop}], stages: [{name: a}]", "the policy's own"),
		Entry("for Namespaces", "resourceSelectors: [{apiVersion: v1, kind: Namespace}], stages: [{name: a}]", "cannot be staged"),
	)

	It("take no approval in another's name", func(ctx SpecContext) {
		forged := &v1alpha1.RolloutApproval{ObjectMeta: named("default", "forged"), Spec: v1alpha1.RolloutApprovalSpec{Rollout: "web", Revision: "r", Stage: "s", Approver: "ann"}}
		Expect(hub.Create(ctx, forged, client.DryRunAll)).To(MatchError(ContainSubstring("must be your own user name")))
	})
})
