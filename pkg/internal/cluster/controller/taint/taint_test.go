package taint_test

import (
	"context"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/controller/taint"
	"github.com/navarch-io/navarch/pkg/internal/controllertest"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("The taint controller", func() {
	var env *controllertest.Env
	BeforeEach(func(ctx SpecContext) {
		env = controllertest.New(ctx)
		for _, name := range []string{"east", "west", "north"} {
			env.AddCluster(ctx, name)
		}
		readyIs := func(status metav1.ConditionStatus) []policyv1alpha1.MatchCondition {
			return []policyv1alpha1.MatchCondition{{ConditionType: "Ready", Operator: policyv1alpha1.MatchConditionOpIn, StatusValues: []metav1.ConditionStatus{status}}}
		}
		Expect(env.Hub.Create(ctx, &policyv1alpha1.ClusterTaintPolicy{ObjectMeta: harness.Named("", "down"), Spec: policyv1alpha1.ClusterTaintPolicySpec{
			AddOnConditions: readyIs(metav1.ConditionFalse), RemoveOnConditions: readyIs(metav1.ConditionTrue),
			Taints: []policyv1alpha1.Taint{{Key: "down", Effect: corev1.TaintEffectNoExecute}},
		}})).To(Succeed())
		// Members that have only just joined would count as returning from an outage.
		env.Clock.Step(time.Hour)
		env.Run(&taint.Controller{Hub: env.View, Events: env.Events})
	})
	setReady := func(ctx context.Context, name string, status metav1.ConditionStatus) {
		env.Hub.MergeStatus(ctx, harness.NewCluster(name), `{"status":{"conditions":[{"type":"Ready","status":%q,"reason":"Probed","message":"","lastTransitionTime":%q}]}}`,
			status, env.Clock.Now().UTC().Format(time.RFC3339))
	}
	stopped := harness.HaveCondition(v1alpha1.ConditionFailoverStopped, metav1.ConditionTrue)

	It("taints a member that is down, dates the taint by its clock, and removes it when the member is back", func(ctx SpecContext) {
		failed := env.Clock.Now().Truncate(time.Second)
		setReady(ctx, "east", metav1.ConditionFalse)
		east := harness.Await(ctx, env.Hub, "", "east", func(g Gomega, cluster *clusterv1alpha1.Cluster) {
			g.Expect(cluster.Spec.Taints).To(ConsistOf(HaveField("Key", "down")))
		})
		Expect(east.Spec.Taints[0].TimeAdded.Time).To(BeTemporally(">=", failed))
		Expect(east.Status.Conditions).NotTo(stopped)

		setReady(ctx, "east", metav1.ConditionTrue)
		harness.Await(ctx, env.Hub, "", "east", func(g Gomega, cluster *clusterv1alpha1.Cluster) { g.Expect(cluster.Spec.Taints).To(BeEmpty()) })
	})

	DescribeTable("acts on a condition that another program wrote", func(ctx SpecContext, more string) {
		env.Hub.MergeStatus(ctx, harness.NewCluster("east"), `{"status":{"conditions":[{"type":"Ready","status":"False","lastTransitionTime":%q%s}]}}`,
			env.Clock.Now().UTC().Format(time.RFC3339), more)
		harness.Await(ctx, env.Hub, "", "east", func(g Gomega, cluster *clusterv1alpha1.Cluster) {
			g.Expect(cluster.Spec.Taints).To(ConsistOf(HaveField("Key", "down")))
		})
	},
		Entry("with no reason or message", ""),
		Entry("with an empty reason", `,"reason":"","message":""`),
		Entry("with a reason of several words", `,"reason":"probe failed"`),
	)

	It("stops failover while most members are down, and for a minute after the first returns", func(ctx SpecContext) {
		setReady(ctx, "east", metav1.ConditionFalse)
		setReady(ctx, "west", metav1.ConditionFalse)
		harness.Await(ctx, env.Hub, "", "west", func(g Gomega, cluster *clusterv1alpha1.Cluster) { g.Expect(cluster.Status.Conditions).To(stopped) })

		returned := env.Clock.Now().Truncate(time.Second)
		setReady(ctx, "east", metav1.ConditionTrue)
		env.FastForward(ctx, 2*time.Second, func(g Gomega) {
			g.Expect(harness.Get[clusterv1alpha1.Cluster](ctx, g, env.Hub, "", "west").Status.Conditions).NotTo(stopped)
		})
		Expect(env.Clock.Since(returned)).To(BeNumerically(">=", time.Minute))
	})
})
