package health_test

import (
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/internal/cluster/controller/pushmember"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/cluster/permember/health"
	"github.com/navarch-io/navarch/pkg/internal/controllertest"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("The health controller", func() {
	const threshold = 10 * time.Minute

	It("changes Ready only once failures or successes have lasted for their threshold", func(ctx SpecContext) {
		env := controllertest.New(ctx)
		server := env.Member(ctx)
		link := harness.NewLink(strings.TrimPrefix(server.Config.Host, "https://"))
		env.Hub.Merge(ctx, harness.NewCluster(server.Name), `{"spec":{"apiEndpoint":"https://%s"}}`, link.Address)
		options := health.Options{Period: time.Minute, FailureThreshold: threshold, SuccessThreshold: 2 * threshold}
		env.Run(&pushmember.Controller{Hub: env.View, Events: env.Events, Templates: env.Templates, Controllers: []member.Controller{options.Run}})
		harness.Await(ctx, env.Hub, "", server.Name, func(g Gomega, cluster *clusterv1alpha1.Cluster) {
			g.Expect(cluster.Status.KubernetesVersion).NotTo(BeEmpty())
		})
		timeUntil := func(mode harness.LinkMode, status metav1.ConditionStatus, reason string) time.Duration {
			began := env.Clock.Now()
			link.Set(mode)
			env.FastForward(ctx, 20*time.Second, func(g Gomega) {
				cluster := harness.Get[clusterv1alpha1.Cluster](ctx, g, env.Hub, "", server.Name)
				g.Expect(cluster.Status.Conditions).To(harness.HaveCondition("Ready", status, HaveField("Reason", reason)))
			})
			return env.Clock.Since(began)
		}

		Expect(timeUntil(harness.Refusing, metav1.ConditionFalse, "ClusterNotReachable")).To(BeNumerically(">=", threshold))
		// The streak of successes counts from the start of its first probe, which may be one step before the link opened.
		Expect(timeUntil(harness.Open, metav1.ConditionTrue, "ClusterReady")).To(BeNumerically(">=", 2*threshold-time.Minute))
	})
})
