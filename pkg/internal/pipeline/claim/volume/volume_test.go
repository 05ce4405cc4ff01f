package volume_test

import (
	"fmt"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
)

func object(text string) *unstructured.Unstructured {
	parsed := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal([]byte(text), &parsed.Object)).To(Succeed())
	return parsed
}

func workload(mode, claims string) *volume.Binding {
	return &volume.Binding{ObjectMeta: metav1.ObjectMeta{
		Namespace: "shop", Annotations: map[string]string{v1alpha1.VolumesAnnotation: mode, v1alpha1.ClaimsAnnotation: claims},
	}}
}

var _ = DescribeTable("A claim that leaves a member", func(template, policy string, kept bool, workloads []*volume.Binding, deleted bool) {
	claim, annotations := workload(policy, ""), map[string]string{}
	claim.Spec.Resource = workv1alpha2.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: "shop", Name: "data"}
	if template != "" {
		annotations[v1alpha1.VolumesAnnotation] = template
	}
	work := &metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.KeptAnnotation: fmt.Sprint(kept)}}
	Expect(volume.Disposable(claim, annotations, work, workloads)).To(Equal(deleted))
},
	Entry("is kept if nobody has said anything", "", "", false, []*volume.Binding{workload("", "data")}, false),
	Entry("is deleted if its workload is disposable", "", "", false, []*volume.Binding{workload("Disposable", "logs,data")}, true),
	Entry("is kept if only another claim's workload is", "", "", false, []*volume.Binding{workload("Disposable", "data2")}, false),
	Entry("is kept if one of its workloads is not", "", "", false, []*volume.Binding{workload("Disposable", "data"), workload("Keep", "data")}, false),
	Entry("is kept if its policy is disposable and its workload is not", "", "Disposable", false, []*volume.Binding{workload("Keep", "data")}, false),
	Entry("is deleted if its policy is disposable and it has no workload", "", "Disposable", false, nil, true),
	Entry("is kept if its template says so, whatever its workload says", "Keep", "", false, []*volume.Binding{workload("Disposable", "data")}, false),
	Entry("stays kept when a workload becomes disposable later", "", "Disposable", true, []*volume.Binding{workload("Disposable", "data")}, false),
	Entry("stops being kept when its template becomes disposable", "Disposable", "", true, nil, true),
)

var _ = DescribeTable("A claim or volume is bound", func(text string, bound bool) {
	Expect(volume.Bound(object(text))).To(Equal(bound))
},
	Entry("not while it is pending", "status: {phase: Pending}", false),
	Entry("not while it is available", "status: {phase: Available}", false),
	Entry("as soon as it names a volume", "{spec: {volumeName: disk}, status: {phase: Pending}}", true),
	Entry("also when it is lost", "status: {phase: Lost}", true),
	Entry("also when it is released", "status: {phase: Released}", true),
)

var _ = DescribeTable("A StatefulSet's own claim", func(claim string, own bool) {
	use, err := volume.UseOf(object("{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, uid: one}, spec: {volumeClaimTemplates: [{metadata: {name: data}}]}}"),
		interpreter.BuiltIn(interpreter.StatefulSet))
	Expect(err).NotTo(HaveOccurred())
	Expect(use.Own(object(claim))).To(Equal(own))
},
	Entry("is named after its template and an ordinal", "metadata: {name: data-db-12}", true),
	Entry("is not that of a set with a longer name", "metadata: {name: data-db-1-0}", false),
	Entry("may have any name if the set owns it", "metadata: {name: other, ownerReferences: [{uid: one}]}", true),
	Entry("is not one that another object owns", "metadata: {name: other, ownerReferences: [{uid: two}]}", false),
)

var _ = Describe("A workload's volumes", func() {
	reporting := func(members ...string) map[string]*workv1alpha1.Work {
		works := map[string]*workv1alpha1.Work{"empty": {}}
		for _, member := range members {
			works[member] = &workv1alpha1.Work{Status: workv1alpha1.WorkStatus{Conditions: []metav1.Condition{*volume.WorkCondition(nil, []string{"data"})}}}
		}
		return works
	}
	bound := func(members ...string) *volume.Binding {
		binding := workload("", "")
		binding.Status.Conditions = []metav1.Condition{*volume.BindingCondition(binding, reporting(members...))}
		return binding
	}

	It("pin it only where they are bound, and not under a policy with failover", func() {
		binding := bound("east", "west")
		Expect([]bool{volume.Pins(binding, "west"), volume.Pins(binding, "we"), volume.Pins(binding, "empty")}).To(Equal([]bool{true, false, false}))
		binding.Spec.Failover = &policyv1alpha1.FailoverBehavior{}
		Expect(volume.Pins(binding, "west")).To(BeFalse())
		binding.Annotations[v1alpha1.VolumesAnnotation] = v1alpha1.VolumesPinned
		Expect(volume.Pins(binding, "west")).To(BeTrue())
	})

	It("stay bound while a Work that was made again has not reported", func() {
		Expect(volume.BindingCondition(bound("east"), map[string]*workv1alpha1.Work{"east": {}})).To(HaveField("Message", "east"))
	})

	It("pin it in the last of more members than a condition can name", func() {
		var members []string
		for i := range 1000 {
			members = append(members, fmt.Sprintf("member-%040d", i))
		}
		binding := bound(members...)
		Expect(len(binding.Status.Conditions[0].Message)).To(BeNumerically("<=", 32768))
		Expect(volume.Pins(binding, members[999])).To(BeTrue())
	})
})

var _ = DescribeTable("A claim that a workload has needed in a member", func(change func(first *volume.Binding) []*volume.Binding, deleted bool) {
	claim, work, first, second := workload("", ""), &metav1.ObjectMeta{}, workload("Disposable", "data"), workload("Disposable", "data")
	first.Name, second.Name = "first", "second"
	claim.Spec.Resource = workv1alpha2.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: "shop", Name: "data"}
	claim.Spec.RequiredBy = []workv1alpha2.BindingSnapshot{{Name: "first", Clusters: []workv1alpha2.TargetCluster{{Name: "east"}}}}
	volume.NoteMounters(work, claim, "east")
	claim.Spec.RequiredBy = nil
	volume.NoteMounters(work, claim, "east")
	Expect(volume.Disposable(claim, nil, work, append(change(first), second))).To(Equal(deleted))
},
	Entry("is deleted when that moves and is disposable", func(first *volume.Binding) []*volume.Binding { return []*volume.Binding{first} }, true),
	Entry("is kept when that has been deleted", func(*volume.Binding) []*volume.Binding { return nil }, false),
	Entry("is kept while that is being deleted", func(first *volume.Binding) []*volume.Binding {
		first.DeletionTimestamp = new(metav1.Now())
		return []*volume.Binding{first}
	}, false),
	Entry("is kept when that is pinned and has changed to another claim", func(first *volume.Binding) []*volume.Binding {
		first.Annotations = map[string]string{v1alpha1.ClaimsAnnotation: "data-v2"}
		return []*volume.Binding{first}
	}, false),
)
