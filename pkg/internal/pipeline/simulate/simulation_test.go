package simulate_test

import (
	"context"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/simulate"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("A simulation, like the manager,", func() {
	var env *controllertest.Env
	var ns string
	var policy *claim.Policy
	BeforeEach(func(ctx SpecContext) {
		env = controllertest.New(ctx)
		ns = env.Namespace
		env.AddCluster(ctx, "a")
		env.AddCluster(ctx, "b")
		policy = harness.NewPolicy(ns, "p", harness.On("b"), harness.Deployments, harness.Jobs)
	})
	// placedOnA creates the policy, a template, and a binding that has the template in the member a.
	placedOnA := func(ctx context.Context, template client.Object) *hub.Binding {
		env.Hub.Make(ctx, policy, template)
		binding := harness.NewBinding(template, map[string]int32{"a": 1})
		binding.Spec.Placement = &policy.Spec.Placement
		claim.MarkFor(policy).Stamp(binding)
		env.Hub.Make(ctx, binding)
		return binding
	}
	resultOf := func(ctx context.Context, g Gomega, reader client.Client, ref names.Ref) *simulate.Result {
		simulation, err := simulate.New(ctx, simulate.NewHub(reader), env.Kinds.Latest(), ns)
		g.Expect(err).NotTo(HaveOccurred())
		result, err := simulation.Claim(ctx, ref)
		g.Expect(err).NotTo(HaveOccurred())
		simulation.Place(ctx, result)
		return result
	}
	web := func(ctx context.Context) *simulate.Result {
		return resultOf(ctx, Default, env.Hub, names.NewRef(interpreter.Deployment, ns, "web"))
	}

	It("applies a policy's suspension while its PriorityClass is missing", func(ctx SpecContext) {
		policy.Spec.Suspension = &policyv1alpha1.Suspension{Dispatching: new(true)}
		policy.Spec.SchedulePriority = &policyv1alpha1.SchedulePriority{PriorityClassSource: policyv1alpha1.KubePriorityClass, PriorityClassName: "absent"}
		placedOnA(ctx, harness.NewDeployment(ns, "web", 1))
		result := web(ctx)
		Expect(result.Blocked).To(HaveField("Reason", claim.ReasonMissingPriorityClass))
		Expect(names.Suspended(&result.Binding.Spec, "a")).To(BeTrue())
	})

	It("does not start from the binding of an earlier template of the same name", func(ctx SpecContext) {
		earlier, later := harness.NewDeployment(ns, "web", 1), harness.NewDeployment(ns, "web", 1)
		placedOnA(ctx, earlier)
		Expect(env.Hub.Delete(ctx, earlier)).To(Succeed())
		env.Hub.Make(ctx, later)
		result := web(ctx)
		Expect(result.Stored).To(BeNil())
		Expect(result.Binding.OwnerReferences).To(ConsistOf(HaveField("UID", later.UID)))
		Expect(result.Binding.Spec.GracefulEvictionTasks).To(BeEmpty())
	})

	It("does not move a Job that it cannot read", func(ctx SpecContext) {
		placedOnA(ctx, harness.NewJob(ns, "once"))
		role := &rbacv1.ClusterRole{ObjectMeta: harness.Named("", ns), Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{"cluster.karmada.io", "policy.karmada.io", "work.karmada.io"}, Resources: []string{"*"}, Verbs: []string{"get", "list"},
		}}}
		env.Hub.Make(ctx, role, &rbacv1.ClusterRoleBinding{
			ObjectMeta: harness.Named("", ns), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: ns}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "reader"}},
		})
		config := rest.CopyConfig(env.Hub.Config)
		config.Impersonate.UserName = "reader"
		Eventually(ctx, func(g Gomega) {
			result := resultOf(ctx, g, harness.Connect("hub", config), names.NewRef(interpreter.Job, ns, "once"))
			g.Expect(result.Unreadable).To(HaveOccurred())
			g.Expect(harness.Shares(result.Binding)).To(HaveKey("a"))
		}).Should(Succeed())
	})

	It("waits for the settle period before it evicts from a member that has just gone down", func(ctx SpecContext) {
		policy.Spec.Placement = harness.On("a", "b")
		placedOnA(ctx, harness.NewDeployment(ns, "web", 1))
		env.AddCluster(ctx, "c")
		// The time is a little ahead, so that a slow run does not outlast the settle period.
		down := time.Now().Add(45 * time.Second).UTC().Truncate(time.Second)
		cluster := harness.NewCluster("a")
		env.Hub.Merge(ctx, cluster, `{"spec":{"taints":[{"key":"broken","effect":"NoExecute","timeAdded":"2020-01-01T00:00:00Z"}]}}`)
		env.Hub.MergeStatus(ctx, cluster, `{"status":{"conditions":[{"type":"Ready","status":"False","reason":"Down","message":"","lastTransitionTime":%q}]}}`, down.Format(time.RFC3339))
		Expect(web(ctx).Outcome.Again).To(BeTemporally("==", down.Add(place.DefaultEvictionSettlePeriod)))
	})
})
