package view_test

import (
	"context"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("The status of a template for which the manager has stored no reason", func() {
	var env *controllertest.Env
	var template *corev1.ConfigMap
	var policy *claim.Policy
	BeforeEach(func(ctx SpecContext) {
		env = controllertest.New(ctx)
		template, policy = harness.NewConfigMap(env.Namespace, "x", "1"), harness.NewPolicy(env.Namespace, "p", harness.On("a"), harness.ConfigMaps)
	})
	errorsOf := func(ctx context.Context) []string {
		api, err := server.Connect(ctx, env.Hub.Config, server.Hub)
		Expect(err).NotTo(HaveOccurred())
		object, err := view.ReadObject(ctx, api, names.Ref{Kind: "ConfigMap", Namespace: env.Namespace, Name: "x"}, "v1")
		Expect(err).NotTo(HaveOccurred())
		return object.Errors
	}

	It("does not repeat an event about a policy that has gone", func(ctx SpecContext) {
		env.Hub.Make(ctx, template)
		env.Hub.Make(ctx, &corev1.Event{
			ObjectMeta: harness.Named(env.Namespace, "old"), Reason: "ApplyPolicyFailed", Message: "out of date",
			InvolvedObject: corev1.ObjectReference{Namespace: env.Namespace, Name: "x", UID: template.UID},
		})
		Expect(errorsOf(ctx)).To(ConsistOf(HavePrefix("no policy claims it")))
	})

	It("names the policy that selects it", func(ctx SpecContext) {
		env.Hub.Make(ctx, policy, template)
		Expect(errorsOf(ctx)).To(ConsistOf(HavePrefix(claim.MarkFor(policy).String() + " selects it")))
	})

	DescribeTable("says why its policy cannot be applied", func(ctx SpecContext, claimed bool) {
		policy.Spec.SchedulePriority = &policyv1alpha1.SchedulePriority{PriorityClassSource: policyv1alpha1.KubePriorityClass, PriorityClassName: "absent"}
		env.Hub.Make(ctx, policy)
		if claimed {
			claim.MarkFor(policy).Stamp(template)
		}
		env.Hub.Make(ctx, template)
		Expect(errorsOf(ctx)).To(ConsistOf(ContainSubstring(`the PriorityClass "absent"`)))
	}, Entry("before it is claimed", false), Entry("after it is claimed", true))
})
