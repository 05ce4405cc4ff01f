package aggregate_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/aggregate"
)

func newStatefulSet(replicas int32) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{ObjectMeta: template, Spec: appsv1.StatefulSetSpec{Replicas: &replicas}}
}

func setPods(all, updated, ready int32) appsv1.StatefulSetStatus {
	status := appsv1.StatefulSetStatus{
		Replicas: all, CurrentReplicas: all - updated, UpdatedReplicas: updated, ReadyReplicas: ready, AvailableReplicas: ready, CurrentRevision: "old", UpdateRevision: "new",
	}
	if updated == all && ready == all {
		status.CurrentReplicas, status.CurrentRevision = all, "new"
	}
	return status
}

func daemons(nodes, updated, ready int32) appsv1.DaemonSetStatus {
	return appsv1.DaemonSetStatus{
		DesiredNumberScheduled: nodes, CurrentNumberScheduled: nodes, UpdatedNumberScheduled: updated, NumberReady: ready, NumberAvailable: ready, NumberUnavailable: nodes - ready,
	}
}

var _ = Describe("A StatefulSet", func() {
	done := runs(2, setPods(2, 2, 2))
	DescribeTable("shows", func(replicas int32, totals aggregate.Totals, want appsv1.StatefulSetStatus, observed int) {
		want.ObservedGeneration = int64(observed)
		Expect(add(Default, newStatefulSet(replicas), totals).Status).To(Equal(want))
	},
		Entry("sums", int32(2), duplicated(done, done), setPods(4, 4, 4), generation),
		Entry("the revisions of a member that is rolling", int32(4), divided(runs(2, setPods(2, 0, 1)), done), appsv1.StatefulSetStatus{
			Replicas: 4, CurrentReplicas: 4, UpdatedReplicas: 2, ReadyReplicas: 3, AvailableReplicas: 3, CurrentRevision: "old", UpdateRevision: "new",
		}, generation),
		Entry("no generation while one full copy is ahead of another", int32(2), duplicated(done, runs(2, setPods(0, 0, 0))), setPods(2, 2, 2), 0),
		Entry("the least advanced member", int32(2), perMember(done, runs(2, setPods(2, 1, 1))), setPods(2, 1, 1), generation),
		Entry("a member that is still scaling down", int32(2), perMember(done, runs(2, setPods(3, 3, 3))), setPods(3, 3, 3), generation),
	)

	It("waits for each member to reach its part of a partition, although another is ahead", func() {
		set := newStatefulSet(4)
		set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(2))}
		behind := runs(2, setPods(2, 0, 2))
		behind.Health = "Unhealthy"
		Expect(add(Default, set, divided(done, behind)).Status.ObservedGeneration).To(BeZero())
		Expect(add(Default, set, divided(done, runs(2, setPods(2, 1, 2)))).Status.ObservedGeneration).To(BeEquivalentTo(generation))
	})

	It("does not wait for updates that OnDelete leaves to the user", func() {
		set := newStatefulSet(2)
		set.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType
		Expect(add(Default, set, duplicated(done, runs(2, setPods(2, 0, 2)))).Status.ObservedGeneration).To(BeEquivalentTo(generation))
	})
})

var _ = DescribeTable("A ReplicaSet shows", func(totals aggregate.Totals, want appsv1.ReplicaSetStatus) {
	Expect(add(Default, &appsv1.ReplicaSet{ObjectMeta: template}, totals).Status).To(Equal(want))
},
	Entry("sums", duplicated(runs(2, `{"replicas":2,"fullyLabeledReplicas":2,"readyReplicas":2,"availableReplicas":1}`), runs(2, `{"replicas":1,"readyReplicas":1}`)),
		appsv1.ReplicaSetStatus{Replicas: 3, FullyLabeledReplicas: 2, ReadyReplicas: 3, AvailableReplicas: 1, ObservedGeneration: generation}),
	Entry("the least advanced member", perMember(runs(2, `{"replicas":2,"availableReplicas":2}`), runs(2, `{"replicas":1}`)),
		appsv1.ReplicaSetStatus{Replicas: 1, ObservedGeneration: generation}),
	Entry("no generation while a member lacks it", divided(runs(1, `{"replicas":1}`), refusing(1)), appsv1.ReplicaSetStatus{Replicas: 1}),
)

var _ = DescribeTable("A DaemonSet shows", func(totals aggregate.Totals, want appsv1.DaemonSetStatus, observed int) {
	want.ObservedGeneration = int64(observed)
	Expect(add(Default, &appsv1.DaemonSet{ObjectMeta: template}, totals).Status).To(Equal(want))
},
	Entry("sums", duplicated(runs(0, daemons(3, 2, 1)), runs(0, daemons(2, 2, 2))), daemons(5, 4, 3), generation),
	Entry("sums per member too, as it has no replica count to exceed", perMember(runs(0, daemons(3, 3, 3)), runs(0, daemons(2, 2, 2))), daemons(5, 5, 5), generation),
	Entry("misscheduled Pods", duplicated(runs(0, `{"numberMisscheduled":1}`), runs(0, `{"numberMisscheduled":2}`)), appsv1.DaemonSetStatus{NumberMisscheduled: 3}, generation),
	Entry("no finished rollout with no member", duplicated(), daemons(0, 0, 0), 0),
)
