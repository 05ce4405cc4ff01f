package e2e

import (
	"context"
	"fmt"
	"time"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// requesting has each replica ask for some of a resource.
func requesting(deployment *appsv1.Deployment, name corev1.ResourceName, amount int64) *appsv1.Deployment {
	deployment.Spec.Template.Spec.Containers[0].Resources.Limits = corev1.ResourceList{name: *resource.NewQuantity(amount, resource.DecimalSI)}
	return deployment
}

// offerToSchedule gives a member's first Node an extended resource until the spec ends, and waits until the hub knows that it has one.
func offerToSchedule(ctx context.Context, member *Cluster, name corev1.ResourceName, amount int) {
	GinkgoHelper()
	var nodes corev1.NodeList
	Expect(member.List(ctx, &nodes)).To(Succeed())
	set := func(ctx context.Context, value string, summary OmegaMatcher) {
		GinkgoHelper()
		patch := fmt.Appendf(nil, `{"status":{"capacity":{%[1]q:%[2]s},"allocatable":{%[1]q:%[2]s}}}`, name, value)
		Expect(member.Status().Patch(ctx, &nodes.Items[0], client.RawPatch(types.MergePatchType, patch))).To(Succeed())
		Await(ctx, hub, "karmada-es-"+member.Name, member.Name, func(g Gomega, m *v1alpha1.Member) {
			g.Expect(m.Status.Capacity).To(HaveField("Pools", summary))
		})
	}
	offered := ContainElement(HaveField("Groups", ContainElement(HaveField("Free", HaveKey(name)))))
	if _, again := nodes.Items[0].Status.Allocatable[name]; again {
		set(ctx, fmt.Sprintf(`"%d"`, amount), Not(BeEmpty()))
		return
	}
	DeferCleanup(func(ctx SpecContext) { set(ctx, "null", Not(offered)) })
	set(ctx, fmt.Sprintf(`"%d"`, amount), offered)
}

var _ = Describe("Scheduling by room", func() {
	const (
		dynamic    = "replicaScheduling: {weightPreference: {dynamicWeight: AvailableReplicas}}"
		aggregated = "replicaScheduling: {replicaDivisionPreference: Aggregated}"
	)
	var ns string
	// seat is a resource that no other spec's Pods use.
	var seat corev1.ResourceName
	BeforeEach(func(ctx SpecContext) {
		ns = fleet.Namespace(ctx)
		seat = corev1.ResourceName("example.com/" + ns)
	})
	offer := func(ctx context.Context, amounts ...int) {
		GinkgoHelper()
		for i, amount := range amounts {
			offerToSchedule(ctx, fleet.Members[i], seat, amount)
		}
	}
	// waiting lists the Deployments that have no member, once there are so many bindings.
	waiting := func(ctx context.Context, count int) func(Gomega) []string {
		return func(g Gomega) (names []string) {
			var list workv1alpha2.ResourceBindingList
			g.Expect(hub.List(ctx, &list, client.InNamespace(ns))).To(Succeed())
			g.Expect(list.Items).To(HaveLen(count))
			for _, binding := range list.Items {
				if len(binding.Spec.Clusters) == 0 {
					names = append(names, binding.Spec.Resource.Name)
				}
			}
			return names
		}
	}

	It("divides by room, aggregates, and keeps what it has when it outgrows the fleet", func(ctx SpecContext) {
		offer(ctx, 9, 6, 3)
		web := requesting(newDeployment(ns, "web", 6), seat, 1)
		scheduleDeployment(ctx, web, dynamic)
		awaitScheduled(ctx, ns, "web", scheduledAs{m1.Name: 3, m2.Name: 2, m3.Name: 1})
		Await(ctx, hub, ns, "web", hasReady(6))
		scheduleDeployment(ctx, requesting(newDeployment(ns, "batch", 8), seat, 1), aggregated)
		awaitScheduled(ctx, ns, "batch", scheduledAs{m1.Name: 5, m2.Name: 3})

		hub.Merge(ctx, web, `{"spec":{"replicas":11}}`)
		why := fmt.Sprintf("0 of 3 members fit: 3 lack free %s (member1, member2, member3); together they have room for fewer than 11 replicas; the last placement is kept", seat)
		Expect(shares(awaitUnscheduled(ctx, ns, "web", "Unschedulable", why))).To(Equal(scheduledAs{m1.Name: 3, m2.Name: 2, m3.Name: 1}))
		hub.Merge(ctx, newDeployment(ns, "batch", 0), `{"spec":{"replicas":5}}`)
		awaitScheduled(ctx, ns, "batch", scheduledAs{m1.Name: 5})
		Await(ctx, hub, ns, "web", hasReady(11))
	})

	It("places 4 of 6 that each want one of 4 GPUs, writes nothing while Pods come and go, and places the rest when 2 more are free", func(ctx SpecContext) {
		const gpu = "nvidia.com/gpu"
		offerToSchedule(ctx, m1, gpu, 3)
		offerToSchedule(ctx, m2, gpu, 1)
		hub.Make(ctx, newPolicy(ns, "p", placementFrom(dynamic), deployments))
		for i := range 6 {
			hub.Make(ctx, requesting(newDeployment(ns, fmt.Sprint("d", i), 1), gpu, 1))
		}
		Eventually(ctx, waiting(ctx, 6)).Should(HaveLen(2))
		names := waiting(ctx, 6)(Default)
		version := awaitUnscheduled(ctx, ns, names[0], "Unschedulable", "0 of 3 members fit: 2 lack free nvidia.com/gpu (member1, member2), 1 has no suitable Node with nvidia.com/gpu (member3)").ResourceVersion
		awaitEventSaying(ctx, ns, names[0], "ScheduleBindingFailed", "2 lack free nvidia.com/gpu")
		m3.Make(ctx, requesting(newDeployment(ns, "own", 2), corev1.ResourceCPU, 1))
		Await(ctx, m3, ns, "own", hasReady(2))
		Consistently(ctx, func(g Gomega) string { return Get[Binding](ctx, g, hub, ns, names[0]+"-deployment").ResourceVersion }).Should(Equal(version))
		Expect(waiting(ctx, 6)(Default)).To(Equal(names))

		offerToSchedule(ctx, m2, gpu, 3)
		for i := range 6 {
			Await(ctx, hub, ns, fmt.Sprint("d", i), hasReady(1))
		}
		// The next spec's GPUs must not find these Pods.
		Expect(hub.DeleteAllOf(ctx, &appsv1.Deployment{}, client.InNamespace(ns))).To(Succeed())
		for _, member := range []*Cluster{m1, m2} {
			Eventually(ctx, currentPods(ctx, member, ns)).Should(BeEmpty())
		}
	})

	It("keeps the old copy while the member that it moves to refuses it", func(ctx SpecContext) {
		offer(ctx, 2)
		web := requesting(newDeployment(ns, "web", 2), seat, 1)
		scheduleDeployment(ctx, web, "spreadConstraints: [{maxGroups: 1}], "+aggregated)
		uid := Await(ctx, m1, ns, "web", hasReady(2)).UID
		offerToSchedule(ctx, m2, seat, 9)
		lift := m2.Refuse(ctx, ns, "deployments", "not on my watch", func(ctx context.Context) error {
			return m2.Create(ctx, newDeployment(ns, "probe", 1), client.DryRunAll)
		}, admissionv1.Create)
		oldCopyRuns := func(g Gomega) {
			g.Expect(Get[appsv1.Deployment](ctx, g, m1, ns, "web")).To(And(HaveField("UID", uid), HaveField("Status.ReadyReplicas", int32(2))))
		}

		hub.Merge(ctx, web, `{"spec":{"replicas":4}}`)
		awaitScheduled(ctx, ns, "web", scheduledAs{m2.Name: 4})
		binding := awaitUnappliedIn(ctx, m2, ns, "web-deployment", ContainSubstring("not on my watch"))
		Expect(binding.Spec.GracefulEvictionTasks).To(ConsistOf(And(HaveField("FromCluster", m1.Name), HaveField("Replicas", HaveValue(BeEquivalentTo(2))))))
		Expect(binding.Status.Conditions).To(haveCondition("Scheduled", metav1.ConditionTrue,
			HaveField("Message", "placed; the old copy stays in member1 until its replacement is healthy")))

		By("outlasting the grace period")
		Expect(hub.Patch(ctx, binding, client.RawPatch(types.JSONPatchType, []byte(`[{"op":"add","path":"/spec/gracefulEvictionTasks/0/gracePeriodSeconds","value":1}]`)))).To(Succeed())
		awaitEventSaying(ctx, ns, "web", "EvictWorkloadFromClusterFailed", "The old copy stays in member1")
		Consistently(ctx, oldCopyRuns).Should(Succeed())

		By("being applied, and not healthy")
		hub.Merge(ctx, web, `{"spec":{"template":{"metadata":{"annotations":{%q:"unready"}}}}}`, outcome)
		Await(ctx, hub, ns, binding.Name, func(g Gomega, b *Binding) { g.Expect(b.Generation).To(BeNumerically(">", binding.Generation)) })
		awaitUnappliedIn(ctx, m2, ns, binding.Name, ContainSubstring("not on my watch"))
		lift(ctx)
		setImage(ctx, hub, web, "app:2")
		awaitAppliedIn(ctx, m2, ns, binding.Name)
		Consistently(ctx, oldCopyRuns).Should(Succeed())

		hub.Merge(ctx, web, `{"spec":{"template":{"metadata":{"annotations":null}}}}`)
		AwaitGone[appsv1.Deployment](ctx, m1, ns, "web")
		Expect(Get[appsv1.Deployment](ctx, Default, m2, ns, "web").Status.ReadyReplicas).To(BeNumerically(">=", 4))
		Expect(Get[Binding](ctx, Default, hub, ns, binding.Name).Spec.GracefulEvictionTasks).To(BeEmpty())
	})

	It("moves off a member for someone else's eviction task, and removes the old copy when they say", func(ctx SpecContext) {
		scheduleDeployment(ctx, newDeployment(ns, "web", 2), "clusterAffinity: {exclude: [member3]}, replicaScheduling: {}")
		binding := awaitScheduled(ctx, ns, "web", scheduledAs{m1.Name: 1, m2.Name: 1})
		Await[appsv1.Deployment](ctx, m1, ns, "web")
		const tasks = `{"spec":{"gracefulEvictionTasks":[{"fromCluster":"member1","reason":"Drain","producer":"me","suppressDeletion":%t}]}}`
		hub.Merge(ctx, binding, tasks, true)
		Expect(awaitScheduled(ctx, ns, "web", scheduledAs{m2.Name: 2}).Spec.GracefulEvictionTasks).To(ConsistOf(HaveField("CreationTimestamp", Not(BeNil()))))
		Await(ctx, m2, ns, "web", hasReady(2))
		Consistently(ctx, func() (bool, error) { return Exists[appsv1.Deployment](ctx, m1, ns, "web") }).Should(BeTrue())
		hub.Merge(ctx, binding, tasks, false)
		AwaitGone[appsv1.Deployment](ctx, m1, ns, "web")
	})

	It("moves the replicas that a member has long been unable to schedule", func(ctx SpecContext) {
		offer(ctx, 9, 4)
		// The summary cannot show a limit of one Pod on each Node.
		web := requesting(newDeployment(ns, "web", 3), seat, 1)
		web.Spec.Template.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 18080}}
		scheduleDeployment(ctx, web, aggregated)
		Expect(shares(awaitScheduled(ctx, ns, "web", HaveLen(1)))).To(Equal(scheduledAs{m1.Name: 3}))
		var refused []corev1.Pod
		Eventually(ctx, currentPods(ctx, m1, ns)).Should(And(
			ContainElement(HaveField("Status.Conditions", ContainElement(HaveField("Reason", corev1.PodReasonUnschedulable))), &refused),
			WithTransform(func([]corev1.Pod) int { return len(refused) }, Equal(2))))
		for _, pod := range refused {
			patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"PodScheduled","lastTransitionTime":%q}]}}`, time.Now().Add(-time.Hour).UTC().Format(time.RFC3339))
			Expect(m1.Status().Patch(ctx, &pod, client.RawPatch(types.StrategicMergePatchType, patch))).To(Succeed())
		}
		awaitScheduled(ctx, ns, "web", scheduledAs{m1.Name: 1, m2.Name: 2})
		Consistently(ctx, func(g Gomega) scheduledAs { return shares(Get[Binding](ctx, g, hub, ns, "web-deployment")) }).Should(Equal(scheduledAs{m1.Name: 1, m2.Name: 2}))
	})

	It("places components whole, in a member with room for all of them", func(ctx SpecContext) {
		offer(ctx, 4, 5)
		needs := &workv1alpha2.ComponentReplicaRequirements{ResourceRequest: corev1.ResourceList{seat: resource.MustParse("1")}}
		for _, name := range []string{"first", "second"} {
			binding := &Binding{ObjectMeta: named(ns, name+"-deployment"), Spec: workv1alpha2.ResourceBindingSpec{
				Resource:   workv1alpha2.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: ns, Name: name},
				Placement:  new(placementFrom("spreadConstraints: [{maxGroups: 1}], " + aggregated)),
				Components: []workv1alpha2.Component{{Name: "master", Replicas: 1, ReplicaRequirements: needs}, {Name: "worker", Replicas: 4, ReplicaRequirements: needs}},
			}}
			binding.Labels = map[string]string{workv1alpha2.BindingManagedByLabel: "me"}
			hub.Make(ctx, binding)
			if name == "first" {
				awaitScheduled(ctx, ns, name, scheduledAs{m2.Name: 0})
			}
		}
		awaitUnscheduled(ctx, ns, "second", "Unschedulable", "0 of 3 members fit: 2 lack free "+string(seat))
	})
})
