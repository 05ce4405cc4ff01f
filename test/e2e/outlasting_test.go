package e2e

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var _ = Describe("What a running Pod needs", func() {
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })

	It("leaves a drained member after the Pod", func(ctx SpecContext) {
		mend := breakPodsIn(ctx, m2, ns, "web")
		edge := fleet.Namespace(ctx)
		web, ingress := newDeployment(ns, "web", 1), newDeployment(edge, "ingress", 1)
		service := &corev1.Service{ObjectMeta: named(ns, "web"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
		role := &rbacv1.ClusterRole{ObjectMeta: named("", ns)}
		hub.Make(ctx, web, ingress, service, role, failoverPolicy(ns, "web", "placement: {"+primaryThenBackup+"}"), failoverPolicy(edge, "ingress", "placement: {}"),
			newClusterPolicy(ns, on(), Selector{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRole", Name: ns}))
		stay := unharmedIn(ctx, m1, web, ingress, service, role)
		Await(ctx, hub, ns, "web", hasReady(1))

		startDrain(ctx, m1, "")
		held := ContainSubstring("stays until the workloads that may need it have left")
		awaitUnappliedIn(ctx, m1, ns, "web-service", held)
		awaitUnappliedIn(ctx, m1, edge, "ingress-deployment", held)
		Eventually(ctx, func() string {
			return hub.Kubectl(ctx, "get", "clusterresourcebinding", ns+"-clusterrole", "-o", "jsonpath={..appliedMessage}").OK()
		}).Should(held)
		stay(Default)

		By("letting the replacement become ready, while the old Pod is slow to go")
		pod := firstRunningPod(ctx, m1, ns, "web")
		m1.Merge(ctx, pod, `{"metadata":{"finalizers":["example.com/slow"]}}`)
		mend()
		Await(ctx, m1, ns, pod.Name, func(g Gomega, p *corev1.Pod) { g.Expect(p.DeletionTimestamp).NotTo(BeNil()) })
		Consistently(ctx, stay).Should(Succeed())
		m1.Merge(ctx, pod, `{"metadata":{"finalizers":null}}`)
		AwaitGone[rbacv1.ClusterRole](ctx, m1, "", ns)
		Expect(Exists[appsv1.Deployment](ctx, m1, edge, "ingress")).To(BeFalse())
		AwaitGone[corev1.Service](ctx, m1, ns, "web")
	})

	It("stays while an update that needs nothing is held up, although it was deleted on the hub", func(ctx SpecContext) {
		web, settings := needingSettings(newDeployment(ns, "web", 1)), newConfigMap(ns, "settings", "1")
		hub.Make(ctx, web, settings, failoverPolicy(ns, "web", "propagateDeps: true, placement: {clusterAffinity: {clusterNames: [member1]}}"))
		stays := unharmedIn(ctx, m1, settings)
		Await(ctx, hub, ns, "web", hasReady(1))
		probe := func(ctx context.Context) error {
			return m1.Patch(ctx, newDeployment(ns, "web", 1), mergePatch(`{"spec":{"minReadySeconds":1}}`), client.DryRunAll)
		}
		lift := m1.Refuse(ctx, ns, "deployments", "frozen", probe, admissionv1.Update)

		hub.Merge(ctx, web, `{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"app:2"}]}}}}`)
		awaitUnappliedIn(ctx, m1, ns, "web-deployment", ContainSubstring("frozen"))
		Expect(hub.Delete(ctx, settings)).To(Succeed())
		Eventually(ctx, func(g Gomega) {
			g.Expect(workFor(ctx, g, ns, "web-deployment", m1).Annotations).NotTo(HaveKey("navarch.io/needs"))
		}).Should(Succeed())
		Consistently(ctx, stays).Should(Succeed())

		lift(ctx)
		AwaitGone[corev1.ConfigMap](ctx, m1, ns, "settings")
	})
})
