package e2e

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// These specs need the members' own controllers, which give the divided numbers their meaning.
var _ = Describe("What counts the Pods of a Divided workload", func() {
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })

	It("follows it as an autoscaler spreads it and as a user scales it", func(ctx SpecContext) {
		web := newDeployment(ns, "web", 1)
		web.Spec.Replicas = nil
		hub.Make(ctx, newPolicy(ns, "web", divided(1, 1, 1), deployments,
			Selector{APIVersion: "autoscaling/v2", Kind: "HorizontalPodAutoscaler"}, Selector{APIVersion: "policy/v1", Kind: "PodDisruptionBudget"}))
		hub.Make(ctx, web, &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: named(ns, "web"), Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}, MaxReplicas: 9,
		}}, &policyv1.PodDisruptionBudget{ObjectMeta: named(ns, "web"), Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: web.Spec.Selector, MinAvailable: new(intstr.FromInt32(4)),
		}})
		awaitBudget := func(pods, allowed int32) {
			GinkgoHelper()
			Await(ctx, hub, ns, "web", func(g Gomega, b *policyv1.PodDisruptionBudget) {
				g.Expect(b.Status).To(Equal(policyv1.PodDisruptionBudgetStatus{
					ExpectedPods: pods, CurrentHealthy: pods, DesiredHealthy: 4, DisruptionsAllowed: allowed, ObservedGeneration: b.Generation,
				}))
			})
		}
		awaitBudget(1, 0)
		first := Get[Binding](ctx, Default, hub, ns, "web-deployment").Spec.Clusters[0].Name
		for _, member := range []*Cluster{m1, m2, m3} {
			if member.Name == first {
				member.Merge(ctx, Await(ctx, member, ns, "web", func(g Gomega, d *appsv1.Deployment) {
					g.Expect(d.Labels).To(HaveKey("resourcetemplate.karmada.io/retain-replicas"))
				}), `{"spec":{"replicas":6}}`)
			}
		}
		awaitScheduled(ctx, ns, "web", scheduledAs{m1.Name: 2, m2.Name: 2, m3.Name: 2})
		awaitBudget(6, 2)

		hub.Kubectl(ctx, "-n", ns, "scale", "deployment/web", "--replicas=2").OK()
		awaitBudget(2, 0)
		Expect(Get[Binding](ctx, Default, hub, ns, "web-deployment").Spec).To(And(HaveField("Replicas", int32(2)), HaveField("Clusters", HaveLen(2))))
	})

	It("holds back as many of a StatefulSet's Pods as in one cluster, and no ordinal repeats", func(ctx SpecContext) {
		set := newRollingSet(ns, "db", 6)
		set.Spec.UpdateStrategy = appsv1.StatefulSetUpdateStrategy{
			Type: appsv1.RollingUpdateStatefulSetStrategyType, RollingUpdate: &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(3))},
		}
		hub.Make(ctx, newPolicy(ns, "db", divided(1, 1, 1), Selector{APIVersion: "apps/v1", Kind: "StatefulSet"}), set)
		images := func(ctx context.Context, g Gomega) map[string]string {
			hub.Kubectl(ctx, "-n", ns, "rollout", "status", "statefulset/db", "--timeout=40s").OK()
			byPod := map[string]string{}
			for _, member := range []*Cluster{m1, m2, m3} {
				var pods corev1.PodList
				g.Expect(member.List(ctx, &pods, client.InNamespace(ns))).To(Succeed())
				for _, pod := range pods.Items {
					byPod[pod.Name] = pod.Spec.Containers[0].Image
				}
			}
			return byPod
		}
		Expect(images(ctx, Default)).To(HaveLen(6))
		setImage(ctx, hub, set, "app:2")
		Expect(images(ctx, Default)).To(Equal(map[string]string{
			"db-0": "app:1", "db-1": "app:2", "db-10000": "app:1", "db-10001": "app:2", "db-20000": "app:1", "db-20001": "app:2",
		}))
		out, _ := diffOf(ctx, fleet, 0, "-n", ns)
		Expect(out).To(HavePrefix("No differences."))
	})
})
