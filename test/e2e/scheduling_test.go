package e2e

import (
	"context"
	"fmt"
	"maps"
	"os"
	"strings"

	appsv1alpha1 "github.com/karmada-io/api/apps/v1alpha1"
	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// scheduledAs is a placement, by member.
type scheduledAs = map[string]int32

// placementFrom reads a policy's placement from YAML.
func placementFrom(text string) (placement policyv1alpha1.Placement) {
	GinkgoHelper()
	Expect(yaml.UnmarshalStrict([]byte("{"+text+"}"), &placement)).To(Succeed())
	return placement
}

// scheduleDeployment makes a Deployment with a policy of its own.
func scheduleDeployment(ctx context.Context, deployment *appsv1.Deployment, placement string) {
	GinkgoHelper()
	policy := newPolicy(deployment.Namespace, deployment.Name, placementFrom(placement), Selector{APIVersion: "apps/v1", Kind: "Deployment", Name: deployment.Name})
	hub.Make(ctx, policy, deployment)
}

// awaitScheduled waits until a Deployment's binding has settled on some shares.
func awaitScheduled(ctx context.Context, namespace, name string, want any) *Binding {
	GinkgoHelper()
	matcher, ok := want.(OmegaMatcher)
	if !ok {
		matcher = Equal(want)
	}
	return Await(ctx, hub, namespace, name+"-deployment", func(g Gomega, b *Binding) {
		g.Expect(shares(b)).To(matcher, "%v", b.Status.Conditions)
		g.Expect(b.Status.Conditions).To(haveCondition("Scheduled", metav1.ConditionTrue, HaveField("ObservedGeneration", b.Generation)))
	})
}

// awaitUnscheduled waits until a Deployment's binding says why it does not fit.
func awaitUnscheduled(ctx context.Context, namespace, name, reason, message string) *Binding {
	GinkgoHelper()
	return Await(ctx, hub, namespace, name+"-deployment", func(g Gomega, b *Binding) {
		g.Expect(b.Status.Conditions).To(haveCondition("Scheduled", metav1.ConditionFalse, HaveField("Reason", reason), HaveField("Message", ContainSubstring(message))))
	})
}

// situate patches a member's Cluster, until the spec ends.
func situate(ctx context.Context, member *Cluster, patch string) {
	GinkgoHelper()
	cluster := &clusterv1alpha1.Cluster{ObjectMeta: named("", member.Name)}
	hub.Merge(ctx, cluster, "%s", patch)
	DeferCleanup(func(ctx SpecContext) {
		hub.Merge(ctx, cluster, `{"metadata":{"labels":{"rack":null,"env":null}},"spec":{"provider":null,"region":null,"zones":null}}`)
	})
}

func newRebalancer(name, namespace string, deployments ...string) *appsv1alpha1.WorkloadRebalancer {
	rebalancer := &appsv1alpha1.WorkloadRebalancer{ObjectMeta: named("", name)}
	for _, deployment := range deployments {
		rebalancer.Spec.Workloads = append(rebalancer.Spec.Workloads, appsv1alpha1.ObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Namespace: namespace, Name: deployment})
	}
	return rebalancer
}

var _ = Describe("Scheduling", func() {
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })

	It("enforces each kind of spread, and places again when a member's place changes", func(ctx SpecContext) {
		situate(ctx, m1, `{"metadata":{"labels":{"rack":"1"}},"spec":{"provider":"acme","region":"north","zones":["n1"]}}`)
		situate(ctx, m2, `{"metadata":{"labels":{"rack":"1"}},"spec":{"provider":"zenith","region":"north","zones":["n1"]}}`)
		situate(ctx, m3, `{"metadata":{"labels":{"rack":"2"}},"spec":{"provider":"acme","region":"south","zones":["s1"]}}`)
		const weights = `replicaScheduling: {weightPreference: {staticWeightList: [{weight: 1, targetCluster: {}},
			{weight: 90, targetCluster: {clusterNames: [member1]}}, {weight: 9, targetCluster: {clusterNames: [member2]}}]}}, `
		cases := map[string]struct {
			placement string
			want      any
		}{
			"region":   {weights + "spreadConstraints: [{}, {spreadByField: region, minGroups: 2}]", scheduledAs{m1.Name: 1, m3.Name: 1}},
			"provider": {weights + "spreadConstraints: [{}, {spreadByField: provider, minGroups: 2}]", scheduledAs{m1.Name: 1, m2.Name: 1}},
			"label":    {weights + "spreadConstraints: [{spreadByLabel: rack, minGroups: 2}]", scheduledAs{m1.Name: 1, m3.Name: 1}},
			"zone":     {"spreadConstraints: [{minGroups: 2}, {spreadByField: zone, maxGroups: 1}]", scheduledAs{m1.Name: 2, m2.Name: 2}},
			"no-max":   {"spreadConstraints: [{spreadByField: cluster, minGroups: 2}]", HaveLen(3)},
			"weighted": {"replicaScheduling: {replicaDivisionPreference: Weighted}", And(HaveLen(2), HaveEach(int32(1)))},
		}
		for name, c := range cases {
			scheduleDeployment(ctx, newDeployment(ns, name, 2), c.placement)
		}
		scheduleDeployment(ctx, newDeployment(ns, "three", 1), "spreadConstraints: [{}, {spreadByField: region, minGroups: 3}]")
		scheduleDeployment(ctx, requesting(newDeployment(ns, "huge", 1), corev1.ResourceCPU, 1000), "spreadConstraints: [{maxGroups: 2}, {spreadByField: region}]")
		for name, c := range cases {
			awaitScheduled(ctx, ns, name, c.want)
		}
		awaitUnscheduled(ctx, ns, "three", "SchedulerError", "3 of 3 members fit; the spread needs 3 regions, and they are in 2")
		awaitUnscheduled(ctx, ns, "huge", "Unschedulable", "0 of 3 members fit: 3 lack cpu")

		situate(ctx, m2, `{"metadata":{"labels":{"rack":"2"}},"spec":{"region":"west"}}`)
		situate(ctx, m3, `{"metadata":{"labels":{"rack":"1"}}}`)
		awaitScheduled(ctx, ns, "three", HaveLen(3))
		awaitScheduled(ctx, ns, "label", scheduledAs{m1.Name: 1, m2.Name: 1})
	})

	It("takes the first affinity group that fits, stays in it, and goes back when rebalanced", func(ctx SpecContext) {
		page, err := os.ReadFile("../../docs/concepts/scheduling.md")
		Expect(err).NotTo(HaveOccurred())
		_, example, _ := strings.Cut(string(page), "```yaml\n")
		example, _, _ = strings.Cut(example, "```")
		hub.Kubectl(ctx, "-n", ns, "apply", "-f", "-").Stdin(example).OK()
		web := newDeployment(ns, "web", 2)
		hub.Make(ctx, web)
		Expect(awaitScheduled(ctx, ns, "web", scheduledAs{m3.Name: 2}).Status.SchedulerObservedAffinityName).To(Equal("backup"))
		awaitEventSaying(ctx, ns, "web", "ScheduleBindingFailed", "in the affinity group primary, 0 of 3 members fit")

		situate(ctx, m1, `{"spec":{"region":"north"}}`)
		hub.Merge(ctx, web, `{"spec":{"replicas":3}}`)
		awaitScheduled(ctx, ns, "web", scheduledAs{m3.Name: 3})

		rebalancer := newRebalancer(ns, ns, "web", "absent")
		hub.Make(ctx, rebalancer)
		binding := awaitScheduled(ctx, ns, "web", scheduledAs{m1.Name: 3})
		Expect(binding.Status.SchedulerObservedAffinityName).To(Equal("primary"))
		Expect(binding.Spec.RescheduleTriggeredAt).To(HaveValue(Equal(rebalancer.CreationTimestamp)))
		AwaitGone[appsv1.Deployment](ctx, m3, ns, "web")
		awaitResults := func(results ...any) {
			GinkgoHelper()
			Await(ctx, hub, "", ns, func(g Gomega, r *appsv1alpha1.WorkloadRebalancer) {
				var got []string
				for _, entry := range r.Status.ObservedWorkloads {
					got = append(got, fmt.Sprint(entry.Workload.Name, " ", entry.Result, entry.Reason))
				}
				g.Expect(got).To(HaveExactElements(results...))
				g.Expect(r.Status).To(And(HaveField("ObservedGeneration", r.Generation), HaveField("FinishTime", Not(BeNil()))))
			})
		}
		awaitResults("absent FailedReferencedBindingNotFound", "web Successful")

		By("editing the rebalancer to list a workload whose last request is the later one")
		scheduleDeployment(ctx, newDeployment(ns, "api", 1), "clusterAffinities: [{affinityName: racked, labelSelector: {matchLabels: {rack: r}}}, {affinityName: rest, clusterNames: [member3]}]")
		api := awaitScheduled(ctx, ns, "api", scheduledAs{m3.Name: 1})
		hub.Merge(ctx, api, `{"spec":{"rescheduleTriggeredAt":"2100-01-01T00:00:00Z"}}`)
		awaitScheduled(ctx, ns, "api", scheduledAs{m3.Name: 1})
		scheduleDeployment(ctx, newDeployment(ns, "witness", 0), "clusterAffinity: {labelSelector: {matchLabels: {rack: r}}}")
		situate(ctx, m2, `{"metadata":{"labels":{"rack":"r"}}}`)
		awaitScheduled(ctx, ns, "witness", scheduledAs{m2.Name: 0})
		hub.Merge(ctx, rebalancer, `{"spec":{"workloads":[{"apiVersion":"apps/v1","kind":"Deployment","namespace":%q,"name":"api"}]}}`, ns)
		awaitResults("api Successful", "web Successful")
		awaitScheduled(ctx, ns, "api", scheduledAs{m2.Name: 1})

		hub.Merge(ctx, rebalancer, `{"spec":{"ttlSecondsAfterFinished":1}}`)
		AwaitGone[appsv1alpha1.WorkloadRebalancer](ctx, hub, "", ns)
	})

	It("keeps workloads that are made at once together, or apart, and follows when one goes or the policy moves them", func(ctx SpecContext) {
		policy := newPolicy(ns, "p", placementFrom(`replicaScheduling: {},
			workloadAffinity: {affinity: {groupByLabelKey: app}, antiAffinity: {groupByLabelKey: quorum}}`), deployments)
		hub.Make(ctx, policy)
		for i := range 8 {
			deployment := newDeployment(ns, fmt.Sprint("d", i), 1)
			deployment.Labels = map[string]string{[]string{"app", "quorum"}[i%2]: "x"}
			hub.Make(ctx, deployment)
		}
		// where lists the Deployments with a label by member, and under "" those that wait.
		where := func(g Gomega, label string) map[string][]string {
			found := map[string][]string{}
			for i := map[string]int{"app": 0, "quorum": 1}[label]; i < 8; i += 2 {
				binding, member := &Binding{}, ""
				if err := hub.Get(ctx, client.ObjectKey{Namespace: ns, Name: fmt.Sprintf("d%d-deployment", i)}, binding); err != nil {
					g.Expect(client.IgnoreNotFound(err)).To(Succeed())
					continue
				}
				for member = range shares(binding) {
					break
				}
				found[member] = append(found[member], binding.Spec.Resource.Name)
			}
			return found
		}
		Eventually(ctx, where).WithArguments("app").Should(And(HaveLen(1), HaveEach(HaveLen(4)), Not(HaveKey(""))))
		Eventually(ctx, where).WithArguments("quorum").Should(HaveLen(4))
		apart := where(Default, "quorum")
		awaitUnscheduled(ctx, ns, apart[""][0], "NoClusterFit", "0 of 3 members fit: 3 have a workload of the anti-affinity group quorum=x")

		Expect(hub.Delete(ctx, newDeployment(ns, apart[m2.Name][0], 1))).To(Succeed())
		awaitScheduled(ctx, ns, apart[""][0], scheduledAs{m2.Name: 1})

		var first string
		for first = range maps.Keys(where(Default, "app")) {
			hub.Merge(ctx, policy, `{"spec":{"placement":{"clusterAffinity":{"exclude":[%q]}}}}`, first)
		}
		Eventually(ctx, where).WithArguments("app").Should(And(HaveLen(1), HaveEach(HaveLen(4)), Not(HaveKey(first))))
	})

	It("leaves a policy's bindings to the scheduler that it names", func(ctx SpecContext) {
		policy := newPolicy(ns, "p", on(m1), deployments)
		policy.Spec.SchedulerName = "mine"
		hub.Make(ctx, policy, newDeployment(ns, "web", 2))
		binding := Await(ctx, hub, ns, "web-deployment", func(g Gomega, b *Binding) { g.Expect(b.Status.Conditions).NotTo(BeEmpty()) })
		Expect(binding.Spec).To(And(HaveField("SchedulerName", "mine"), HaveField("Clusters", BeEmpty())))

		hub.Merge(ctx, binding, `{"spec":{"clusters":[{"name":"member2","replicas":2}]}}`)
		Await(ctx, hub, ns, "web", hasReady(2))
		binding = Get[Binding](ctx, Default, hub, ns, binding.Name)
		Expect(shares(binding)).To(Equal(scheduledAs{m2.Name: 2}))
		Expect(binding.Status.Conditions).NotTo(ContainElement(HaveField("Type", "Scheduled")))
	})

	It("gives each member about a third of 60 single replicas, and a restart moves none", func(ctx SpecContext) {
		policy := newPolicy(ns, "p", divided(1, 1, 1), deployments, configMaps)
		policy.Spec.Suspension = &policyv1alpha1.Suspension{Dispatching: new(true)}
		hub.Make(ctx, policy)
		for i := range 60 {
			hub.Make(ctx, newDeployment(ns, fmt.Sprint("d", i), 1))
		}
		where := func(g Gomega) map[string][]string {
			var list workv1alpha2.ResourceBindingList
			g.Expect(hub.List(ctx, &list, client.InNamespace(ns))).To(Succeed())
			found, count := map[string][]string{}, 0
			for _, binding := range list.Items {
				if binding.Spec.Replicas == 1 {
					g.Expect(binding.Spec.Clusters).To(HaveLen(1))
					member := binding.Spec.Clusters[0].Name
					found[member], count = append(found[member], fmt.Sprint(binding.Name, binding.Generation)), count+1
				}
			}
			g.Expect(count).To(Equal(60))
			return found
		}
		// UIDs are random: a member gets fewer than 5 once in half a million runs.
		Eventually(ctx, where).Should(And(HaveLen(3), HaveEach(WithTransform(func(names []string) int { return len(names) }, BeNumerically(">=", 5)))))
		before := where(Default)
		fleet.RestartManager(ctx, func() { hub.Make(ctx, newConfigMap(ns, "witness", "1")) })
		Await(ctx, hub, ns, "witness-configmap", func(g Gomega, b *Binding) { g.Expect(b.Status.Conditions).NotTo(BeEmpty()) })
		Consistently(ctx, where).Should(Equal(before))
	})

	It("scales from 1 to 12 and back by the weights 17:11:6, moving nothing that it need not", func(ctx SpecContext) {
		limited := divided(17, 11, 6)
		limited.SpreadConstraints = []policyv1alpha1.SpreadConstraint{{MaxGroups: 2}}
		last := map[string]scheduledAs{}
		for name, placement := range map[string]policyv1alpha1.Placement{"free": divided(17, 11, 6), "limited": limited} {
			policy := newPolicy(ns, name, placement, Selector{APIVersion: "apps/v1", Kind: "Deployment", Name: name})
			policy.Spec.Suspension = &policyv1alpha1.Suspension{Dispatching: new(true)}
			hub.Make(ctx, policy, newDeployment(ns, name, 1))
			last[name] = nil
		}
		for step := range int32(23) {
			replicas := 12 - max(step-11, 11-step)
			for name := range last {
				hub.Merge(ctx, newDeployment(ns, name, 0), `{"spec":{"replicas":%d}}`, replicas)
			}
			for name, before := range last {
				binding := Await(ctx, hub, ns, name+"-deployment", func(g Gomega, b *Binding) { g.Expect(b.Spec.Replicas).To(Equal(replicas)) })
				var sum, changed int32
				for _, member := range fleet.Members {
					share := shares(binding)[member.Name]
					sum, changed = sum+share, changed+max(share-before[member.Name], before[member.Name]-share)
				}
				Expect([]int32{sum, changed}).To(HaveExactElements(replicas, int32(1)), "%s went from %v to %v", name, before, shares(binding))
				Expect(binding.Spec.GracefulEvictionTasks).To(BeEmpty())
				last[name] = shares(binding)
			}
			Expect(last["limited"]).NotTo(HaveKey(m3.Name))
		}
	})

	It("sends nothing to a member that joins while a workload is at 0, until it is scaled up", func(ctx SpecContext) {
		fleet.Navarch(ctx, "unjoin", m3.Name, "--yes").OK()
		DeferCleanup(func(ctx SpecContext) {
			if joined, _ := Exists[clusterv1alpha1.Cluster](ctx, hub, "", m3.Name); !joined {
				fleet.Join(ctx, m3)
			}
		})
		web := newDeployment(ns, "web", 2)
		hub.Make(ctx, newPolicy(ns, "p", divided(), deployments, configMaps), web, newConfigMap(ns, "witness", "1"))
		Await(ctx, hub, ns, "web", hasReady(2))
		uid := Get[appsv1.Deployment](ctx, Default, m1, ns, "web").UID
		hub.Merge(ctx, web, `{"spec":{"replicas":0}}`)
		Await(ctx, m1, ns, "web", func(g Gomega, d *appsv1.Deployment) { g.Expect(*d.Spec.Replicas).To(BeZero()) })

		fleet.Join(ctx, m3)
		awaitClaim(ctx, ns, "witness", "p", m1, m2, m3)
		awaitScheduled(ctx, ns, "web", scheduledAs{m1.Name: 0, m2.Name: 0})
		Expect(Exists[appsv1.Deployment](ctx, m3, ns, "web")).To(BeFalse())
		hub.Merge(ctx, web, `{"spec":{"replicas":3}}`)
		awaitScheduled(ctx, ns, "web", scheduledAs{m1.Name: 1, m2.Name: 1, m3.Name: 1})
		Await(ctx, hub, ns, "web", hasReady(3))
		Expect(Get[appsv1.Deployment](ctx, Default, m1, ns, "web").UID).To(Equal(uid))
	})
})
