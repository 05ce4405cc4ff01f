//go:build browser

// Package ui tests what people look at: `navarch ui` in Chromium, and the monitoring files in Prometheus.
// Screenshots go to bin/screenshots.
package ui

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	"github.com/navarch-io/navarch/pkg/sandbox"
	"github.com/navarch-io/navarch/test/harness"
	"github.com/navarch-io/navarch/test/harness/testfleet"
)

// markup is in names and messages. Were it ever parsed, the page would have an element #injected.
const markup = `<img id=injected src=x onerror=alert(1)>"'&amp;`

const screenshots = "../../bin/screenshots"

var programs testfleet.Programs

func TestUI(t *testing.T) {
	harness.Configure(45*time.Second, 200*time.Millisecond)
	RunSpecs(t, "Dashboards")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	Expect(os.MkdirAll(screenshots, 0o755)).To(Succeed())
	programs = testfleet.Build(ctx)
})

func startFleet(ctx context.Context, o sandbox.Options) *testfleet.Fleet {
	GinkgoHelper()
	o.Manager = []string{programs.Manager, "--cluster-status-update-frequency=2s", "--cluster-failure-threshold=4s", "--leader-elect=false"}
	return testfleet.Start(ctx, programs, o)
}

// serve runs `navarch ui`, and returns its address.
func serve(ctx context.Context, f *testfleet.Fleet, flags ...string) (string, *gexec.Session) {
	GinkgoHelper()
	session := f.Navarch(context.WithoutCancel(ctx), append([]string{"ui"}, flags...)...).Start()
	Eventually(session.Out).Should(gbytes.Say("/\n"))
	return strings.TrimSpace(string(session.Out.Contents())), session
}
