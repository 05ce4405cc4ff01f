package apply_test

import (
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("Drift", func() {
	BeforeEach(start)

	It("is reported and kept under Report, also over a restart, until the hub's next change", func(ctx SpecContext) {
		reporting := func(value string) string {
			return annotated(configMap("settings", value), v1alpha1.OnDriftAnnotation, v1alpha1.OnDriftReport)
		}
		work := makeWork(ctx, "settings", reporting("hub"))
		awaitApplied(ctx, work)
		restart(ctx, func() { editAs(ctx, "on-call", "settings", "hotfix") })
		awaitCondition(ctx, work, v1alpha1.ConditionDrifted, metav1.ConditionTrue,
			HaveField("Reason", v1alpha1.DriftReported), HaveField("Message", ContainSubstring(`"on-call" changed .data.key`)))
		Expect(valueOf(ctx, Default, "settings")).To(Equal("hotfix"))

		rewrite(ctx, work, reporting("next"))
		awaitValue(ctx, "settings", "next")
		awaitApplied(ctx, work)
		Expect(conditionsOf(ctx, Default, work)).NotTo(ContainElement(HaveField("Type", v1alpha1.ConditionDrifted)))
	})

	It("that keeps coming back is a fight: repairs back off, and the condition goes once the other side stops", func(ctx SpecContext) {
		work := makeWork(ctx, "prize", configMap("prize", "hub"))
		awaitApplied(ctx, work)
		for range 10 {
			editAs(ctx, "rival", "prize", "rival")
			awaitValue(ctx, "prize", "hub")
		}
		editAs(ctx, "rival", "prize", "rival")
		awaitNotApplied(ctx, work, "AppliedFailed", `fight with the field manager "rival" ("rival" changed .data.key`)
		awaitCondition(ctx, work, v1alpha1.ConditionDrifted, metav1.ConditionTrue, HaveField("Reason", v1alpha1.DriftFight))
		Eventually(ctx, env.Hub.Events).WithArguments(Default, work.Namespace, work.Name, "DriftFight").ShouldNot(BeEmpty())

		env.FastForward(ctx, 5*time.Second, func(g Gomega) { g.Expect(valueOf(ctx, g, "prize")).To(Equal("hub")) })
		env.FastForward(ctx, time.Minute, func(g Gomega) {
			g.Expect(conditionsOf(ctx, g, work)).To(And(
				harness.HaveCondition(workv1alpha1.WorkApplied, metav1.ConditionTrue), Not(ContainElement(HaveField("Type", v1alpha1.ConditionDrifted)))))
		})
	})

	It("does not delay the hub's next change during a fight over a deletion", func(ctx SpecContext) {
		work := makeWork(ctx, "prize", configMap("prize", "hub"))
		awaitApplied(ctx, work)
		Eventually(ctx, func(g Gomega) {
			g.Expect(client.IgnoreNotFound(member.Delete(ctx, harness.NewConfigMap(ns, "prize", "")))).To(Succeed())
			g.Expect(conditionsOf(ctx, g, work)).To(harness.HaveCondition(workv1alpha1.WorkApplied, metav1.ConditionFalse,
				HaveField("Reason", "ReCreateFailed"), HaveField("Message", ContainSubstring("keeps changing or deleting it"))))
		}).Should(Succeed())

		// With the clock turned back, the back-off cannot end by itself.
		env.Clock.Step(-time.Hour)
		rewrite(ctx, work, configMap("prize", "next"))
		awaitValue(ctx, "prize", "next")
	})
})
