package pullagent

import (
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/internal/controllertest"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = It("marks a pull member Unknown once its agent has not called for a minute", func(ctx SpecContext) {
	env := controllertest.New(ctx)
	env.AddCluster(ctx, "pushed")
	env.AddCluster(ctx, "pulled", func(cluster *clusterv1alpha1.Cluster) { cluster.Spec.SyncMode = clusterv1alpha1.Pull })
	began := env.Clock.Now()
	env.Run(&Controller{Hub: env.View, Events: env.Events})
	env.FastForward(ctx, 2*time.Second, func(g Gomega) {
		g.Expect(harness.Get[clusterv1alpha1.Cluster](ctx, g, env.Hub, "", "pulled").Status.Conditions).To(harness.HaveCondition("Ready", metav1.ConditionUnknown))
	})
	Expect(env.Clock.Since(began)).To(BeNumerically(">=", firstRenewal))
	Expect(harness.Await[clusterv1alpha1.Cluster](ctx, env.Hub, "", "pushed").Status.Conditions).To(harness.HaveCondition("Ready", metav1.ConditionTrue))
})
