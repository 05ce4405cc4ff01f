package bindingstatus_test

import (
	"context"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/controllertest"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/controller/bindingstatus"
	"github.com/navarch-io/navarch/test/harness"
)

type Binding = workv1alpha2.ResourceBinding

var _ = Describe("The status of a binding and its template", func() {
	members := []string{"east", "north", "west"}
	var (
		env      *controllertest.Env
		outcomes *hub.Outcomes
		web      *appsv1.Deployment
		binding  *Binding
		works    map[string]*workv1alpha1.Work
	)

	start := func(debounce loop.DebounceOptions) {
		env.View.Debounce, outcomes = debounce, &hub.Outcomes{}
		env.Run(&bindingstatus.Controller{Hub: env.View, Events: env.Events, Templates: env.Templates, Outcomes: outcomes})
	}
	// report writes a Work's status, as the member's controllers do.
	report := func(ctx context.Context, ready int, members ...string) {
		GinkgoHelper()
		for _, member := range members {
			env.Hub.MergeStatus(ctx, works[member], `{"status":{
				"conditions":[{"type":"Applied","status":"True","reason":"AppliedSuccessful","message":"","observedGeneration":1,"lastTransitionTime":"2020-01-01T00:00:00Z"}],
				"manifestStatuses":[{"identifier":{"ordinal":0,"version":"v1","kind":"Deployment","resource":"deployments","name":"web"},
					"health":"Healthy","status":{"replicas":2,"readyReplicas":%d}}]}}`, ready)
		}
	}
	readyReplicas := func(ctx context.Context) int32 {
		return harness.Get[appsv1.Deployment](ctx, Default, env.Hub, env.Namespace, web.Name).Status.ReadyReplicas
	}
	bindingStatus := func(ctx context.Context) workv1alpha2.ResourceBindingStatus {
		return harness.Get[Binding](ctx, Default, env.Hub, env.Namespace, binding.Name).Status
	}
	entry := func(member string, matchers ...OmegaMatcher) OmegaMatcher {
		return HaveField("AggregatedStatus", ContainElement(And(append(matchers, HaveField("ClusterName", member))...)))
	}
	fullyApplied := func(status metav1.ConditionStatus) OmegaMatcher {
		return HaveField("Conditions", harness.HaveCondition(workv1alpha2.FullyApplied, status))
	}
	// countWrites returns a function that counts the later writes to bindings and to Deployments.
	countWrites := func(ctx context.Context) func(context.Context) []int {
		before := env.Hub.Writes(ctx)
		return func(ctx context.Context) []int {
			now := env.Hub.Writes(ctx)
			return []int{now["resourcebindings"] - before["resourcebindings"], now["deployments"] - before["deployments"]}
		}
	}

	BeforeEach(func(ctx SpecContext) {
		env = controllertest.New(ctx)
		web = harness.NewDeployment(env.Namespace, "web", 6)
		env.Hub.Make(ctx, web)
		binding = harness.NewBinding(web, map[string]int32{"east": 2, "north": 2, "west": 2})
		env.Hub.Make(ctx, binding)
		works = map[string]*workv1alpha1.Work{}
		for _, member := range members {
			env.AddCluster(ctx, member)
			work := harness.NewWork(member, "web", harness.NewDeployment(env.Namespace, "web", 2))
			work.Labels = binding.Labels
			work.Annotations = map[string]string{
				workv1alpha2.ResourceBindingNamespaceAnnotationKey: env.Namespace, workv1alpha2.ResourceBindingNameAnnotationKey: binding.Name,
				v1alpha1.ReplicasAnnotation: "2",
			}
			env.Hub.Make(ctx, work)
			works[member] = work
		}
	})

	It("adds up the members, counts an unreachable one as unknown, and is cleared when the binding goes", func(ctx SpecContext) {
		start(loop.DebounceOptions{})
		report(ctx, 2, members...)
		Eventually(ctx, readyReplicas).Should(BeEquivalentTo(6))
		Eventually(ctx, bindingStatus).Should(fullyApplied(metav1.ConditionTrue))

		env.Hub.MergeStatus(ctx, harness.NewCluster("west"),
			`{"status":{"conditions":[{"type":"Ready","status":"False","reason":"ClusterNotReachable","message":"","lastTransitionTime":"2020-01-01T00:00:00Z"}]}}`)
		Eventually(ctx, readyReplicas).Should(BeEquivalentTo(4))
		Eventually(ctx, bindingStatus).Should(And(fullyApplied(metav1.ConditionFalse),
			entry("west", HaveField("Health", workv1alpha2.ResourceUnknown), HaveField("Status", BeNil()), HaveField("AppliedMessage", ContainSubstring("not ready")))))

		Expect(env.Hub.Delete(ctx, binding)).To(Succeed())
		Eventually(ctx, readyReplicas).Should(BeZero())
	})

	It("stores why a Work could not be written, and keeps that over a restart until there is a new result", func(ctx SpecContext) {
		const why = "the override broken fails"
		key := client.ObjectKeyFromObject(binding)
		saysWhy := entry("east", HaveField("Applied", false), HaveField("AppliedMessage", why))
		start(loop.DebounceOptions{})
		report(ctx, 1, members...)
		outcomes.Unwritten.Set(key, hub.Unwritten{UID: binding.UID, Reasons: map[string]string{"east": why}})
		Eventually(ctx, bindingStatus).Should(saysWhy)

		env.Restart(ctx)
		report(ctx, 2, members...)
		start(loop.DebounceOptions{})
		Eventually(ctx, readyReplicas).Should(BeEquivalentTo(6))
		Expect(bindingStatus(ctx)).To(saysWhy)

		outcomes.Unwritten.Set(key, hub.Unwritten{UID: binding.UID, Reasons: map[string]string{}})
		Eventually(ctx, bindingStatus).Should(fullyApplied(metav1.ConditionTrue))
	})

	It("is written on the template while the hub refuses the binding's", func(ctx SpecContext) {
		server := env.Hub
		server.Refuse(ctx, env.Namespace, "resourcebindings/status", "not today", func(ctx context.Context) error {
			return server.Status().Patch(ctx, binding, client.RawPatch(types.MergePatchType, []byte(`{"status":{"schedulerObservedGeneration":1}}`)), client.DryRunAll)
		}, admissionv1.Update)
		start(loop.DebounceOptions{})
		report(ctx, 2, members...)
		Eventually(ctx, readyReplicas).Should(BeEquivalentTo(6))
		Eventually(ctx, server.Events).WithArguments(Default, env.Namespace, binding.Name, "AggregateStatusFailed").ShouldNot(BeEmpty())
	})

	// These waits are far above any timeout, so they end only when a spec moves the clock. The defaults are 100 ms, 1 s and 5 s.
	Context("with a debounce", func() {
		const idle, forReports, longest = 6 * time.Minute, time.Hour, 5 * time.Hour
		var writes func(context.Context) []int
		// pass moves the clock once the controller has seen what happened before, and checks that it has not written meanwhile.
		pass := func(ctx context.Context, period time.Duration) {
			GinkgoHelper()
			Consistently(ctx, writes).WithPolling(time.Second).WithTimeout(2 * time.Second).Should(Equal([]int{0, 0}))
			env.Clock.Step(period)
		}
		// writtenOnce lets about an idle period go by, which is much less than the other two waits.
		writtenOnce := func(ctx context.Context, ready int) {
			GinkgoHelper()
			deadline := env.Clock.Now().Add(3 * idle)
			Eventually(ctx, func() int32 {
				if env.Clock.Now().Before(deadline) {
					env.Clock.Step(idle / 6)
				}
				return readyReplicas(ctx)
			}).WithPolling(300 * time.Millisecond).Should(BeEquivalentTo(ready))
			Eventually(ctx, writes).Should(Equal([]int{1, 1}))
		}
		BeforeEach(func(ctx SpecContext) { writes = countWrites(ctx) })
		debounce := loop.DebounceOptions{Idle: idle, Max: longest}

		It("is written once, when the last member has reported", func(ctx SpecContext) {
			env.KeepQueued(ctx, &env.View.Deliveries, env.Namespace)
			start(debounce)
			report(ctx, 2, "east")
			pass(ctx, 2*forReports)
			report(ctx, 2, "north")
			pass(ctx, forReports)
			report(ctx, 2, "west")
			writtenOnce(ctx, 6)
			Expect(bindingStatus(ctx)).To(fullyApplied(metav1.ConditionTrue))
		})

		It("waits only briefly for a silent member while nothing of its namespace is queued", func(ctx SpecContext) {
			env.KeepQueued(ctx, &env.View.Deliveries, "other")
			report(ctx, 2, "east", "north")
			start(debounce)
			pass(ctx, forReports-2*idle)
			pass(ctx, idle)
			writtenOnce(ctx, 4)
			Expect(bindingStatus(ctx)).To(entry("west", HaveField("AppliedMessage", names.WaitingForMember)))
		})

		It("waits for a silent member for at most the longest wait in a burst, counted from the first report", func(ctx SpecContext) {
			env.KeepQueued(ctx, &env.View.Deliveries, env.Namespace)
			start(debounce)
			pass(ctx, 3*longest)
			report(ctx, 2, "east")
			pass(ctx, longest-2*idle)
			// While deliveries are queued, the controller looks again only once in each wait for reports, or at the bound.
			pass(ctx, idle)
			writtenOnce(ctx, 2)
		})

		It("waits for a report that a member's controller is about to write", func(ctx SpecContext) {
			report(ctx, 1, members...)
			report(ctx, 2, "east", "north")
			env.View.Reporting.Set(works["west"].UID, works["west"].ResourceVersion)
			start(debounce)
			pass(ctx, 2*idle)
			pass(ctx, 0)
			report(ctx, 2, "west")
			writtenOnce(ctx, 6)
		})

		It("gives a new binding's first reports the longest wait while a member's controller still holds one", func(ctx SpecContext) {
			report(ctx, 2, "east", "north")
			env.View.Reporting.Set(works["west"].UID, works["west"].ResourceVersion)
			start(debounce)
			pass(ctx, 2*forReports)
			pass(ctx, 0)
			report(ctx, 2, "west")
			writtenOnce(ctx, 6)
		})

		It("waits while reports are queued, for at most the longest wait", func(ctx SpecContext) {
			env.KeepQueued(ctx, &env.View.Reports, env.Namespace)
			report(ctx, 2, members...)
			start(debounce)
			pass(ctx, longest-2*idle)
			pass(ctx, idle)
			writtenOnce(ctx, 6)
		})
	})
})
