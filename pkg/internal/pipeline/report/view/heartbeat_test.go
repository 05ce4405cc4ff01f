package view

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var _ = DescribeTable("A manager that dies after a minute is noticed then, and not before", func(skew time.Duration) {
	var heartbeat Heartbeat
	start := time.Now()
	for second := 0; second <= 69; second += 3 {
		renewed := start.Add(time.Duration(min(second, 60)/2*2)*time.Second + skew)
		lease := coordinationv1.LeaseSpec{HolderIdentity: new("leader"), RenewTime: new(metav1.NewMicroTime(renewed))}
		if stopped := heartbeat.stopped(lease, start.Add(time.Duration(second)*time.Second)); second <= 60 || second == 69 {
			Expect(stopped).To(Equal(second > 60), "at second %d", second)
		}
	}
},
	Entry("if the clocks agree", time.Duration(0)),
	Entry("if its clock is behind", -40*time.Second),
	Entry("if its clock is ahead", time.Hour),
)
