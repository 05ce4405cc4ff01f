package sandbox

import (
	"context"
	"fmt"
	"os"
	"slices"

	"k8s.io/client-go/tools/clientcmd"
)

// Agent names the part that is a pull member's agent.
func Agent(member string) string { return member + "-agent" }

// agentKubeconfig is the file with which a member's agent reaches cluster, which is the hub or that member.
func (s *Sandbox) agentKubeconfig(member, cluster string) string {
	return s.Path(Agent(member), cluster+".kubeconfig")
}

// agent adds a member's agent as a local process, because the sandbox's Nodes cannot run Pods.
func (p *planner) agent(member string, manager []string) {
	p.Parts = append(p.Parts, Part{Name: Agent(member), Processes: []Process{{
		Name: "navarch-agent", Dir: p.Path(Agent(member)),
		Command: slices.Concat(manager, []string{
			"agent", "--cluster-name=" + member, "--hub-kubeconfig=" + p.agentKubeconfig(member, HubPart), "--kubeconfig=" + p.agentKubeconfig(member, member),
			"--metrics-bind-address=0", "--health-probe-bind-address=0",
		}),
	}}})
}

// Route restarts a member's agent, to dial cluster at another address. cluster is the hub or that member.
func (s *Sandbox) Route(ctx context.Context, member, cluster, address string) error {
	path := s.agentKubeconfig(member, cluster)
	config, err := clientcmd.LoadFromFile(path)
	if err != nil {
		return fmt.Errorf("%s has no agent that dials %s: %w", member, cluster, err)
	}
	config.Clusters[cluster].Server = address
	data, err := clientcmd.Write(*config)
	if err != nil {
		return err
	}
	if err := s.Stop(ctx, Agent(member)); err != nil {
		return err
	}
	if err := os.WriteFile(path, data, 0o600); err != nil {
		return err
	}
	return s.Start(ctx, Agent(member))
}
