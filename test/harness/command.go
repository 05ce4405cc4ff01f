// Package harness holds the clients, waits and object builders that the controller tests and every suite under test/ share.
package harness

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
)

// Command is a program that is about to be run.
type Command struct {
	Cmd   *exec.Cmd
	limit time.Duration
}

// Run prepares a run of a program. The program does not see the developer's kubeconfig.
func Run(ctx context.Context, env []string, path string, args ...string) *Command {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = append(append(os.Environ(), "KUBECONFIG="+os.DevNull), env...)
	return &Command{Cmd: cmd, limit: 90 * time.Second}
}

// Stdin sets the program's standard input.
func (c *Command) Stdin(text string) *Command {
	c.Cmd.Stdin = strings.NewReader(text)
	return c
}

// Within changes how long OK and Fails wait.
func (c *Command) Within(limit time.Duration) *Command {
	c.limit = limit
	return c
}

// Start runs the program in the background. It is killed when the spec ends.
func (c *Command) Start() *gexec.Session {
	GinkgoHelper()
	session, err := gexec.Start(c.Cmd, GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { session.Kill().Wait() })
	return session
}

// Finish runs the program to its end, whether it succeeds or not. It registers no clean-up, so a clean-up may call it.
func (c *Command) Finish() *gexec.Session {
	GinkgoHelper()
	session, err := gexec.Start(c.Cmd, GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	defer session.Kill()
	return session.Wait(c.limit, 10*time.Millisecond)
}

// OK runs the program, expects success, and returns its standard output.
func (c *Command) OK() string {
	GinkgoHelper()
	session := c.Finish()
	Expect(session.ExitCode()).To(BeZero(), "%v: %s\n%s", c.Cmd.Args, session.Err.Contents(), session.Out.Contents())
	return string(session.Out.Contents())
}

// Fails runs the program, expects failure, and returns its standard error.
func (c *Command) Fails() string {
	GinkgoHelper()
	session := c.Finish()
	Expect(session.ExitCode()).NotTo(BeZero(), "%v: %s", c.Cmd.Args, session.Out.Contents())
	return string(session.Err.Contents())
}
