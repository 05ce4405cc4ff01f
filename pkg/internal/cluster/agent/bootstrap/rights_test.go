package bootstrap_test

import (
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
)

var _ = DescribeTable("The notice of an agent whose Cluster was deleted at noon ends", func(resumed, ends string) {
	cluster := &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{
		DeletionTimestamp: new(metav1.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)), Annotations: map[string]string{v1alpha1.AgentResumedAnnotation: resumed},
	}}
	Expect(bootstrap.NoticeEnds(cluster).Format(time.TimeOnly)).To(Equal(ends))
},
	Entry("ten minutes later", "", "12:10:00"),
	Entry("or after a repeat of the unjoin", "2030-01-01T15:00:00Z", "15:10:00"),
	Entry("but no sooner for a slow clock", "2030-01-01T11:00:00Z", "12:10:00"),
	Entry("nor for what is no time", "soon", "12:10:00"),
)
