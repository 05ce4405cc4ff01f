package render_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/yaml"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/override"
)

// dividedAs gives the members a, b, c and so on their shares. A member with 0 gets no copy.
func dividedAs(shares ...int32) *workv1alpha2.ResourceBindingSpec {
	spec := &workv1alpha2.ResourceBindingSpec{Placement: &policyv1alpha1.Placement{
		ReplicaScheduling: &policyv1alpha1.ReplicaSchedulingStrategy{ReplicaSchedulingType: policyv1alpha1.ReplicaSchedulingTypeDivided},
	}}
	for i, replicas := range shares {
		if replicas > 0 {
			spec.Clusters, spec.Replicas = append(spec.Clusters, scheduler.Share{Name: string(rune('a' + i)), Replicas: replicas}), spec.Replicas+replicas
		}
	}
	return spec
}

func duplicatedIn(replicas int32, members ...string) *workv1alpha2.ResourceBindingSpec {
	spec := &workv1alpha2.ResourceBindingSpec{Replicas: replicas}
	for _, member := range members {
		spec.Clusters = append(spec.Clusters, scheduler.Share{Name: member, Replicas: replicas})
	}
	return spec
}

// delivery is one template, with the Works that its plans have written.
type delivery struct {
	template    *unstructured.Unstructured
	annotations map[string]string
	workloads   []render.Workload
	overrides   []*override.Policy
	works       map[string]*workv1alpha1.Work
}

func deliveryOf(apiVersion, kind, spec string) *delivery {
	return &delivery{template: object(`{apiVersion: %s, kind: %s, metadata: {name: web}, spec: {%s}}`, apiVersion, kind, spec)}
}

func budgetOf(spec string, workloads ...*workv1alpha2.ResourceBindingSpec) *delivery {
	d := deliveryOf("policy/v1", "PodDisruptionBudget", "selector: {matchLabels: {app: web}}, "+spec)
	d.workloads = []render.Workload{{PodLabels: labels.Set{"app": "other"}, Spec: dividedAs(9, 1, 5)}}
	for _, workload := range workloads {
		d.workloads = append(d.workloads, render.Workload{PodLabels: labels.Set{"app": "web", "tier": "front"}, Spec: workload})
	}
	return d
}

func (d *delivery) overrideIn(member, path string, value any) {
	var policy override.Policy
	Expect(yaml.Unmarshal(fmt.Appendf(nil, `{metadata: {name: p}, spec: {overrideRules: [{targetCluster: {clusterNames: [%s]},
		overriders: {plaintext: [{operator: add, path: %s, value: %v}]}}]}}`, member, path, value), &policy)).To(Succeed())
	d.overrides = append(d.overrides, &policy)
}

// place plans with a binding, and keeps the Works of its targets.
func (d *delivery) place(spec *workv1alpha2.ResourceBindingSpec) *delivery {
	GinkgoHelper()
	in := &render.Input{Binding: &workv1alpha2.ResourceBinding{Spec: *spec}, Lookups: noWaits{}, Members: map[string]render.Member{}, Workloads: d.workloads}
	in.Binding.Annotations = d.annotations
	in.Binding.Spec.Resource = workv1alpha2.ObjectReference{APIVersion: d.template.GetAPIVersion(), Kind: d.template.GetKind(), Name: "web"}
	for member, work := range d.works {
		in.Members[member] = render.Member{Work: work}
	}
	Expect(in.SetTemplate(d.template, interpreter.BuiltIn(in.Ref().GroupKind()), d.overrides)).To(Succeed())
	d.works = map[string]*workv1alpha1.Work{}
	for _, step := range render.Plan(in).Targets {
		Expect(step.Copy, step.Err, step.Blocked).NotTo(BeNil())
		d.works[step.Member] = step.Work
	}
	return d
}

// placeAsBefore writes the Works of a release that divided nothing but the replicas.
func (d *delivery) placeAsBefore(spec *workv1alpha2.ResourceBindingSpec) *delivery {
	d.works = map[string]*workv1alpha1.Work{}
	binding := &workv1alpha2.ResourceBinding{Spec: *spec}
	names.Annotate(binding, v1alpha1.UndividedAnnotation, revision(d.template).TemplateHash)
	for _, share := range spec.Clusters {
		d.works[share.Name] = newWork()
		source := render.Source{Template: d.template, Revision: revision(d.template), Rule: interpreter.BuiltIn(names.RefOf(d.template).GroupKind()), Binding: binding}
		Expect(render.Work(d.works[share.Name], source, share)).Error().NotTo(HaveOccurred())
		Expect(d.works[share.Name].Annotations).NotTo(HaveKey(v1alpha1.DivisionAnnotation))
	}
	return d
}

func (d *delivery) manifestIn(member string) *unstructured.Unstructured {
	manifest, err := render.Parse(d.works[member].Spec.Workload.Manifests[0])
	Expect(err).NotTo(HaveOccurred())
	return manifest
}

// values lists a field of each member's copy. A missing field is shown as a dash.
func (d *delivery) values(path string) string {
	var values []string
	for _, member := range slices.Sorted(maps.Keys(d.works)) {
		value, found, _ := unstructured.NestedFieldNoCopy(d.manifestIn(member).Object, strings.Split(path, ".")...)
		if !found {
			value = "-"
		}
		values = append(values, fmt.Sprint(member, ":", value))
	}
	return strings.Join(values, " ")
}

var _ = Describe("A disruption budget", func() {
	everywhere := duplicatedIn(0, "a", "b", "c")
	shifting, leaving := dividedAs(10, 9), dividedAs(0, 6)
	shifting.Replicas = 10
	leaving.GracefulEvictionTasks = []workv1alpha2.GracefulEvictionTask{{FromCluster: "a", Replicas: new(int32(6))}}

	DescribeTable("is divided with the Pods that it selects", func(field string, value any, want string, workloads ...*workv1alpha2.ResourceBindingSpec) {
		Expect(budgetOf(fmt.Sprint(field, ": ", value), workloads...).place(everywhere).values("spec." + field)).To(Equal(want))
	},
		Entry("evenly", "minAvailable", 3, "a:1 b:1 c:1", dividedAs(2, 2, 2)),
		Entry("by the shares", "minAvailable", 3, "a:2 b:1 c:0", dividedAs(4, 2)),
		Entry("so that each member may evict a Pod", "maxUnavailable", 3, "a:1 b:1 c:1", dividedAs(10, 1, 1)),
		Entry("of several workloads", "maxUnavailable", 4, "a:1 b:3 c:0", dividedAs(1, 3), dividedAs(1, 3)),
		Entry("when it asks for more than there are", "minAvailable", 12, "a:8 b:4 c:0", dividedAs(4, 2)),
		Entry("without the surplus of a shift", "minAvailable", 8, "a:9 b:8 c:0", shifting),
		Entry("with an old copy that still serves", "minAvailable", 4, "a:5 b:5 c:0", leaving),
		Entry("but not as a percentage", "minAvailable", "50%", "a:50% b:50% c:50%", dividedAs(2, 2, 2)),
		Entry("nor for full copies", "minAvailable", 4, "a:4 b:4 c:4", duplicatedIn(6, "a", "b")),
		Entry("nor for no workload", "minAvailable", 4, "a:4 b:4 c:4"),
	)

	It("is divided among the members that have it", func() {
		Expect(budgetOf("minAvailable: 2", dividedAs(2, 2, 2)).place(duplicatedIn(0, "a", "b")).values("spec.minAvailable")).To(Equal("a:1 b:1"))
	})

	It("gives way to an override, and has the same revision under any shares", func() {
		d := budgetOf("minAvailable: 3", dividedAs(2, 2, 2))
		d.overrideIn("a", "/spec/minAvailable", 0)
		d.overrideIn("b", "/spec/unhealthyPodEvictionPolicy", "AlwaysAllow")
		Expect(d.place(everywhere).values("spec.minAvailable")).To(Equal("a:0 b:1 c:1"))
		before := d.works["b"].Annotations[v1alpha1.RevisionAnnotation]
		d.workloads[1].Spec = dividedAs(0, 6)
		Expect(d.place(everywhere).values("spec.minAvailable")).To(Equal("a:0 b:3 c:0"))
		Expect(d.works["b"].Annotations).To(HaveKeyWithValue(v1alpha1.RevisionAnnotation, before))
	})

	It("that an earlier release delivered stays whole until the shares change", func() {
		d := budgetOf("minAvailable: 3", dividedAs(2, 2, 2)).placeAsBefore(everywhere)
		before := d.works["a"].Spec
		Expect(d.place(everywhere).place(everywhere).works["a"].Spec).To(Equal(before))
		d.workloads[1].Spec = dividedAs(3, 3, 3)
		Expect(d.place(everywhere).values("spec.minAvailable")).To(Equal("a:1 b:1 c:1"))
	})

	It("that another control plane delivered stays whole until it is edited", func() {
		d := budgetOf("minAvailable: 3", dividedAs(2, 2, 2))
		d.annotations = map[string]string{v1alpha1.UndividedAnnotation: revision(d.template).TemplateHash}
		Expect(d.place(everywhere).values("spec.minAvailable")).To(Equal("a:3 b:3 c:3"))
		names.Annotate(d.template, "edited", "true")
		Expect(d.place(everywhere).values("spec.minAvailable")).To(Equal("a:1 b:1 c:1"))
	})
})

var _ = It("The parts of a budget or a partition add up to it, fit the shares, and never fall as it rises", func() {
	const partition = "spec.updateStrategy.rollingUpdate.partition"
	rapid.Check(GinkgoT(), func(t *rapid.T) {
		g, spec := NewWithT(t), dividedAs(rapid.SliceOfN(rapid.Int32Range(1, 9), 1, 5).Draw(t, "shares")...)
		whole, path := rapid.Int32Range(1, spec.Replicas).Draw(t, "whole"), rapid.SampledFrom([]string{"spec.minAvailable", "spec.maxUnavailable", partition}).Draw(t, "path")
		with := func(value int32) *delivery {
			if path == partition {
				return deliveryOf("apps/v1", "StatefulSet", fmt.Sprintf("updateStrategy: {rollingUpdate: {partition: %d}}", value)).place(spec)
			}
			return budgetOf(fmt.Sprint(strings.TrimPrefix(path, "spec."), ": ", value), spec).place(duplicatedIn(0, "a", "b", "c", "d", "e"))
		}
		lower, d := with(whole-1), with(whole)
		for member := range d.works {
			less, _ := interpreter.PodCountAt(lower.manifestIn(member), path)
			part, _ := interpreter.PodCountAt(d.manifestIn(member), path)
			g.Expect(part).To(And(BeNumerically(">=", less), BeNumerically("<=", spec.AssignedReplicasForCluster(member))))
			whole -= part
		}
		g.Expect(whole).To(BeZero())
	})
})

var _ = It("Scaling up releases no Pod that a partition holds, and any scaling keeps the sum of its parts", func() {
	const partition = "spec.updateStrategy.rollingUpdate.partition"
	rapid.Check(GinkgoT(), func(t *rapid.T) {
		g, shares := NewWithT(t), rapid.SliceOfN(rapid.Int32Range(1, 9), 2, 5).Draw(t, "shares")
		whole := rapid.Int32Range(1, dividedAs(shares...).Replicas).Draw(t, "whole")
		d := deliveryOf("apps/v1", "StatefulSet", fmt.Sprintf("updateStrategy: {rollingUpdate: {partition: %d}}", whole))
		parts := func() (parts []int32, sum int32) {
			for _, member := range slices.Sorted(maps.Keys(d.place(dividedAs(shares...)).works)) {
				part, _ := interpreter.PodCountAt(d.manifestIn(member), partition)
				parts, sum = append(parts, part), sum+part
			}
			return parts, sum
		}
		before, _ := parts()
		shares[rapid.IntRange(0, len(shares)-1).Draw(t, "grows")] += rapid.Int32Range(1, 9).Draw(t, "by")
		after, _ := parts()
		g.Expect(after).To(Equal(before))

		shares[rapid.IntRange(0, len(shares)-1).Draw(t, "shrinks")] = 1
		after, sum := parts()
		again, _ := parts()
		g.Expect(sum).To(Equal(whole))
		g.Expect(again).To(Equal(after))
	})
})

var _ = DescribeTable("The limits of a rolling update are divided, and leave each member a way to roll out", func(strategy, unavailable, surge string) {
	d := deliveryOf("apps/v1", "Deployment", "strategy: {rollingUpdate: {"+strategy+"}}").place(dividedAs(6, 3, 3))
	Expect([]string{d.values("spec.strategy.rollingUpdate.maxUnavailable"), d.values("spec.strategy.rollingUpdate.maxSurge")}).To(Equal([]string{unavailable, surge}))
},
	Entry(nil, "maxUnavailable: 4, maxSurge: 8", "a:2 b:1 c:1", "a:4 b:2 c:2"),
	Entry(nil, "maxUnavailable: 1, maxSurge: 1", "a:1 b:0 c:0", "a:1 b:1 c:1"),
	Entry(nil, "maxUnavailable: 1", "a:1 b:0 c:0", "a:- b:- c:-"),
	Entry(nil, "maxUnavailable: 1, maxSurge: 0", "a:1 b:1 c:1", "a:0 b:0 c:0"),
	Entry(nil, "maxUnavailable: 1, maxSurge: 0%", "a:1 b:1 c:1", "a:0% b:0% c:0%"),
	Entry(nil, "maxUnavailable: 0, maxSurge: 25%", "a:0 b:0 c:0", "a:25% b:25% c:25%"),
)

var _ = Describe("A Divided StatefulSet", func() {
	const start, partition = "spec.ordinals.start", "spec.updateStrategy.rollingUpdate.partition"
	var d *delivery
	BeforeEach(func() {
		d = deliveryOf("apps/v1", "StatefulSet", "replicas: 6, updateStrategy: {rollingUpdate: {partition: 3}}")
	})

	It("has other ordinals in each member, which no share or policy changes", func() {
		Expect(d.place(dividedAs(0, 3, 3)).values(start)).To(Equal("b:- c:10000"))
		Expect(d.place(dividedAs(1, 4, 1)).values(start)).To(Equal("a:20000 b:- c:10000"))
		Expect(d.place(dividedAs(3, 0, 3)).values(start)).To(Equal("a:20000 c:10000"))
		Expect(d.place(dividedAs(2, 0, 2, 2)).values(start)).To(Equal("a:20000 c:10000 d:30000"))
		Expect(d.place(dividedAs(2, 2, 2)).values(start)).To(Equal("a:20000 b:- c:10000"))
		Expect(d.place(duplicatedIn(6, "a", "c", "e")).values(start)).To(Equal("a:20000 c:10000 e:-"))
	})

	It("keeps its names when it moves as a whole", func() {
		Expect(d.place(dividedAs(6)).place(dividedAs(0, 6)).values(start)).To(Equal("b:-"))
		Expect(d.place(dividedAs(3, 3)).values(start)).To(Equal("a:10000 b:-"))
	})

	It("counts from its own first ordinal, unless an override sets that", func() {
		d = deliveryOf("apps/v1", "StatefulSet", "ordinals: {start: 1}")
		d.overrideIn("b", "/spec/minReadySeconds", 1)
		d.overrideIn("c", "/spec/ordinals/start", 7)
		Expect(d.place(dividedAs(2, 2, 2)).values(start)).To(Equal("a:1 b:10001 c:7"))
		Expect(d.manifestIn("b").GetAnnotations()).To(HaveKeyWithValue(v1alpha1.OrdinalOffsetAnnotation, "10000"))
		Expect(d.manifestIn("c").GetAnnotations()).To(HaveKeyWithValue(v1alpha1.OrdinalOffsetAnnotation, v1alpha1.OrdinalsOverridden))
	})

	It("that an earlier release delivered keeps its ordinals for good, and its partition until it changes", func() {
		before := d.placeAsBefore(dividedAs(3, 3)).works
		Expect(d.place(dividedAs(3, 3)).works).To(Equal(before))
		d.place(dividedAs(2, 2, 2))
		Expect([]string{d.values(start), d.values(partition)}).To(Equal([]string{"a:- b:- c:10000", "a:1 b:1 c:1"}))
	})

	It("gives back its template from any member's Work", func() {
		rule := interpreter.BuiltIn(interpreter.StatefulSet)
		Expect(d.place(dividedAs(2, 2, 2)).values(partition)).To(Equal("a:1 b:1 c:1"))
		for _, work := range d.works {
			Expect(revision(d.template).FromWork(work, rule)).To(HaveField("Hash", revision(d.template).Hash))
		}
	})
})
