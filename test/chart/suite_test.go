//go:build chart

// Package chart installs the chart with real helm on a real kubelet. `make test-chart` runs it at the top
// of the repository and in the network of a host (see ./host), so specs can dial Services, pods and NodePorts.
package chart

import (
	"os"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// host has the one Node. m1 and m2 are API servers alone, which pods can reach.
var host, m1, m2 *Cluster

func TestChart(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(3 * time.Minute)
	SetDefaultEventuallyPollingInterval(500 * time.Millisecond)
	SetDefaultConsistentlyDuration(5 * time.Second)
	SetDefaultConsistentlyPollingInterval(500 * time.Millisecond)
	EnforceDefaultTimeoutsWhenUsingContexts()
	log.SetLogger(logr.Discard())
	RunSpecs(t, "Chart")
}

var _ = BeforeSuite(func() {
	Expect(hostDir).NotTo(BeEmpty(), "run these specs with `make test-chart`")
	kubeconfig := os.Getenv("KUBECONFIG")
	host, m1, m2 = Connect(kubeconfig, "host"), Connect(kubeconfig, "member1"), Connect(kubeconfig, "member2")
})

var _ = JustAfterEach(func(ctx SpecContext) {
	if CurrentSpecReport().Failed() {
		AddReportEntry("The host", describeHost(ctx), ReportEntryVisibilityFailureOrVerbose)
	}
})
