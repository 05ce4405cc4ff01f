// Package sandbox runs a hub and members that are made of real Kubernetes programs, on loopback.
package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// The parts that are not members.
const (
	etcdPart    = "etcd"
	HubPart     = "hub"
	managerPart = "manager"
)

const (
	stateFile = "sandbox.json"
	// stateFormat changes only along with a migration from every earlier one.
	stateFormat  = 1
	startTimeout = 3 * time.Minute
)

// Sandbox is the state of a sandbox, which is stored in its folder.
type Sandbox struct {
	Format  int  `json:"format"`
	Members int  `json:"members"`
	Bare    bool `json:"bare"`
	Empty   bool `json:"empty"`
	// Pull names the members that have an agent.
	Pull []string `json:"pull,omitempty"`
	// Complete is set once `up` has finished.
	Complete bool   `json:"whole"`
	Parts    []Part `json:"parts"`
	dir      string
}

// Part is a group of processes that stop and start together. The others depend on the first.
type Part struct {
	Name      string    `json:"name"`
	URL       string    `json:"url"`
	Processes []Process `json:"processes"`
}

// Open reads the sandbox in dir. If there is none, the error is fs.ErrNotExist.
func Open(dir string) (*Sandbox, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(filepath.Join(dir, stateFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, absentError(dir)
	}
	s := &Sandbox{dir: dir}
	if err == nil {
		err = json.Unmarshal(data, s)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w; end the processes named in its *.pid files, and remove the folder", filepath.Join(dir, stateFile), err)
	}
	if s.Format != stateFormat {
		return nil, fmt.Errorf("the sandbox in %s has format %d, and this navarch reads %d: use the navarch that made it", dir, s.Format, stateFormat)
	}
	return s, nil
}

type absentError string

func (e absentError) Error() string {
	return "there is no sandbox in " + string(e) + ": start one with `navarch sandbox up`"
}
func (absentError) Unwrap() error { return fs.ErrNotExist }

func (s *Sandbox) save() error {
	data, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(s.Path(stateFile+".new"), data, 0o600); err != nil {
		return err
	}
	return os.Rename(s.Path(stateFile+".new"), s.Path(stateFile))
}

// Path returns the path of a file in the sandbox's folder.
func (s *Sandbox) Path(elements ...string) string {
	return filepath.Join(append([]string{s.dir}, elements...)...)
}

// Kubeconfig is the file with the contexts hub, member1 and so on.
func (s *Sandbox) Kubeconfig() string { return s.Path("kubeconfig") }

// Config is an administrator's connection to the hub or a member.
func (s *Sandbox) Config(name string) (*rest.Config, error) {
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		&clientcmd.ClientConfigLoadingRules{ExplicitPath: s.Kubeconfig()}, &clientcmd.ConfigOverrides{CurrentContext: name}).ClientConfig()
}

// Part finds a part by name.
func (s *Sandbox) Part(name string) (Part, error) {
	var known []string
	for _, part := range s.Parts {
		if part.Name == name {
			return part, nil
		}
		known = append(known, part.Name)
	}
	return Part{}, fmt.Errorf("the sandbox has no %q: choose from %s", name, strings.Join(known, ", "))
}

// Start starts the stopped processes of a part, and returns when it answers.
func (s *Sandbox) Start(ctx context.Context, name string) error {
	part, err := s.Part(name)
	if err != nil {
		return err
	}
	if err := s.startFirst(ctx, part); err != nil {
		return err
	}
	for _, p := range part.Processes[1:] {
		if err := p.Start(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sandbox) startFirst(ctx context.Context, part Part) error {
	first := part.Processes[0]
	// An agent listens nowhere, so there is nothing to wait for.
	if err := first.Start(); err != nil || part.URL == "" {
		return err
	}
	// Every part accepts the same client certificate.
	config, err := s.Config(HubPart)
	if err != nil {
		return err
	}
	config.Host, config.Timeout, config.QPS = part.URL, 2*time.Second, -1
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	path := "/readyz"
	if part.Name == managerPart {
		path = "/metrics"
	}
	err = wait.PollUntilContextTimeout(ctx, 150*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		if first.PID() == 0 {
			return false, errors.New("it exited")
		}
		_, err := client.RESTClient().Get().AbsPath(path).MaxRetries(0).DoRaw(ctx)
		return err == nil, nil
	})
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%s of %s did not start: %w. Its log ends:\n%s", first.Name, part.Name, err, first.LogTail())
	}
	return err
}

// Stop ends a part's processes. Its data stays.
func (s *Sandbox) Stop(ctx context.Context, name string) error {
	// An API server is killed at once. It holds no state, and a graceful stop would wait a minute for its watchers.
	var grace time.Duration
	if name == managerPart || name == etcdPart || slices.ContainsFunc(s.Pull, func(member string) bool { return name == Agent(member) }) {
		grace = 10 * time.Second
	}
	return s.end(ctx, name, grace)
}

// Kill is Stop without a graceful shutdown.
func (s *Sandbox) Kill(ctx context.Context, name string) error { return s.end(ctx, name, 0) }

func (s *Sandbox) end(ctx context.Context, name string, grace time.Duration) error {
	part, err := s.Part(name)
	if err != nil {
		return err
	}
	var group errgroup.Group
	for _, p := range part.Processes {
		group.Go(func() error { return p.Stop(ctx, grace) })
	}
	return group.Wait()
}

// Down ends every process and removes what the sandbox wrote.
func (s *Sandbox) Down(ctx context.Context) error {
	for _, part := range slices.Backward(s.Parts) {
		for _, p := range part.Processes {
			if err := p.Stop(ctx, 0); err != nil {
				return err
			}
		}
	}
	ours := []string{"pki", "kubeconfig", stateFile + ".new"}
	for _, part := range s.Parts {
		ours = append(ours, part.Name)
	}
	// The state goes last, so that an interrupted Down can be repeated.
	for _, name := range append(ours, stateFile) {
		if err := os.RemoveAll(s.Path(name)); err != nil {
			return err
		}
	}
	_ = os.Remove(s.dir) // It stays if the user has put something in it.
	return nil
}

// Agent names the part that is a pull member's agent.
func Agent(member string) string { return member + "-agent" }

// agentKubeconfig is the file with which a member's agent reaches cluster, which is the hub or that member.
func (s *Sandbox) agentKubeconfig(member, cluster string) string {
	return s.Path(Agent(member), cluster+".kubeconfig")
}

// Route restarts a member's agent, to dial cluster at another address. cluster is the hub or that member.
func (s *Sandbox) Route(ctx context.Context, member, cluster, address string) error {
	path := s.agentKubeconfig(member, cluster)
	config, err := clientcmd.LoadFromFile(path)
	if err != nil {
		return fmt.Errorf("%s has no agent that dials %s: %w", member, cluster, err)
	}
	config.Clusters[cluster].Server = address
	if err := s.Stop(ctx, Agent(member)); err != nil {
		return err
	}
	if err := clientcmd.WriteToFile(*config, path); err != nil {
		return err
	}
	return s.Start(ctx, Agent(member))
}
