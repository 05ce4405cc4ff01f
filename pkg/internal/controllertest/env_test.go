package controllertest_test

import (
	"testing"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/deliver/permember/apply"
	"github.com/navarch-io/navarch/test/harness"
)

func TestEnv(t *testing.T) { controllertest.RunSpecs(t, "Controller test environment") }

var _ = Describe("An Env", func() {
	DescribeTable("starts empty, whatever an earlier spec left", func(ctx SpecContext) {
		env := controllertest.New(ctx)
		var clusters clusterv1alpha1.ClusterList
		Expect(env.Hub.List(ctx, &clusters)).To(Succeed())
		Expect(clusters.Items).To(BeEmpty())
		var works workv1alpha1.WorkList
		Expect(env.Hub.List(ctx, &works)).To(Succeed())
		Expect(works.Items).To(BeEmpty())
		member := env.Member(ctx)
		var copies appsv1.DeploymentList
		Expect(member.List(ctx, &copies)).To(Succeed())
		Expect(copies.Items).To(BeEmpty())

		web := harness.NewDeployment(env.Namespace, "web", 2)
		env.Hub.Make(ctx, web)
		env.Hub.Make(ctx, harness.NewBinding(web, map[string]int32{member.Name: 2}), harness.NewPolicy(env.Namespace, "all", harness.On(), harness.Deployments))
		Expect(env.Hub.Create(ctx, harness.NewCRD("example.com", "Widget"))).To(Succeed())
		Expect(member.Create(ctx, harness.NewNode("node"))).To(Succeed())
		work := harness.NewWork(member.Name, "web", harness.NewDeployment(env.Namespace, "web", 2))
		work.Finalizers = []string{"example.com/keep"}
		env.Hub.Make(ctx, work)
		env.RunMember(ctx, apply.Run)
		harness.Await[appsv1.Deployment](ctx, member, env.Namespace, "web")

		env.Restart(ctx)
		env.Hub.Make(ctx, harness.NewWork(member.Name, "later", harness.NewConfigMap(env.Namespace, "later", "1")))
		env.RunMember(ctx, apply.Run)
		harness.Await[corev1.ConfigMap](ctx, member, env.Namespace, "later")
	}, Entry("the first time"), Entry("the second time"))

	It("has a clock that runs by itself, and skips a long wait", func(ctx SpecContext) {
		env := controllertest.New(ctx)
		Eventually(ctx, env.Clock.After(20*time.Millisecond)).Should(Receive())
		hour := env.Clock.After(time.Hour)
		env.FastForward(ctx, 20*time.Minute, func(g Gomega) { g.Expect(hour).To(Receive()) })
	})
})
