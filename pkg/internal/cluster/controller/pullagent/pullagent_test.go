package pullagent

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/time/rate"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

var _ = DescribeTable("A Lease runs out",
	func(seconds *int32, reported bool, after time.Duration, reason string) {
		lease := coordinationv1.LeaseSpec{LeaseDurationSeconds: seconds}
		Expect(expiredCondition(lease, reported, after-time.Millisecond)).To(BeNil())
		Expect(expiredCondition(lease, reported, after)).To(HaveField("Reason", reason))
	},
	Entry("when its agent says", new(int32(40)), true, 40*time.Second, "ClusterStatusUnknown"),
	Entry("after five minutes, whatever its agent says", new(int32(1<<30)), true, 5*time.Minute, "ClusterStatusUnknown"),
	Entry("no sooner than the hub can tell", new(int32(1)), true, 3*time.Second, "ClusterStatusUnknown"),
	Entry("after a minute if no agent has come", nil, false, time.Minute, "ClusterStatusNeverUpdated"),
	Entry("after a minute if none has taken over from the hub", nil, true, time.Minute, "ClusterStatusUnknown"),
)

var _ = DescribeTable("The date of a change of Ready",
	func(age time.Duration, before time.Duration, corrected bool) {
		now, sound := time.Now(), time.Time{}
		if before != 0 {
			sound = now.Add(-before)
		}
		Expect(misdated(now.Add(-age), sound, now)).To(Equal(corrected))
	},
	Entry("stands if it is about now", 2*time.Second, time.Hour, false),
	Entry("stands while it does not change", time.Hour, time.Hour, false),
	Entry("stands if it is from before the manager started", time.Hour, time.Duration(0), false),
	Entry("is corrected if it is ahead", -time.Minute, time.Duration(0), true),
	Entry("is corrected if it is new and behind", time.Minute, time.Hour, true),
)

var _ = Describe("A member's eventBudget of events", func() {
	It("has a bounded number of reasons", func() {
		a := eventBudget{map[string]*rate.Limiter{}, sets.New[string]()}
		for i := range maxReasons + 1 {
			Expect(a.admits(v1alpha1.AgentEvent{Type: "Warning", Reason: fmt.Sprint("Reason", i)}, time.Now())).To(Equal(i < maxReasons))
		}
		Expect(a.admits(v1alpha1.AgentEvent{Type: "Warning", Reason: "Reason0"}, time.Now())).To(BeTrue())
	})
})
