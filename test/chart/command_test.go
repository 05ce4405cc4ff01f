//go:build chart

package chart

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
	cmd   *exec.Cmd
	limit time.Duration
}

// Run prepares a program. helm, kubectl, navarch, etcdctl and ctr are on PATH, and KUBECONFIG is the host's.
func Run(ctx context.Context, env []string, path string, args ...string) *Command {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = append(os.Environ(), env...)
	return &Command{cmd: cmd, limit: 10 * time.Minute}
}

// Stdin gives it its input.
func (c *Command) Stdin(text string) *Command {
	c.cmd.Stdin = strings.NewReader(text)
	return c
}

// Within changes how long OK and Fails wait.
func (c *Command) Within(limit time.Duration) *Command {
	c.limit = limit
	return c
}

// Start runs it in the background, until the spec ends at the latest.
func (c *Command) Start() *gexec.Session {
	GinkgoHelper()
	session, err := gexec.Start(c.cmd, GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { session.Kill().Wait() })
	return session
}

// finish registers no clean-up, so that clean-ups may use it.
func (c *Command) finish() *gexec.Session {
	GinkgoHelper()
	session, err := gexec.Start(c.cmd, GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	defer session.Kill()
	return session.Wait(c.limit, 10*time.Millisecond)
}

// OK runs it, expects success, and returns its standard output.
func (c *Command) OK() string {
	GinkgoHelper()
	session := c.finish()
	Expect(session.ExitCode()).To(BeZero(), "%v: %s", c.cmd.Args, session.Err.Contents())
	return string(session.Out.Contents())
}

// Fails runs it, expects failure, and returns its standard error.
func (c *Command) Fails() string {
	GinkgoHelper()
	session := c.finish()
	Expect(session.ExitCode()).NotTo(BeZero(), "%v: %s", c.cmd.Args, session.Out.Contents())
	return string(session.Err.Contents())
}
