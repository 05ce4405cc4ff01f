package render_test

import (
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/override"
)

var _ = Describe("The defaults that a Work records", func() {
	var binding *workv1alpha2.ResourceBinding
	BeforeEach(func() {
		binding = &workv1alpha2.ResourceBinding{Spec: workv1alpha2.ResourceBindingSpec{Replicas: 1, Clusters: []workv1alpha2.TargetCluster{{Name: "m1", Replicas: 1}}}}
	})
	// plan renders a Job whose author has applied no field of its spec.
	plan := func(stored *workv1alpha1.Work, spec string, policies ...*override.Policy) *workv1alpha1.Work {
		GinkgoHelper()
		template := &unstructured.Unstructured{}
		Expect(yaml.Unmarshal([]byte(`{apiVersion: batch/v1, kind: Job, metadata: {name: a, managedFields: [{manager: kubectl, operation: Apply}]}, spec: `+spec+`}`), template)).To(Succeed())
		in := &render.Input{Binding: binding, Lookups: noWaits{}, Members: map[string]render.Member{"m1": {Work: stored}}}
		Expect(in.SetTemplate(template, interpreter.BuiltIn(interpreter.Job), policies)).To(Succeed())
		step := render.Plan(in).Targets[0]
		Expect(step.Copy, step.Err).NotTo(BeNil())
		return step.Work
	}
	// recorded says for each default's path whether an edit has brought it.
	recorded := func(work *workv1alpha1.Work) map[string]bool {
		manifest, err := render.Parse(work.Spec.Workload.Manifests[0])
		Expect(err).NotTo(HaveOccurred())
		paths := map[string]bool{}
		for _, field := range interpreter.Fields(manifest) {
			if edited, ok := render.DefaultsOf(work)[field.ID()]; ok {
				paths[field.Path.String()] = edited
			}
		}
		return paths
	}
	const plain = `{suspend: false, parallelism: 1}`

	It("keep their stored form", func() {
		Expect(plan(nil, `{suspend: false}`).Annotations).To(HaveKeyWithValue(v1alpha1.DefaultsAnnotation, "/1Xq4nw0"))
	})

	It("are added to a Work that was written before its kind's CRD was known", func() {
		template := object(`{apiVersion: example.io/v1, kind: Widget, metadata: {name: a, managedFields: [{manager: kubectl, operation: Apply}]}, spec: {size: 1}}`)
		kind := template.GroupVersionKind().GroupKind()
		planWith := func(stored *workv1alpha1.Work, rule interpreter.Rule) *workv1alpha1.Work {
			in := &render.Input{Binding: binding, Lookups: noWaits{}, Members: map[string]render.Member{"m1": {Work: stored}}}
			Expect(in.SetTemplate(template, rule, nil)).To(Succeed())
			return render.Plan(in).Targets[0].Work
		}
		known := interpreter.NewRule(kind, interpreter.Definition{CRD: true}, nil).WithDefaults([]interpreter.Default{{Path: []string{"spec", "size"}, Value: int64(1)}})
		Expect(recorded(planWith(planWith(nil, interpreter.BuiltIn(kind)), known))).To(HaveKey("/spec/size"))
	})

	It("are not added to a Work of an earlier release until it changes", func() {
		old := plan(nil, `{suspend: true, parallelism: 1}`)
		delete(old.Annotations, v1alpha1.DefaultsAnnotation)
		Expect(plan(old, `{suspend: true, parallelism: 1}`)).To(Equal(old))

		next := plan(old, plain)
		Expect(recorded(next)).To(Equal(map[string]bool{"/spec/suspend": true, "/spec/parallelism": false}))
		Expect(plan(next, plain)).To(Equal(next))
	})

	It("mark one that the author had spelt out before", func() {
		written := plan(nil, plain)
		written.Annotations[v1alpha1.DefaultsAnnotation] = "none"
		Expect(recorded(plan(written, plain))).To(HaveKeyWithValue("/spec/suspend", true))
	})

	It("mark one that a move had replaced in the stored manifest", func() {
		stopped := plan(nil, plain)
		stopped.Spec = plan(nil, `{suspend: true, parallelism: 1}`).Spec
		Expect(recorded(plan(stopped, plain))).To(HaveKeyWithValue("/spec/suspend", true))
	})

	It("leave out a share of divided replicas", func() {
		binding.Spec.Placement = &policyv1alpha1.Placement{ReplicaScheduling: &policyv1alpha1.ReplicaSchedulingStrategy{ReplicaSchedulingType: policyv1alpha1.ReplicaSchedulingTypeDivided}}
		Expect(recorded(plan(nil, plain))).To(Equal(map[string]bool{"/spec/suspend": false}))
	})

	It("leave out what an override sets", func() {
		policy := &override.Policy{}
		Expect(yaml.Unmarshal([]byte(`spec: {overrideRules: [{overriders: {plaintext: [{operator: replace, path: /spec/suspend, value: false}]}}]}`), policy)).To(Succeed())
		Expect(recorded(plan(nil, plain, policy))).To(Equal(map[string]bool{"/spec/parallelism": false}))
	})
})
