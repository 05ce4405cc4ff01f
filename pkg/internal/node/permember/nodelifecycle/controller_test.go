package nodelifecycle_test

import (
	"context"
	"fmt"
	"net/http"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/controllertest"
	"github.com/navarch-io/navarch/pkg/internal/node/controller/policystatus"
	"github.com/navarch-io/navarch/pkg/internal/node/lifecycle"
	"github.com/navarch-io/navarch/pkg/internal/node/permember/nodelifecycle"
	"github.com/navarch-io/navarch/test/harness"
)

// The policies have the default waits, such as five minutes unready and a round every 30 seconds. The clock skips them.
var _ = Describe("The controller", func() {
	var (
		env   *controllertest.Env
		east  *harness.Cluster
		cloud *harness.Cloud
	)

	start := func(ctx context.Context) {
		env.Run(&policystatus.Controller{Hub: env.View, Events: env.Events})
		env.RunMember(ctx, new(nodelifecycle.Fleet).Run)
	}
	setReady := func(ctx context.Context, name string, status corev1.ConditionStatus, since time.Time) {
		GinkgoHelper()
		east.MergeStatus(ctx, harness.NewNode(name), `{"status":{"conditions":[{"type":"Ready","status":%q,"lastTransitionTime":%q}]}}`, status, since.UTC().Format(time.RFC3339))
	}
	// addNode creates a Node whose machine is in a state. Unless that is Exists, the Node has been unready for an hour.
	addNode := func(ctx context.Context, name, state string) {
		GinkgoHelper()
		cloud.Set(name, state)
		node := harness.NewNode(name)
		node.Spec.ProviderID = harness.MachineID(name)
		east.Make(ctx, node)
		if state != "Exists" {
			setReady(ctx, name, corev1.ConditionUnknown, env.Clock.Now().Add(-time.Hour))
		}
	}
	newPolicy := func(name string) *v1alpha1.NodeLifecyclePolicy {
		return &v1alpha1.NodeLifecyclePolicy{ObjectMeta: harness.Named("", name), Spec: v1alpha1.NodeLifecycleSpec{
			Action: v1alpha1.ActionDelete, Provider: v1alpha1.MachineProvider{HTTP: &v1alpha1.HTTPProvider{URL: cloud.URL}}, RequestsPerSecond: 200,
		}}
	}
	newHuaweiPolicy := func(name string) *v1alpha1.NodeLifecyclePolicy {
		policy := newPolicy(name)
		policy.Spec.Provider = v1alpha1.MachineProvider{Huawei: &v1alpha1.HuaweiProvider{
			Region: "xx-test-1", ProjectID: "p1", Endpoint: cloud.URL, SecretRef: v1alpha1.SecretReference{Namespace: v1alpha1.SystemNamespace, Name: name},
		}}
		return policy
	}
	newKeys := func(name, accessKey string) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: harness.Named(v1alpha1.SystemNamespace, name), StringData: map[string]string{"accessKey": accessKey, "secretKey": "secret"}}
	}
	report := func(ctx context.Context, g Gomega) *v1alpha1.NodeLifecycleReport {
		GinkgoHelper()
		report := harness.Get[v1alpha1.Member](ctx, g, env.Hub, harness.ExecutionNamespace(east.Name), east.Name).Status.NodeLifecycle
		g.Expect(report).NotTo(BeNil())
		return report
	}
	awaitReason := func(ctx context.Context, policy, reason string, more ...OmegaMatcher) {
		GinkgoHelper()
		env.FastForward(ctx, time.Second, func(g Gomega) {
			p := harness.Get[v1alpha1.NodeLifecyclePolicy](ctx, g, env.Hub, "", policy)
			g.Expect(p.Status.Conditions).To(ContainElement(And(append(more, HaveField("Reason", reason), HaveField("ObservedGeneration", p.Generation))...)))
		})
	}
	// playRounds moves the clock through some rounds, each of which asks about the named Node. It stops early if the Node is deleted.
	playRounds := func(ctx context.Context, count int, name string) {
		GinkgoHelper()
		for range count {
			asked := cloud.AskedAbout(name)
			env.Clock.Step(30 * time.Second)
			env.FastForward(ctx, time.Second, func(g Gomega) {
				exists, err := harness.Exists[corev1.Node](ctx, east, "", name)
				g.Expect(err).NotTo(HaveOccurred())
				g.Expect(!exists || cloud.AskedAbout(name) > asked).To(BeTrue(), "the provider was not asked about %s", name)
			})
		}
	}
	// expectKept plays twice the rounds that a deletion needs.
	expectKept := func(ctx context.Context, name string) {
		GinkgoHelper()
		playRounds(ctx, 10, name)
		harness.Get[corev1.Node](ctx, Default, east, "", name)
	}
	awaitDeleted := func(ctx context.Context, name string) {
		GinkgoHelper()
		env.FastForward(ctx, 5*time.Second, func(g Gomega) { g.Expect(harness.Exists[corev1.Node](ctx, east, "", name)).To(BeFalse()) })
	}
	taintsOf := func(ctx context.Context, g Gomega, name string) []corev1.Taint {
		return harness.Get[corev1.Node](ctx, g, east, "", name).Spec.Taints
	}

	BeforeEach(func(ctx SpecContext) {
		cloud = harness.NewCloud()
		env = controllertest.New(ctx)
		east = env.Member(ctx)
		for i := range 6 {
			addNode(ctx, fmt.Sprint("live", i), "Exists")
		}
		// The API server writes creation times from the real clock. This makes every Node older than minNodeAge.
		env.Clock.Step(time.Hour)
		start(ctx)
	})

	It("deletes a Node whose machine is gone after it has been unready for five minutes, and says when beforehand", func(ctx SpecContext) {
		since := env.Clock.Now().Truncate(time.Second)
		cloud.Set("live0", "Gone")
		setReady(ctx, "live0", corev1.ConditionUnknown, since)
		Eventually(ctx, func(g Gomega) { g.Expect(report(ctx, g).Unhealthy).To(HaveLen(1)) }).Should(Succeed())
		env.Hub.Make(ctx, newPolicy("clean"))
		Eventually(ctx, func(g Gomega) {
			g.Expect(report(ctx, g).Unhealthy).To(ConsistOf(And(HaveField("Next", "delete it"), HaveField("At.Time", BeTemporally("==", since.Add(5*time.Minute))))))
		}).Should(Succeed())

		playRounds(ctx, 7, "live0")
		awaitDeleted(ctx, "live0")
		Expect(report(ctx, Default).Deletions).To(ConsistOf(HaveField("Time", BeTemporally(">=", since.Add(5*time.Minute)))))
		env.FastForward(ctx, time.Second, func(g Gomega) {
			g.Expect(harness.Get[v1alpha1.NodeLifecyclePolicy](ctx, g, env.Hub, "", "clean").Status.Members).
				To(ConsistOf(HaveField("NodeCounts", v1alpha1.NodeCounts{Nodes: 5, Deleted: 1})))
		})
	})

	It("taints a stopped machine's Node at once, marks it out of service after five minutes, and removes both taints when it returns", func(ctx SpecContext) {
		addNode(ctx, "stopped", "Stopped")
		policy, began := newPolicy("taint"), env.Clock.Now().Truncate(time.Second)
		policy.Spec.OutOfService = true
		env.Hub.Make(ctx, policy)
		env.FastForward(ctx, time.Second, func(g Gomega) {
			g.Expect(taintsOf(ctx, g, "stopped")).To(ContainElement(HaveField("Key", lifecycle.ShutdownTaint)))
		})

		playRounds(ctx, 7, "stopped")
		var taint corev1.Taint
		env.FastForward(ctx, 5*time.Second, func(g Gomega) {
			g.Expect(taintsOf(ctx, g, "stopped")).To(ContainElement(HaveField("Key", corev1.TaintNodeOutOfService), &taint))
		})
		Expect(taint.TimeAdded.Time).To(BeTemporally(">=", began.Add(5*time.Minute)))

		setReady(ctx, "stopped", corev1.ConditionTrue, env.Clock.Now())
		Eventually(ctx, taintsOf).WithArguments(Default, "stopped").Should(BeEmpty())
	})

	It("only reports by default, and defaults the limits of the safety rules", func(ctx SpecContext) {
		addNode(ctx, "gone", "Gone")
		addNode(ctx, "stopped", "Stopped")
		policy := &v1alpha1.NodeLifecyclePolicy{ObjectMeta: harness.Named("", "plain"), Spec: v1alpha1.NodeLifecycleSpec{Provider: newPolicy("").Spec.Provider}}
		writes := east.Writes(ctx)["nodes"]
		env.Hub.Make(ctx, policy)
		want := defaults()
		want.Provider, want.Action, want.OutOfServiceAfter = policy.Spec.Provider, v1alpha1.ActionReport, &metav1.Duration{Duration: 5 * time.Minute}
		Expect(policy.Spec).To(Equal(want))

		env.Hub.Merge(ctx, policy, `{"spec":{"requestsPerSecond":200}}`)
		env.FastForward(ctx, 10*time.Second, func(g Gomega) { g.Expect(east.Events(ctx, g, "default", "gone", "WouldDeleteNode")).NotTo(BeEmpty()) })
		expectKept(ctx, "gone")
		Expect(report(ctx, Default).Unhealthy).To(ContainElement(HaveField("Next", "nothing, as the policy only reports; it would be deleted")))
		Expect(east.Writes(ctx)).To(HaveKeyWithValue("nodes", writes))
	})

	It("deletes nothing with another account's keys, says so, and continues with the right ones", func(ctx SpecContext) {
		addNode(ctx, "gone", "Gone")
		addNode(ctx, "cut-off", "Exists")
		setReady(ctx, "cut-off", corev1.ConditionUnknown, env.Clock.Now().Add(-time.Hour))
		secret := newKeys("wrong", "theirs")
		env.Hub.Make(ctx, secret, newHuaweiPolicy("wrong"))
		awaitReason(ctx, "wrong", "ReadyNodeAbsent", HaveField("Message", ContainSubstring("check the region, account and credentials")))
		expectKept(ctx, "gone")

		env.Hub.Merge(ctx, secret, `{"stringData":{"accessKey":"right"}}`)
		awaitDeleted(ctx, "gone")
		expectKept(ctx, "cut-off")
	})

	It("keeps a Node that is created again under the same name between the verdict and the deletion", func(ctx SpecContext) {
		addNode(ctx, "reused", "Gone")
		policy := newPolicy("reuse")
		policy.Spec.ConfirmFor = &metav1.Duration{}
		replaced := make(chan struct{})
		// The third answer is the one that confirms the deletion.
		cloud.Intercept(func(_ *http.Request, id string, asked int) {
			defer GinkgoRecover()
			if id == harness.MachineID("reused") && asked == 3 {
				defer close(replaced)
				cloud.Set("successor", "Exists")
				Expect(east.Delete(ctx, harness.NewNode("reused"))).To(Succeed())
				Expect(east.Create(ctx, &corev1.Node{ObjectMeta: harness.Named("", "reused"), Spec: corev1.NodeSpec{ProviderID: harness.MachineID("successor")}})).To(Succeed())
			}
		})
		env.Hub.Make(ctx, policy)
		env.FastForward(ctx, 10*time.Second, func(g Gomega) { g.Expect(replaced).To(BeClosed()) })
		env.FastForward(ctx, 30*time.Second, func(g Gomega) { g.Expect(cloud.AskedAbout("successor")).To(BeNumerically(">", 8)) })
		Expect(harness.Get[corev1.Node](ctx, Default, east, "", "reused").Spec.ProviderID).To(Equal(harness.MachineID("successor")))
	})

	It("keeps a Node with a fresh Lease, a control-plane Node, and one that has opted out", func(ctx SpecContext) {
		for _, name := range []string{"beating", "master", "exempt"} {
			addNode(ctx, name, "Gone")
		}
		east.Merge(ctx, harness.NewNode("master"), `{"metadata":{"labels":{"node-role.kubernetes.io/control-plane":""}}}`)
		east.Merge(ctx, harness.NewNode("exempt"), `{"metadata":{"annotations":{"navarch.io/node-lifecycle":"Ignore"}}}`)
		// A renewal far in the future stays fresh however far the clock moves.
		lease := &coordinationv1.Lease{
			ObjectMeta: harness.Named(corev1.NamespaceNodeLease, "beating"), Spec: coordinationv1.LeaseSpec{RenewTime: new(metav1.NewMicroTime(env.Clock.Now().AddDate(1, 0, 0)))},
		}
		east.Make(ctx, lease)
		env.Hub.Make(ctx, newPolicy("spare"))
		expectKept(ctx, "beating")

		east.Merge(ctx, lease, `{"spec":{"renewTime":"2020-01-01T00:00:00.000000Z"}}`)
		awaitDeleted(ctx, "beating")
		expectKept(ctx, "master")
		harness.Get[corev1.Node](ctx, Default, east, "", "exempt")
		Expect(cloud.AskedAbout("exempt")).To(BeZero())
	})

	It("keeps many absent Nodes until the breaker is released, and keeps to the hourly limit across a restart", func(ctx SpecContext) {
		for i := range 4 {
			addNode(ctx, fmt.Sprint("gone", i), "Gone")
		}
		policy := newPolicy("mass")
		policy.Spec.MaxDeletesPerHour = 2
		env.Hub.Make(ctx, policy)
		awaitReason(ctx, "mass", "BreakerOpen", HaveField("Message", ContainSubstring("4 of 10")))
		expectKept(ctx, "gone0")

		env.Hub.Merge(ctx, &clusterv1alpha1.Cluster{ObjectMeta: harness.Named("", east.Name)},
			`{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.ReleaseBreakerAnnotation, env.Clock.Now().UTC().Format(time.RFC3339))
		awaitDeleted(ctx, "gone1")
		env.Restart(ctx)
		start(ctx)
		expectKept(ctx, "gone2")

		env.Clock.Step(time.Hour)
		awaitDeleted(ctx, "gone2")
		awaitDeleted(ctx, "gone3")
	})

	It("refuses or reports a bad policy by name, and changes no Node for it", func(ctx SpecContext) {
		addNode(ctx, "gone", "Gone")
		writes := east.Writes(ctx)["nodes"]
		two, none := newHuaweiPolicy("two"), newPolicy("none")
		two.Spec.Provider.HTTP, none.Spec.Provider.HTTP = none.Spec.Provider.HTTP, nil
		for _, policy := range []client.Object{two, none} {
			Expect(env.Hub.Create(ctx, policy)).To(MatchError(ContainSubstring("exactly one of huawei, clusterAPI and http")))
		}

		first := newHuaweiPolicy("first")
		env.Hub.Make(ctx, first)
		awaitReason(ctx, "first", "SecretMissing", HaveField("Message", ContainSubstring("navarch-system/first")))
		for field, value := range map[string]string{"pollInterval": "1ms", "notReadyFor": "5 minutes", "confirmFor": "-1m"} {
			patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{%q:%q}}`, field, value))
			Expect(env.Hub.Patch(ctx, first, patch)).To(MatchError(ContainSubstring(field)))
		}
		env.Hub.Make(ctx, newKeys("first", ""))
		awaitReason(ctx, "first", "ProviderInvalid", HaveField("Message", ContainSubstring("accessKey")))
		env.Hub.Merge(ctx, first, `{"spec":{"provider":{"huawei":{"secretRef":{"name":%q}}}}}`, east.Name)
		awaitReason(ctx, "first", "SecretRefused")

		env.Hub.Make(ctx, newPolicy("second"))
		for _, name := range []string{"first", "second"} {
			awaitReason(ctx, name, "Overlap", HaveField("Message", ContainSubstring("first, second")))
		}
		Eventually(ctx, func(g Gomega) {
			g.Expect(report(ctx, g).Unhealthy).To(ConsistOf(HaveField("Cause", ContainSubstring("first, second"))))
		}).Should(Succeed())
		Expect(cloud.AskedAbout("gone")).To(BeZero())
		Expect(east.Writes(ctx)).To(HaveKeyWithValue("nodes", writes))
		harness.AwaitGone[corev1.Secret](ctx, env.Hub, harness.ExecutionNamespace(east.Name), v1alpha1.ProviderSecretName)
	})
})
