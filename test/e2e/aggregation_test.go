package e2e

import (
	"context"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var _ = Describe("Aggregated status", func() {
	It("shows an unreachable member as unknown, and counts what it runs once it is back", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		hub.Make(ctx, newDeployment(ns, "solo", 2), newDeployment(ns, "wide", 2),
			newPolicy(ns, "solo", on(m1), Selector{APIVersion: "apps/v1", Kind: "Deployment", Name: "solo"}),
			newPolicy(ns, "wide", on(), Selector{APIVersion: "apps/v1", Kind: "Deployment", Name: "wide"}))
		Await(ctx, hub, ns, "solo", hasReady(2), hasAvailability(corev1.ConditionTrue))
		Await(ctx, hub, ns, "wide", hasReady(6), hasAvailability(corev1.ConditionTrue))

		restore := fleet.Cut(m1, Refusing)
		Await(ctx, hub, ns, "solo-deployment", func(g Gomega, b *Binding) {
			item := entry(g, b, m1)
			g.Expect(item.Health).To(Equal(workv1alpha2.ResourceUnknown))
			g.Expect(item.AppliedMessage).To(ContainSubstring("not ready (ClusterNotReachable)"))
			g.Expect(item.Status).To(BeNil())
			g.Expect(b.Status.Conditions).To(haveCondition(workv1alpha2.FullyApplied, metav1.ConditionFalse))
		})
		solo := Await(ctx, hub, ns, "solo", hasReady(0), hasAvailability(corev1.ConditionUnknown))
		Expect(solo.Status.AvailableReplicas).To(BeZero())
		Expect(solo.Status.UnavailableReplicas).To(BeEquivalentTo(2))
		Await(ctx, hub, ns, "wide", hasReady(4), hasAvailability(corev1.ConditionUnknown))

		By("not calling a rollout finished on the word of the other members")
		Expect(hub.Kubectl(ctx, "-n", ns, "rollout", "status", "deployment/wide", "--watch=false").OK()).To(HavePrefix("Waiting"))

		By("counting what changed during the outage")
		setOnePodReady(ctx, m1, ns, "solo", corev1.ConditionFalse)
		restore(ctx)
		Await(ctx, hub, ns, "solo", hasReady(1), hasAvailability(corev1.ConditionFalse))
		Await(ctx, hub, ns, "wide", hasReady(6), hasAvailability(corev1.ConditionTrue))
		Await(ctx, hub, ns, "wide-deployment", func(g Gomega, b *Binding) {
			g.Expect(entry(g, b, m1).Health).To(Equal(workv1alpha2.ResourceHealthy))
			g.Expect(b.Status.Conditions).To(haveCondition(workv1alpha2.FullyApplied, metav1.ConditionTrue))
		})
		hub.Kubectl(ctx, "-n", ns, "rollout", "status", "deployment/wide").OK()
	})

	It("has the scheduler's words for a copy whose Pods get no Node", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		web := newDeployment(ns, "web", 1)
		web.Spec.Template.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "absent"}}},
		}}}
		hub.Make(ctx, newPolicy(ns, "one", on(m1), deployments), web)
		Await(ctx, hub, ns, "web-deployment", func(g Gomega, b *Binding) {
			g.Expect(entry(g, b, m1).Status).To(HaveValue(HaveField("Raw", MatchRegexp(`"navarch.io/cause":.*pod affinity.*"reason":"Unschedulable"`))))
		})
	})

	It("follows a member that refuses the apply", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		web := newDeployment(ns, "web", 2)
		hub.Make(ctx, web, newPolicy(ns, "web", on(), deployments))
		Await(ctx, hub, ns, "web", hasReady(6))

		m2.Refuse(ctx, ns, "deployments", "frozen for the audit", func(ctx context.Context) error {
			return m2.Patch(ctx, newDeployment(ns, "web", 2), labelForProbe, client.DryRunAll)
		}, admissionv1.Update)
		setImage(ctx, hub, web, "app:2")
		setOnePodReady(ctx, m2, ns, "web", corev1.ConditionFalse)

		Await(ctx, hub, ns, "web-deployment", func(g Gomega, b *Binding) {
			item := entry(g, b, m2)
			g.Expect(item.Applied).To(BeFalse())
			g.Expect(item.AppliedMessage).To(ContainSubstring("frozen for the audit"))
			g.Expect(item.Status).To(HaveField("Raw", ContainSubstring(`"readyReplicas":1`)))
			g.Expect(item.Health).To(Equal(workv1alpha2.ResourceUnhealthy))
			g.Expect(entry(g, b, m1).Applied).To(BeTrue())
		})
		shown := Await(ctx, hub, ns, "web", hasReady(5))
		Expect(shown.Status.ObservedGeneration).To(BeNumerically("<", shown.Generation))
	})

	It("follows the members while Works cannot be created or updated, also across a restart", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		web, policy := newDeployment(ns, "web", 2), newPolicy(ns, "web", on(m1), deployments)
		hub.Make(ctx, web, policy)
		Await(ctx, hub, ns, "web", hasReady(2))

		var lifts []func(context.Context)
		for _, member := range []*Cluster{m1, m2} {
			space := "karmada-es-" + member.Name
			lifts = append(lifts, hub.Refuse(ctx, space, "works", "no Works today", func(ctx context.Context) error {
				return hub.Create(ctx, &Work{ObjectMeta: named(space, "probe")}, client.DryRunAll)
			}, admissionv1.Create, admissionv1.Update))
		}
		hub.Merge(ctx, policy, `{"spec":{"placement":{"clusterAffinity":{"clusterNames":["member1","member2"]}}}}`)
		setImage(ctx, hub, web, "app:2")
		saysWhy := func(g Gomega, b *Binding) {
			for _, member := range []*Cluster{m1, m2} {
				g.Expect(entry(g, b, member).Applied).To(BeFalse())
				g.Expect(entry(g, b, member).AppliedMessage).To(ContainSubstring("no Works today"))
			}
			g.Expect(entry(g, b, m1).Status).NotTo(BeNil())
			g.Expect(b.Status.Conditions).To(haveCondition(workv1alpha2.FullyApplied, metav1.ConditionFalse, HaveField("Message", ContainSubstring("no Works today"))))
		}
		Await(ctx, hub, ns, "web-deployment", saysWhy)
		setOnePodReady(ctx, m1, ns, "web", corev1.ConditionFalse)
		Await(ctx, hub, ns, "web", hasReady(1))

		fleet.RestartManager(ctx, func() { setOnePodReady(ctx, m1, ns, "web", corev1.ConditionTrue) })
		shown := Await(ctx, hub, ns, "web", hasReady(2))
		Expect(shown.Status.ObservedGeneration).To(BeNumerically("<", shown.Generation))
		Await(ctx, hub, ns, "web-deployment", saysWhy)

		for _, lift := range lifts {
			lift(ctx)
		}
		hub.Kubectl(ctx, "-n", ns, "rollout", "status", "deployment/web").OK()
		Await(ctx, hub, ns, "web", hasReady(4))
	})
})

var labelForProbe = client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"probe":"yes"}}}`))

func hasAvailability(status corev1.ConditionStatus) func(Gomega, *appsv1.Deployment) {
	return func(g Gomega, d *appsv1.Deployment) {
		g.Expect(d.Status.Conditions).To(ContainElement(And(HaveField("Type", appsv1.DeploymentAvailable), HaveField("Status", status))))
	}
}

// firstRunningPod waits for an app's Pod in a member. Of several, it is always the same one.
func firstRunningPod(ctx context.Context, member *Cluster, namespace, app string) *corev1.Pod {
	GinkgoHelper()
	var pods corev1.PodList
	Eventually(ctx, func(g Gomega) {
		g.Expect(member.List(ctx, &pods, client.InNamespace(namespace), client.MatchingLabels{"app": app}, client.MatchingFields{"status.phase": "Running"})).To(Succeed())
		g.Expect(pods.Items).NotTo(BeEmpty())
	}).Should(Succeed(), "a Pod of %s in %s", app, member.Name)
	return &pods.Items[0]
}

func setOnePodReady(ctx context.Context, member *Cluster, namespace, app string, status corev1.ConditionStatus) {
	GinkgoHelper()
	reportAsMember(ctx, member, firstRunningPod(ctx, member, namespace, app), `{"conditions":[{"type":"Ready","status":"`+string(status)+`"}]}`)
}

// reportAsMember patches an object's status, as the controller that a simulated member lacks would.
func reportAsMember(ctx context.Context, member *Cluster, object client.Object, status string) {
	GinkgoHelper()
	patch := client.RawPatch(types.StrategicMergePatchType, []byte(`{"status":`+status+`}`))
	Eventually(ctx, func() error { return member.Status().Patch(ctx, object.DeepCopyObject().(client.Object), patch) }).Should(Succeed())
}
