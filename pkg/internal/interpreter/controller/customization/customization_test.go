package customization_test

import (
	"time"

	configv1alpha1 "github.com/karmada-io/api/config/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/controller/customization"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("The customization controller", func() {
	var env *controllertest.Env
	create := func(ctx SpecContext, kind, source string) {
		env = controllertest.New(ctx)
		env.Run(&customization.Controller{Hub: env.View, Events: env.Events, Kinds: env.Kinds})
		env.Hub.Make(ctx, &registry.Customization{
			ObjectMeta: harness.Named("", "rule"),
			Spec: configv1alpha1.ResourceInterpreterCustomizationSpec{
				Target:         configv1alpha1.CustomizationTarget{APIVersion: "v1", Kind: kind},
				Customizations: configv1alpha1.CustomizationRules{HealthInterpretation: &configv1alpha1.HealthInterpretation{LuaScript: source}},
			},
		})
	}
	warned := func(ctx SpecContext, reason, text string) func(Gomega) {
		return func(g Gomega) {
			g.Expect(env.Hub.Events(ctx, g, "default", "rule", reason)).To(ContainElement(HaveField("Message", ContainSubstring(text))))
		}
	}

	It("warns of a script that does not compile", func(ctx SpecContext) {
		create(ctx, "ConfigMap", "function InterpretHealth(")
		Eventually(ctx, warned(ctx, "InvalidScript", "does not compile")).Should(Succeed())
	})

	It("warns of a target that the hub does not serve", func(ctx SpecContext) {
		create(ctx, "Widget", "function InterpretHealth() return true end")
		env.FastForward(ctx, time.Second, warned(ctx, "TargetNotUsed", "does not serve Widget"))
	})
})
