package view

import (
	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/simulate"
)

var _ = DescribeTable("A member's room", func(ready metav1.ConditionStatus, want OmegaMatcher) {
	cluster := &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "east"}}
	cluster.Status.Conditions = []metav1.Condition{{Type: clusterv1alpha1.ClusterConditionReady, Status: ready}}
	result := &simulate.Result{}
	result.Outcome.Verdicts = []scheduler.Verdict{{Member: "east", Estimate: &estimator.Result{Replicas: 236}}}
	Expect(explainMember(result, cluster, nil).Room).To(want)
},
	Entry("is shown while it is ready", metav1.ConditionTrue, HaveValue(BeEquivalentTo(236))),
	Entry("is unknown while it is down", metav1.ConditionFalse, BeNil()),
)
