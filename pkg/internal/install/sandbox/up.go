package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/cluster/join"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/install"
)

const (
	maxMembers     = 30
	nodesPerMember = 3
)

// Options describe a sandbox.
type Options struct {
	Dir     string
	Members int
	// Bare members are API servers alone: no Nodes, no controllers.
	Bare bool
	// Empty leaves out Navarch: nothing is installed or joined, and no manager runs.
	Empty bool
	// Pull names the members to join in pull mode.
	Pull       []string
	Kubernetes string
	// Manager is the command that runs navarch-manager, with any flags of the caller's.
	Manager  []string
	Progress io.Writer
}

// Up creates a sandbox, or restarts the stopped parts of an existing one. If creating it fails, nothing is left behind.
func Up(ctx context.Context, o Options) (*Sandbox, error) {
	if o.Members < 0 || o.Members > maxMembers {
		return nil, fmt.Errorf("--members is %d: choose from 0 to %d (each needs about 500 MiB of memory)", o.Members, maxMembers)
	}
	o.Pull = slices.Compact(slices.Sorted(slices.Values(o.Pull)))
	s := &Sandbox{Format: stateFormat, Members: o.Members, Bare: o.Bare, Empty: o.Empty, Pull: o.Pull}
	for _, name := range o.Pull {
		if o.Empty || !slices.Contains(s.MemberNames(), name) {
			return nil, fmt.Errorf("--pull %s is not a member that the sandbox joins: choose from %v, without --empty", name, s.MemberNames())
		}
	}
	start := time.Now()
	var mu sync.Mutex
	say := func(step string) {
		mu.Lock()
		defer mu.Unlock()
		fmt.Fprintf(o.Progress, "[%3.0fs] %s\n", time.Since(start).Seconds(), step)
	}

	old, err := Open(o.Dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, err
	case !old.Complete:
		say("Clearing away a sandbox that did not finish starting")
		if err := old.Down(ctx); err != nil {
			return nil, err
		}
	case old.Members != o.Members || old.Bare != o.Bare || old.Empty != o.Empty || !slices.Equal(old.Pull, o.Pull):
		return nil, fmt.Errorf("%s has a sandbox with other settings (%d members, bare %t, empty %t, pull %v): run `navarch sandbox down`, or choose another --dir",
			old.dir, old.Members, old.Bare, old.Empty, old.Pull)
	default:
		say("Starting the stopped parts of the sandbox in " + old.dir)
		return old, old.resume(ctx)
	}

	s.dir, err = filepath.Abs(o.Dir)
	if err != nil {
		return nil, err
	}
	if entries, _ := os.ReadDir(s.dir); len(entries) > 0 {
		return nil, fmt.Errorf("%s holds other files: choose an empty or new --dir", s.dir)
	}
	ports, release, err := reservePorts(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := s.plan(ctx, o, ports, say); err != nil {
		return nil, err
	}
	if err := s.build(ctx, say); err != nil {
		return nil, errors.Join(err, s.Down(context.WithoutCancel(ctx)))
	}
	return s, nil
}

func (s *Sandbox) resume(ctx context.Context) error {
	for _, part := range s.Parts {
		if err := s.Start(ctx, part.Name); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sandbox) build(ctx context.Context, say func(string)) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	// The state comes first, so that `down` can clear up after a kill at any later point.
	if err := s.save(); err != nil {
		return err
	}
	if err := s.writeFiles(); err != nil {
		return err
	}
	say(fmt.Sprintf("Starting etcd and %d API servers", s.Members+1))
	if err := s.Start(ctx, etcdPart); err != nil {
		return err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.buildHub(groupCtx, say) })
	for _, name := range s.MemberNames() {
		group.Go(func() error { return s.buildMember(groupCtx, name, say) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if !s.Empty {
		if err := s.joinAll(ctx, say); err != nil {
			return err
		}
	}
	s.Complete = true
	return s.save()
}

func (s *Sandbox) buildHub(ctx context.Context, say func(string)) error {
	part, _ := s.Part(HubPart)
	if err := s.startFirst(ctx, part); err != nil {
		return err
	}
	// Navarch is installed before the garbage collector starts, because that would take 30 s to notice new CRDs.
	if !s.Empty {
		api, err := s.connect(ctx, HubPart, server.Hub)
		if err != nil {
			return err
		}
		if _, err := install.Install(ctx, api, hub.Identity{Mode: hub.Dedicated}); err != nil {
			return err
		}
	}
	say("hub is up")
	return s.Start(ctx, HubPart)
}

func (s *Sandbox) buildMember(ctx context.Context, name string, say func(string)) error {
	if err := s.Start(ctx, name); err != nil {
		return err
	}
	if s.Bare {
		say(name + " is up, bare")
		return nil
	}
	api, err := s.connect(ctx, name, server.Member)
	if err != nil {
		return err
	}
	for i := range nodesPerMember {
		if err := api.Create(ctx, node(fmt.Sprintf("%s-node%d", name, i+1))); err != nil {
			return err
		}
	}
	// The default ServiceAccount shows that the controller manager has started.
	err = s.await(ctx, name, "its controllers", func(ctx context.Context) bool {
		return api.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "default"}, &corev1.ServiceAccount{}) == nil
	})
	if err == nil {
		say(fmt.Sprintf("%s is up, with %d simulated Nodes", name, nodesPerMember))
	}
	return err
}

func node(name string) *corev1.Node {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourceMemory: resource.MustParse("32Gi"), corev1.ResourcePods: resource.MustParse("110"),
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Annotations: map[string]string{simulatedAnnotation: "fake"},
			Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"},
		},
		Status: corev1.NodeStatus{Capacity: capacity, Allocatable: capacity},
	}
}

func (s *Sandbox) joinAll(ctx context.Context, say func(string)) error {
	hubAPI, err := s.connect(ctx, HubPart, server.Hub)
	if err != nil {
		return err
	}
	say("Joining the members and starting the manager")
	for _, name := range s.MemberNames() {
		memberAPI, err := s.connect(ctx, name, server.Member)
		if err != nil {
			return err
		}
		o := join.Options{Name: name}
		if slices.Contains(s.Pull, name) {
			o.Mode, o.EnrolmentOut = clusterv1alpha1.Pull, s.agentKubeconfig(name, HubPart)
		}
		if err := join.Join(ctx, hubAPI, memberAPI, o, io.Discard); err != nil {
			return err
		}
	}
	if err := s.Start(ctx, managerPart); err != nil {
		return err
	}
	for _, name := range s.Pull {
		if err := s.Start(ctx, Agent(name)); err != nil {
			return err
		}
	}
	return s.await(ctx, managerPart, "the members to be ready", func(ctx context.Context) bool {
		var fleet clusterv1alpha1.ClusterList
		ready := hubAPI.List(ctx, &fleet) == nil
		for _, cluster := range fleet.Items {
			ready = ready && len(cluster.Spec.Taints) == 0 && meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady)
		}
		return ready
	})
}

// await polls done, and fails as soon as one of the part's processes exits. For the manager, that includes the agents.
func (s *Sandbox) await(ctx context.Context, name, what string, done func(context.Context) bool) error {
	part, _ := s.Part(name)
	processes := slices.Clone(part.Processes)
	for _, member := range s.Pull {
		if agent, _ := s.Part(Agent(member)); name == managerPart {
			processes = append(processes, agent.Processes...)
		}
	}
	err := wait.PollUntilContextTimeout(ctx, 150*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		for _, p := range processes {
			if p.PID() == 0 {
				return false, fmt.Errorf("%s exited. Its log ends:\n%s", p.Name, p.LogTail())
			}
		}
		return done(ctx), nil
	})
	if err != nil {
		return fmt.Errorf("%s, waiting for %s: %w", name, what, err)
	}
	return nil
}

func (s *Sandbox) connect(ctx context.Context, name string, role server.Role) (*server.Server, error) {
	config, err := s.Config(name)
	if err != nil {
		return nil, err
	}
	return server.Connect(ctx, config, role)
}

// MemberNames returns member1, member2 and so on.
func (s *Sandbox) MemberNames() []string {
	members := make([]string, s.Members)
	for i := range members {
		members[i] = fmt.Sprintf("member%d", i+1)
	}
	return members
}
