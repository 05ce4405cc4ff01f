// Package harness holds the clients, waits and object builders that the controller tests and every suite under test/ share.
package harness

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
)

// Command is a program that is about to be run.
type Command struct {
	Cmd   *exec.Cmd
	limit time.Duration
}

// Run prepares a program. It sees no kubeconfig of the developer's.
func Run(ctx context.Context, env []string, path string, args ...string) *Command {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = append(append(os.Environ(), "KUBECONFIG="+os.DevNull), env...)
	return &Command{Cmd: cmd, limit: 90 * time.Second}
}

// Stdin gives it its input.
func (c *Command) Stdin(text string) *Command {
	c.Cmd.Stdin = strings.NewReader(text)
	return c
}

// Within changes how long OK and Fails wait.
func (c *Command) Within(limit time.Duration) *Command {
	c.limit = limit
	return c
}

// Start runs it in the background, until the spec ends at the latest.
func (c *Command) Start() *gexec.Session {
	ginkgo.GinkgoHelper()
	session, err := gexec.Start(c.Cmd, ginkgo.GinkgoWriter, ginkgo.GinkgoWriter)
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	ginkgo.DeferCleanup(func() { session.Kill().Wait() })
	return session
}

// Finish runs it to its end, whatever that is. It registers no clean-up, so that clean-ups may use it.
func (c *Command) Finish() *gexec.Session {
	ginkgo.GinkgoHelper()
	session, err := gexec.Start(c.Cmd, ginkgo.GinkgoWriter, ginkgo.GinkgoWriter)
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	defer session.Kill()
	return session.Wait(c.limit, 10*time.Millisecond)
}

// OK runs it, expects success, and returns its standard output.
func (c *Command) OK() string {
	ginkgo.GinkgoHelper()
	session := c.Finish()
	gomega.Expect(session.ExitCode()).To(gomega.BeZero(), "%v: %s\n%s", c.Cmd.Args, session.Err.Contents(), session.Out.Contents())
	return string(session.Out.Contents())
}

// Fails runs it, expects failure, and returns its standard error.
func (c *Command) Fails() string {
	ginkgo.GinkgoHelper()
	session := c.Finish()
	gomega.Expect(session.ExitCode()).NotTo(gomega.BeZero(), "%v: %s", c.Cmd.Args, session.Out.Contents())
	return string(session.Err.Contents())
}
