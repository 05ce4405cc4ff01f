package aggregate_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/aggregate"
)

func phase(name string) aggregate.Report { return runs(0, map[string]string{"phase": name}) }

var _ = Describe("Load balancers' addresses", func() {
	totals := duplicated(
		runs(0, `{"loadBalancer":{"ingress":[{"hostname":"lb"},{"ip":"192.0.2.2","ipMode":"Proxy"}]}}`),
		runs(0, `{"loadBalancer":{"ingress":[{"ip":"192.0.2.1"},{"hostname":"lb"}]}}`), unreachable(0))

	It("are merged on a Service, with the mode that the hub would fill in", func() {
		service := &corev1.Service{Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer}}
		Expect(add(Default, service, totals).Status.LoadBalancer.Ingress).To(Equal([]corev1.LoadBalancerIngress{
			{IP: "192.0.2.1", IPMode: new(corev1.LoadBalancerIPModeVIP)}, {IP: "192.0.2.2", IPMode: new(corev1.LoadBalancerIPModeProxy)}, {Hostname: "lb"},
		}))
	})

	It("are left off a Service of another type, which the hub would refuse", func() {
		Expect(add(Default, &corev1.Service{}, totals).Status).To(BeZero())
	})

	It("are merged on an Ingress", func() {
		Expect(add(Default, &networkingv1.Ingress{}, totals).Status.LoadBalancer.Ingress).To(Equal(
			[]networkingv1.IngressLoadBalancerIngress{{IP: "192.0.2.1"}, {IP: "192.0.2.2"}, {Hostname: "lb"}}))
	})
})

var _ = Describe("A Pod", func() {
	const (
		container = `[{"name":"main","image":"app","ready":true,"state":{"running":{}}}]`
		exited    = `[{"name":"main","state":{"terminated":{"exitCode":0}}}]`
	)
	ready := runs(0, `{"phase":"Running","conditions":[{"type":"Ready","status":"True"}],"containerStatuses":`+container+`,"initContainerStatuses":`+exited+`}`)

	DescribeTable("is", func(totals aggregate.Totals, phase, isReady string) {
		status := add(Default, &corev1.Pod{Status: corev1.PodStatus{QOSClass: corev1.PodQOSBurstable}}, totals).Status
		Expect(status.Phase).To(BeEquivalentTo(phase))
		Expect(status.QOSClass).To(Equal(corev1.PodQOSBurstable))
		Expect(status.Conditions).To(ConsistOf(And(HaveField("Type", corev1.PodReady), HaveField("Status", BeEquivalentTo(isReady)))))
	},
		Entry("ready when it is everywhere", duplicated(ready, ready), "Running", "True"),
		Entry("running until it has ended everywhere", duplicated(phase("Succeeded"), ready), "Running", "False"),
		Entry("succeeded", duplicated(phase("Succeeded"), phase("Succeeded")), "Succeeded", "False"),
		Entry("pending while a member has not reported", duplicated(ready, awaited(0)), "Pending", "False"),
		Entry("pending with no member", duplicated(), "Pending", "False"),
		Entry("unknown while a member is unreachable", duplicated(ready, unreachable(0)), "Unknown", "False"),
		Entry("unknown while a member does not know", duplicated(ready, phase("Unknown")), "Unknown", "False"),
		Entry("failed if it is anywhere", duplicated(unreachable(0), phase("Failed"), ready), "Failed", "False"),
	)

	// The API server pairs old and new entries by name, and lets none that has terminated run again.
	It("lists each member's containers under names of their own", func() {
		status := add(Default, &corev1.Pod{}, duplicated(ready, ready)).Status
		state := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
		Expect(status.ContainerStatuses).To(Equal([]corev1.ContainerStatus{{Name: "m1/main", Ready: true, State: state}, {Name: "m2/main", Ready: true, State: state}}))
		Expect(status.InitContainerStatuses).To(HaveExactElements(HaveField("Name", "m1/main"), HaveField("Name", "m2/main")))
	})

	It("leaves a terminated container out for one write when its member creates the Pod again", func() {
		pod := add(Default, &corev1.Pod{Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever}}, duplicated(runs(0, `{"containerStatuses":`+exited+`}`), ready))
		pod, _ = write(Default, pod, duplicated(ready, ready))
		Expect(pod.Status.ContainerStatuses).To(HaveExactElements(HaveField("Name", "m2/main")))
		Expect(add(Default, pod, duplicated(ready, ready)).Status.ContainerStatuses).To(HaveLen(2))
	})
})

var _ = DescribeTable("A PersistentVolume is", func(want string, reports ...aggregate.Report) {
	Expect(add(Default, &corev1.PersistentVolume{}, duplicated(reports...)).Status.Phase).To(BeEquivalentTo(want))
},
	Entry("Pending with no member", "Pending"),
	Entry("Pending until all report", "Pending", phase("Bound"), awaited(0)),
	Entry("Available until all are bound", "Available", phase("Bound"), phase("Available")),
	Entry("Bound until all are released", "Bound", phase("Released"), phase("Bound")),
	Entry("Failed if any is", "Failed", phase("Pending"), phase("Failed")),
)

var _ = DescribeTable("A PersistentVolumeClaim is", func(want string, reports ...aggregate.Report) {
	Expect(add(Default, &corev1.PersistentVolumeClaim{}, duplicated(reports...)).Status.Phase).To(BeEquivalentTo(want))
},
	Entry("Pending with no member", "Pending"),
	Entry("Pending while a member is unreachable", "Pending", phase("Bound"), unreachable(0)),
	Entry("Bound when all are", "Bound", phase("Bound"), phase("Bound")),
	Entry("Lost if any is", "Lost", phase("Pending"), phase("Lost")),
)

var _ = Describe("Sums", func() {
	It("are shown on a PodDisruptionBudget, with its Pods by member", func() {
		own := runs(0, policyv1.PodDisruptionBudgetStatus{
			CurrentHealthy: 3, DesiredHealthy: 2, ExpectedPods: 4, DisruptionsAllowed: 1, DisruptedPods: map[string]metav1.Time{"web-0": *minute(1)},
		})
		Expect(add(Default, &policyv1.PodDisruptionBudget{ObjectMeta: template}, duplicated(own, own)).Status).To(Equal(policyv1.PodDisruptionBudgetStatus{
			ObservedGeneration: generation, CurrentHealthy: 6, DesiredHealthy: 4, ExpectedPods: 8, DisruptionsAllowed: 2,
			DisruptedPods: map[string]metav1.Time{"m1/web-0": *minute(1), "m2/web-0": *minute(1)},
		}))
	})

	It("are shown on a HorizontalPodAutoscaler", func() {
		own := runs(0, `{"currentReplicas":2,"desiredReplicas":3}`)
		Expect(add(Default, &autoscalingv2.HorizontalPodAutoscaler{}, duplicated(own, own, unreachable(0))).Status).To(Equal(
			autoscalingv2.HorizontalPodAutoscalerStatus{CurrentReplicas: 4, DesiredReplicas: 6}))
	})
})
