//go:build browser

// Package ui tests what people look at: `navarch ui` in Chromium, and the monitoring files in Prometheus.
// Screenshots go to bin/screenshots.
package ui

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/sandbox"
	"github.com/navarch-io/navarch/test/harness"
)

// markup is in names and messages. Were it ever parsed, the page would have an element #injected.
const markup = `<img id=injected src=x onerror=alert(1)>"'&amp;`

var bin, kubectlPath string

func TestUI(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(45 * time.Second)
	SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	EnforceDefaultTimeoutsWhenUsingContexts()
	log.SetLogger(logr.Discard())
	RunSpecs(t, "Dashboards")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	var err error
	bin, err = filepath.Abs("../../bin")
	Expect(err).NotTo(HaveOccurred())
	Expect(os.MkdirAll(filepath.Join(bin, "screenshots"), 0o755)).To(Succeed())
	harness.Run(ctx, []string{"CGO_ENABLED=0"}, "go", "build", "-ldflags=-s -w", "-o", bin+"/e2e/", "../../cmd/...").Within(20 * time.Minute).OK()
	kubectlPath = strings.TrimSpace(harness.Run(ctx, nil, bin+"/e2e/navarch", "sandbox", "which", "kubectl").Within(20 * time.Minute).OK())
})

type fleet struct {
	*sandbox.Sandbox
	dir string
}

func startFleet(ctx context.Context, o sandbox.Options) fleet {
	GinkgoHelper()
	o.Dir = GinkgoT().TempDir()
	o.Manager = []string{bin + "/e2e/navarch-manager", "--cluster-status-update-frequency=2s", "--cluster-failure-threshold=4s", "--leader-elect=false"}
	box, err := sandbox.Up(ctx, o)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func(ctx SpecContext) { Expect(box.Down(ctx)).To(Succeed()) })
	return fleet{Sandbox: box, dir: o.Dir}
}

func (f fleet) navarch(ctx context.Context, args ...string) *harness.Command {
	return harness.Run(ctx, []string{"KUBECONFIG=" + f.Kubeconfig()}, bin+"/e2e/navarch", args...)
}

func (f fleet) kubectl(ctx context.Context, cluster string, args ...string) *harness.Command {
	return harness.Run(ctx, []string{"KUBECONFIG=" + f.Kubeconfig(), "KUBECACHEDIR=" + f.dir}, kubectlPath, append([]string{"--context", cluster}, args...)...)
}

// serve runs `navarch ui`, and returns its address.
func (f fleet) serve(ctx context.Context, flags ...string) (string, *gexec.Session) {
	GinkgoHelper()
	session := f.navarch(context.WithoutCancel(ctx), append([]string{"ui"}, flags...)...).Start()
	Eventually(session.Out).Should(gbytes.Say("/\n"))
	return strings.TrimSpace(string(session.Out.Contents())), session
}
