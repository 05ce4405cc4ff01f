package command

import (
	"context"
	"errors"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/navarch-io/navarch/pkg/internal/server"
)

// Host connects to the cluster on which the chart is installed, for the commands whose flags choose that.
func (f Flags) Host(ctx context.Context) (*server.Server, error) {
	return f.connect(ctx, server.Role{Name: "the host cluster", Flags: server.Hub.Flags, Oldest: server.Member.Oldest})
}

func (f Flags) connect(ctx context.Context, role server.Role) (*server.Server, error) {
	loader := f.ToRawKubeConfigLoader()
	raw, err := loader.RawConfig()
	if err == nil {
		err = dangling(raw, *f.Context, clientcmdapi.Context{Cluster: *f.ClusterName, AuthInfo: *f.AuthInfoName})
	}
	if err != nil {
		return nil, unusable(role, err)
	}
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, unusable(role, err)
	}
	// With no kubeconfig, kubectl's loader falls back to a port on this machine that is nobody's cluster.
	if config.Host == clientcmd.ClusterDefaults.Server && *f.APIServer == "" && !hasServer(raw, config.Host) {
		return nil, unusable(role, errors.New("none was found, or it has no current context, or names no server"))
	}
	return server.Connect(ctx, config, role)
}
