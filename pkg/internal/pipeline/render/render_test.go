package render_test

import (
	"fmt"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/deliver/ownership"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

func object(format string, args ...any) *unstructured.Unstructured {
	GinkgoHelper()
	parsed := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal(fmt.Appendf(nil, format, args...), &parsed.Object)).To(Succeed())
	return parsed
}

func deployment(metadata, spec string) *unstructured.Unstructured {
	return object(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, %s}, spec: {%s}}`, metadata, spec)
}

func newWork() *workv1alpha1.Work {
	return &workv1alpha1.Work{ObjectMeta: metav1.ObjectMeta{Namespace: "karmada-es-m1", Name: "web", Labels: map[string]string{workv1alpha2.WorkPermanentIDLabel: "id"}}}
}

func revision(template *unstructured.Unstructured) render.Revision {
	GinkgoHelper()
	made, err := render.NewRevision(template)
	Expect(err).NotTo(HaveOccurred())
	return made
}

// rendered fills work in, and returns its manifest.
func rendered(work *workv1alpha1.Work, template *unstructured.Unstructured, spec workv1alpha2.ResourceBindingSpec, share scheduler.Share) *unstructured.Unstructured {
	GinkgoHelper()
	binding := &workv1alpha2.ResourceBinding{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web-deployment"}, Spec: spec}
	Expect(render.Work(work, render.Source{Template: template, Revision: revision(template), Rule: interpreter.BuiltIn(template.GroupVersionKind().GroupKind()), Binding: binding}, share)).Error().NotTo(HaveOccurred())
	manifest, err := render.Parse(work.Spec.Workload.Manifests[0])
	Expect(err).NotTo(HaveOccurred())
	return manifest
}

var _ = DescribeTable("A revision's hashes",
	func(metadata, spec string, sameContent, sameTemplate bool) {
		before, after := revision(deployment("", "replicas: 1")), revision(deployment(metadata, spec))
		Expect([]bool{after.Hash == before.Hash, after.TemplateHash == before.TemplateHash}).To(Equal([]bool{sameContent, sameTemplate}))
	},
	Entry("ignore the hub's metadata", `uid: a, generation: 7`, "replicas: 1", true, true),
	Entry("ignore a claim", `labels: {propagationpolicy.karmada.io/permanent-id: a}, annotations: {propagationpolicy.karmada.io/name: b}`, "replicas: 1", true, true),
	Entry("tell scaling from new content", "", "replicas: 2", true, false),
	Entry("follow the spec", "", "replicas: 1, paused: true", false, false),
	Entry("follow a label", "labels: {a: b}", "replicas: 1", false, false),
)

var _ = Describe("Work", func() {
	DescribeTable("resolves conflicts as the template says, else as the policy does",
		func(annotation string, policy policyv1alpha1.ConflictResolution, want string) {
			work, template := newWork(), deployment(fmt.Sprintf("annotations: {work.karmada.io/conflict-resolution: %q}", annotation), "")
			manifest := rendered(work, template, workv1alpha2.ResourceBindingSpec{ConflictResolution: policy}, scheduler.Share{})
			Expect([]map[string]string{work.Annotations, manifest.GetAnnotations()}).To(HaveEach(HaveKeyWithValue("work.karmada.io/conflict-resolution", want)))
		},
		Entry(nil, "", policyv1alpha1.ConflictResolution(""), "abort"),
		Entry(nil, "nonsense", policyv1alpha1.ConflictOverwrite, "overwrite"),
		Entry(nil, "abort", policyv1alpha1.ConflictOverwrite, "abort"),
		Entry(nil, "overwrite", policyv1alpha1.ConflictAbort, "overwrite"),
	)

	It("hands out a Divided Job's completions exactly, and leaves no member's Pods idle", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g := NewWithT(t)
			spec := workv1alpha2.ResourceBindingSpec{Placement: &policyv1alpha1.Placement{
				ReplicaScheduling: &policyv1alpha1.ReplicaSchedulingStrategy{ReplicaSchedulingType: policyv1alpha1.ReplicaSchedulingTypeDivided},
			}}
			for i, replicas := range rapid.SliceOfN(rapid.Int32Range(1, 9), 1, 5).Draw(t, "shares") {
				spec.Clusters, spec.Replicas = append(spec.Clusters, scheduler.Share{Name: fmt.Sprint("m", i), Replicas: replicas}), spec.Replicas+replicas
			}
			left := spec.Replicas + rapid.Int32Range(0, 50).Draw(t, "more")
			job := object(`{apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {parallelism: %d, completions: %d}}`, spec.Replicas, left)
			for _, share := range spec.Clusters {
				manifest := rendered(newWork(), job, spec, share)
				g.Expect(interpreter.Replicas(manifest)).To(Equal(share.Replicas))
				completions, _ := interpreter.Completions(manifest)
				left -= completions
			}
			g.Expect(left).To(BeZero())
		})
	})

	It("changes nothing the second time, and its marks come off again without trace", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g := NewWithT(t)
			template, work := deployment("uid: a, generation: 2", "replicas: 0"), newWork()
			own := rapid.MapOfN(rapid.StringMatching("[a-z]{1,3}"), rapid.String(), 1, 3)
			template.SetLabels(own.Draw(t, "labels"))
			template.SetAnnotations(own.Draw(t, "annotations"))
			manifest := rendered(work, template, workv1alpha2.ResourceBindingSpec{}, scheduler.Share{})
			again := work.DeepCopy()
			rendered(again, template, workv1alpha2.ResourceBindingSpec{}, scheduler.Share{})
			g.Expect(again).To(Equal(work))

			hub := ownership.Hub{ID: "hub", TakeOver: "2020"}
			applied, err := ownership.ForMember(manifest, work, hub)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(ownership.Owner(applied, work, hub)).To(Equal(ownership.Ours))
			render.Release(applied)
			g.Expect(applied).To(Equal(interpreter.Prune(template)))
		})
	})
})

var _ = DescribeTable("Owner",
	func(managed bool, annotations, takeOver string, want ownership.Ownership) {
		live := deployment(fmt.Sprintf(`labels: {karmada.io/managed: "%t"}, annotations: {%s}`, managed, annotations), "")
		Expect(ownership.Owner(live, newWork(), ownership.Hub{ID: "us", TakeOver: takeOver})).To(Equal(want))
	},
	Entry("no label", false, "navarch.io/hub: us", "2021", ownership.Stranger),
	Entry("left behind by us", false, "navarch.io/released-by: us", "", ownership.Inherited),
	Entry("left behind by another hub", false, "navarch.io/released-by: them", "", ownership.Stranger),
	Entry("Karmada's", true, "", "", ownership.Inherited),
	Entry("another hub's", true, "navarch.io/hub: them", "", ownership.OtherHub),
	Entry("another hub's, after our take-over", true, `navarch.io/hub: them, navarch.io/take-over: "2020"`, "2021", ownership.Inherited),
	Entry("another hub's, after its later take-over", true, `navarch.io/hub: them, navarch.io/take-over: "2022"`, "2021", ownership.OtherHub),
	Entry("ours under the member's former name", true, "navarch.io/hub: us, work.karmada.io/namespace: karmada-es-old", "", ownership.Inherited),
	Entry("another Work's", true, "navarch.io/hub: us, work.karmada.io/namespace: karmada-es-m1, work.karmada.io/name: other", "", ownership.OtherWork),
)

var _ = DescribeTable("Owner leaves alone",
	func(metadata string, want ownership.Ownership) {
		live := deployment(`labels: {karmada.io/managed: "true"}, `+metadata, "")
		Expect(ownership.Owner(live, newWork(), ownership.Hub{ID: "us", TakeOver: "2021-01-01T00:00:00.000Z"})).To(Equal(want))
	},
	Entry("a child that has only its owner's label", "ownerReferences: [{kind: Database, name: db}]", ownership.Stranger),
	Entry("what another hub made after our take-over", `annotations: {navarch.io/hub: them}, creationTimestamp: "2021-06-01T00:00:00Z"`, ownership.OtherHub),
)

var _ = DescribeTable("Parse says what is wrong and quotes nothing",
	func(raw, want string) {
		_, err := render.Parse(workv1alpha1.Manifest{RawExtension: runtime.RawExtension{Raw: []byte(raw)}})
		Expect(err).To(MatchError(And(ContainSubstring(want), Not(ContainSubstring("hush")))))
	},
	Entry(nil, `["hush"]`, "not a JSON object"),
	Entry(nil, `null`, "not a JSON object"),
	Entry(nil, `{"apiVersion":"v1","kind":"Secret","data":"hush"}`, "metadata.name"),
	Entry(nil, `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"a","labels":{"hush":1}}}`, "quote numbers"),
)

var _ = DescribeTable("Check refuses what would be ignored",
	func(key, value string) {
		Expect(claim.Check(map[string]string{key: value})).To(MatchError(ContainSubstring(key)))
	},
	Entry(nil, "navarch.io/status", "sum"),
	Entry(nil, "navarch.io/on-drift", "Ignore"),
)
