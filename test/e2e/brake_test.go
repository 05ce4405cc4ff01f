package e2e

import (
	"context"
	"fmt"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// settingsIn returns the UIDs of the delivered ConfigMaps in a member's namespace.
func settingsIn(ctx context.Context, member *Cluster, namespace string) func(Gomega) []types.UID {
	return func(g Gomega) (uids []types.UID) {
		var list corev1.ConfigMapList
		g.Expect(member.List(ctx, &list, client.InNamespace(namespace), client.HasLabels{"karmada.io/managed"})).To(Succeed())
		for _, item := range list.Items {
			uids = append(uids, item.UID)
		}
		return uids
	}
}

func makeSettings(ctx context.Context, c *Cluster, namespace string, count int) {
	GinkgoHelper()
	for i := range count {
		c.Make(ctx, newConfigMap(namespace, fmt.Sprint("settings-", i), "1"))
	}
}

func brakeHolds(count int) func(Gomega, *clusterv1alpha1.Cluster) {
	return func(g Gomega, c *clusterv1alpha1.Cluster) {
		g.Expect(c.Status.Conditions).To(haveCondition("RemovalsHeld", metav1.ConditionTrue, HaveField("Message", ContainSubstring("remove %d objects", count))))
	}
}

func brakeIsOff(g Gomega, c *clusterv1alpha1.Cluster) {
	g.Expect(c.Status.Conditions).NotTo(ContainElement(HaveField("Type", "RemovalsHeld")))
}

var _ = Describe("The brake", func() {
	var ns string
	BeforeEach(func(ctx SpecContext) {
		ns = fleet.Namespace(ctx)
		DeferCleanup(func(ctx SpecContext) {
			Expect(hub.DeleteAllOf(ctx, &corev1.ConfigMap{}, client.InNamespace(ns))).To(Succeed())
			Await(ctx, hub, "", m1.Name, brakeIsOff)
			Await(ctx, hub, "", m2.Name, brakeIsOff)
		})
	})
	delivered := func(ctx context.Context, count int) []types.UID {
		Eventually(ctx, settingsIn(ctx, m1, ns)).Should(HaveLen(count))
		return settingsIn(ctx, m1, ns)(Default)
	}

	It("holds what a wrong label would remove, through a restart, and undoing the edit removes nothing", func(ctx SpecContext) {
		situate(ctx, m1, `{"metadata":{"labels":{"env":"prod"}}}`)
		situate(ctx, m2, `{"metadata":{"labels":{"env":"prod"}}}`)
		hub.Make(ctx, newPolicy(ns, "all", placementFrom("clusterAffinity: {labelSelector: {matchLabels: {env: prod}}}"), configMaps))
		makeSettings(ctx, hub, ns, 21)
		before := delivered(ctx, 21)

		hub.Kubectl(ctx, "label", "cluster", m1.Name, "env=prd", "--overwrite").OK()
		Await(ctx, hub, "", m1.Name, brakeHolds(21))
		awaitUnappliedIn(ctx, m1, ns, "settings-0-configmap", ContainSubstring("the brake holds its removal until"))
		Eventually(ctx, currentEvents(ctx, hub, "default", m1.Name, "RemovalsHeld")).ShouldNot(BeEmpty())
		Expect(fleet.Navarch(ctx, "status").OK()).To(ContainSubstring("navarch resume member1"))
		fleet.RestartManager(ctx, nil)
		hub.Make(ctx, newConfigMap(ns, "later", "1"))
		Await[corev1.ConfigMap](ctx, m2, ns, "later")
		Consistently(ctx, settingsIn(ctx, m1, ns)).Should(Equal(before))

		hub.Kubectl(ctx, "label", "cluster", m1.Name, "env=prod", "--overwrite").OK()
		Await(ctx, hub, "", m1.Name, brakeIsOff)
		Await(ctx, hub, ns, "settings-20-configmap", isFullyApplied)
		Expect(settingsIn(ctx, m1, ns)(Default)).To(ContainElements(before))
	})

	It("counts dependencies, and lets resume list the removals of a policy edit and make them", func(ctx SpecContext) {
		web, policy := newDeployment(ns, "web", 1), newPolicy(ns, "all", on(m1, m2), deployments)
		for i := range 20 {
			source := corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: fmt.Sprint("settings-", i)}}
			web.Spec.Template.Spec.Containers[0].EnvFrom = append(web.Spec.Template.Spec.Containers[0].EnvFrom, corev1.EnvFromSource{ConfigMapRef: &source})
		}
		policy.Spec.PropagateDeps = true
		makeSettings(ctx, hub, ns, 20)
		hub.Make(ctx, policy, web)
		before, stays := delivered(ctx, 20), unharmedIn(ctx, m1, web)

		narrowed := strings.Replace(plannedPolicy("propagateDeps: true, placement: {clusterAffinity: {clusterNames: [member2]}}"), "name: web", "name: all", 1)
		Eventually(ctx, func() string {
			out, _, _ := planText(ctx, narrowed, "-n", ns)
			return out
		}).Should(ContainSubstring("the brake would hold the removal of 21 objects"))

		hub.Merge(ctx, policy, `{"spec":{"placement":{"clusterAffinity":{"clusterNames":["member2"]}}}}`)
		Await(ctx, hub, "", m1.Name, brakeHolds(21))
		const held = "the brake holds its removal until"
		awaitUnappliedIn(ctx, m1, ns, "web-deployment", ContainSubstring(held))
		Expect(fleet.Navarch(ctx, "explain", "deployment/web", "-n", ns).OK()).To(ContainSubstring(held))
		Expect(string(fleet.Navarch(ctx, "diff", "deployment/web", "-n", ns).Finish().Out.Contents())).To(ContainSubstring(held))
		Expect(fleet.Navarch(ctx, "resume", m1.Name, "--dry-run").OK()).To(And(
			ContainSubstring("The brake holds 21 removals from member1"), MatchRegexp(`delete +Deployment %s/web`, ns)))
		Expect(doctorSays(ctx)).To(ContainElement(MatchRegexp(`^members warning member1: .*21 objects.*brake`)))
		Expect(fleet.Navarch(ctx, "drain", m1.Name, "--dry-run").Finish().Out.Contents()).To(MatchRegexp(`a drain does not release the brake\. .*21 objects`))
		stays(Default)
		Expect(settingsIn(ctx, m1, ns)(Default)).To(Equal(before))

		fleet.Navarch(ctx, "resume", m1.Name, "--yes").OK()
		Eventually(ctx, settingsIn(ctx, m1, ns)).Should(BeEmpty())
	})

	It("brings back a workload that another member had taken over, when the edit is undone", func(ctx SpecContext) {
		situate(ctx, m1, `{"metadata":{"labels":{"env":"prod"}}}`)
		web := newDeployment(ns, "web", 1)
		hub.Make(ctx, web, newPolicy(ns, "all", placementFrom(
			"clusterAffinities: [{affinityName: prod, labelSelector: {matchLabels: {env: prod}}}, {affinityName: spare, clusterNames: [member2]}]"), configMaps, deployments))
		makeSettings(ctx, hub, ns, 20)
		before, stays := delivered(ctx, 20), unharmedIn(ctx, m1, web)

		hub.Kubectl(ctx, "label", "cluster", m1.Name, "env=prd", "--overwrite").OK()
		awaitUnappliedIn(ctx, m1, ns, "web-deployment", ContainSubstring("the brake holds its removal"))
		hub.Kubectl(ctx, "label", "cluster", m1.Name, "env=prod", "--overwrite").OK()
		awaitScheduled(ctx, ns, "web", scheduledAs{m1.Name: 1})
		Await(ctx, hub, "", m1.Name, brakeIsOff)
		stays(Default)
		Expect(settingsIn(ctx, m1, ns)(Default)).To(Equal(before))
		Expect(hub.Delete(ctx, web)).To(Succeed())
	})
})
