// Package sandbox gives tests and benchmarks what `navarch sandbox` runs: a hub and members on loopback.
package sandbox

import (
	"cmp"
	"context"
	"io"

	"k8s.io/client-go/rest"

	"github.com/navarch-io/navarch/pkg/internal/install/sandbox"
	"github.com/navarch-io/navarch/pkg/internal/install/sandbox/binaries"
)

// Options are the flags of `navarch sandbox up`.
type Options struct {
	Dir         string
	Members     int
	Bare, Empty bool
	// Pull names the members to join in pull mode. Their agents get the manager's flags.
	Pull []string
	// Kubernetes is the release to run. Empty means the pinned one.
	Kubernetes string
	// Manager is the path of navarch-manager, followed by any flags. It is not needed if Empty is set.
	Manager []string
	// Progress may be nil.
	Progress io.Writer
}

// Sandbox is a running sandbox. Its parts are named hub, manager, etcd, and member1, member2 and so on.
type Sandbox struct{ inner *sandbox.Sandbox }

// Up starts a sandbox, getting the programs that it needs.
func Up(ctx context.Context, o Options) (*Sandbox, error) {
	inner, err := sandbox.Up(ctx, sandbox.Options{
		Dir: o.Dir, Members: o.Members, Bare: o.Bare, Empty: o.Empty, Pull: o.Pull, Manager: o.Manager,
		Kubernetes: cmp.Or(o.Kubernetes, binaries.KubernetesVersion), Progress: cmp.Or(o.Progress, io.Discard),
	})
	if err != nil {
		return nil, err
	}
	return &Sandbox{inner}, nil
}

// Kubeconfig is the path of a file with a context for the hub and for each member.
func (s *Sandbox) Kubeconfig() string { return s.inner.Kubeconfig() }

// Config is an administrator's connection to the hub or a member.
func (s *Sandbox) Config(name string) (*rest.Config, error) { return s.inner.Config(name) }

// Stop stops a part, keeping its data.
func (s *Sandbox) Stop(ctx context.Context, name string) error { return s.inner.Stop(ctx, name) }

// Kill stops a part at once, without a graceful shutdown.
func (s *Sandbox) Kill(ctx context.Context, name string) error { return s.inner.Kill(ctx, name) }

// Agent names the part that is a pull member's agent.
func Agent(member string) string { return sandbox.Agent(member) }

// Route restarts a pull member's agent, to dial cluster at another address, such as a proxy's. cluster is "hub" or that member.
func (s *Sandbox) Route(ctx context.Context, member, cluster, address string) error {
	return s.inner.Route(ctx, member, cluster, address)
}

// Start starts a part again, and returns once it answers.
func (s *Sandbox) Start(ctx context.Context, name string) error { return s.inner.Start(ctx, name) }

// Down stops everything and deletes the data.
func (s *Sandbox) Down(ctx context.Context) error { return s.inner.Down(ctx) }
