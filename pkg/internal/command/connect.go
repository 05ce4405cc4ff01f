// Package command holds what the CLI's commands share: reaching the hub and members, reading arguments and files, and printing.
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/install"
	"github.com/navarch-io/navarch/pkg/internal/kube/kubeconfig"
)

// Flags are kubectl's connection flags. They choose the hub.
type Flags struct{ *genericclioptions.ConfigFlags }

// Hub connects to the hub.
func (f Flags) Hub(ctx context.Context) (*server.Server, error) {
	return f.connect(ctx, server.Hub)
}

// Installed connects to the hub, and checks that Navarch is installed there. It needs no rights.
func (f Flags) Installed(ctx context.Context) (*server.Server, error) {
	api, err := f.Hub(ctx)
	if err != nil {
		return nil, err
	}
	return api, install.Served(ctx, api)
}

// Host connects to the cluster on which the chart is installed, for the commands whose flags choose that.
func (f Flags) Host(ctx context.Context) (*server.Server, error) {
	return f.connect(ctx, server.Role{Name: "the host cluster", Flags: server.Hub.Flags, Oldest: server.Member.Oldest})
}

func (f Flags) connect(ctx context.Context, role server.Role) (*server.Server, error) {
	loader := f.ToRawKubeConfigLoader()
	raw, err := loader.RawConfig()
	if err == nil {
		err = kubeconfig.Check(raw, *f.Context, clientcmdapi.Context{Cluster: *f.ClusterName, AuthInfo: *f.AuthInfoName})
	}
	if err != nil {
		return nil, unusable(role, err)
	}
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, unusable(role, err)
	}
	// With no kubeconfig, kubectl's loader falls back to a default port on this machine, which is never the intended cluster.
	if config.Host == clientcmd.ClusterDefaults.Server && *f.APIServer == "" && !hasServer(raw, config.Host) {
		return nil, unusable(role, errors.New("none was found, or it has no current context, or it names no server"))
	}
	return server.Connect(ctx, config, role)
}

func hasServer(config clientcmdapi.Config, host string) bool {
	for _, cluster := range config.Clusters {
		if cluster.Server == host {
			return true
		}
	}
	return false
}

// MemberFlags choose a member.
type MemberFlags struct {
	Kubeconfig, Context string
}

// Add declares the flags.
func (m *MemberFlags) Add(command *cobra.Command) {
	command.Flags().StringVar(&m.Kubeconfig, "cluster-kubeconfig", "", "The member's kubeconfig")
	command.Flags().StringVar(&m.Context, "cluster-context", "", "The member's context. The default is the context named NAME if there is one, and otherwise the current context")
}

// Given reports whether the user chose a member.
func (m *MemberFlags) Given() bool { return m.Kubeconfig != "" || m.Context != "" }

// Connect connects to the member. If the user gave only a context, it is looked up in the hub's kubeconfig.
func (m *MemberFlags) Connect(ctx context.Context, hub Flags, name string) (*server.Server, error) {
	return hub.Other(ctx, server.Member, m.Kubeconfig, m.Context, name)
}

// Other connects to a server that is not the hub. An empty path means the hub's kubeconfig. It uses the chosen context. If none was chosen,
// it uses the context named usual if that exists, and otherwise the current context.
func (f Flags) Other(ctx context.Context, role server.Role, path, chosen, usual string) (*server.Server, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = cmp.Or(path, *f.KubeConfig)
	raw, err := rules.Load()
	if err != nil {
		return nil, unusable(role, err)
	}
	if chosen == "" && raw.Contexts[usual] != nil {
		chosen = usual
	}
	return connectThrough(ctx, role, *raw, &clientcmd.ConfigOverrides{CurrentContext: chosen}, rules)
}

// connectThrough connects through the context that the overrides choose.
func connectThrough(ctx context.Context, role server.Role, raw clientcmdapi.Config, overrides *clientcmd.ConfigOverrides, files clientcmd.ConfigAccess) (*server.Server, error) {
	if err := kubeconfig.Check(raw, overrides.CurrentContext, clientcmdapi.Context{}); err != nil {
		return nil, unusable(role, err)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(raw, overrides.CurrentContext, overrides, files).ClientConfig()
	if err != nil {
		return nil, unusable(role, err)
	}
	return server.Connect(ctx, config, role)
}

func unusable(role server.Role, err error) error {
	return fmt.Errorf("the kubeconfig for %s cannot be used: %w; check %s", role.Name, kubeconfig.Explain(err), role.Flags)
}
