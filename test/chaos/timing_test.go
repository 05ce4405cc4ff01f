//go:build chaos

package chaos

import (
	"fmt"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("At default settings, replicas leave", Label("timing"), Ordered, ContinueOnFailure, func() {
	const namespace, backup = "timing", "member4"
	var fleet *Testbed
	BeforeAll(func(ctx SpecContext) {
		fleet = startFleet(ctx, tuning{})
		fleet.Hub.Apply(ctx, manifest("v1", namespaceKind, "", namespace, object{}))
	})
	cutting := func(mode harness.LinkMode) func(*Member) func() {
		return func(m *Member) func() {
			m.Link.Set(mode)
			return func() { m.Link.Set(harness.Open) }
		}
	}

	DescribeTable("a member", func(ctx SpecContext, member string, kill func(*Member) (revive func())) {
		web := app{name: "standby-" + member, life: 1, policy: 1, content: "app:1", replicas: 3, members: []string{member, backup}}
		fleet.Hub.Apply(ctx, web.propagation(namespace), web.template(namespace))
		fleet.Settle(ctx, namespace)

		revive := kill(fleet.Members[member])
		defer revive()
		death := time.Now()
		until := func(r ref, holds func(*fact) bool) time.Duration {
			GinkgoHelper()
			Eventually(ctx, func() bool { f := fleet.Checker.Now()[r]; return f != nil && holds(f) }).WithPolling(20*time.Millisecond).Should(BeTrue(), "%s", r)
			return time.Since(death).Round(100 * time.Millisecond)
		}
		replacement := ref{backup, deploymentKind, namespace, web.name}
		detected := until(clusterRef(member), func(f *fact) bool { return !f.ready })
		created := until(replacement, func(*fact) bool { return true })
		ready := until(replacement, func(f *fact) bool { return f.status.ReadyReplicas == 3 })
		AddReportEntry("After its death", fmt.Sprintf("detected in %s, created elsewhere in %s, ready there in %s", detected, created, ready))
		Expect(fleet.Checker.Violations()).To(BeEmpty())
	},
		Entry("in push mode that refuses connections", "member1", cutting(harness.Refusing)),
		Entry("in push mode that hangs", "member2", cutting(harness.Hanging)),
		Entry("in pull mode whose agent dies", "member3", func(m *Member) func() { return m.Agent.Stop(syscall.SIGKILL) }),
	)
})
