package aggregate_test

import (
	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/aggregate"
)

var _ = It("An applied Work is not current while a change cannot be written to it, also after a restart", func() {
	binding := &workv1alpha2.ResourceBinding{Spec: workv1alpha2.ResourceBindingSpec{Clusters: []workv1alpha2.TargetCluster{{Name: "m1", Replicas: 2}}}}
	fleet := aggregate.Fleet{
		Works: map[string]*workv1alpha1.Work{"m1": {
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.ReplicasAnnotation: "2", v1alpha1.OverriddenReplicasAnnotation: "5"}},
			Status:     workv1alpha1.WorkStatus{Conditions: []metav1.Condition{{Type: "Applied", Status: "True"}}},
		}},
		Clusters: map[string]*clusterv1alpha1.Cluster{"m1": {Status: clusterv1alpha1.ClusterStatus{Conditions: []metav1.Condition{{Type: "Ready", Status: "True"}}}}},
	}
	_, reports := aggregate.Binding(binding, fleet)
	Expect(reports).To(ConsistOf(And(HaveField("Current", true), HaveField("Share", int32(5)))))

	const why = "the override broken fails"
	fleet.Unwritten = map[string]string{"m1": why}
	items, reports := aggregate.Binding(binding, fleet)
	Expect(items).To(ConsistOf(And(HaveField("Applied", false), HaveField("AppliedMessage", why))))
	Expect(reports).To(ConsistOf(HaveField("Current", false)))

	binding.Status.AggregatedStatus, fleet.Unwritten = items, nil
	afterRestart, _ := aggregate.Binding(binding, fleet)
	Expect(afterRestart).To(Equal(items))

	fleet.Unwritten = map[string]string{}
	items, _ = aggregate.Binding(binding, fleet)
	Expect(items).To(ConsistOf(HaveField("Applied", true)))
})

var _ = DescribeTable("A member that answers again counts as applied, although no Work has been reconciled since the start", func(before *clusterv1alpha1.Cluster) {
	binding := &workv1alpha2.ResourceBinding{Spec: workv1alpha2.ResourceBindingSpec{Clusters: []workv1alpha2.TargetCluster{{Name: "m1", Replicas: 2}}}}
	fleet := aggregate.Fleet{
		Works: map[string]*workv1alpha1.Work{"m1": {
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.ReplicasAnnotation: "2"}},
			Status:     workv1alpha1.WorkStatus{Conditions: []metav1.Condition{{Type: "Applied", Status: "True"}}},
		}},
		Clusters: map[string]*clusterv1alpha1.Cluster{"m1": before},
	}
	binding.Status.AggregatedStatus, _ = aggregate.Binding(binding, fleet)
	Expect(binding.Status.AggregatedStatus).To(ConsistOf(HaveField("Applied", false)))

	fleet.Clusters["m1"] = &clusterv1alpha1.Cluster{Status: clusterv1alpha1.ClusterStatus{Conditions: []metav1.Condition{{Type: "Ready", Status: "True"}}}}
	items, _ := aggregate.Binding(binding, fleet)
	Expect(items).To(ConsistOf(And(HaveField("AppliedMessage", ""), HaveField("Applied", true))))
},
	Entry("after it was not joined", nil),
	Entry("after it had not been probed", &clusterv1alpha1.Cluster{}),
	Entry("after it was not ready", &clusterv1alpha1.Cluster{Status: clusterv1alpha1.ClusterStatus{Conditions: []metav1.Condition{{Type: "Ready", Status: "False", Reason: "ClusterNotReachable"}}}}),
)
