package sandbox_test

import (
	"os"
	"path/filepath"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/install/sandbox"
)

var _ = Describe("Process", func() {
	shell := func(script string) sandbox.Process {
		p := sandbox.Process{Name: "job", Dir: GinkgoT().TempDir(), Command: []string{"sh", "-c", script}}
		DeferCleanup(func(ctx SpecContext) { Expect(p.Stop(ctx, 0)).To(Succeed()) })
		return p
	}

	It("starts once however often it is asked, and can be started again after a stop", func(ctx SpecContext) {
		p := shell("exec sleep 600")
		Expect(p.Start()).To(Succeed())
		first := p.PID()
		Expect(first).To(BeNumerically(">", 1))
		Expect(p.Start()).To(Succeed())
		Expect(p.PID()).To(Equal(first))

		Expect(p.Stop(ctx, time.Minute)).To(Succeed())
		Expect(p.PID()).To(BeZero())
		Expect(p.Start()).To(Succeed())
		Expect(p.PID()).NotTo(BeElementOf(0, first))
	})

	It("kills a program that ignores the request to end", func(ctx SpecContext) {
		p := shell("trap '' TERM; echo deaf; exec sleep 600")
		Expect(p.Start()).To(Succeed())
		Eventually(p.LogTail, 10*time.Second).Should(Equal("deaf"))
		Expect(p.Stop(ctx, 50*time.Millisecond)).To(Succeed())
		Expect(p.PID()).To(BeZero())
	})

	It("leaves alone another program that has come by its old ID", func(ctx SpecContext) {
		other, p := shell("exec sleep 600"), shell("true")
		Expect(other.Start()).To(Succeed())
		Expect(os.WriteFile(filepath.Join(p.Dir, "job.pid"), []byte(strconv.Itoa(other.PID())), 0o600)).To(Succeed())

		Expect(p.Stop(ctx, 0)).To(Succeed())
		Consistently(other.PID).ShouldNot(BeZero())
	})
})
