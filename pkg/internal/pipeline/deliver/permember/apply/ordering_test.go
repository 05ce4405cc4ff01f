package apply_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("Dependency ordering", func() {
	BeforeEach(start)
	arrives := func(ctx SpecContext, name string) {
		GinkgoHelper()
		env.FastForward(ctx, time.Second, func(g Gomega) { g.Expect(harness.Exists[corev1.ConfigMap](ctx, member, ns, name)).To(BeTrue()) })
	}

	It("applies an object after its prerequisite, and deletes it first", func(ctx SpecContext) {
		app := makeWork(ctx, "app", dependingOn(configMap("app", "v"), "base"))
		awaitNotApplied(ctx, app, "DependencyMissing", "it depends on ConfigMap "+ns+"/base, which is missing")
		Expect(harness.Exists[corev1.ConfigMap](ctx, member, ns, "app")).To(BeFalse())
		base := makeWork(ctx, "base", configMap("base", "v"))
		arrives(ctx, "app")

		withdraw(ctx, base)
		awaitNotApplied(ctx, base, "DeleteWaiting", "waiting for ConfigMap "+ns+"/app, which depends on it, to be removed")
		Expect(valueOf(ctx, Default, "base")).To(Equal("v"))
		withdraw(ctx, app)
		harness.AwaitGone[corev1.ConfigMap](ctx, member, ns, "base")
	})

	It("polls for a prerequisite of the member's own", func(ctx SpecContext) {
		awaitNotApplied(ctx, makeWork(ctx, "app", dependingOn(configMap("app", "v"), "local")), "DependencyMissing")
		member.Make(ctx, harness.NewConfigMap(ns, "local", "v"))
		arrives(ctx, "app")
	})

	It("keeps a prerequisite while the member has a version that depends on it, also after a restart", func(ctx SpecContext) {
		base, app := makeWork(ctx, "base", configMap("base", "v")), makeWork(ctx, "app", dependingOn(configMap("app", "1"), "base"))
		arrives(ctx, "app")
		rewrite(ctx, app, dependingOn(configMap("app", "2"), "next"))
		awaitNotApplied(ctx, app, "DependencyMissing")
		restart(ctx, func() { withdraw(ctx, base) })
		awaitNotApplied(ctx, base, "DeleteWaiting", "which depends on it, to be updated or removed")

		makeWork(ctx, "next", configMap("next", "v"))
		env.FastForward(ctx, time.Second, func(g Gomega) { g.Expect(harness.Exists[corev1.ConfigMap](ctx, member, ns, "base")).To(BeFalse()) })
		Expect(valueOf(ctx, Default, "app")).To(Equal("2"))
	})

	It("names a cycle, and lets its objects be deleted", func(ctx SpecContext) {
		egg, hen := makeWork(ctx, "egg", dependingOn(configMap("egg", "v"), "hen")), makeWork(ctx, "hen", dependingOn(configMap("hen", "v"), "egg"))
		awaitNotApplied(ctx, egg, "DependencyCycle", "ConfigMap "+ns+"/egg → ConfigMap "+ns+"/hen → ConfigMap "+ns+"/egg")
		withdraw(ctx, hen)
		harness.AwaitGone[Work](ctx, env.Hub, hen.Namespace, hen.Name)
		awaitNotApplied(ctx, egg, "DependencyMissing")
	})
})
