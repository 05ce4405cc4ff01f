package order_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
)

var (
	web    = names.Ref{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}
	config = names.Ref{Kind: "ConfigMap", Namespace: "shop", Name: "config"}
	shop   = names.Ref{Kind: "Namespace", Name: "shop"}
	crd    = names.NewRef(interpreter.CRD, "", "widgets.example.com")
	widget = names.Ref{Group: "example.com", Kind: "Widget", Namespace: "shop", Name: "w"}
)

func dependsOn(text string) ([]names.Ref, error) {
	return order.DependsOn(map[string]string{v1alpha1.DependsOnAnnotation: text})
}

func work(ref names.Ref, after ...names.Ref) *workv1alpha1.Work {
	var list []string
	for _, prerequisite := range after {
		list = append(list, order.Format(prerequisite))
	}
	raw, err := json.Marshal(map[string]any{
		"apiVersion": schema.GroupVersion{Group: ref.Group, Version: "v1"}.String(), "kind": ref.Kind,
		"metadata": map[string]any{"namespace": ref.Namespace, "name": ref.Name, "annotations": map[string]string{v1alpha1.DependsOnAnnotation: strings.Join(list, ",")}},
		"spec":     map[string]any{"group": widget.Group, "names": map[string]string{"kind": widget.Kind}},
	})
	Expect(err).NotTo(HaveOccurred())
	made := &workv1alpha1.Work{}
	made.Spec.Workload.Manifests = []workv1alpha1.Manifest{{RawExtension: runtime.RawExtension{Raw: raw}}}
	return made
}

func needing(work *workv1alpha1.Work, refs ...names.Ref) *workv1alpha1.Work {
	order.SetNeeds(work, refs)
	return work
}

func graph(works ...*workv1alpha1.Work) order.Graph {
	index := map[order.Key][]order.Node{}
	for _, work := range works {
		for _, node := range order.Nodes(work) {
			for _, key := range node.Keys() {
				index[key] = append(index[key], node)
			}
		}
	}
	return func(key order.Key) []order.Node { return index[key] }
}

var _ = Describe("The depends-on annotation", func() {
	DescribeTable("names objects", func(text string, want ...names.Ref) {
		Expect(dependsOn(text)).To(HaveExactElements(want))
	},
		Entry("in a namespace", "apps/namespaces/shop/Deployment/web", web),
		Entry("in the core group", "/namespaces/shop/ConfigMap/config,/Namespace/shop", config, shop),
		Entry("with odd names", "rbac.authorization.k8s.io/ClusterRole/team:reader", names.NewRef(interpreter.ClusterRole, "", "team:reader")),
		Entry("once, however it is spaced", " /Namespace/shop,\r\n  /Namespace/shop ,\n", shop),
		Entry("or none", ""),
	)

	DescribeTable("is refused", func(text, why string) {
		Expect(dependsOn(text)).Error().To(MatchError(And(ContainSubstring(v1alpha1.DependsOnAnnotation), ContainSubstring(why))))
	},
		Entry("in kubectl's form", "deployment/web", `"deployment/web" is not a reference`),
		Entry("with a version", "apps/v1/namespaces/shop/Deployment/web", "is not a reference"),
		Entry("with a version for a group", "v1/namespaces/shop/ConfigMap/config", "leave it empty for the core API"),
		Entry("with a resource for a kind", "apps/namespaces/shop/deployments/web", "such as Deployment"),
		Entry("with no namespace", "apps/namespaces//Deployment/web", "is not a reference"),
		Entry("with a bad namespace", "apps/namespaces/Shop/Deployment/web", "valid namespace"),
		Entry("with no name", "/Namespace/", "is not a reference"),
		Entry("with a path for a name", "/Namespace/..", "is not a reference"),
		Entry("with no comma", "/Namespace/a /Namespace/b", "commas between"),
	)

	It("has a limit", func() {
		var list []string
		for i := range order.MaxPrerequisites + 1 {
			list = append(list, fmt.Sprint("/Namespace/n", i))
		}
		Expect(dependsOn(strings.Join(list[1:], ","))).To(HaveLen(order.MaxPrerequisites))
		Expect(dependsOn(strings.Join(list, ","))).Error().To(MatchError(ContainSubstring("at most 100")))
	})
})

var _ = Describe("A Work's needs", func() {
	It("are stored in one order, and leave no trace when there are none", func() {
		w := needing(work(web), shop, config, shop)
		Expect(w.Annotations).To(Equal(needing(work(web), config, shop).Annotations))
		Expect(order.Needs(w)).To(ConsistOf(config, shop))
		Expect(needing(w).Annotations).To(BeEmpty())
	})
})

var _ = Describe("The graph", func() {
	It("puts an object's Namespace and CRD before it", func() {
		g := graph(work(shop), work(crd), work(widget), work(web))
		Expect(g.Containers(widget)).To(HaveExactElements(HaveField("Ref", shop), HaveField("Ref", crd)))
		Expect(g.Containers(web)).To(HaveExactElements(HaveField("Ref", shop)))
		Expect(g.Containers(crd)).To(BeEmpty())
	})

	It("names a cycle from the object that is in it", func() {
		g := graph(work(web, config), work(config, web), work(widget, web))
		Expect(g.Cycle(web).String()).To(Equal("Deployment shop/web → ConfigMap shop/config → Deployment shop/web"))
		Expect(g.Cycle(widget)).To(BeNil())
		Expect(graph(work(web, web)).Cycle(web)).To(Equal(order.Chain{web, web}))
	})

	It("finds cycles through what comes first by itself", func() {
		Expect(graph(work(shop, web), work(web)).Cycle(shop)).To(Equal(order.Chain{shop, web, shop}))
		Expect(graph(work(crd, widget), work(widget)).Cycle(crd)).To(Equal(order.Chain{crd, widget, crd}))
	})

	It("has a need give way to a depends-on that points the other way", func() {
		g := graph(work(config, web), needing(work(web), config))
		Expect(g.Cycle(config)).To(BeNil())
		Expect(g.ComesAfter(config, web)).To(BeTrue())
		Expect(g.Dependents(web)).To(HaveExactElements(HaveField("Ref", config)))
		Expect(g.Dependents(config)).To(BeEmpty())
	})

	It("lets any set of objects leave, each after those that depend on it unless they are in a cycle", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			refs := []names.Ref{web, config, shop, crd, widget}
			left, after := map[names.Ref]*workv1alpha1.Work{}, map[names.Ref][]names.Ref{}
			for _, ref := range refs {
				after[ref] = rapid.SliceOfN(rapid.SampledFrom(refs), 0, 2).Draw(t, "after")
				left[ref] = needing(work(ref, after[ref]...), rapid.SliceOfN(rapid.SampledFrom(refs), 0, 2).Draw(t, "needs")...)
			}
			for len(refs) > 0 {
				var works []*workv1alpha1.Work
				for _, ref := range refs {
					works = append(works, left[ref])
				}
				g := graph(works...)
				next := slices.IndexFunc(refs, func(ref names.Ref) bool { return len(g.Dependents(ref)) == 0 })
				if next < 0 {
					t.Fatalf("none of %v may leave", refs)
				}
				for _, ref := range refs {
					if slices.Contains(after[ref], refs[next]) && g.Cycle(ref) == nil {
						t.Fatalf("%s leaves before %s", refs[next], ref)
					}
				}
				refs = slices.Delete(refs, next, next+1)
			}
		})
	})
})

var _ = DescribeTable("What a healthy prerequisite has yet to do", func(kind schema.GroupKind, status, want string) {
	var decoded map[string]any
	Expect(kjson.Unmarshal([]byte(status), &decoded)).To(Succeed())
	Expect(order.Unfinished(kind, decoded)).To(Equal(want))
},
	Entry("a Deployment whose old Pod is the available one", interpreter.Deployment, `{"replicas":2,"updatedReplicas":1,"availableReplicas":1}`, "to finish its rollout"),
	Entry("one that has rolled out", interpreter.Deployment, `{"replicas":1,"updatedReplicas":1,"availableReplicas":1}`, ""),
	Entry("a new CRD", interpreter.CRD, `{"conditions":[{"type":"Established","status":"False"}]}`, "to be established"),
	Entry("any other kind", interpreter.Secret, `{}`, ""),
)

var _ = DescribeTable("What a batch workload has yet to do", func(phase interpreter.Phase, want string) {
	Expect(order.Incomplete(phase)).To(Equal(want))
},
	Entry("a running one", interpreter.Running, "to complete"),
	Entry("a failed one", interpreter.Failed, "to complete, but it has failed"),
	Entry("a complete one", interpreter.Succeeded, ""),
)
