package status

import (
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/internal/hub"
)

type news = workv1alpha2.ResourceBindingStatus

var _ = DescribeTable("A binding may be behind its template", func(change func(*hub.Binding, *news), may bool) {
	saying := func(health workv1alpha2.ResourceHealth) news {
		return news{AggregatedStatus: []workv1alpha2.AggregatedStatusItem{
			{ClusterName: "a", Applied: true, Health: workv1alpha2.ResourceHealthy}, {ClusterName: "b", Applied: true, Health: health},
		}}
	}
	binding, want := &hub.Binding{Status: saying(workv1alpha2.ResourceUnhealthy)}, saying(workv1alpha2.ResourceHealthy)
	change(binding, &want)
	Expect(mayTrail(binding, want)).To(Equal(may))
},
	Entry("in saying that all are healthy", func(*hub.Binding, *news) {}, true),
	Entry("but not that one is not", func(_ *hub.Binding, n *news) { n.AggregatedStatus[0].Health = workv1alpha2.ResourceUnhealthy }, false),
	Entry("or is unknown", func(_ *hub.Binding, n *news) { n.AggregatedStatus[0].Health = workv1alpha2.ResourceUnknown }, false),
	Entry("or has failed to apply", func(_ *hub.Binding, n *news) { n.AggregatedStatus[0].Applied = false }, false),
	Entry("or has just been applied to", func(b *hub.Binding, _ *news) { b.Status.AggregatedStatus[0].Applied = false }, false),
	Entry("or has left", func(_ *hub.Binding, n *news) { n.AggregatedStatus = n.AggregatedStatus[:1] }, false),
	Entry("or has taken another's place", func(_ *hub.Binding, n *news) { n.AggregatedStatus[1].ClusterName = "c" }, false),
	Entry("nor with a new condition", func(_ *hub.Binding, n *news) { n.Conditions = []metav1.Condition{{Type: "Drifted"}} }, false),
	Entry("nor while a move waits for it", func(b *hub.Binding, _ *news) {
		b.Spec.GracefulEvictionTasks = []workv1alpha2.GracefulEvictionTask{{FromCluster: "c"}}
	}, false),
)
