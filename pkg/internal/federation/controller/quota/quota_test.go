package quota_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/metadata"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
	"github.com/navarch-io/navarch/pkg/internal/federation/controller/quota"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("The quota controller", func() {
	It("counts objects, and corrects a wrong count in time although nothing has changed", func(ctx SpecContext) {
		env := controllertest.New(ctx)
		limits := &corev1.ResourceQuota{
			ObjectMeta: harness.Named(env.Namespace, "team"),
			Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourceConfigMaps: resource.MustParse("5")}},
		}
		env.Hub.Make(ctx, harness.NewConfigMap(env.Namespace, "a", "1"), limits)
		env.Run(&quota.Controller{Hub: env.View, Kinds: env.Kinds, Metadata: metadata.NewForConfigOrDie(env.Hub.Config)})
		countsOne := func(g Gomega) {
			used := harness.Get[corev1.ResourceQuota](ctx, g, env.Hub, env.Namespace, "team").Status.Used[corev1.ResourceConfigMaps]
			g.Expect(used.Value()).To(BeEquivalentTo(1))
		}
		Eventually(ctx, countsOne).Should(Succeed())

		// The controller also counts once when its watch has started. That count can correct only one of these.
		for range 2 {
			env.Hub.MergeStatus(ctx, limits, `{"status":{"used":{"configmaps":"4"}}}`)
			env.FastForward(ctx, time.Minute, countsOne)
		}
	})
})
