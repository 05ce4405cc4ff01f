package aggregate_test

import (
	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/aggregate"
)

var _ = DescribeTable("The members that have drifted can be read back from the binding", func(members ...string) {
	fleet := aggregate.Fleet{Works: map[string]*workv1alpha1.Work{}, Clusters: map[string]*clusterv1alpha1.Cluster{}}
	for _, name := range members {
		fleet.Works[name], fleet.Clusters[name] = &workv1alpha1.Work{}, &clusterv1alpha1.Cluster{}
		fleet.Works[name].Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionDrifted, Status: metav1.ConditionTrue, Message: "changed .a, .b"}}
		fleet.Clusters[name].Status.Conditions = []metav1.Condition{{Type: clusterv1alpha1.ClusterConditionReady, Status: metav1.ConditionTrue}}
	}
	Expect(aggregate.DriftedMembers(aggregate.Drifted(fleet).Message)).To(ConsistOf(members))
}, Entry("for one", "east"), Entry("for several", "east", "north", "west"))
