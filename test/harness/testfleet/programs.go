package testfleet

import (
	"context"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/test/harness"
)

// buildTimeout allows for a cold build on a small machine.
const buildTimeout = 30 * time.Minute

// Programs are the paths of the programs under test, and of kubectl.
type Programs struct{ Navarch, Manager, Kubectl string }

// Build builds this tree's programs, and fetches those that a sandbox runs. The caller must be a package directly under test/.
func Build(ctx context.Context) Programs {
	GinkgoHelper()
	// The folder is kept between runs, so that Go links the programs only when they have changed.
	bin, err := filepath.Abs("../../bin/e2e")
	Expect(err).NotTo(HaveOccurred())
	harness.Run(ctx, []string{"CGO_ENABLED=0"}, "go", "build", "-ldflags=-s -w", "-o", bin+"/", "../../cmd/...").Within(buildTimeout).OK()
	p := Programs{Navarch: filepath.Join(bin, "navarch"), Manager: filepath.Join(bin, "navarch-manager")}
	for _, name := range []string{"etcd", "kwok", "kube-apiserver"} {
		p.Which(ctx, name)
	}
	p.Kubectl = p.Which(ctx, "kubectl")
	return p
}

// Which returns the path of a program that the sandbox knows, such as helm. It fetches the program if need be.
func (p Programs) Which(ctx context.Context, name string) string {
	GinkgoHelper()
	return strings.TrimSpace(harness.Run(ctx, nil, p.Navarch, "sandbox", "which", name).Within(buildTimeout).OK())
}
