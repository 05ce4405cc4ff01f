package order_test

import (
	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/order"
)

var _ = DescribeTable("A deleted Work is awaited",
	func(annotations map[string]string, leaving *metav1.Time, want bool) {
		work := &workv1alpha1.Work{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}}
		cluster := &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: leaving}}
		Expect(order.Awaited(work, cluster)).To(Equal(want))
	},
	Entry("by nothing, as a rule", nil, nil, false),
	Entry("by a new Work of its name", map[string]string{order.AwaitedAnnotation: "true"}, nil, true),
	Entry("by a user who hurries it", map[string]string{v1alpha1.RemoveNowAnnotation: "true"}, nil, true),
	Entry("not by one who took that back", map[string]string{v1alpha1.RemoveNowAnnotation: "false"}, nil, false),
	Entry("by its replacement in another member", map[string]string{v1alpha1.PurgeAnnotation: "true"}, nil, true),
	Entry("by an unjoin", nil, new(metav1.Unix(1, 0)), true),
)
