package command

import (
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/navarch-io/navarch/pkg/internal/hub/server"
)

// Factory gives kubectl's commands access to a server. Its default namespace is the one that the user has on the hub.
func (s *Scope) Factory(api *server.Server) cmdutil.Factory { return s.factory(api, api.Config) }

// StreamFactory is Factory for long-running requests. They have no timeout unless the user gave one.
func (s *Scope) StreamFactory(api *server.Server) cmdutil.Factory {
	config := rest.CopyConfig(api.Config)
	// The value was validated when the command connected.
	config.Timeout, _ = clientcmd.ParseTimeout(*s.Flags.Timeout)
	return s.factory(api, config)
}

func (s *Scope) factory(api *server.Server, config *rest.Config) cmdutil.Factory {
	kinds := memory.NewMemCacheClient(api.Typed.Discovery())
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(kinds), kinds, nil)
	// The wrapper fills in the defaults that exec's client needs.
	return cmdutil.NewFactory(cmdutil.NewMatchVersionFlags(getter{config, kinds, mapper, s.Flags.ToRawKubeConfigLoader()}))
}

// getter is a genericclioptions.RESTClientGetter.
type getter struct {
	config *rest.Config
	kinds  discovery.CachedDiscoveryInterface
	mapper meta.RESTMapper
	loader clientcmd.ClientConfig
}

func (g getter) ToRESTConfig() (*rest.Config, error)                            { return rest.CopyConfig(g.config), nil }
func (g getter) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) { return g.kinds, nil }
func (g getter) ToRESTMapper() (meta.RESTMapper, error)                         { return g.mapper, nil }
func (g getter) ToRawKubeConfigLoader() clientcmd.ClientConfig                  { return g.loader }
