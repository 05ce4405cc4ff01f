package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

var _ = Describe("Interpreting a custom resource with no configuration", func() {
	It("divides it by its scale subresource, judges its conditions, and mirrors or merges its status", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		crd := newCRD(ns+".example.com", "Pool")
		crd.Spec.Versions[0].Subresources.Scale = &apiextensionsv1.CustomResourceSubresourceScale{SpecReplicasPath: ".spec.size", StatusReplicasPath: ".status.size"}
		pools := serveKind(ctx, crd, m1, m2)
		shared, alone := newCustom(pools, ns, "shared", "size: 7"), newCustom(pools, ns, "alone", "size: 1")
		alone.SetLabels(map[string]string{"resourcetemplate.karmada.io/retain-replicas": "true"})
		onlyAlone := pools
		onlyAlone.Name = "alone"
		hub.Make(ctx, newPolicy(ns, "shared", divided(5, 2), pools), newPolicy(ns, "alone", on(m2), onlyAlone))
		hub.Make(ctx, shared, alone)
		awaitCustom(ctx, m1, shared, "spec", "size: 5")
		awaitCustom(ctx, m2, shared, "spec", "size: 2")

		By("merging two members")
		const report = `{size: %d, port: 80, observedGeneration: %d, conditions: [{type: Ready, status: %q, message: %s}]}`
		reportCustom(ctx, m1, shared, report, 5, 1, "True", "fine")
		reportCustom(ctx, m2, shared, report, 1, 1, "False", "filling")
		awaitCustom(ctx, hub, shared, "status", report, 6, 1, "False", `"member2: filling"`)
		Await(ctx, hub, ns, "shared-pool", hasHealthIn(m1, workv1alpha2.ResourceHealthy), hasHealthIn(m2, workv1alpha2.ResourceUnhealthy))

		By("holding the generation back after a scaling, until both members' controllers have seen it")
		hub.Kubectl(ctx, "-n", ns, "scale", crd.Name+"/shared", "--replicas=14").OK()
		awaitCustom(ctx, m1, shared, "spec", "size: 10")
		awaitCustom(ctx, m2, shared, "spec", "size: 4")
		reportCustom(ctx, m2, shared, report, 4, 2, "True", "fine")
		awaitCustom(ctx, hub, shared, "status", report, 9, 1, "True", "fine")
		Await(ctx, hub, ns, "shared-pool", hasHealthIn(m1, workv1alpha2.ResourceUnhealthy))
		reportCustom(ctx, m1, shared, report, 10, 2, "True", "fine")
		awaitCustom(ctx, hub, shared, "status", report, 14, 2, "True", "fine")

		By("mirroring one member, whose own count is retained")
		awaitCustom(ctx, m2, alone, "spec", "size: 1")
		m2.Merge(ctx, alone.DeepCopy(), `{"spec":{"size":3}}`)
		reportCustom(ctx, m2, alone, report, 3, 2, "True", "fine")
		awaitCustom(ctx, hub, alone, "status", report, 3, 1, "True", "fine")
		hub.Merge(ctx, alone.DeepCopy(), `{"spec":{"tier":"gold"}}`)
		awaitCustom(ctx, m2, alone, "spec", "{size: 3, tier: gold}")

		By("showing a member that is cut off as unknown")
		fleet.Cut(m2, Refusing)
		const dark = `conditions: [{type: Ready, status: Unknown, reason: MemberUnreachable, message: "member2: it cannot be reached"}]`
		awaitCustom(ctx, hub, shared, "status", `{size: 10, port: 80, observedGeneration: 1, `+dark+`}`)
		awaitCustom(ctx, hub, alone, "status", `{size: 0, observedGeneration: 1, `+dark+`}`)
	})

	It("uses the bundled rule for an Argo Rollout", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		crd := newCRD("argoproj.io", "Rollout")
		crd.Spec.Versions[0].Name = "v1alpha1"
		crd.Spec.Versions[0].Subresources.Scale = &apiextensionsv1.CustomResourceSubresourceScale{SpecReplicasPath: ".spec.replicas", StatusReplicasPath: ".status.HPAReplicas"}
		rollouts := serveKind(ctx, crd, m1, m2)
		web := newCustom(rollouts, ns, "web", "replicas: 3")
		hub.Make(ctx, newPolicy(ns, "web", divided(2, 1), rollouts), web)
		awaitCustom(ctx, m1, web, "spec", "replicas: 2")
		awaitCustom(ctx, m2, web, "spec", "replicas: 1")
		reportCustom(ctx, m1, web, `{observedGeneration: "1", phase: Healthy, HPAReplicas: 2}`)
		reportCustom(ctx, m2, web, `{observedGeneration: "1", phase: Paused, message: CanaryPauseStep, HPAReplicas: 1}`)
		awaitCustom(ctx, hub, web, "status", `{observedGeneration: "1", phase: Paused, message: "member2: CanaryPauseStep", HPAReplicas: 3}`)
		Await(ctx, hub, ns, "web-rollout", hasHealthIn(m1, workv1alpha2.ResourceHealthy), hasHealthIn(m2, workv1alpha2.ResourceUnhealthy))
	})
})

// serveKind installs a CRD on the hub and in some members until the spec ends, and returns the selector of its objects.
func serveKind(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition, members ...*Cluster) Selector {
	GinkgoHelper()
	kind := Selector{APIVersion: crd.Spec.Group + "/" + crd.Spec.Versions[0].Name, Kind: crd.Spec.Names.Kind}
	// The hub comes last, so that its objects go first.
	clusters := slices.Concat(members, []*Cluster{hub})
	for _, c := range clusters {
		c.Make(ctx, crd.DeepCopy())
	}
	for _, c := range clusters {
		Eventually(ctx, func() error { return c.Create(ctx, newCustom(kind, "default", "probe", "{}"), client.DryRunAll) }).Should(Succeed())
	}
	// Otherwise the placement would be made from the members that were probed first.
	for _, member := range members {
		Await(ctx, hub, "", member.Name, func(g Gomega, c *clusterv1alpha1.Cluster) {
			g.Expect(c.Status.APIEnablements).To(ContainElement(And(HaveField("GroupVersion", kind.APIVersion), HaveField("Resources", ContainElement(HaveField("Kind", kind.Kind))))))
		})
	}
	return kind
}

// newCustom takes its spec in YAML.
func newCustom(kind Selector, namespace, name, spec string) *unstructured.Unstructured {
	GinkgoHelper()
	raw, err := yaml.YAMLToJSON([]byte(spec))
	Expect(err).NotTo(HaveOccurred())
	object := &unstructured.Unstructured{}
	Expect(object.UnmarshalJSON(fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,"metadata":{"namespace":%q,"name":%q},"spec":%s}`, kind.APIVersion, kind.Kind, namespace, name, raw))).To(Succeed())
	return object
}

// readCustom returns a cluster's copy of an object.
func readCustom(ctx context.Context, g Gomega, c *Cluster, object *unstructured.Unstructured) *unstructured.Unstructured {
	GinkgoHelper()
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(object.GroupVersionKind())
	g.Expect(c.Get(ctx, client.ObjectKeyFromObject(object), live)).To(Succeed(), "in %s", c.Name)
	return live
}

// awaitCustom waits until a field, given by its dotted path, is some YAML.
func awaitCustom(ctx context.Context, c *Cluster, object *unstructured.Unstructured, path, format string, args ...any) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		field, _, _ := unstructured.NestedFieldNoCopy(readCustom(ctx, g, c, object).Object, strings.Split(path, ".")...)
		g.Expect(json.Marshal(field)).To(MatchYAML(fmt.Sprintf(format, args...)))
	}).Should(Succeed(), "%s of %s in %s", path, object.GetName(), c.Name)
}

// reportCustom writes a status, given in YAML, as the kind's controller would.
func reportCustom(ctx context.Context, member *Cluster, object *unstructured.Unstructured, format string, args ...any) {
	GinkgoHelper()
	raw, err := yaml.YAMLToJSON(fmt.Appendf(nil, format, args...))
	Expect(err).NotTo(HaveOccurred())
	patch := client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, `[{"op":"add","path":"/status","value":%s}]`, raw))
	Expect(member.Status().Patch(ctx, object.DeepCopy(), patch)).To(Succeed())
}

func hasHealthIn(member *Cluster, health workv1alpha2.ResourceHealth) func(Gomega, *Binding) {
	return func(g Gomega, b *Binding) { g.Expect(entry(g, b, member).Health).To(Equal(health)) }
}
