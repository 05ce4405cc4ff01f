// Package e2e tests Navarch as its users meet it: the real programs, against real API servers.
package e2e

import (
	"cmp"
	"encoding/json"
	"os"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/sandbox"
	"github.com/navarch-io/navarch/test/harness"
	"github.com/navarch-io/navarch/test/harness/testfleet"
)

var programs testfleet.Programs

// fleet is shared by the specs of one process, which run one at a time. Each leaves it as it found it: three members, joined and ready.
var (
	fleet      *Fleet
	hub        *Cluster
	m1, m2, m3 *Cluster
)

func TestE2E(t *testing.T) {
	harness.Configure(45*time.Second, 100*time.Millisecond)
	// Controllers delay some writes by up to a second. A check that nothing happens must last well beyond that.
	SetDefaultConsistentlyDuration(3 * time.Second)
	RunSpecs(t, "End to end")
}

var _ = SynchronizedBeforeSuite(func(ctx SpecContext) []byte {
	built, err := json.Marshal(testfleet.Build(ctx))
	Expect(err).NotTo(HaveOccurred())
	return built
}, func(ctx SpecContext, built []byte) {
	Expect(json.Unmarshal(built, &programs)).To(Succeed())
	programs.Manager = cmp.Or(os.Getenv("E2E_MANAGER"), programs.Manager)
	fleet = StartFleet(ctx, sandbox.Options{Members: 3, Kubernetes: os.Getenv("E2E_KUBERNETES_VERSION")})
	hub, m1, m2, m3 = fleet.Hub, fleet.Members[0], fleet.Members[1], fleet.Members[2]
})

// A taint outlasts the policy that set it, and one left on a member would fail every later spec.
var _ = BeforeEach(func() { DeferCleanup(fleet.Untaint) })

var _ = JustAfterEach(func() {
	if CurrentSpecReport().Failed() {
		AddReportEntry("The end of the manager's log", lastLines(fleet.ManagerLog()), ReportEntryVisibilityFailureOrVerbose)
		if m1.Pulls {
			AddReportEntry("The end of member1's agent's log", lastLines(fleet.AgentLog(m1)), ReportEntryVisibilityFailureOrVerbose)
		}
	}
})

var _ = AfterSuite(func() {
	if fleet != nil {
		Expect(fleet.ManagerLog()).NotTo(ContainSubstring("panic"))
		for _, member := range fleet.Members {
			Expect(fleet.AgentLog(member)).NotTo(ContainSubstring("panic"))
		}
	}
})
