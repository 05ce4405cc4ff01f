package strays_test

import (
	"context"
	"time"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/controllertest"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/permember/strays"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("A copy that has no Work", func() {
	var env *controllertest.Env
	var server *harness.Cluster
	var hubID string
	BeforeEach(func(ctx SpecContext) {
		env = controllertest.New(ctx)
		server = env.Member(ctx)
		identity, err := hub.ReadIdentity(ctx, env.Hub)
		Expect(err).NotTo(HaveOccurred())
		hubID = identity.ID
	})
	sentBy := func(id string, object client.Object) client.Object {
		object.SetLabels(map[string]string{names.ManagedLabel: "true"})
		object.SetAnnotations(map[string]string{v1alpha1.HubAnnotation: id, workv1alpha2.WorkNameAnnotation: object.GetName()})
		return object
	}
	configMap := func(name string) client.Object { return harness.NewConfigMap(env.Namespace, name, "v") }
	awaitListed := func(ctx context.Context, step time.Duration, want ...string) {
		GinkgoHelper()
		env.FastForward(ctx, step, func(g Gomega) {
			var listed []string
			if report := harness.Get[v1alpha1.Member](ctx, g, env.Hub, harness.ExecutionNamespace(server.Name), server.Name).Status.Strays; report != nil {
				g.Expect(report.Objects).To(HaveLen(int(report.Count)))
				for _, object := range report.Objects {
					listed = append(listed, object.Kind+" "+object.Name+map[bool]string{true: ", deleting"}[object.Deleting])
				}
			}
			g.Expect(listed).To(ConsistOf(want))
		})
	}

	It("is listed though no Work uses its kind, is not deleted, and leaves the list when it is dealt with", func(ctx SpecContext) {
		web, kept, delivered := sentBy(hubID, harness.NewDeployment(env.Namespace, "web", 1)), sentBy(hubID, configMap("kept")), sentBy(hubID, configMap("delivered"))
		child := sentBy(hubID, configMap("child"))
		child.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Parent", Name: "parent", UID: "1"}})
		server.Make(ctx, web, kept, delivered, child, sentBy("another hub", configMap("foreign")), sentBy(hubID, configMap("renamed")), configMap("own"))
		work := harness.NewWork(server.Name, "delivered", configMap("delivered"))
		env.Hub.Make(ctx, work, harness.NewWork(server.Name, "new-name", configMap("renamed")))
		env.RunMember(ctx, strays.Run)
		awaitListed(ctx, time.Second, "ConfigMap kept", "Deployment web")

		By("losing another Work")
		Expect(env.Hub.Delete(ctx, work)).To(Succeed())
		awaitListed(ctx, time.Second, "ConfigMap delivered", "ConfigMap kept", "Deployment web")
		harness.Get[appsv1.Deployment](ctx, Default, server, env.Namespace, "web")

		By("removing the label of one, and giving another a Work")
		server.Merge(ctx, kept, `{"metadata":{"labels":null}}`)
		env.Hub.Make(ctx, harness.NewWork(server.Name, "delivered", configMap("delivered")))
		awaitListed(ctx, time.Second, "Deployment web")

		By("deleting the last while no manager runs")
		env.Restart(ctx)
		Expect(server.Delete(ctx, web)).To(Succeed())
		env.RunMember(ctx, strays.Run)
		awaitListed(ctx, time.Second)
	})

	It("is listed once a finalizer has held its deletion for minutes", func(ctx SpecContext) {
		held := sentBy(hubID, configMap("held"))
		held.SetFinalizers([]string{"example.com/hold"})
		server.Make(ctx, held)
		env.RunMember(ctx, strays.Run)
		awaitListed(ctx, time.Second, "ConfigMap held")
		Expect(server.Delete(ctx, held)).To(Succeed())
		awaitListed(ctx, time.Second)
		awaitListed(ctx, 10*time.Second, "ConfigMap held, deleting")
		server.Merge(ctx, held, `{"metadata":{"finalizers":null}}`)
		awaitListed(ctx, time.Second)
	})

	It("is found if it appears later, with no outage", func(ctx SpecContext) {
		server.Make(ctx, sentBy(hubID, configMap("first")))
		env.RunMember(ctx, strays.Run)
		awaitListed(ctx, time.Second, "ConfigMap first")
		server.Make(ctx, sentBy(hubID, harness.NewDeployment(env.Namespace, "restored", 1)))
		awaitListed(ctx, 5*time.Minute, "ConfigMap first", "Deployment restored")
	})
})
