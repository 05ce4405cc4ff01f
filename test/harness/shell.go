package harness

import (
	"cmp"
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/clientcmd"
)

// Shell stands for a user's terminal: a kubeconfig, and the programs that use it.
type Shell struct {
	Kubeconfig string
	// NavarchPath and KubectlPath may be empty. The programs are then looked for on PATH.
	NavarchPath, KubectlPath string
	// Env has further environment variables, as NAME=value.
	Env []string
	// Timeout, unless it is zero, replaces the default limit on how long a program may run.
	Timeout time.Duration
}

// Run prepares a run of any program.
func (s Shell) Run(ctx context.Context, path string, args ...string) *Command {
	command := Run(ctx, append([]string{"KUBECONFIG=" + s.Kubeconfig}, s.Env...), path, args...)
	return command.Within(cmp.Or(s.Timeout, command.limit))
}

// Navarch prepares a run of the CLI against the current context.
func (s Shell) Navarch(ctx context.Context, args ...string) *Command {
	return s.Run(ctx, cmp.Or(s.NavarchPath, "navarch"), args...)
}

// Connect returns a client for a context of the kubeconfig. An empty name means the current context.
func (s Shell) Connect(name string) *Cluster {
	GinkgoHelper()
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		&clientcmd.ClientConfigLoadingRules{ExplicitPath: s.Kubeconfig}, &clientcmd.ConfigOverrides{CurrentContext: name}).ClientConfig()
	Expect(err).NotTo(HaveOccurred())
	cluster := Connect(name, config)
	cluster.Shell = s
	return cluster
}

// Kubectl prepares a run of kubectl against this cluster.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) *Command {
	return c.Shell.Run(ctx, cmp.Or(c.Shell.KubectlPath, "kubectl"), append([]string{"--context=" + c.Name}, args...)...)
}

// Navarch prepares a run of the CLI against this cluster.
func (c *Cluster) Navarch(ctx context.Context, args ...string) *Command {
	return c.Shell.Navarch(ctx, append([]string{"--context=" + c.Name}, args...)...)
}

// Join prepares a run of `navarch join` against this hub. The member joins under the name of its context.
func (c *Cluster) Join(ctx context.Context, member *Cluster, flags ...string) *Command {
	return c.Navarch(ctx, append([]string{"join", member.Name, "--cluster-kubeconfig", member.Shell.Kubeconfig, "--cluster-context", member.Name}, flags...)...)
}
