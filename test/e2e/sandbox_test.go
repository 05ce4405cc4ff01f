package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	"k8s.io/client-go/tools/clientcmd"
)

var _ = Describe("navarch sandbox", Label("long"), func() {
	type part struct {
		Name, State, URL string
		PID              int
	}
	var dir, program string
	run := func(ctx SpecContext, args ...string) *Command {
		return Run(ctx, []string{"NAVARCH_SANDBOX=" + dir, "KUBECONFIG=" + filepath.Join(dir, "kubeconfig")}, program, args...).Within(5 * time.Minute)
	}
	parts := func(ctx SpecContext) []part {
		var status struct{ Parts []part }
		Expect(json.Unmarshal([]byte(run(ctx, "sandbox", "status", "-o", "json").OK()), &status)).To(Succeed())
		return status.Parts
	}
	ended := func(running []part) {
		GinkgoHelper()
		for _, p := range running {
			// A process that has ended stays in the table until it is reaped, with no command line.
			Eventually(func() []byte {
				command, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(p.PID), "cmdline"))
				return command
			}).Should(BeEmpty(), p.Name)
		}
	}

	BeforeEach(func() {
		// The program alone, as `go install` leaves it.
		dir, program = filepath.Join(GinkgoT().TempDir(), "my sandbox"), filepath.Join(GinkgoT().TempDir(), "navarch")
		content, err := os.ReadFile(programs.Navarch)
		Expect(err).NotTo(HaveOccurred())
		Expect(os.WriteFile(program, content, 0o755)).To(Succeed())
		DeferCleanup(func(ctx SpecContext) { run(ctx, "sandbox", "down").OK() })
	})

	It("comes up joined, stops and starts a member, and leaves nothing", func(ctx SpecContext) {
		up := run(ctx, "sandbox", "up", "--members", "1", "--bare").Start()
		Eventually(up, 5*time.Minute).Should(gexec.Exit(0))
		Expect(up.Err).To(gbytes.Say("member1 is up"))
		config, err := clientcmd.LoadFromFile(filepath.Join(dir, "kubeconfig"))
		Expect(err).NotTo(HaveOccurred())
		Expect(config.Contexts).To(And(HaveLen(2), HaveKey("hub"), HaveKey("member1")))
		Expect(parts(ctx)).To(HaveEach(And(HaveField("State", "running"), HaveField("URL", ContainSubstring("://127.0.0.1:")))))
		Expect(run(ctx, "status").OK()).To(MatchRegexp(`member1 +True`))

		run(ctx, "sandbox", "stop", "member1").OK()
		Expect(parts(ctx)).To(ContainElement(And(HaveField("Name", "member1"), HaveField("State", "stopped"))))
		Expect(run(ctx, "status", "--context", "member1").Fails()).To(ContainSubstring("cannot reach"))
		run(ctx, "sandbox", "start", "member1").OK()
		Expect(run(ctx, "join", "member1", "--cluster-context", "member1").OK()).To(ContainSubstring("joined successfully"))

		By("repeating up, and refusing what cannot be done")
		running := parts(ctx)
		run(ctx, "sandbox", "up", "--members", "1", "--bare").OK()
		Expect(parts(ctx)).To(Equal(running))
		Expect(run(ctx, "sandbox", "up").Fails()).To(ContainSubstring("other settings"))
		Expect(run(ctx, "sandbox", "stop", "member2").Fails()).To(ContainSubstring("choose from etcd, hub, member1, manager"))

		run(ctx, "sandbox", "down").OK()
		Expect(dir).NotTo(BeAnExistingFile())
		ended(running)
		Expect(run(ctx, "sandbox", "status").Fails()).To(ContainSubstring("navarch sandbox up"))
	})

	DescribeTable("can be cleared away after up is cut short", func(ctx SpecContext, signal syscall.Signal, leaves bool) {
		up := run(ctx, "sandbox", "up", "--members", "0").Start()
		Eventually(up.Err, 5*time.Minute).Should(gbytes.Say("Starting etcd"))
		Eventually(ctx, func() []part { return parts(ctx) }).Should(ContainElement(And(HaveField("Name", "hub"), HaveField("PID", Not(BeZero())))))
		running := parts(ctx)
		Eventually(up.Signal(signal)).Should(gexec.Exit())
		if leaves {
			Expect(dir).To(BeADirectory())
			run(ctx, "sandbox", "down").OK()
		}
		Expect(dir).NotTo(BeAnExistingFile())
		ended(running)
	}, Entry("by an interrupt, which it handles itself", syscall.SIGINT, false), Entry("by a kill", syscall.SIGKILL, true))

	It("touches no folder that holds other files", func(ctx SpecContext) {
		Expect(os.MkdirAll(filepath.Join(dir, "pki"), 0o700)).To(Succeed())
		Expect(run(ctx, "sandbox", "up").Fails()).To(ContainSubstring("holds other files"))
		run(ctx, "sandbox", "down").OK()
		Expect(filepath.Join(dir, "pki")).To(BeADirectory())
	})
})
