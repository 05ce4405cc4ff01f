package e2e

import (
	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	inventory "sigs.k8s.io/cluster-inventory-api/apis/v1alpha1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/sandbox"
)

var _ = Describe("ClusterProfiles", func() {
	type profile = inventory.ClusterProfile
	const ns = v1alpha1.SystemNamespace
	healthy := func(status metav1.ConditionStatus) func(Gomega, *profile) {
		return func(g Gomega, p *profile) {
			g.Expect(p.Status.Conditions).To(haveCondition(inventory.ClusterConditionControlPlaneHealthy, status))
		}
	}

	It("follow their members, and take no writes while nothing changes", func(ctx SpecContext) {
		Expect(inventory.AddToScheme(hub.Scheme())).To(Succeed())
		joined := Get[clusterv1alpha1.Cluster](ctx, Default, hub, "", m1.Name)
		published := Await(ctx, hub, ns, m1.Name, healthy(metav1.ConditionTrue), func(g Gomega, p *profile) {
			g.Expect(p.Labels).To(HaveKeyWithValue("x-k8s.io/cluster-manager", "navarch"))
			g.Expect(p.Spec.ClusterManager.Name).To(Equal("navarch"))
			g.Expect(p.Status.Version.Kubernetes).To(And(HavePrefix("v1."), Equal(joined.Status.KubernetesVersion)))
			g.Expect(p.Status.Properties).To(ContainElement(inventory.Property{Name: "cluster.clusterset.k8s.io", Value: joined.Spec.ID}))
			g.Expect(p.Status.AccessProviders).To(ConsistOf(HaveField("Cluster.Server", joined.Spec.APIEndpoint)))
		})
		access := published.Status.AccessProviders[0].Cluster
		reached := kubernetes.NewForConfigOrDie(&rest.Config{Host: access.Server, TLSClientConfig: rest.TLSClientConfig{CAData: access.CertificateAuthorityData}})
		Expect(reached.RESTClient().Get().AbsPath("/readyz").DoRaw(ctx)).To(BeEquivalentTo("ok"), "with the published address and CA")

		By("putting back one that is deleted")
		Expect(hub.Delete(ctx, published)).To(Succeed())
		Await(ctx, hub, ns, m1.Name, healthy(metav1.ConditionTrue), func(g Gomega, p *profile) { g.Expect(p.UID).NotTo(Equal(published.UID)) })

		By("following an outage")
		restore := fleet.Cut(m3, Refusing)
		Await(ctx, hub, ns, m3.Name, healthy(metav1.ConditionFalse))
		restore(ctx)
		Await(ctx, hub, ns, m3.Name, healthy(metav1.ConditionTrue))

		By("writing nothing for a change of capacity")
		before, space := hub.Writes(ctx)["clusterprofiles"], fleet.Namespace(ctx)
		hub.Make(ctx, newPolicy(space, "web", on(m1), deployments), newDeployment(space, "web", 2))
		Await(ctx, hub, space, "web", hasReady(2))
		Consistently(ctx, hub.Writes).Should(HaveKeyWithValue("clusterprofiles", before))
	})

	It("leave another program's CRD alone, and come and go with their Clusters", Label("long"), func(ctx SpecContext) {
		own := StartFleet(ctx, sandbox.Options{Members: 1, Bare: true})
		Expect(inventory.AddToScheme(own.Hub.Scheme())).To(Succeed())
		own.Hub.Kubectl(ctx, "patch", "cluster", "member1", "--type=merge", "-p", `{"metadata":{"labels":{"tier":"edge"}},"spec":{"region":"north"}}`).OK()
		Await(ctx, own.Hub, ns, "member1", func(g Gomega, p *profile) {
			g.Expect(p.Labels).To(HaveKeyWithValue("tier", "edge"))
			g.Expect(p.Status.Properties).To(ContainElement(inventory.Property{Name: "topology.kubernetes.io/region", Value: "north"}))
		})
		before := own.Hub.Writes(ctx)["clusterprofiles"]
		own.RestartManager(ctx, nil)
		own.Namespace(ctx)
		Consistently(ctx, own.Hub.Writes).Should(HaveKeyWithValue("clusterprofiles", before))

		own.Navarch(ctx, "unjoin", "member1", "--cluster-kubeconfig", own.Kubeconfig(), "--yes").OK()
		AwaitGone[profile](ctx, own.Hub, ns, "member1")

		By("installing over a CRD that serves another version")
		foreign := newCRD(inventory.Group, "ClusterProfile")
		foreign.Annotations = map[string]string{"controller-gen.kubebuilder.io/version": "v0.20.0"}
		own.RestartManager(ctx, func() {
			own.Hub.Kubectl(ctx, "delete", "crd", foreign.Name).OK()
			Expect(own.Hub.Create(ctx, foreign)).To(Succeed())
			own.Navarch(ctx, "init").OK()
		})
		Expect(Get[apiextensionsv1.CustomResourceDefinition](ctx, Default, own.Hub, "", foreign.Name).Spec.Versions).To(ConsistOf(HaveField("Name", "v1")))
		own.Join(ctx, own.Members[0])
		Expect(own.ManagerLog()).To(ContainSubstring("No ClusterProfiles are published"))
	})
})
