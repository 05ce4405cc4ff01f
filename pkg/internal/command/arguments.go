package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
)

// OneName is the argument rule of a command that takes a name.
func OneName(command *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("give exactly one name: %s", command.UseLine())
	}
	return nil
}

// ClusterName is the argument rule of a command that takes a member's name.
func ClusterName(command *cobra.Command, args []string) error {
	const maxLength = 48
	if err := OneName(command, args); err != nil {
		return err
	}
	if len(args[0]) > maxLength || len(validation.IsDNS1123Label(args[0])) > 0 {
		return fmt.Errorf("%q is not a valid cluster name: use at most %d lower-case letters, digits and hyphens, with no hyphen at either end", args[0], maxLength)
	}
	return nil
}

// KindAndName reads the arguments KIND/NAME, or KIND NAME.
func KindAndName(args []string) (kind, name string, err error) {
	kind, name, _ = strings.Cut(strings.Join(args, "/"), "/")
	if kind == "" || name == "" || strings.Contains(name, "/") {
		return "", "", errors.New("name an object as KIND/NAME, such as deployment/web, with -n for its namespace")
	}
	return kind, name, nil
}

// Target is an object, and the version in which to read it.
type Target struct {
	names.Ref
	Version string
}

// NoKindError says that a server does not serve a kind that the user named.
type NoKindError struct{ Server, Kind string }

func (e NoKindError) Error() string {
	return fmt.Sprintf("%s has no kind %q: see `kubectl api-resources`", e.Server, e.Kind)
}

// Object connects to the hub, and finds the object that the arguments name.
func (f Flags) Object(ctx context.Context, args []string) (*server.Server, Target, error) {
	kind, name, err := KindAndName(args)
	if err != nil {
		return nil, Target{}, err
	}
	api, err := f.Installed(ctx)
	if err != nil {
		return nil, Target{}, err
	}
	target, err := f.Resolve(api, kind, name)
	return api, target, err
}

// Resolve finds an object of a server, in the namespace that the flags choose.
func (f Flags) Resolve(api *server.Server, kind, name string) (Target, error) {
	namespace, _, err := f.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return Target{}, err
	}
	return KindsOf(api).Resolve(kind, namespace, name)
}

// Kinds resolves the kinds of one server. It runs discovery only once.
type Kinds struct {
	api    *server.Server
	cache  discovery.CachedDiscoveryInterface
	mapper meta.RESTMapper
}

// KindsOf returns the kinds of a server. Discovery runs on first use.
func KindsOf(api *server.Server) *Kinds {
	cache := memory.NewMemCacheClient(api.Typed.Discovery())
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(cache), cache, nil)
	return &Kinds{api, cache, mapper}
}

// Expand turns a category, such as "all", into its kinds.
func (k *Kinds) Expand(kind string) (kinds []string) {
	resources, isCategory := restmapper.NewDiscoveryCategoryExpander(k.cache).Expand(kind)
	if !isCategory {
		return []string{kind}
	}
	for _, resource := range resources {
		if !slices.Contains(kinds, resource.String()) {
			kinds = append(kinds, resource.String())
		}
	}
	return kinds
}

// Resolve takes a kind in any form that kubectl does: deploy, deployments, deployments.v1.apps.
func (k *Kinds) Resolve(kind, namespace, name string) (Target, error) {
	api, mapper := k.api, k.mapper
	versioned, unversioned := schema.ParseResourceArg(strings.ToLower(kind))
	gvk, err := mapper.KindFor(unversioned.WithVersion(""))
	if err != nil && versioned != nil {
		gvk, err = mapper.KindFor(*versioned)
	}
	var mapping *meta.RESTMapping
	if err == nil {
		mapping, err = mapper.RESTMapping(gvk.GroupKind())
	}
	if meta.IsNoMatchError(err) {
		return Target{}, NoKindError{Server: api.Role.Name, Kind: kind}
	} else if err != nil {
		return Target{}, api.Explain(err)
	}
	if mapping.Scope.Name() != meta.RESTScopeNameNamespace {
		namespace = ""
	}
	return Target{Ref: names.NewRef(gvk.GroupKind(), namespace, name), Version: mapping.GroupVersionKind.Version}, nil
}
