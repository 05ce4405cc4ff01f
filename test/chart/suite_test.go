//go:build chart

// Package chart installs the chart with real helm on a real kubelet. `make test-chart` runs it at the top
// of the repository and in the network of a host (see ./host), so specs can dial Services, pods and NodePorts.
package chart

import (
	"os"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	. "github.com/navarch-io/navarch/test/harness"
)

// host has the one Node. m1 and m2 are API servers alone, which pods can reach.
var host, m1, m2 *Cluster

// shell has helm, kubectl, navarch, etcdctl and ctr on PATH, and the kubeconfig of the host.
var shell = Shell{Kubeconfig: os.Getenv("KUBECONFIG"), Env: []string{"NAVARCH_BACKUP_PASSPHRASE=only for the chart's tests"}, Timeout: 10 * time.Minute}

// connect returns a client for the current context of another kubeconfig.
func connect(kubeconfig string) *Cluster {
	GinkgoHelper()
	other := shell
	other.Kubeconfig = kubeconfig
	return other.Connect("")
}

func TestChart(t *testing.T) {
	Configure(3*time.Minute, 500*time.Millisecond)
	SetDefaultConsistentlyDuration(5 * time.Second)
	RunSpecs(t, "Chart")
}

var _ = BeforeSuite(func() {
	Expect(hostDir).NotTo(BeEmpty(), "run these specs with `make test-chart`")
	host, m1, m2 = shell.Connect("host"), shell.Connect("member1"), shell.Connect("member2")
})

var _ = JustAfterEach(func(ctx SpecContext) {
	if CurrentSpecReport().Failed() {
		AddReportEntry("The host", describeHost(ctx), ReportEntryVisibilityFailureOrVerbose)
	}
})
