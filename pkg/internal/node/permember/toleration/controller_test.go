package toleration_test

import (
	"context"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/controllertest"
	"github.com/navarch-io/navarch/pkg/internal/node/controller/policystatus"
	"github.com/navarch-io/navarch/pkg/internal/node/permember/toleration"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("A member's own workloads", func() {
	const controlPlane, master = "node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"
	var (
		env    *controllertest.Env
		member *harness.Cluster
		policy *v1alpha1.TolerationPolicy
		local  *appsv1.Deployment
	)

	start := func(ctx context.Context) {
		env.Run(&policystatus.Controller{Hub: env.View, Events: env.Events})
		env.RunMember(ctx, toleration.Run)
	}
	tolerating := func(keys ...string) func(Gomega, *appsv1.Deployment) {
		return func(g Gomega, d *appsv1.Deployment) {
			var got []string
			for _, toleration := range d.Spec.Template.Spec.Tolerations {
				got = append(got, toleration.Key)
			}
			g.Expect(got).To(Equal(keys))
		}
	}
	hasNoRecord := func(g Gomega, d *appsv1.Deployment) {
		g.Expect(d.Annotations).NotTo(HaveKey(v1alpha1.UnmanagedTolerationsAnnotation))
	}
	inForce := func(g Gomega, p *v1alpha1.TolerationPolicy) {
		g.Expect(p.Status.Conditions).To(harness.HaveCondition("Ready", metav1.ConditionTrue))
	}
	awaitReport := func(ctx context.Context, matcher OmegaMatcher) {
		GinkgoHelper()
		harness.Await(ctx, env.Hub, harness.ExecutionNamespace(member.Name), member.Name, func(g Gomega, m *v1alpha1.Member) { g.Expect(m.Status.Tolerations).To(matcher) })
	}

	BeforeEach(func(ctx SpecContext) {
		env = controllertest.New(ctx)
		member = env.Member(ctx)
		local = harness.NewDeployment(env.Namespace, "local", 1)
		local.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: "mine", Operator: corev1.TolerationOpExists}}
		member.Make(ctx, local)
		policy = &v1alpha1.TolerationPolicy{ObjectMeta: harness.Named("", "addons"), Spec: v1alpha1.TolerationSpec{
			ResourceSelectors: []policyv1alpha1.ResourceSelector{harness.Deployments}, WellKnown: []v1alpha1.TaintSet{v1alpha1.ControlPlane}, IncludeUnmanaged: true,
		}}
		start(ctx)
	})

	It("get tolerations only if the policy includes them, and lose them with a policy that is deleted while the manager is down", func(ctx SpecContext) {
		policy.Spec.IncludeUnmanaged = false
		env.Hub.Make(ctx, policy)
		harness.Await(ctx, env.Hub, "", policy.Name, inForce)
		harness.Await(ctx, member, env.Namespace, "local", tolerating("mine"))

		env.Hub.Merge(ctx, policy, `{"spec":{"includeUnmanaged":true}}`)
		harness.Await(ctx, member, env.Namespace, "local", tolerating("mine", controlPlane, master))

		env.Restart(ctx)
		Expect(env.Hub.Delete(ctx, policy)).To(Succeed())
		start(ctx)
		harness.Await(ctx, member, env.Namespace, "local", tolerating("mine"), hasNoRecord)
		awaitReport(ctx, HaveField("UnmanagedKinds", BeEmpty()))
	})

	It("are left alone for an hour once their tolerations have been removed three times", func(ctx SpecContext) {
		env.Hub.Make(ctx, policy)
		for range 3 {
			harness.Await(ctx, member, env.Namespace, "local", tolerating("mine", controlPlane, master))
			member.Merge(ctx, local, `{"spec":{"template":{"spec":{"tolerations":[{"key":"mine","operator":"Exists"}]}}}}`)
		}
		harness.Await(ctx, env.Hub, "", policy.Name, func(g Gomega, p *v1alpha1.TolerationPolicy) {
			g.Expect(p.Status.Members).To(ConsistOf(HaveField("Problems", ConsistOf(ContainSubstring("local: something in the member keeps taking")))))
		})
		harness.Await(ctx, member, env.Namespace, "local", tolerating("mine"), hasNoRecord)

		env.Clock.Step(45 * time.Minute)
		Consistently(ctx, func(g Gomega) {
			tolerating("mine")(g, harness.Get[appsv1.Deployment](ctx, g, member, env.Namespace, "local"))
		}).Should(Succeed())
		env.FastForward(ctx, time.Minute, func(g Gomega) {
			tolerating("mine", controlPlane, master)(g, harness.Get[appsv1.Deployment](ctx, g, member, env.Namespace, "local"))
		})
	})

	It("get a toleration that waits for a taint when the taint appears, and keep it after the taint has gone", func(ctx SpecContext) {
		node := harness.NewNode("node")
		member.Make(ctx, node)
		policy.Spec.When = v1alpha1.TaintPresent
		env.Hub.Make(ctx, policy)
		harness.Await(ctx, env.Hub, "", policy.Name, inForce)
		harness.Await(ctx, member, env.Namespace, "local", tolerating("mine"))

		member.Merge(ctx, node, `{"spec":{"taints":[{"key":%q,"effect":"NoSchedule"}]}}`, controlPlane)
		tolerant := harness.Await(ctx, member, env.Namespace, "local", tolerating("mine", controlPlane))

		member.Merge(ctx, node, `{"spec":{"taints":null}}`)
		awaitReport(ctx, HaveField("Taints", ConsistOf(HaveField("GoneAt", Not(BeNil())))))
		env.Clock.Step(24 * time.Hour)
		env.Restart(ctx)
		start(ctx)
		member.Make(ctx, harness.NewDeployment(env.Namespace, "later", 1))
		harness.Await(ctx, member, env.Namespace, "later", tolerating(controlPlane))
		Expect(harness.Get[appsv1.Deployment](ctx, Default, member, env.Namespace, "local").Generation).To(Equal(tolerant.Generation))
	})
})
