package e2e

import (
	"context"
	"fmt"
	"regexp"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var _ = Describe("Aggregated status of the other kinds", Label("skew"), func() {
	It("is accepted by the hub, and then left alone", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		pods := podTemplate("web")
		selector := &metav1.LabelSelector{MatchLabels: pods.Labels}
		size, once := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
		service := &corev1.Service{ObjectMeta: named(ns, "web"), Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 80}}}}
		ingress := &networkingv1.Ingress{ObjectMeta: named(ns, "web"), Spec: networkingv1.IngressSpec{DefaultBackend: &networkingv1.IngressBackend{
			Service: &networkingv1.IngressServiceBackend{Name: "web", Port: networkingv1.ServiceBackendPort{Number: 80}},
		}}}
		autoscaler := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: named(ns, "web"), Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			MaxReplicas: 9, ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "absent"},
		}}
		namespaced := []client.Object{
			service, ingress, autoscaler,
			&corev1.Pod{ObjectMeta: named(ns, "web"), Spec: pods.Spec},
			&appsv1.ReplicaSet{ObjectMeta: named(ns, "web"), Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(2)), Selector: selector, Template: pods}},
			&policyv1.PodDisruptionBudget{ObjectMeta: named(ns, "web"), Spec: policyv1.PodDisruptionBudgetSpec{Selector: selector, MinAvailable: new(intstr.FromInt32(1))}},
			&corev1.PersistentVolumeClaim{ObjectMeta: named(ns, "web"), Spec: corev1.PersistentVolumeClaimSpec{
				StorageClassName: &ns, AccessModes: once, Resources: corev1.VolumeResourceRequirements{Requests: size},
			}},
		}
		hub.Make(ctx, newClusterPolicy(ns, on(m1, m2), Selector{APIVersion: "v1", Kind: "PersistentVolume", Name: ns}),
			&corev1.PersistentVolume{ObjectMeta: named("", ns), Spec: corev1.PersistentVolumeSpec{
				StorageClassName: ns, AccessModes: once, Capacity: size,
				PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "example.com", VolumeHandle: ns}},
			}})
		volumeIs := func(phase corev1.PersistentVolumePhase) {
			GinkgoHelper()
			Await(ctx, hub, "", ns, func(g Gomega, v *corev1.PersistentVolume) { g.Expect(v.Status.Phase).To(Equal(phase)) })
		}
		volumeIs(corev1.VolumeAvailable)

		policy := newPolicy(ns, "all", on(m1, m2))
		for _, object := range namespaced {
			kind, err := hub.GroupVersionKindFor(object)
			Expect(err).NotTo(HaveOccurred())
			policy.Spec.ResourceSelectors = append(policy.Spec.ResourceSelectors, Selector{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind})
		}
		hub.Make(ctx, append(namespaced, policy)...)
		for i, member := range []*Cluster{m1, m2} {
			addresses := fmt.Sprintf(`{"loadBalancer":{"ingress":[{"ip":"192.0.2.%d"},{"hostname":"lb.example"}]}}`, 2-i)
			reportAsMember(ctx, member, service, addresses)
			reportAsMember(ctx, member, ingress, addresses)
			reportAsMember(ctx, member, autoscaler, `{"currentReplicas":2,"desiredReplicas":3}`)
		}

		merged := HaveExactElements(HaveField("IP", "192.0.2.1"), HaveField("IP", "192.0.2.2"), HaveField("Hostname", "lb.example"))
		Await(ctx, hub, ns, "web", func(g Gomega, s *corev1.Service) { g.Expect(s.Status.LoadBalancer.Ingress).To(merged) })
		Await(ctx, hub, ns, "web", func(g Gomega, i *networkingv1.Ingress) { g.Expect(i.Status.LoadBalancer.Ingress).To(merged) })
		Await(ctx, hub, ns, "web", func(g Gomega, a *autoscalingv2.HorizontalPodAutoscaler) {
			g.Expect([]int32{a.Status.CurrentReplicas, a.Status.DesiredReplicas}).To(Equal([]int32{4, 6}))
		})
		hub.Kubectl(ctx, "-n", ns, "wait", "--for=condition=Ready", "pod/web", "--timeout=45s").OK()
		Await(ctx, hub, ns, "web", func(g Gomega, s *appsv1.ReplicaSet) {
			g.Expect(s.Status).To(Equal(appsv1.ReplicaSetStatus{Replicas: 4, FullyLabeledReplicas: 4, ReadyReplicas: 4, AvailableReplicas: 4, ObservedGeneration: s.Generation}))
		})
		Await(ctx, hub, ns, "web", func(g Gomega, b *policyv1.PodDisruptionBudget) {
			g.Expect(b.Status).To(Equal(policyv1.PodDisruptionBudgetStatus{CurrentHealthy: 4, DesiredHealthy: 2, ExpectedPods: 4, DisruptionsAllowed: 2, ObservedGeneration: b.Generation}))
		})
		Await(ctx, hub, ns, "web", func(g Gomega, c *corev1.PersistentVolumeClaim) { g.Expect(c.Status.Phase).To(Equal(corev1.ClaimBound)) })
		volumeIs(corev1.VolumeBound)
		var bindings workv1alpha2.ResourceBindingList
		Eventually(ctx, func(g Gomega) {
			g.Expect(hub.List(ctx, &bindings, client.InNamespace(ns))).To(Succeed())
			g.Expect(bindings.Items).To(HaveLen(len(namespaced)))
			g.Expect(bindings.Items).To(HaveEach(HaveField("Status.AggregatedStatus", HaveEach(HaveField("Health", workv1alpha2.ResourceHealthy)))))
		}).Should(Succeed())

		By("adding everything up again, to the same result")
		writes, err := statusWritesOfOtherKinds(ctx)
		Expect(err).NotTo(HaveOccurred())
		Expect(writes).NotTo(BeEmpty())
		for i := range bindings.Items {
			Expect(hub.Patch(ctx, &bindings.Items[i], labelForProbe)).To(Succeed())
		}
		Consistently(ctx, statusWritesOfOtherKinds).Should(Equal(writes))
		Expect(hub.Events(ctx, Default, ns, "web", "AggregateStatusFailed")).To(BeEmpty())
	})

	It("follows a serving Pod that fails in one member while it runs in another, and then runs there again", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		pod := &corev1.Pod{ObjectMeta: named(ns, "once"), Spec: podTemplate("once").Spec}
		hub.Make(ctx, pod, newPolicy(ns, "once", on(m1, m2), Selector{APIVersion: "v1", Kind: "Pod"}))
		shows := func(phase corev1.PodPhase, ready ...bool) {
			GinkgoHelper()
			Await(ctx, hub, ns, "once", func(g Gomega, p *corev1.Pod) {
				g.Expect(p.Status.Phase).To(Equal(phase))
				g.Expect(p.Status.ContainerStatuses).To(HaveExactElements(HaveField("Ready", ready[0]), HaveField("Ready", ready[1])))
			})
		}
		shows(corev1.PodRunning, true, true)

		reportAsMember(ctx, m1, pod, `{"phase":"Failed","containerStatuses":[{"name":"main","ready":false,"state":{"terminated":{"exitCode":1}}}]}`)
		shows(corev1.PodFailed, false, true)
		reportAsMember(ctx, m2, pod, `{"containerStatuses":[{"name":"main","ready":false,"state":{"running":{}}}]}`)
		shows(corev1.PodFailed, false, false)

		Expect(m1.Delete(ctx, pod)).To(Succeed())
		shows(corev1.PodRunning, true, false)
		Expect(hub.Events(ctx, Default, ns, "once", "AggregateStatusFailed")).To(BeEmpty())
	})
})

var otherKindsStatusWrite = regexp.MustCompile(`(?m)^apiserver_request_total\{.*resource="(services|ingresses|pods|persistentvolume\w+|poddisruptionbudgets|horizontalpodautoscalers|replicasets)".*subresource="status".*$`)

// statusWritesOfOtherKinds is the hub's own count, which includes writes that changed nothing.
func statusWritesOfOtherKinds(ctx context.Context) ([]string, error) {
	metrics, err := kubernetes.NewForConfigOrDie(hub.Config).RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	return otherKindsStatusWrite.FindAllString(string(metrics), -1), err
}
