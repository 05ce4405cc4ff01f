// Package e2e tests Navarch as its users meet it: the real programs, against real API servers.
package e2e

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/sandbox"
)

// The programs under test, and kubectl.
var navarchPath, managerPath, kubectlPath string

// fleet is shared by the specs of one process, which run one at a time. Each leaves it as it found it: three members, joined and ready.
var (
	fleet      *Fleet
	hub        *Cluster
	m1, m2, m3 *Cluster
)

func TestE2E(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(45 * time.Second)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	SetDefaultConsistentlyDuration(1500 * time.Millisecond)
	SetDefaultConsistentlyPollingInterval(100 * time.Millisecond)
	EnforceDefaultTimeoutsWhenUsingContexts()
	log.SetLogger(logr.Discard())
	RunSpecs(t, "End to end")
}

var _ = SynchronizedBeforeSuite(func(ctx SpecContext) []byte {
	// Kept between runs, so that Go links the programs only when they have changed.
	bin, err := filepath.Abs("../../bin/e2e")
	Expect(err).NotTo(HaveOccurred())
	build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", bin+"/", "../../cmd/...")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	out, err := build.CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), string(out))
	for _, program := range []string{"etcd", "kwok", "kube-apiserver"} {
		Run(ctx, nil, filepath.Join(bin, "navarch"), "sandbox", "which", program).Within(20 * time.Minute).OK()
	}
	return []byte(bin)
}, func(ctx SpecContext, bin []byte) {
	navarchPath, managerPath = filepath.Join(string(bin), "navarch"), cmp.Or(os.Getenv("E2E_MANAGER"), filepath.Join(string(bin), "navarch-manager"))
	kubectlPath = strings.TrimSpace(Run(ctx, nil, navarchPath, "sandbox", "which", "kubectl").OK())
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
