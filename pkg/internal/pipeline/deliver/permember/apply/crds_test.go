package apply_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("An operator", func() {
	BeforeEach(start)

	It("arrives after the CRDs, except those that fail or wait for it", func(ctx SpecContext) {
		const count = 12
		added, err := member.Watch(ctx, &apiextensionsv1.CustomResourceDefinitionList{})
		Expect(err).NotTo(HaveOccurred())
		defer added.Stop()
		restart(ctx, func() {
			env.Hub.Make(ctx, harness.NewWork(member.Name, "a-operator", harness.NewDeployment(ns, "operator", 1)))
			for i := range count {
				env.Hub.Make(ctx, harness.NewWork(member.Name, fmt.Sprint("crd", i), harness.NewCRD(ns+".example", fmt.Sprint("Kind", i))))
			}
			invalid, dependent := harness.NewCRD(ns+".example", "Invalid"), harness.NewCRD(ns+".example", "Dependent")
			invalid.Spec.Versions, dependent.Annotations = nil, map[string]string{v1alpha1.DependsOnAnnotation: "apps/namespaces/" + ns + "/Deployment/operator"}
			env.Hub.Make(ctx, harness.NewWork(member.Name, "invalid", invalid), harness.NewWork(member.Name, "dependent", dependent))
		})

		// The member's kinds share one counter of versions, and nothing there writes to a Deployment.
		operator := harness.Await[appsv1.Deployment](ctx, member, ns, "operator")
		for range count {
			var event watch.Event
			Eventually(ctx, added.ResultChan()).Should(Receive(&event, HaveField("Type", watch.Added)))
			Expect(resourceversion.CompareResourceVersion(event.Object.(client.Object).GetResourceVersion(), operator.ResourceVersion)).To(Equal(-1))
		}
	})
})
