package works_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/navarch-io/navarch/test/harness"
)

var _ = It("records that it has read the dependencies of a workload that has none", func(ctx SpecContext) {
	web := harness.NewDeployment(env.Namespace, "web", 1)
	env.Hub.Make(ctx, web)
	binding := harness.NewBinding(web, map[string]int32{east: 1})
	binding.Spec.PropagateDeps = true
	env.Hub.Make(ctx, binding)
	recorded := func(g Gomega, reason string) []corev1.Event {
		return env.Hub.Events(ctx, g, env.Namespace, "web", reason)
	}
	Eventually(ctx, func(g Gomega) []corev1.Event { return recorded(g, "SyncWorkSucceed") }).ShouldNot(BeEmpty())
	Expect(recorded(Default, "GetDependenciesSucceed")).To(HaveLen(1))
})
