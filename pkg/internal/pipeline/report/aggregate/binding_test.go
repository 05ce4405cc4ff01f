package aggregate_test

import (
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/aggregate"
)

var _ = Describe("A binding", func() {
	const counts = `{"readyReplicas":2}`
	var (
		binding *workv1alpha2.ResourceBinding
		fleet   aggregate.Fleet
		// work and cluster are those of m1.
		work    *workv1alpha1.Work
		cluster *clusterv1alpha1.Cluster
	)
	BeforeEach(func() {
		binding = &workv1alpha2.ResourceBinding{}
		binding.Annotations = map[string]string{v1alpha1.TemplateHashAnnotation: "new"}
		binding.Spec.Resource = workv1alpha2.ObjectReference{APIVersion: "apps/v1", Kind: "Deployment"}
		binding.Spec.Replicas, binding.Spec.Clusters = 2, []workv1alpha2.TargetCluster{{Name: "m2", Replicas: 2}, {Name: "m1", Replicas: 2}}
		work = &workv1alpha1.Work{ObjectMeta: metav1.ObjectMeta{Generation: 3, Annotations: map[string]string{v1alpha1.TemplateHashAnnotation: "new", v1alpha1.ReplicasAnnotation: "2"}}}
		work.Status.Conditions = []metav1.Condition{{Type: "Applied", Status: "True", ObservedGeneration: 3}}
		work.Status.ManifestStatuses = []workv1alpha1.ManifestStatus{{Health: "Healthy", Status: &runtime.RawExtension{Raw: []byte(counts)}}}
		cluster = &clusterv1alpha1.Cluster{Status: clusterv1alpha1.ClusterStatus{Conditions: []metav1.Condition{{Type: "Ready", Status: "True"}}}}
		fleet = aggregate.Fleet{
			Works:     map[string]*workv1alpha1.Work{"m1": work, "m2": work.DeepCopy()},
			Clusters:  map[string]*clusterv1alpha1.Cluster{"m1": cluster, "m2": cluster.DeepCopy()},
			Unwritten: map[string]string{},
		}
	})
	goDark := func() {
		cluster.Status.Conditions[0].Status, cluster.Status.Conditions[0].Reason = "False", "ClusterNotReachable"
	}
	dropTarget := func() { binding.Spec.Clusters = binding.Spec.Clusters[:1] }
	fullyApplied := func() metav1.Condition {
		items, _ := aggregate.Binding(binding, fleet)
		return aggregate.FullyApplied(binding, items)
	}
	totals := func(template metav1.ObjectMeta, hash string) aggregate.Totals {
		_, reports := aggregate.Binding(binding, fleet)
		return aggregate.NewTotals(&template, hash, binding, reports, now)
	}

	It("has an entry for each member, in order", func() {
		items, reports := aggregate.Binding(binding, fleet)
		status := &runtime.RawExtension{Raw: []byte(counts)}
		Expect(items).To(Equal([]workv1alpha2.AggregatedStatusItem{
			{ClusterName: "m1", Applied: true, Health: "Healthy", Status: status}, {ClusterName: "m2", Applied: true, Health: "Healthy", Status: status},
		}))
		Expect(reports).To(HaveEach(And(HaveField("Current", true), HaveField("Target", true), HaveField("Share", int32(2)))))
		Expect(fullyApplied()).To(And(HaveField("Status", metav1.ConditionTrue), HaveField("Reason", "FullyAppliedSuccess")))
	})

	DescribeTable("says why a member lacks the present content", func(change func(), why string, counted, isAwaited bool) {
		change()
		items, reports := aggregate.Binding(binding, fleet)
		Expect(items[0]).To(And(HaveField("Applied", false), HaveField("AppliedMessage", ContainSubstring(why))))
		Expect(items[0].Status != nil).To(Equal(counted))
		Expect(items[0].Health).To(BeEquivalentTo(map[bool]string{true: "Healthy", false: "Unknown"}[counted]))
		Expect(reports[0].Status != nil).To(Equal(counted))
		Expect(reports[0]).To(And(HaveField("Current", false), HaveField("Awaited", isAwaited)))
		Expect(fullyApplied()).To(And(HaveField("Status", metav1.ConditionFalse), HaveField("Message", And(ContainSubstring("1 of 2 members; m1: "), ContainSubstring(why)))))
	},
		Entry("no Work yet", func() { delete(fleet.Works, "m1") }, names.WaitingForWork, false, true),
		Entry("a Work that is being deleted", func() { work.DeletionTimestamp = minute(0) }, names.WaitingForWork, false, true),
		Entry("a Work that is marked for removal", func() { work.Annotations[v1alpha1.WithdrawAnnotation] = v1alpha1.WithdrawMoved }, names.WaitingForWork, true, true),
		Entry("a Work with old content", func() { work.Annotations[v1alpha1.TemplateHashAnnotation] = "old" }, names.WaitingForWork, true, true),
		Entry("a Work with an old share", func() { work.Annotations[v1alpha1.ReplicasAnnotation] = "1" }, names.WaitingForWork, true, true),
		Entry("a Work that cannot be written", func() { fleet.Unwritten["m1"] = "denied" }, "denied", true, false),
		Entry("the same, just after a restart", func() {
			fleet.Unwritten, work.Annotations = nil, nil
			binding.Status.AggregatedStatus = []workv1alpha2.AggregatedStatusItem{{ClusterName: "m1", AppliedMessage: "denied"}}
		}, "denied", true, false),
		Entry("a Work that is yet to be applied", func() { work.Generation++ }, names.WaitingForMember, true, true),
		Entry("a refused apply", func() { work.Status.Conditions[0].Status, work.Status.Conditions[0].Message = "False", "frozen" }, "frozen", true, false),
		Entry("a failed apply with no message", func() { work.Status.Conditions[0].Status = "False" }, "not applied", true, false),
		Entry("a member that is not ready", goDark, "not ready (ClusterNotReachable)", false, false),
		Entry("a member that was never reached", func() { cluster.Status.Conditions = nil }, "not been reached", false, false),
		Entry("a member that is gone", func() { delete(fleet.Clusters, "m1") }, "not joined", false, false),
	)

	It("keeps a Job's result when its member becomes unreachable", func() {
		binding.Spec.Resource = workv1alpha2.ObjectReference{APIVersion: "batch/v1", Kind: "Job"}
		work.Status.ManifestStatuses[0].Status.Raw = complete(1, 2).Status
		goDark()
		_, reports := aggregate.Binding(binding, fleet)
		Expect(reports[0]).To(And(HaveField("Unknown", false), HaveField("Status", complete(1, 2).Status)))
	})

	It("counts a copy outside the placement until its Work, or its member, goes", func() {
		dropTarget()
		_, reports := aggregate.Binding(binding, fleet)
		Expect(reports).To(HaveExactElements(HaveField("Target", false), HaveField("Target", true)))
		Expect(fullyApplied().Message).To(ContainSubstring("outside the placement"))
		for _, going := range []metav1.Object{work, cluster} {
			going.SetDeletionTimestamp(minute(0))
			Expect(fullyApplied().Status).To(Equal(metav1.ConditionTrue))
			going.SetDeletionTimestamp(nil)
		}
	})

	It("is not fully applied with no member", func() {
		binding.Spec.Clusters, fleet.Works = nil, nil
		Expect(fullyApplied()).To(And(HaveField("Status", metav1.ConditionFalse), HaveField("Message", ContainSubstring("no member"))))
	})

	It("leaves out statuses that would make it too large to store, and still counts them", func() {
		for _, work := range fleet.Works {
			work.Status.ManifestStatuses[0].Status.Raw = []byte(`{"x":"` + strings.Repeat("x", 600<<10) + `"}`)
		}
		items, reports := aggregate.Binding(binding, fleet)
		Expect(items[0].Status).NotTo(BeNil())
		Expect(items[1]).To(And(HaveField("Status", BeNil()), HaveField("Applied", true), HaveField("AppliedMessage", ContainSubstring("does not fit"))))
		Expect(reports[1].Status).NotTo(BeNil())
	})

	It("counts as current for the template only if it was made from it, and its shares add up", func() {
		Expect(totals(template, "new")).To(And(HaveField("BindingCurrent", true), HaveField("Duplicated", true)))
		Expect(totals(template, "newer").BindingCurrent).To(BeFalse())
		binding.Spec.Replicas = 4
		Expect(totals(template, "new").BindingCurrent).To(BeFalse())
		binding.Spec.Placement = &policyv1alpha1.Placement{ReplicaScheduling: &policyv1alpha1.ReplicaSchedulingStrategy{ReplicaSchedulingType: "Divided"}}
		Expect(totals(template, "new")).To(And(HaveField("BindingCurrent", true), HaveField("Duplicated", false)))
		binding.Spec.Replicas = 5
		Expect(totals(template, "new").BindingCurrent).To(BeFalse())
	})

	It("that was written by hand counts as current for the template only once its Works do", func() {
		binding.Annotations = nil
		Expect(totals(template, "new").Reports).To(HaveEach(HaveField("Current", true)))
		Expect(totals(template, "newer").Reports).To(HaveEach(HaveField("Current", false)))
		work.Annotations[v1alpha1.ReplicasAnnotation] = "1"
		Expect(totals(template, "new").Reports[0].Current).To(BeFalse())
	})

	DescribeTable("shows counts per member", func(own, policy, label string, want bool) {
		binding.Annotations[v1alpha1.StatusAnnotation] = policy
		Expect(totals(metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.StatusAnnotation: own}, Labels: map[string]string{label: "Helm"}}, "new").PerMember).To(Equal(want))
	},
		Entry("not by default", "", "", "app", false),
		Entry("when the template asks", "PerMember", "Sum", "app", true),
		Entry("when the policy asks", "", "PerMember", "app", true),
		Entry("not when the template overrules the policy", "Sum", "PerMember", "app", false),
		Entry("for Helm", "", "", "app.kubernetes.io/managed-by", true),
		Entry("for Flux's Helm releases", "", "", "helm.toolkit.fluxcd.io/name", true),
		Entry("for Flux's Kustomizations", "", "", "kustomize.toolkit.fluxcd.io/name", true),
		Entry("not when the policy overrules Helm", "", "Sum", "app.kubernetes.io/managed-by", false),
	)
})
