package e2e

import (
	"context"
	"path/filepath"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

var _ = Describe("A revoked agent", Label("long"), func() {
	It("loses its open watches, while other members are still served", func(ctx SpecContext) {
		f := startPullFleet(ctx)
		DeferCleanup(f.report)
		// watchAsAgent opens every watch that the agent may, and returns a check that they have ended for good.
		watchAsAgent := func(ctx context.Context) func() {
			agent, space := f.asAgent(ctx, f.pulled), client.InNamespace("karmada-es-member1")
			ended := map[client.ObjectList]chan struct{}{}
			for list, scope := range map[client.ObjectList]client.ListOption{
				&workv1alpha1.WorkList{}: space, &v1alpha1.MemberList{}: space, &clusterv1alpha1.ClusterList{}: client.MatchingFields{"metadata.name": "member1"},
			} {
				watch, err := agent.Watch(ctx, list, scope)
				Expect(err).NotTo(HaveOccurred())
				DeferCleanup(watch.Stop)
				Eventually(ctx, watch.ResultChan()).Should(Receive())
				done := make(chan struct{})
				ended[list] = done
				go func() {
					defer close(done)
					for open := true; open; {
						_, open = <-watch.ResultChan()
					}
				}()
			}
			return func() {
				GinkgoHelper()
				for list, done := range ended {
					Eventually(ctx, done).Should(BeClosed(), "the watch of %T", list)
				}
				Expect(agent.Watch(ctx, &workv1alpha1.WorkList{}, space)).Error().To(beForbidden)
			}
		}

		By("getting a new identity")
		expectEnded := watchAsAgent(ctx)
		f.Navarch(ctx, "join", "member1", "--new-identity", "--enrolment-out", filepath.Join(f.Dir, "member1-agent", "hub.kubeconfig")).OK()
		expectEnded()
		f.deliver(ctx, f.pulled, "afresh")

		By("being unjoined")
		expectEnded = watchAsAgent(ctx)
		f.Navarch(ctx, "unjoin", "member1", "--yes").OK()
		expectEnded()
		f.deliver(ctx, f.pushed, "later")
		Expect(string(f.Navarch(ctx, "doctor").Finish().Out.Contents())).To(And(ContainSubstring("CRDs"), Not(ContainSubstring("does not match this release"))))
	})
})
