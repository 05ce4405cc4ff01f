package e2e

import (
	"context"
	"os"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var _ = Describe("Placement", func() {
	type split = map[string]int32
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })

	// describe patches a member's Cluster, until the spec ends.
	describe := func(ctx context.Context, member *Cluster, patch string) {
		GinkgoHelper()
		cluster := &clusterv1alpha1.Cluster{ObjectMeta: named("", member.Name)}
		hub.Merge(ctx, cluster, "%s", patch)
		DeferCleanup(func(ctx SpecContext) {
			hub.Merge(ctx, cluster, `{"metadata":{"labels":{"tier":null}},"spec":{"provider":null,"region":null,"zones":null,"taints":null}}`)
		})
	}
	awaitSplit := func(ctx context.Context, want split) {
		GinkgoHelper()
		Await(ctx, hub, ns, "web-deployment", func(g Gomega, b *Binding) {
			g.Expect(shares(b)).To(Equal(want))
			g.Expect(b.Status.Conditions).To(haveCondition("Scheduled", metav1.ConditionTrue, HaveField("Reason", "Success")))
			g.Expect(b.Status.SchedulerObservedGeneration).To(Equal(b.Generation))
		})
		for _, member := range fleet.Members {
			if share, placed := want[member.Name]; placed {
				Await(ctx, member, ns, "web", func(g Gomega, d *appsv1.Deployment) { g.Expect(*d.Spec.Replicas).To(Equal(share)) })
			} else {
				AwaitGone[appsv1.Deployment](ctx, member, ns, "web")
			}
		}
	}
	awaitNoFit := func(ctx context.Context, binding, message string) *Binding {
		GinkgoHelper()
		return Await(ctx, hub, ns, binding, func(g Gomega, b *Binding) {
			g.Expect(b.Status.Conditions).To(haveCondition("Scheduled", metav1.ConditionFalse, HaveField("Reason", "NoClusterFit"), HaveField("Message", message)))
		})
	}

	It("chooses members by name, label, field and exclusion, and follows them as they are relabelled", func(ctx SpecContext) {
		describe(ctx, m1, `{"metadata":{"labels":{"tier":"gold"}},"spec":{"provider":"acme","region":"north","zones":["n1","n2"]}}`)
		describe(ctx, m2, `{"metadata":{"labels":{"tier":"gold"}},"spec":{"provider":"acme","region":"south","zones":["s1"]}}`)
		gold := &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "gold"}}
		field := func(key string, operator corev1.NodeSelectorOperator, values ...string) *policyv1alpha1.FieldSelector {
			return &policyv1alpha1.FieldSelector{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
		}
		cases := map[string]struct {
			affinity *policyv1alpha1.ClusterAffinity
			want     []*Cluster
		}{
			"all":      {nil, fleet.Members},
			"names":    {&policyv1alpha1.ClusterAffinity{ClusterNames: []string{m3.Name, "absent"}}, []*Cluster{m3}},
			"labels":   {&policyv1alpha1.ClusterAffinity{LabelSelector: gold}, []*Cluster{m1, m2}},
			"exclude":  {&policyv1alpha1.ClusterAffinity{LabelSelector: gold, ExcludeClusters: []string{m1.Name}}, []*Cluster{m2}},
			"provider": {&policyv1alpha1.ClusterAffinity{FieldSelector: field("provider", "In", "acme")}, []*Cluster{m1, m2}},
			"region":   {&policyv1alpha1.ClusterAffinity{FieldSelector: field("region", "NotIn", "north")}, []*Cluster{m2, m3}},
			"zone":     {&policyv1alpha1.ClusterAffinity{FieldSelector: field("zone", "In", "n2")}, []*Cluster{m1}},
		}
		for name, c := range cases {
			hub.Make(ctx, newPolicy(ns, name, policyv1alpha1.Placement{ClusterAffinity: c.affinity}, configMapNamed("", name)), newConfigMap(ns, name, "1"))
		}
		for name, c := range cases {
			awaitClaim(ctx, ns, name, name, c.want...)
		}

		describe(ctx, m3, `{"metadata":{"labels":{"tier":"gold"}}}`)
		describe(ctx, m1, `{"metadata":{"labels":{"tier":"tin"}}}`)
		awaitClaim(ctx, ns, "labels", "labels", m2, m3)
	})

	It("keeps new objects off a tainted member unless they tolerate it, and removes none", func(ctx SpecContext) {
		tolerant := on(m1, m2)
		tolerant.ClusterTolerations = []corev1.Toleration{{Key: "gpu", Value: "only"}}
		hub.Make(ctx, newPolicy(ns, "plain", on(m1, m2), configMaps), newConfigMap(ns, "before", "1"))
		awaitClaim(ctx, ns, "before", "plain", m1, m2)
		policies := []*Policy{newPolicy(ns, "tolerant", tolerant, configMapNamed("", "tolerant")), newPolicy(ns, "pinned", on(m2), configMapNamed("", "pinned"))}
		hub.Make(ctx, policies[0], policies[1])
		awaitAdmitted(ctx, policies[0], policies[1])

		// The relabelling shows when the manager has seen the taint.
		witness := policyv1alpha1.Placement{ClusterAffinity: &policyv1alpha1.ClusterAffinity{LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "gpu"}}}}
		hub.Make(ctx, newPolicy(ns, "witness", witness, deployments), newDeployment(ns, "web", 1))
		describe(ctx, m2, `{"metadata":{"labels":{"tier":"gpu"}},"spec":{"taints":[{"key":"gpu","value":"only","effect":"NoSchedule"}]}}`)
		awaitNoFit(ctx, "web-deployment", "0 of 3 members fit: 2 are outside the cluster affinity (member1, member3), 1 is tainted gpu=only:NoSchedule (member2)")

		hub.Make(ctx, newConfigMap(ns, "after", "1"), newConfigMap(ns, "tolerant", "1"), newConfigMap(ns, "pinned", "1"))
		awaitClaim(ctx, ns, "after", "plain", m1)
		awaitClaim(ctx, ns, "tolerant", "tolerant", m1, m2)
		awaitClaim(ctx, ns, "pinned", "pinned")
		awaitClaim(ctx, ns, "before", "plain", m1, m2)

		describe(ctx, m2, `{"spec":{"taints":null}}`)
		awaitClaim(ctx, ns, "after", "plain", m1, m2)
		awaitClaim(ctx, ns, "pinned", "pinned", m2)
	})

	It("duplicates, divides by weight, and keeps the objects at 0 replicas", func(ctx SpecContext) {
		policy, web := newPolicy(ns, "p", on(m1, m2), deployments), newDeployment(ns, "web", 9)
		web.Spec.Template.Spec.NodeSelector = map[string]string{"kubernetes.io/os": "linux"}
		hub.Make(ctx, policy, web)
		awaitSplit(ctx, split{m1.Name: 9, m2.Name: 9})
		uid := Get[appsv1.Deployment](ctx, Default, m1, ns, "web").UID
		hub.Merge(ctx, web, `{"spec":{"replicas":0}}`)
		awaitSplit(ctx, split{m1.Name: 0, m2.Name: 0})

		hub.Merge(ctx, policy, `{"spec":{"placement":{"clusterAffinity":null,"replicaScheduling":{"weightPreference":{"staticWeightList":[
			{"targetCluster":{"clusterNames":["member1"]},"weight":1},{"targetCluster":{"clusterNames":["member2"]},"weight":3}]}}}}}`)
		Await(ctx, hub, ns, "web-deployment", func(g Gomega, b *Binding) { g.Expect(b.Spec.Placement.ReplicaScheduling).NotTo(BeNil()) })
		hub.Merge(ctx, web, `{"spec":{"replicas":9}}`)
		awaitSplit(ctx, split{m1.Name: 2, m2.Name: 7})
		hub.Merge(ctx, web, `{"spec":{"replicas":0}}`)
		awaitSplit(ctx, split{m1.Name: 0, m2.Name: 0})

		By("weighing all alike with no weights")
		hub.Merge(ctx, web, `{"spec":{"replicas":3}}`)
		hub.Merge(ctx, policy, `{"spec":{"placement":{"replicaScheduling":{"weightPreference":null}}}}`)
		awaitSplit(ctx, split{m1.Name: 1, m2.Name: 1, m3.Name: 1})
		Expect(Get[appsv1.Deployment](ctx, Default, m1, ns, "web").UID).To(Equal(uid))
	})

	It("divides the manual's example as the manual says", func(ctx SpecContext) {
		page, err := os.ReadFile("../../docs/concepts/policies.md")
		Expect(err).NotTo(HaveOccurred())
		_, example, _ := strings.Cut(string(page), "```yaml\n")
		example, _, _ = strings.Cut(example, "```")
		hub.Kubectl(ctx, "-n", ns, "apply", "-f", "-").Stdin(example).OK()
		hub.Make(ctx, newDeployment(ns, "web", 9))
		awaitSplit(ctx, split{m1.Name: 2, m2.Name: 7})
	})

	It("moves a settled Divided workload only when asked, and not while scheduling is suspended", func(ctx SpecContext) {
		describe(ctx, m1, `{"metadata":{"labels":{"tier":"gold"}}}`)
		placement, web := divided(), newDeployment(ns, "web", 2)
		placement.ClusterAffinity = &policyv1alpha1.ClusterAffinity{LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "gold"}}}
		hub.Make(ctx, newPolicy(ns, "p", placement, deployments, configMaps), web, newConfigMap(ns, "witness", "1"))
		awaitSplit(ctx, split{m1.Name: 2})
		describe(ctx, m2, `{"metadata":{"labels":{"tier":"gold"}}}`)
		awaitClaim(ctx, ns, "witness", "p", m1, m2)
		awaitSplit(ctx, split{m1.Name: 2})

		binding := &Binding{ObjectMeta: named(ns, "web-deployment")}
		hub.Merge(ctx, binding, `{"spec":{"rescheduleTriggeredAt":%q}}`, time.Now().UTC().Format(time.RFC3339))
		awaitSplit(ctx, split{m1.Name: 1, m2.Name: 1})

		hub.Merge(ctx, binding, `{"spec":{"suspension":{"scheduling":true}}}`)
		hub.Merge(ctx, web, `{"spec":{"replicas":4}}`)
		scaled := Await(ctx, hub, ns, binding.Name, func(g Gomega, b *Binding) { g.Expect(b.Spec.Replicas).To(BeEquivalentTo(4)) })
		Expect(shares(scaled)).To(Equal(split{m1.Name: 1, m2.Name: 1}))
		hub.Merge(ctx, binding, `{"spec":{"suspension":null}}`)
		awaitSplit(ctx, split{m1.Name: 2, m2.Name: 2})
	})

	It("keeps the last placement and says why when no member fits", func(ctx SpecContext) {
		policy := newPolicy(ns, "p", on(m1), deployments)
		hub.Make(ctx, policy, newDeployment(ns, "web", 2))
		awaitSplit(ctx, split{m1.Name: 2})
		uid := Get[appsv1.Deployment](ctx, Default, m1, ns, "web").UID

		hub.Merge(ctx, policy, `{"spec":{"placement":{"clusterAffinity":{"clusterNames":["membr1"]}}}}`)
		const why = "0 of 3 members fit: 3 are outside the cluster affinity (member1, member2, member3); the last placement is kept"
		Expect(shares(awaitNoFit(ctx, "web-deployment", why))).To(Equal(split{m1.Name: 2}))
		awaitEventSaying(ctx, ns, "web", "ScheduleBindingFailed", why)
		awaitEventSaying(ctx, ns, "web-deployment", "ScheduleBindingFailed", why)

		hub.Merge(ctx, policy, `{"spec":{"placement":{"clusterAffinity":{"clusterNames":["member1","member2"]}}}}`)
		awaitSplit(ctx, split{m1.Name: 2, m2.Name: 2})
		Expect(Get[appsv1.Deployment](ctx, Default, m1, ns, "web").UID).To(Equal(uid))
	})

	It("schedules a hand-written binding that asks for it, unless it names another scheduler", func(ctx SpecContext) {
		for name, scheduler := range map[string]string{"ours": "", "theirs": "another"} {
			binding := &Binding{ObjectMeta: named(ns, "for-"+name), Spec: workv1alpha2.ResourceBindingSpec{
				Resource:  workv1alpha2.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: ns, Name: name},
				Placement: new(on(m1)), SchedulerName: scheduler, Clusters: []workv1alpha2.TargetCluster{{Name: m3.Name}},
			}}
			binding.Labels = map[string]string{workv1alpha2.BindingManagedByLabel: "me"}
			hub.Make(ctx, newConfigMap(ns, name, "1"), binding)
		}
		Eventually(ctx, func(g Gomega) []string { return configMapHolders(ctx, g, ns, "ours") }).Should(ConsistOf(m1.Name))
		Consistently(ctx, func(g Gomega) split { return shares(Get[Binding](ctx, g, hub, ns, "for-theirs")) }).Should(Equal(split{m3.Name: 0}))
		Await[corev1.ConfigMap](ctx, m3, ns, "theirs")
	})
})
