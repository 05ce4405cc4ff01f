package place_test

import (
	"fmt"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/reservation"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

const dynamic = "replicaScheduling: {weightPreference: {dynamicWeight: AvailableReplicas}}"

var deployments = place.Subject{Rule: interpreter.BuiltIn(interpreter.Deployment)}

func parse[T any](format string, args ...any) *T {
	value := new(T)
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), value); err != nil {
		panic(err)
	}
	return value
}

// source is a Deployment whose replicas each ask for a CPU, and its policy.
func source(name string, replicas int, placement string) claim.Source {
	return claim.Source{
		Name: name, Rule: deployments.Rule,
		Template: parse[unstructured.Unstructured](`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: %[1]s, uid: %[1]s, labels: {app: x}},
			spec: {replicas: %d, template: {spec: {containers: [{name: main, resources: {requests: {cpu: 1, memory: 1Gi}}}]}}}}`, name, replicas),
		Policy: parse[claim.Policy](`{metadata: {namespace: shop, name: p, uid: p}, spec: {placement: {%s}}}`, placement),
	}
}

func cluster(name string) *clusterv1alpha1.Cluster {
	return parse[clusterv1alpha1.Cluster](`{metadata: {name: %s}, status: {conditions: [{type: Ready, status: "True"}],
		apiEnablements: [{groupVersion: apps/v1, resources: [{kind: Deployment}, {kind: ControllerRevision}]}]}}`, name)
}

func nodes(count int32, cpus int64) v1alpha1.NodeGroup {
	return v1alpha1.NodeGroup{Count: count, Free: corev1.ResourceList{
		corev1.ResourceCPU: *resource.NewQuantity(cpus, resource.DecimalSI), corev1.ResourceMemory: resource.MustParse("256Gi"), corev1.ResourcePods: resource.MustParse("110"),
	}}
}

func member(name string, groups ...v1alpha1.NodeGroup) *v1alpha1.Member {
	return &v1alpha1.Member{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: v1alpha1.MemberStatus{Capacity: &v1alpha1.Capacity{Pools: []v1alpha1.NodePool{{Groups: groups}}}}}
}

func only(names string) string { return "clusterAffinity: {clusterNames: [" + names + "]}" }

var _ = Describe("A binding", func() {
	var world place.World
	var web *place.Binding
	BeforeEach(func() {
		web, world = nil, place.World{Now: time.Unix(1e9, 0), Clusters: []*clusterv1alpha1.Cluster{cluster("a"), cluster("b"), cluster("c")}}
		world.Reservations = reservation.Of([]*v1alpha1.Member{member("a", nodes(1, 4)), member("b", nodes(1, 2))}, nil)
	})
	made := func(stored *place.Binding, from claim.Source) *place.Binding {
		GinkgoHelper()
		binding, err := claim.MakeBinding(stored, from)
		Expect(err).NotTo(HaveOccurred())
		return binding
	}
	// store places a binding, as the controller and the hub would.
	store := func(binding *place.Binding, subject place.Subject) place.Outcome {
		outcome := place.Place(binding, subject, world)
		binding.Generation++
		outcome.Done(true)
		world.Reservations.Observe(binding.DeepCopy())
		return outcome
	}
	apply := func(replicas int, placement string) place.Outcome {
		web = made(web, source("web", replicas, placement))
		return store(web, deployments)
	}
	// report has every member say how it is, for the present generation.
	report := func(health workv1alpha2.ResourceHealth) {
		web.Status = workv1alpha2.ResourceBindingStatus{Conditions: []metav1.Condition{{Type: workv1alpha2.FullyApplied, ObservedGeneration: web.Generation}}}
		for _, c := range world.Clusters {
			web.Status.AggregatedStatus = append(web.Status.AggregatedStatus, workv1alpha2.AggregatedStatusItem{ClusterName: c.Name, Applied: true, Health: health})
		}
	}
	state := func(binding *place.Binding) string {
		text := scheduler.Describe(binding.Spec.Clusters, true)
		for _, task := range binding.Spec.GracefulEvictionTasks {
			text += fmt.Sprintf(" (%s %s)", task.FromCluster, task.Reason)
		}
		return text
	}

	It("names the namespace in which its replicas need room", func() {
		Expect(made(nil, source("web", 1, "")).Spec.ReplicaRequirements.Namespace).To(Equal("shop"))
	})

	It("is the same when made and placed again", func() {
		apply(3, dynamic+", workloadAffinity: {affinity: {groupByLabelKey: app}, antiAffinity: {groupByLabelKey: absent}}")
		Expect(web.Spec.WorkloadAffinityGroups).To(Equal(&workv1alpha2.WorkloadAffinityGroups{AffinityGroup: "app=x"}))
		again := made(web, source("web", 3, dynamic+", workloadAffinity: {affinity: {groupByLabelKey: app}, antiAffinity: {groupByLabelKey: absent}}"))
		place.Place(again, deployments, world)
		Expect(claim.Changed(web, again)).To(BeFalse())
	})

	It("takes room that the next one cannot have", func() {
		apply(5, dynamic)
		next := made(nil, source("next", 2, dynamic))
		Expect(store(next, deployments).Condition(next)).To(And(HaveField("Reason", "Unschedulable"), HaveField("Message", HavePrefix("0 of 3 members fit: 2 lack cpu (a, b)"))))
	})

	It("is explained without the members' room, and with all of it", func() {
		apply(3, dynamic)
		blind, survey := world, world
		blind.Reservations, survey.Survey = nil, true
		Expect(place.Place(web.DeepCopy(), deployments, blind)).To(And(HaveField("Blind", true), HaveField("Shares", web.Spec.Clusters)))
		plain := made(nil, source("plain", 1, only("b")))
		Expect(place.Place(plain.DeepCopy(), deployments, blind).Blind).To(BeFalse())
		Expect(place.Place(plain, deployments, survey).Verdicts[0]).To(And(HaveField("Code", scheduler.OutsideAffinity), HaveField("Estimate.Replicas", int32(2))))
	})

	It("keeps the old copy until the present generation is healthy, however long that takes", func() {
		apply(2, only("a"))
		report(workv1alpha2.ResourceHealthy)
		apply(2, only("b"))
		Expect(state(web)).To(Equal("b:2 (a PlacementChanged)"))
		at, ever := place.GraceEnds(web.Spec.GracefulEvictionTasks[0])
		Expect(ever).To(BeTrue())
		Expect(at).To(BeTemporally("==", world.Now.Add(10*time.Minute)))

		world.Now = world.Now.Add(time.Hour)
		Expect(store(web, deployments).Ended).To(BeEmpty(), "the status is of an earlier generation")
		report(workv1alpha2.ResourceUnhealthy)
		Expect(store(web, deployments).Ended).To(BeEmpty())
		report(workv1alpha2.ResourceHealthy)
		Expect(store(web, deployments).Ended).To(HaveLen(1))
		Expect(state(web)).To(Equal("b:2"))
	})

	DescribeTable("gets a task only for a copy that is being replaced", func(want string, steps ...string) {
		for _, placement := range steps {
			apply(2, placement)
		}
		Expect(state(web)).To(Equal(want))
	},
		Entry("not when it only shrinks", "a:2", only("a, b"), only("a")),
		Entry("when another member takes its replicas", "a:2 (b PlacementChanged)", only("a, b")+", replicaScheduling: {}", only("a")+", replicaScheduling: {}"),
		Entry("for each member on the way", "c:2 (a PlacementChanged) (b PlacementChanged)", only("a"), only("b"), only("c")),
		Entry("and no longer once it moves back", "a:2 (b PlacementChanged)", only("a"), only("b"), only("a")),
	)

	It("gets no task for a kind that runs nothing, or a member that has left", func() {
		for _, placement := range []string{only("a"), only("b")} {
			from := source("web", 0, placement)
			from.Template.SetKind("ControllerRevision")
			from.Rule = interpreter.BuiltIn(from.Template.GroupVersionKind().GroupKind())
			web = made(web, from)
			store(web, place.Subject{Rule: from.Rule})
		}
		Expect(state(web)).To(Equal("b:0"))

		web = nil
		apply(2, only("a"))
		apply(2, only("b"))
		world.Clusters = world.Clusters[2:]
		apply(2, only("c"))
		Expect(state(web)).To(Equal("c:2"))
	})

	It("keeps a copy that someone evicts while the rest has nowhere to go", func() {
		apply(6, dynamic)
		web.Spec.GracefulEvictCluster("b", workv1alpha2.NewTaskOptions(workv1alpha2.WithProducer("me"), workv1alpha2.WithReason("Drain")))
		report(workv1alpha2.ResourceHealthy)
		Expect(store(web, deployments).Fits).To(BeFalse())
		Expect(state(web)).To(Equal("a:4 (b Drain)"))
	})

	It("starts from the first affinity group after an edit of its own or an earlier one, and after no other", func() {
		const groups = "clusterAffinities: [{affinityName: one, clusterNames: [%s]}, {affinityName: two, clusterNames: [b]}, {affinityName: three, clusterNames: [%s]}]"
		Expect(apply(1, fmt.Sprintf(groups, "d", "c")).Affinity).To(Equal("two"))
		world.Clusters = append(world.Clusters, cluster("d"))
		Expect(apply(1, fmt.Sprintf(groups, "d", "a")).Affinity).To(Equal("two"))
		Expect(apply(1, fmt.Sprintf(groups, "d, e", "a")).Affinity).To(Equal("one"))
	})

	It("keeps its members while their autoscalers set the count", func() {
		apply(2, only("a, b, c")+", replicaScheduling: {weightPreference: {staticWeightList: [{weight: 9, targetCluster: {clusterNames: [a]}}, {weight: 8, targetCluster: {}}]}}")
		members := len(web.Spec.Clusters)
		web.Spec.Replicas = 30
		store(web, place.Subject{Rule: deployments.Rule, Labels: map[string]string{"resourcetemplate.karmada.io/retain-replicas": "true"}})
		Expect(web.Spec.Clusters).To(And(HaveLen(members), HaveEach(HaveField("Replicas", int32(15)))))
	})

	It("moves stuck replicas neither back, nor on before the last ones are healthy", func() {
		const aggregated = "replicaScheduling: {replicaDivisionPreference: Aggregated}"
		keeps := func(a, b int32) string {
			for name, keep := range map[string]int32{"a": a, "b": b} {
				summary := member(name, nodes(1, 99))
				if keep < web.Spec.AssignedReplicasForCluster(name) {
					summary.Status.Capacity.Stuck = []v1alpha1.StuckWorkload{{Namespace: "shop", Name: "web", ID: estimator.IDOf(web), Keep: keep}}
				}
				world.Reservations.SetMember(name, summary)
			}
			apply(4, aggregated)
			return state(web)
		}
		apply(4, aggregated)
		Expect(keeps(2, 9)).To(Equal("a:2, b:2"))
		Expect(keeps(2, 1)).To(Equal("a:2, b:2"), "a has shown that it can take no more")
		Expect(keeps(1, 9)).To(Equal("a:2, b:2"), "b is not healthy yet")
		report(workv1alpha2.ResourceHealthy)
		Expect(keeps(1, 9)).To(Equal("a:1, b:3"))
		world.Now = world.Now.Add(time.Hour)
		Expect(keeps(9, 2)).To(Equal("a:2, b:2"))
	})

	It("is not rebalanced by a request that another control plane has served", func() {
		apply(3, "replicaScheduling: {}")
		web.Spec.Clusters, web.Status.LastScheduledTime = []scheduler.Share{{Name: "a", Replicas: 3}}, new(metav1.Unix(20, 0))
		for _, step := range []struct {
			at   *metav1.Time
			want string
		}{{new(metav1.Unix(10, 0)), "a:3"}, {nil, "a:3"}, {new(metav1.Unix(20, 0)), "a:3, b:1, c:1"}} {
			web.Spec.RescheduleTriggeredAt = step.at
			store(web, deployments)
			Expect(state(web)).To(Equal(step.want))
		}
	})

	It("needs room for every replica of a lone component", func() {
		for replicas, want := range map[int32]string{3: "a:0", 5: ""} {
			binding := made(nil, source("job", 0, "spreadConstraints: [{maxGroups: 1}], "+only("a, b")))
			needs := &workv1alpha2.ComponentReplicaRequirements{ResourceRequest: binding.Spec.ReplicaRequirements.ResourceRequest}
			binding.Spec.Components = []workv1alpha2.Component{{Name: "worker", Replicas: replicas, ReplicaRequirements: needs}}
			place.Place(binding, place.Subject{Rule: interpreter.BuiltIn(interpreter.Service)}, world).Done(false)
			Expect(state(binding)).To(Equal(want))
		}
	})

	It("carries its policy's priority only while the policy names a class", func() {
		from := source("web", 1, "")
		from.Priority, from.Policy.Spec.SchedulePriority = 7, &policyv1alpha1.SchedulePriority{PriorityClassName: "urgent"}
		web = made(nil, from)
		Expect(web.Spec.SchedulePriorityValue()).To(BeEquivalentTo(7))
		Expect(made(web, source("web", 1, "")).Spec.SchedulePriority).To(BeNil())
	})
})
