package works_test

import (
	"context"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/controller/binding"
	"github.com/navarch-io/navarch/test/harness"
)

func runClaims() {
	env.Run(&binding.Controller{Hub: env.View, Events: env.Events, Templates: env.Templates, Outcomes: outcomes, EvictionRate: 1})
}

// claimed is a template whose binding the binding controller writes.
func claimed(template client.Object) placed {
	return placed{template, harness.NewBinding(template, nil)}
}

var _ = Describe("One apply of several files", func() {
	var ns string
	var tool client.FieldOwner
	var broad *policyv1alpha1.PropagationPolicy
	var old placed
	labelled := func(value string) *corev1.ConfigMap {
		configMap := harness.NewConfigMap(ns, "filler-"+rand.String(8), "v")
		configMap.Labels = map[string]string{"sent": value}
		return configMap
	}
	create := func(ctx context.Context, object client.Object) {
		GinkgoHelper()
		Expect(env.Hub.Create(ctx, object, tool)).To(Succeed())
	}
	patch := func(ctx context.Context, object client.Object, text string) {
		GinkgoHelper()
		Expect(env.Hub.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(text)), tool)).To(Succeed())
	}
	// later writes an object after enough others for the controllers to have delivered what came before.
	later := func(ctx context.Context, object client.Object) {
		GinkgoHelper()
		defer env.StopClock()()
		for range 60 {
			create(ctx, labelled("no"))
		}
		create(ctx, object)
	}
	override := func() client.Object {
		return object("policy.karmada.io/v1alpha1", "OverridePolicy", "local",
			`resourceSelectors: [{apiVersion: v1, kind: ConfigMap}], overrideRules: [{overriders: {labelsOverrider: [{operator: add, value: {overridden: "yes"}}]}}]`)
	}
	// awaitOverridden checks how often the Work's content has been written by the time that it has the override.
	awaitOverridden := func(ctx context.Context, p placed, member string, writes int) {
		GinkgoHelper()
		Eventually(ctx, p.workIn(member)).Should(And(haveManifest("overridden"), haveManifest(`"key":"new"`)))
		Expect(p.work(ctx, member).Generation).To(BeEquivalentTo(writes))
	}
	BeforeEach(func(ctx SpecContext) {
		ns, tool = env.Namespace, "kubectl-client-side-apply"
		runClaims()
		selector := harness.ConfigMaps
		selector.LabelSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"sent": "yes"}}
		broad, old = harness.NewPolicy(ns, "broad", harness.On(west), selector), claimed(labelled("yes"))
		env.Hub.Make(ctx, broad, old.template)
		Eventually(ctx, old.workIn(west)).ShouldNot(BeNil())
	})
	fresh := func() placed {
		configMap := labelled("yes")
		configMap.Data["key"] = "new"
		return claimed(configMap)
	}

	It("does not send a new template before its override", func(ctx SpecContext) {
		p := fresh()
		create(ctx, p.template)
		later(ctx, override())
		awaitOverridden(ctx, p, west, 1)
	})

	It("does not give a new template to a broader policy than its own", func(ctx SpecContext) {
		tool = "helm"
		p, selector := fresh(), harness.ConfigMaps
		selector.Name = p.template.GetName()
		create(ctx, p.template)
		later(ctx, harness.NewPolicy(ns, "own", harness.On(east), selector))
		Eventually(ctx, p.workIn(east)).ShouldNot(BeNil())
		Expect(harness.Get[hub.Binding](ctx, Default, env.Hub, ns, p.binding.Name).Generation).To(BeEquivalentTo(1))
	})

	It("does not send an edit before its override", func(ctx SpecContext) {
		tool = "kubectl"
		patch(ctx, old.template, `{"data":{"key":"new"}}`)
		later(ctx, override())
		awaitOverridden(ctx, old, west, 2)
	})

	It("does not send an edit of a template with no policy before its override", func(ctx SpecContext) {
		p := place(ctx, labelled("no"), east)
		patch(ctx, p.template, `{"data":{"key":"new"}}`)
		later(ctx, override())
		awaitOverridden(ctx, p, east, 2)
	})

	It("does not send a template to a policy's new member before its override", func(ctx SpecContext) {
		env.Hub.Merge(ctx, old.template, `{"data":{"key":"new"}}`)
		Eventually(ctx, old.workIn(west)).Should(haveManifest(`"key":"new"`))
		tool = "helm"
		patch(ctx, broad, `{"spec":{"placement":{"clusterAffinity":{"clusterNames":["east","west"]}}}}`)
		later(ctx, override())
		awaitOverridden(ctx, old, east, 1)
	})

	It("protects the copies while it is still running", func(ctx SpecContext) {
		defer env.StopClock()()
		patch(ctx, broad, `{"spec":{"preserveResourcesOnDeletion":true,"placement":{"clusterAffinity":{"clusterNames":["east","west"]}}}}`)
		stored := harness.Await(ctx, env.Hub, ns, old.binding.Name, func(g Gomega, b *hub.Binding) {
			g.Expect(b.Spec.PreserveResourcesOnDeletion).To(HaveValue(BeTrue()))
		})
		Expect(stored.Spec.Clusters).To(HaveLen(1))
	})
})

var _ = Describe("A workload that is sent along with a CRD", func() {
	var crd string
	var operator placed
	BeforeEach(func(ctx SpecContext) {
		definition := harness.NewCRD(env.Namespace+".example", "Widget")
		crd = definition.Name
		selector := policyv1alpha1.ResourceSelector{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: crd}
		env.Hub.Make(ctx, definition, harness.NewClusterPolicy(env.Namespace, harness.On(east), selector))
		Eventually(ctx, func(g Gomega) {
			ref := names.NewRef(interpreter.CRD, "", crd)
			g.Expect(env.View.Policies.For(ctx, ref)).NotTo(BeEmpty())
			g.Expect(env.View.Cache.Get(ctx, client.ObjectKeyFromObject(definition), definition)).To(Succeed())
			_, template, _ := env.Templates.Get(ctx, ref)
			g.Expect(template).NotTo(BeNil())
		}).Should(Succeed())

		deployment := harness.NewDeployment(env.Namespace, "operator", 1)
		env.Hub.Make(ctx, deployment)
		operator = placed{deployment, harness.NewBinding(deployment, map[string]int32{east: 1, west: 1})}
		env.Hub.Make(ctx, operator.binding)
		Eventually(ctx, operator.workIn(west)).ShouldNot(BeNil())
		Expect(operator.workIn(east)(ctx)).To(BeNil())
		Eventually(ctx, operator.reasonIn(east)).Should(ContainSubstring("waiting for the Work of CustomResourceDefinition " + crd))
	})

	It("waits for the CRD's Work in the members that get the CRD", func(ctx SpecContext) {
		runClaims()
		Eventually(ctx, operator.workIn(east)).WithTimeout(25 * time.Second).ShouldNot(BeNil())
		name := names.Work(names.NewRef(interpreter.CRD, "", crd))[0]
		Expect(harness.Exists[workv1alpha1.Work](ctx, env.Hub, names.ExecutionNamespace(east), name)).To(BeTrue())
	})

	It("stops waiting for a CRD that gets no Work", func(ctx SpecContext) {
		env.FastForward(ctx, 30*time.Second, func(g Gomega) { g.Expect(operator.workIn(east)(ctx)).NotTo(BeNil()) })
	})
})
