package aggregate_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/aggregate"
)

// workload is what the rollout property needs to know of a kind, whose status is S.
type workload[S any] struct {
	// draw returns any status of a member, and finished that of one that has rolled out.
	draw     func(t *rapid.T) S
	finished func(replicas int32) S
	// ends is kubectl's verdict on the counts of one cluster's object.
	ends func(status S, replicas int32) bool
	// step adds up the totals on the hub, and returns its status and observedGeneration.
	step func(g Gomega, totals aggregate.Totals) (S, int64)
}

// checkRollout feeds the hub any sequence of reports, and then those of a finished rollout.
func checkRollout[S any](t *rapid.T, newWorkload func(replicas int32) workload[S]) {
	g := NewWithT(t)
	shares := rapid.SliceOfN(rapid.Int32Range(0, 3), 1, 3).Draw(t, "shares")
	mode := rapid.SampledFrom([]string{"divided", "duplicated", "perMember"}).Draw(t, "mode")
	gather := map[string]func(...aggregate.Report) aggregate.Totals{"divided": divided, "duplicated": duplicated, "perMember": perMember}[mode]
	var replicas int32
	for i := range shares {
		if replicas += shares[i]; mode != "divided" {
			replicas, shares[i] = shares[0], shares[0]
		}
	}
	w := newWorkload(replicas)

	for range rapid.IntRange(1, 8).Draw(t, "steps") {
		var reports []aggregate.Report
		everywhere := true
		for _, share := range shares {
			status := w.draw(t)
			if rapid.Bool().Draw(t, "finished") {
				status = w.finished(share)
			}
			report := runs(share, status)
			report = rapid.SampledFrom([]aggregate.Report{report, report, report, outdated(report), unreachable(share), awaited(share)}).Draw(t, "report")
			everywhere = everywhere && report.Current && w.ends(status, share)
			reports = append(reports, report)
		}
		if rapid.Bool().Draw(t, "left over") {
			reports = append(reports, leftOver(w.draw(t)))
		}
		if status, observed := w.step(g, gather(reports...)); observed >= generation && w.ends(status, replicas) {
			g.Expect(everywhere).To(BeTrue(), "kubectl finishes on %+v", status)
		}
	}

	var reports []aggregate.Report
	for _, share := range shares {
		reports = append(reports, runs(share, w.finished(share)))
	}
	status, observed := w.step(g, gather(reports...))
	g.Expect(observed).To(BeEquivalentTo(generation))
	g.Expect(w.ends(status, replicas)).To(BeTrue(), "kubectl waits on %+v", status)
}

// drawPods returns a count of Pods, and two counts of some of those.
func drawPods(t *rapid.T) (all, updated, ready int32) {
	all = rapid.Int32Range(0, 4).Draw(t, "pods")
	return all, rapid.Int32Range(0, all).Draw(t, "updated"), rapid.Int32Range(0, all).Draw(t, "ready")
}

var _ = Describe("kubectl rollout status on the hub finishes when every member has, and not before,", func() {
	It("for a Deployment", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			checkRollout(t, func(replicas int32) workload[appsv1.DeploymentStatus] {
				hub := newDeployment(replicas)
				return workload[appsv1.DeploymentStatus]{
					draw: func(t *rapid.T) appsv1.DeploymentStatus {
						status := pods(drawPods(t))
						if rapid.IntRange(0, 5).Draw(t, "deadline") == 5 {
							status.Conditions = append(status.Conditions, timedOut)
						}
						return status
					},
					finished: func(n int32) appsv1.DeploymentStatus { return pods(n, n, n) },
					ends: func(s appsv1.DeploymentStatus, n int32) bool {
						for _, condition := range s.Conditions {
							if condition.Reason == timedOut.Reason {
								return false
							}
						}
						return s.UpdatedReplicas >= n && s.Replicas <= s.UpdatedReplicas && s.AvailableReplicas >= s.UpdatedReplicas
					},
					step: func(g Gomega, totals aggregate.Totals) (appsv1.DeploymentStatus, int64) {
						hub = add(g, hub, totals)
						return hub.Status, hub.Status.ObservedGeneration
					},
				}
			})
		})
	})

	DescribeTable("for a StatefulSet", func(rolling *appsv1.RollingUpdateStatefulSetStrategy) {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			checkRollout(t, func(replicas int32) workload[appsv1.StatefulSetStatus] {
				hub := newStatefulSet(replicas)
				hub.Spec.UpdateStrategy.RollingUpdate = rolling
				return workload[appsv1.StatefulSetStatus]{
					draw:     func(t *rapid.T) appsv1.StatefulSetStatus { return setPods(drawPods(t)) },
					finished: func(n int32) appsv1.StatefulSetStatus { return setPods(n, n, n) },
					ends: func(s appsv1.StatefulSetStatus, n int32) bool {
						if rolling != nil {
							return s.ReadyReplicas >= n && s.UpdatedReplicas >= n-*rolling.Partition
						}
						return s.ReadyReplicas >= n && s.CurrentRevision == s.UpdateRevision
					},
					step: func(g Gomega, totals aggregate.Totals) (appsv1.StatefulSetStatus, int64) {
						hub = add(g, hub, totals)
						return hub.Status, hub.Status.ObservedGeneration
					},
				}
			})
		})
	},
		Entry("by its revisions", nil),
		Entry("with the default partition", &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(0))}),
		Entry("with a partition", &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(1))}),
	)

	It("for a DaemonSet", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			checkRollout(t, func(int32) workload[appsv1.DaemonSetStatus] {
				hub := &appsv1.DaemonSet{ObjectMeta: template}
				return workload[appsv1.DaemonSetStatus]{
					draw:     func(t *rapid.T) appsv1.DaemonSetStatus { return daemons(drawPods(t)) },
					finished: func(n int32) appsv1.DaemonSetStatus { return daemons(n, n, n) },
					ends: func(s appsv1.DaemonSetStatus, _ int32) bool {
						return s.UpdatedNumberScheduled >= s.DesiredNumberScheduled && s.NumberAvailable >= s.DesiredNumberScheduled
					},
					step: func(g Gomega, totals aggregate.Totals) (appsv1.DaemonSetStatus, int64) {
						hub = add(g, hub, totals)
						return hub.Status, hub.Status.ObservedGeneration
					},
				}
			})
		})
	})
})
