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

var _ = Describe("A condition of several Works", func() {
	// fleetWith gives the members a, b, c and so on one reason each. The member a is unreachable.
	fleetWith := func(conditionType string, reasons ...string) aggregate.Fleet {
		fleet := aggregate.Fleet{Works: map[string]*workv1alpha1.Work{}, Clusters: map[string]*clusterv1alpha1.Cluster{}}
		for i, reason := range reasons {
			name := string(rune('a' + i))
			fleet.Works[name] = &workv1alpha1.Work{Status: workv1alpha1.WorkStatus{Conditions: []metav1.Condition{{Type: conditionType, Reason: reason, Message: "details"}}}}
			fleet.Clusters[name] = &clusterv1alpha1.Cluster{Status: clusterv1alpha1.ClusterStatus{Conditions: []metav1.Condition{{Type: "Ready", Status: "True"}}}}
		}
		delete(fleet.Clusters, "a")
		return fleet
	}

	It("quotes a fight before other drift, and names the other reachable members", func() {
		Expect(aggregate.Drifted(fleetWith(v1alpha1.ConditionDrifted, v1alpha1.DriftFight))).To(BeNil())
		Expect(aggregate.Drifted(fleetWith(v1alpha1.ConditionDrifted, v1alpha1.DriftFight, v1alpha1.DriftReported, v1alpha1.DriftFight, v1alpha1.DriftFight))).
			To(And(HaveField("Reason", v1alpha1.DriftFight), HaveField("Message", "in c, details; it has also drifted in b, d")))
	})

	It("quotes the first member with Pending Pods, and counts the others", func() {
		Expect(aggregate.Pending(fleetWith(v1alpha1.ConditionTaintsTolerated, "Taint", "Taint", "Taint", "Taint"))).
			To(HaveField("Message", "in b, details; Pods are Pending on a taint in 2 more members"))
	})
})
