package aggregate_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/aggregate"
)

func newDeployment(replicas int32) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: template, Spec: appsv1.DeploymentSpec{Replicas: &replicas}, Status: appsv1.DeploymentStatus{ObservedGeneration: generation - 2}}
}

func pods(all, updated, available int32, conditions ...appsv1.DeploymentCondition) appsv1.DeploymentStatus {
	return appsv1.DeploymentStatus{
		Replicas: all, UpdatedReplicas: updated, ReadyReplicas: available, AvailableReplicas: available, UnavailableReplicas: all - available, Conditions: conditions,
	}
}

var timedOut = appsv1.DeploymentCondition{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionFalse, Reason: "ProgressDeadlineExceeded", Message: "too slow"}

var _ = Describe("A Deployment", func() {
	done := runs(2, pods(2, 2, 2))
	status := func(replicas int32, steps ...aggregate.Totals) appsv1.DeploymentStatus {
		return add(Default, newDeployment(replicas), steps...).Status
	}

	DescribeTable("counts", func(totals aggregate.Totals, want appsv1.DeploymentStatus) {
		got := status(2, totals)
		got.ObservedGeneration, got.Conditions = 0, nil
		Expect(got).To(Equal(want))
	},
		Entry("every member", duplicated(done, runs(2, pods(3, 1, 2))), pods(5, 3, 4)),
		Entry("a member that refused the update", duplicated(done, outdated(done)), pods(4, 4, 4)),
		Entry("a copy outside the placement", divided(done, leftOver(pods(1, 1, 1))), pods(3, 3, 3)),
		Entry("an unreachable member's share as unavailable", duplicated(unreachable(2)), appsv1.DeploymentStatus{UnavailableReplicas: 2}),
		Entry("a garbled report as unknown", duplicated(runs(2, `{"replicas":"many"}`)), appsv1.DeploymentStatus{UnavailableReplicas: 2}),
		Entry("nothing when no member is left", divided(), pods(0, 0, 0)),
		Entry("per member, the one that is furthest behind", perMember(done, runs(2, pods(3, 2, 1)), runs(2, pods(3, 1, 1))), pods(3, 1, 1)),
		Entry("per member, one with an old Pod left", perMember(done, runs(2, pods(3, 2, 3))), pods(3, 2, 3)),
		Entry("per member, one that is still scaling down", perMember(done, runs(2, pods(3, 3, 3))), pods(3, 3, 3)),
		Entry("per member, only targets", perMember(done, leftOver(pods(1, 0, 0))), pods(2, 2, 2)),
	)

	behind := divided(done, done)
	behind.BindingCurrent = false
	DescribeTable("has observed its generation", func(replicas int32, totals aggregate.Totals, observed bool) {
		want := int64(generation - 2)
		if observed {
			want = generation
		}
		Expect(status(replicas, totals).ObservedGeneration).To(Equal(want))
	},
		Entry("once every member has", int32(4), divided(done, runs(2, pods(3, 1, 2))), true),
		Entry("at once with no member", int32(4), divided(), true),
		Entry("not while the binding is behind", int32(4), behind, false),
		Entry("not while a member has old content", int32(4), divided(done, outdated(done)), false),
		Entry("not while a member's controller is behind", int32(4), divided(done, runs(2, `{"generation":9,"observedGeneration":8}`)), false),
		Entry("not while a member is unreachable", int32(4), divided(done, unreachable(2)), false),
		Entry("not while one copy makes up for another", int32(2), duplicated(done, runs(2, pods(0, 0, 0))), false),
		Entry("when a member has missed its deadline", int32(2), duplicated(done, runs(2, pods(0, 0, 0, timedOut))), true),
		Entry("not for a missed deadline while a member has old content", int32(2), duplicated(outdated(done), runs(2, pods(0, 0, 0, timedOut))), false),
	)

	It("takes its generation back when a member becomes unreachable and the rest look finished", func() {
		rolling := duplicated(done, runs(2, pods(3, 1, 2)))
		Expect(status(2, rolling).ObservedGeneration).To(BeEquivalentTo(generation))
		Expect(status(2, rolling, duplicated(done, unreachable(2))).ObservedGeneration).To(BeEquivalentTo(generation - 1))
	})

	It("keeps its generation when the counts themselves show that a member became unreachable", func() {
		Expect(status(4, divided(done, done), divided(done, unreachable(2))).ObservedGeneration).To(BeEquivalentTo(generation))
	})

	It("finishes with fewer Pods in a member whose replica count is retained", func() {
		scaled := newDeployment(2)
		scaled.Labels = map[string]string{"resourcetemplate.karmada.io/retain-replicas": "true"}
		Expect(add(Default, scaled, duplicated(done, runs(2, pods(1, 1, 1)))).Status.ObservedGeneration).To(BeEquivalentTo(generation))
	})

	condition := func(kind appsv1.DeploymentConditionType, status corev1.ConditionStatus, reason string) appsv1.DeploymentCondition {
		return appsv1.DeploymentCondition{Type: kind, Status: status, Reason: reason, Message: "its own words"}
	}
	DescribeTable("has the condition", func(totals aggregate.Totals, kind, state, reason, message string) {
		Expect(status(4, totals).Conditions).To(ContainElement(And(
			HaveField("Type", BeEquivalentTo(kind)), HaveField("Status", BeEquivalentTo(state)), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)))))
	},
		Entry("Available", divided(done, done), "Available", "True", "MinimumReplicasAvailable", "Every member"),
		Entry("Available by a member's own minimum", divided(done, runs(2, pods(2, 2, 1, condition("Available", "True", "")))), "Available", "True", "MinimumReplicasAvailable", ""),
		Entry("not Available for one member", divided(done, awaited(2)), "Available", "False", "MinimumReplicasUnavailable", "m2"),
		Entry("not Available with no member", divided(), "Available", "False", "MinimumReplicasUnavailable", "no member"),
		Entry("Available Unknown", divided(done, unreachable(2)), "Available", "Unknown", "MemberUnreachable", "m2"),
		Entry("not Available, which outranks Unknown", divided(unreachable(2), refusing(2)), "Available", "False", "MinimumReplicasUnavailable", "m2"),
		Entry("rolled out", divided(done, done), "Progressing", "True", "NewReplicaSetAvailable", ""),
		Entry("rolling", divided(done, outdated(done)), "Progressing", "True", "ReplicaSetUpdated", ""),
		Entry("rolled out, with a Pod lost since", divided(done, runs(2, pods(2, 2, 1, condition("Progressing", "True", "NewReplicaSetAvailable")))), "Progressing", "True", "NewReplicaSetAvailable", ""),
		Entry("past its deadline", divided(done, runs(2, pods(3, 1, 2, timedOut))), "Progressing", "False", "ProgressDeadlineExceeded", "m2: too slow"),
		Entry("rolling, past an older version's deadline", divided(done, outdated(runs(2, pods(3, 1, 2, timedOut)))), "Progressing", "True", "ReplicaSetUpdated", ""),
		Entry("ReplicaFailure", divided(done, runs(2, pods(0, 0, 0, condition("ReplicaFailure", "True", "FailedCreate")))), "ReplicaFailure", "True", "FailedCreate", "m2: its own words"),
	)

	It("dates a condition from its last change of status", func() {
		later := divided(done, done)
		later.Now = minute(1).Time
		conditions := status(4, divided(done, awaited(2)), later).Conditions
		Expect(conditions[0]).To(And(HaveField("Type", appsv1.DeploymentAvailable), HaveField("LastTransitionTime", *minute(1))))
		Expect(conditions[1]).To(And(HaveField("LastTransitionTime", *minute(0)), HaveField("LastUpdateTime", *minute(1))))
	})
})
