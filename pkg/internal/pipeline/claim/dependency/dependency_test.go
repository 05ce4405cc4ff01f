package dependency_test

import (
	"errors"
	"fmt"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/yaml"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

func parse[T any](format string, args ...any) (value T) {
	GinkgoHelper()
	Expect(yaml.Unmarshal(fmt.Appendf(nil, format, args...), &value)).To(Succeed())
	return value
}

var web = names.Ref{Group: "apps", Kind: "Deployment", Namespace: "default", Name: "web"}

var _ = DescribeTable("A workload may not have a dependency",
	func(reference, why string) {
		allowed, refused := dependency.Allowed(web, parse[[]dependency.Reference](`[{%s}, {apiVersion: v1, kind: Secret, name: fine}]`, reference))
		Expect(refused).To(MatchError(ContainSubstring(why)))
		Expect(allowed).To(Equal([]dependency.Reference{{APIVersion: "v1", Kind: "Secret", Namespace: "default", Name: "fine"}}))
	},
	Entry("in another namespace", "apiVersion: v1, kind: Secret, namespace: other, name: a", "Secret other/a does not follow it: it is outside"),
	Entry("with no name or selector", "apiVersion: v1, kind: Secret", "a name or a labelSelector"),
	Entry("with a bad selector", "apiVersion: v1, kind: Secret, labelSelector: {matchExpressions: [{key: a, operator: Near}]}", "its labelSelector"),
	Entry("of the control plane's kinds", "apiVersion: work.karmada.io/v1alpha1, kind: Work, name: a", "never propagated"),
	Entry("on a quota", "apiVersion: v1, kind: ResourceQuota, name: a", "it limits the whole namespace"),
	Entry("on a LimitRange", "apiVersion: v1, kind: LimitRange, name: a", "it limits the whole namespace"),
)

var _ = Describe("Resolve", func() {
	references, _ := dependency.Allowed(web, []dependency.Reference{
		{APIVersion: "v1", Kind: "ConfigMap", Name: "named"}, {APIVersion: "v1", Kind: "ConfigMap", Name: "missing"}, {APIVersion: "v1", Kind: "ConfigMap", Name: "kube-root-ca.crt"},
		{APIVersion: "v1", Kind: "ConfigMap", LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}}},
	})

	It("finds each object once, of those that exist in the namespace and may be sent", func() {
		var all []metav1.Object
		for _, text := range []string{
			"name: named, labels: {a: b}", "name: labelled, labels: {a: b}", "name: other", "name: kube-root-ca.crt", `name: system, labels: {a: b, karmada.io/system: "true"}`,
			"name: sh.helm.release.v1.web.v1, labels: {a: b}", `name: going, labels: {a: b}, deletionTimestamp: "2020-01-01T00:00:00Z"`,
		} {
			all = append(all, parse[*metav1.ObjectMeta]("{namespace: default, %s}", text), parse[*metav1.ObjectMeta]("{namespace: other, %s}", text))
		}
		Expect(dependency.Resolve(web, references, false, func(names.Ref) ([]metav1.Object, error) { return all, nil })).To(Equal([]names.Ref{
			{Kind: "ConfigMap", Namespace: "default", Name: "labelled"}, {Kind: "ConfigMap", Namespace: "default", Name: "named"},
		}))
	})

	It("does not take unknown for absent", func() {
		_, err := dependency.Resolve(web, references, false, func(names.Ref) ([]metav1.Object, error) { return nil, errors.New("forbidden") })
		Expect(err).To(MatchError(ContainSubstring("forbidden")))
	})
})

var _ = Describe("Attach", func() {
	template := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"namespace": "default", "name": "login", "uid": "u"}}}
	parent := func(name, spec string) dependency.Parent {
		binding := parse[*dependency.Binding](`{metadata: {namespace: default, name: %s, labels: {resourcebinding.karmada.io/permanent-id: id-%[1]s}}, spec: {%s}}`, name, spec)
		return dependency.Parent{Binding: binding, Members: dependency.Members(&binding.Spec)}
	}
	attach := func(stored *dependency.Binding, parents ...dependency.Parent) *dependency.Binding {
		return dependency.Attach(stored, "login-secret", template, parents)
	}

	It("names the workload as Karmada does, and covers a member that it has yet to leave", func() {
		binding := attach(nil, parent("nginx-deployment", "clusters: [{name: m2, replicas: 3}], gracefulEvictionTasks: [{fromCluster: m1, replicas: 2}]"))
		Expect(binding.Labels).To(Equal(map[string]string{"resourcebinding.karmada.io/depended-by-5bdc5c4dcf": "id-nginx-deployment"}))
		Expect(binding.Spec.RequiredBy).To(ConsistOf(HaveField("Clusters", []scheduler.Share{{Name: "m1", Replicas: 2}, {Name: "m2", Replicas: 3}})))
		Expect(metav1.GetControllerOf(binding)).To(HaveField("UID", BeEquivalentTo("u")))
	})

	It("sends it to exactly the members that need it, whatever came before and in whatever order", func() {
		parents := rapid.SliceOfNDistinct(rapid.Custom(func(t *rapid.T) dependency.Parent {
			return parent(rapid.StringMatching("w[a-d]").Draw(t, "name"), fmt.Sprintf("clusters: [{name: m%d}], preserveResourcesOnDeletion: %t, conflictResolution: %s",
				rapid.IntRange(1, 3).Draw(t, "member"), rapid.Bool().Draw(t, "preserve"), rapid.SampledFrom([]string{"Abort", "Overwrite"}).Draw(t, "conflict")))
		}), 1, 4, func(p dependency.Parent) string { return p.Binding.Name })
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g, now := NewWithT(t), parents.Draw(t, "now")
			fresh, shuffled := attach(nil, now...), rapid.Permutation(now).Draw(t, "shuffled")
			g.Expect(attach(attach(nil, parents.Draw(t, "before")...), shuffled...)).To(Equal(fresh))
			g.Expect(dependency.Disagreement(fresh, shuffled)).To(Equal(dependency.Disagreement(fresh, now)))
			needed := sets.New[scheduler.Share]()
			for _, p := range now {
				needed.Insert(p.Members...)
			}
			g.Expect(names.Targets(&fresh.Spec)).To(ConsistOf(needed.UnsortedList()))
			g.Expect(dependency.Vacant(attach(fresh))).To(BeTrue())
		})
	})

	It("takes the stronger of its workloads' settings and reports the difference, unless it has a policy", func() {
		parents := []dependency.Parent{parent("a", "conflictResolution: Overwrite"), parent("b", "preserveResourcesOnDeletion: true")}
		binding := attach(nil, parents...)
		Expect(binding.Spec).To(And(HaveField("ConflictResolution", policyv1alpha1.ConflictOverwrite), HaveField("PreserveResourcesOnDeletion", HaveValue(BeTrue()))))
		Expect(dependency.Disagreement(binding, parents)).To(And(
			ContainSubstring("ConflictResolution conflicted (Overwrite vs Abort)"), ContainSubstring("PreserveResourcesOnDeletion conflicted (true vs false)")))

		claimed := attach(parse[*dependency.Binding](`{metadata: {annotations: {clusterpropagationpolicy.karmada.io/name: own}}, spec: {conflictResolution: Abort}}`), parents...)
		Expect(claimed.Spec).To(And(HaveField("ConflictResolution", policyv1alpha1.ConflictAbort), HaveField("PreserveResourcesOnDeletion", BeNil())))
		Expect(dependency.Disagreement(claimed, parents)).To(BeEmpty())
		Expect(dependency.Vacant(attach(claimed))).To(BeFalse())
	})

	It("preserves a copy only where a preserved workload was the last to need it", func() {
		going, other := parent("a", "clusters: [{name: m1}, {name: m2}], preserveResourcesOnDeletion: true"), parent("b", "clusters: [{name: m2}]")
		before := attach(nil, going, other)
		Expect(dependency.Preserved(attach(before, other), "m1")).To(BeFalse(), "the workload only stopped using it")
		going.Binding.DeletionTimestamp = new(metav1.Now())
		after := attach(before, going, other)
		Expect([]bool{dependency.Preserved(after, "m1"), dependency.Preserved(after, "m2")}).To(Equal([]bool{true, false}))
	})

	It("gains no workload or member once its template may not be sent", func() {
		stored := attach(nil, parent("a", "clusters: [{name: m1}, {name: m2}]"))
		in := dependency.Input{
			Ref: names.RefOf(template), Template: template.DeepCopy(), Stored: stored, Copies: map[types.NamespacedName][]string{}, Workloads: map[types.NamespacedName]*dependency.Binding{},
		}
		in.Template.SetLabels(map[string]string{names.ClaimedByLabel: "someone"})
		for name, members := range map[string][]string{"a": {"m2", "m3"}, "b": {"m1"}} {
			key := types.NamespacedName{Namespace: "default", Name: name}
			in.Workloads[key], in.Copies[key] = parent(name, "propagateDeps: true").Binding, members
		}
		planned, _ := dependency.Plan(in)
		Expect(names.Targets(&planned.Spec)).To(Equal([]scheduler.Share{{Name: "m2"}}))
	})

	It("leaves an entry that someone else wrote", func() {
		stored := parse[*dependency.Binding](`{spec: {requiredBy: [{namespace: default, name: theirs, clusters: [{name: m3}]}]}}`)
		Expect(attach(attach(stored, parent("a", ""))).Spec.RequiredBy).To(Equal(stored.Spec.RequiredBy))
	})
})

var _ = DescribeTable("A member is done with a Work's earlier content",
	func(appliedGeneration int, observed string, want bool) {
		Expect(dependency.Switched(parse[*workv1alpha1.Work](`{metadata: {generation: 2},
			status: {conditions: [{type: Applied, status: "True", observedGeneration: %d}], manifestStatuses: [{%s}]}}`, appliedGeneration, observed))).To(Equal(want))
	},
	Entry("once the new is healthy", 2, "health: Healthy, status: {replicas: 2}", true),
	Entry("not before it is applied", 1, "health: Healthy", false),
	Entry("not while old Pods may be serving", 2, "health: Unhealthy, status: {replicas: 2}", false),
	Entry("not while an old Pod is what makes it healthy", 2, "health: Healthy, status: {replicas: 2, updatedReplicas: 1, availableReplicas: 1}", false),
	Entry("not while a StatefulSet has updated none", 2, "identifier: {group: apps, kind: StatefulSet}, health: Healthy, status: {replicas: 2}", false),
	Entry("not while a DaemonSet has old Pods", 2, "health: Healthy, status: {currentNumberScheduled: 2, updatedNumberScheduled: 1}", false),
	Entry("not while its health is unknown", 2, "health: Unknown", false),
	Entry("if it has no Pods", 2, "health: Unhealthy, status: {}", true),
)
