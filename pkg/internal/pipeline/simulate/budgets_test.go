package simulate_test

import (
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/controllertest"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/simulate"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = It("The plan for scaling a workload has its budget's new parts, which no rollout stages", func(ctx SpecContext) {
	env := controllertest.New(ctx)
	ns := env.Namespace
	env.AddCluster(ctx, "a")
	env.AddCluster(ctx, "b")
	web := harness.NewDeployment(ns, "web", 1)
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: harness.Named(ns, "web"), Spec: policyv1.PodDisruptionBudgetSpec{Selector: web.Spec.Selector, MinAvailable: new(intstr.FromInt32(3))},
	}
	env.Hub.Make(ctx, harness.NewPolicy(ns, "p", harness.Divided(map[string]int64{"a": 2, "b": 1}), harness.Deployments), web, budget)
	env.Hub.Make(ctx, harness.NewBinding(budget, map[string]int32{"a": 0, "b": 0}))
	env.Hub.Make(ctx, &v1alpha1.RolloutPolicy{ObjectMeta: harness.Named(ns, "p"), Spec: v1alpha1.RolloutSpec{
		ResourceSelectors: []policyv1alpha1.ResourceSelector{{APIVersion: "policy/v1", Kind: "PodDisruptionBudget"}}, Stages: []v1alpha1.Stage{{Name: "all"}},
	}})
	for _, member := range []string{"a", "b"} {
		env.Hub.Make(ctx, harness.NewWork(member, names.Work(names.NewRef(interpreter.DisruptionBudget, ns, "web"))[0], budget))
	}
	scaled := &unstructured.Unstructured{}
	scaled.SetGroupVersionKind(interpreter.Deployment.WithVersion("v1"))
	Expect(env.Hub.Get(ctx, client.ObjectKeyFromObject(web), scaled)).To(Succeed())
	interpreter.SetReplicas(scaled, 6)

	api, err := server.Connect(ctx, env.Hub.Config, server.Hub)
	Expect(err).NotTo(HaveOccurred())
	plan, err := simulate.Suppose(ctx, api, simulate.Supposition{Objects: []*unstructured.Unstructured{scaled}})
	Expect(err).NotTo(HaveOccurred())
	parts := map[string]int32{}
	for _, change := range plan.Changes {
		if change.Ref.GroupKind() == interpreter.DisruptionBudget {
			parts[change.Member], _ = interpreter.PodCountAt(change.After.Manifest, "spec.minAvailable")
			Expect(change).To(And(HaveField("Action", simulate.Edit), HaveField("Note", "")))
		}
	}
	Expect(parts).To(Equal(map[string]int32{"a": 2, "b": 1}))
})
