package binding_test

import (
	"context"
	"fmt"
	"time"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("Failover", func() {
	const aThenB = "clusterAffinities: [{affinityName: first, clusterNames: [a]}, {affinityName: second, clusterNames: [b]}]"
	withFleet()
	now := func() string { return env.Clock.Now().UTC().Format(time.RFC3339) }
	taint := func(ctx context.Context, member string) {
		env.Hub.Merge(ctx, harness.NewCluster(member), `{"spec":{"taints":[{"key":"broken","effect":"NoExecute","timeAdded":%q}]}}`, now())
	}
	// report writes the status that the status controller would, if every member of the binding had this health.
	report := func(ctx context.Context, name string, health workv1alpha2.ResourceHealth) {
		GinkgoHelper()
		Eventually(ctx, func(g Gomega) {
			binding := bindingOf(ctx, g, name)
			binding.Status = workv1alpha2.ResourceBindingStatus{Conditions: []metav1.Condition{{
				Type: workv1alpha2.FullyApplied, Status: metav1.ConditionTrue, Reason: "Applied", ObservedGeneration: binding.Generation, LastTransitionTime: metav1.Now(),
			}}}
			for _, share := range binding.Spec.Clusters {
				binding.Status.AggregatedStatus = append(binding.Status.AggregatedStatus, workv1alpha2.AggregatedStatusItem{ClusterName: share.Name, Applied: true, Health: health})
			}
			g.Expect(env.Hub.Status().Update(ctx, binding)).To(Succeed())
		}).Should(Succeed())
	}
	tasks := func(ctx context.Context) func(Gomega) []workv1alpha2.GracefulEvictionTask {
		return func(g Gomega) []workv1alpha2.GracefulEvictionTask {
			return bindingOf(ctx, g, "web").Spec.GracefulEvictionTasks
		}
	}

	It("waits for a five-minute toleration, and keeps the old copy until the new one is healthy", func(ctx SpecContext) {
		tolerant := placement(aThenB + ", clusterTolerations: [{key: broken, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]")
		env.Hub.Make(ctx, harness.NewPolicy(ns, "p", tolerant, harness.Deployments), harness.NewDeployment(ns, "web", 2))
		Eventually(ctx, isOn(ctx, "web", shares{"a": 2})).Should(Succeed())
		taint(ctx, "a")
		Eventually(ctx, scheduledSays("web", "a is tainted broken:NoExecute, and keeps it until")).Should(Succeed())
		env.Clock.Step(3 * time.Minute)
		Consistently(ctx, isOn(ctx, "web", shares{"a": 2})).Should(Succeed())
		env.FastForward(ctx, time.Minute, isOn(ctx, "web", shares{"b": 2}))

		By("only warning when the grace period ends")
		env.FastForward(ctx, 5*time.Minute, hasEvent(ctx, ns, "web", "EvictWorkloadFromClusterFailed", "The old copy stays in a"))
		Expect(tasks(ctx)(Default)).To(ConsistOf(HaveField("FromCluster", "a")))
		report(ctx, "web", workv1alpha2.ResourceHealthy)
		Eventually(ctx, tasks(ctx)).Should(BeEmpty())
	})

	It("evicts at the eviction rate", func(ctx SpecContext) {
		env.Hub.Make(ctx, harness.NewPolicy(ns, "p", placement(aThenB), harness.Deployments))
		for i := range 3 {
			env.Hub.Make(ctx, harness.NewDeployment(ns, fmt.Sprint("d", i), 1))
			Eventually(ctx, isOn(ctx, fmt.Sprint("d", i), shares{"a": 1})).Should(Succeed())
		}
		moved := func(g Gomega) (count int) {
			all, err := hub.ListBindings(ctx, env.Hub, client.InNamespace(ns))
			g.Expect(err).NotTo(HaveOccurred())
			for _, binding := range all {
				if binding.Spec.TargetContains("b") {
					count++
				}
			}
			return count
		}
		taint(ctx, "a")
		for count := 1; count <= 3; count++ {
			Eventually(ctx, moved).Should(Equal(count))
			Consistently(ctx, moved).Should(Equal(count))
			env.Clock.Step(evictionEvery)
		}
	})

	It("fails back once the member has been healthy for as long as the policy asks", func(ctx SpecContext) {
		policy := harness.NewPolicy(ns, "p", placement(aThenB), harness.Deployments)
		policy.Annotations = map[string]string{v1alpha1.FailbackAfterAnnotation: "1h"}
		env.Hub.Make(ctx, policy, harness.NewDeployment(ns, "web", 2))
		Eventually(ctx, isOn(ctx, "web", shares{"a": 2})).Should(Succeed())
		taint(ctx, "a")
		Eventually(ctx, isOn(ctx, "web", shares{"b": 2})).Should(Succeed())
		report(ctx, "web", workv1alpha2.ResourceHealthy)
		Eventually(ctx, tasks(ctx)).Should(BeEmpty())

		env.Hub.Merge(ctx, harness.NewCluster("a"), `{"spec":{"taints":null}}`)
		env.Clock.Step(50 * time.Minute)
		Consistently(ctx, isOn(ctx, "web", shares{"b": 2})).Should(Succeed())
		env.FastForward(ctx, 5*time.Minute, isOn(ctx, "web", shares{"a": 2}))
		Expect(tasks(ctx)(Default)).To(ConsistOf(And(HaveField("FromCluster", "b"), HaveField("Reason", "Failback"))))
	})

	It("moves a copy that stays unhealthy, and keeps its timer through a restart", func(ctx SpecContext) {
		policy := harness.NewPolicy(ns, "p", placement(aThenB), harness.Deployments)
		policy.Spec.PropagateDeps = true
		env.Hub.Make(ctx, policy)
		env.Hub.Merge(ctx, policy, `{"spec":{"failover":{"application":{"decisionConditions":{"tolerationSeconds":1800}}}}}`)
		env.Hub.Make(ctx, harness.NewDeployment(ns, "web", 2))
		Eventually(ctx, func(g Gomega) { g.Expect(bindingOf(ctx, g, "web").Spec.Failover).NotTo(BeNil()) }).Should(Succeed())
		report(ctx, "web", workv1alpha2.ResourceUnhealthy)
		Eventually(ctx, scheduledSays("web", "a has had an unhealthy copy since")).Should(Succeed())

		// A copy that has never been healthy gets its toleration twice.
		restart(ctx, func() { env.Clock.Step(50 * time.Minute) })
		Eventually(ctx, scheduledSays("web", "a has had an unhealthy copy since")).Should(Succeed())
		Consistently(ctx, isOn(ctx, "web", shares{"a": 2})).Should(Succeed())
		env.Clock.Step(10 * time.Minute)
		Eventually(ctx, isOn(ctx, "web", shares{"b": 2})).Should(Succeed())
	})
})
