// Package command holds what the CLI's commands share: kubectl's flags, and how data is printed.
package command

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/internal/install"
	"github.com/navarch-io/navarch/pkg/internal/server"
)

// Flags are kubectl's, and choose the hub.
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

// dangling finds a name that a kubeconfig uses and lacks. The loader would blame something else, or ask for a password.
func dangling(config clientcmdapi.Config, name string, override clientcmdapi.Context) error {
	if name = cmp.Or(name, config.CurrentContext); name == "" {
		return nil
	}
	chosen := config.Contexts[name]
	if chosen == nil {
		return fmt.Errorf("it has no context %q", name)
	}
	if cluster := cmp.Or(override.Cluster, chosen.Cluster); cluster != "" && config.Clusters[cluster] == nil {
		return fmt.Errorf("it has no cluster %q, which the context %q needs", cluster, name)
	}
	if user := cmp.Or(override.AuthInfo, chosen.AuthInfo); user != "" && config.AuthInfos[user] == nil {
		return fmt.Errorf("it has no user %q, which the context %q needs", user, name)
	}
	return nil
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
	command.Flags().StringVar(&m.Context, "cluster-context", "", "The member's context. Default: the one named NAME, else the current one")
}

// Given reports whether the user chose a member.
func (m *MemberFlags) Given() bool { return m.Kubeconfig != "" || m.Context != "" }

// Connect connects to the member. With only a context, it is looked for in the hub's kubeconfig.
func (m *MemberFlags) Connect(ctx context.Context, hub Flags, name string) (*server.Server, error) {
	return hub.Other(ctx, server.Member, m.Kubeconfig, m.Context, name)
}

// Other connects to a server that is not the hub. An empty kubeconfig stands for the hub's. With no context chosen,
// it takes the usual one if the kubeconfig has that, else the current one.
func (f Flags) Other(ctx context.Context, role server.Role, kubeconfig, chosen, usual string) (*server.Server, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = cmp.Or(kubeconfig, *f.KubeConfig)
	raw, err := rules.Load()
	if err != nil {
		return nil, unusable(role, err)
	}
	if chosen == "" && raw.Contexts[usual] != nil {
		chosen = usual
	}
	if err := dangling(*raw, chosen, clientcmdapi.Context{}); err != nil {
		return nil, unusable(role, err)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*raw, chosen, &clientcmd.ConfigOverrides{CurrentContext: chosen}, rules).ClientConfig()
	if err != nil {
		return nil, unusable(role, err)
	}
	return server.Connect(ctx, config, role)
}

func unusable(role server.Role, err error) error {
	if clientcmd.IsEmptyConfig(err) {
		err = errors.New("it names no server, or has no current context")
	}
	return fmt.Errorf("the kubeconfig for %s cannot be used: %w; check %s", role.Name, err, role.Flags)
}

// Format is the value of -o. Empty is for people.
type Format string

// Add declares the flag.
func (f *Format) Add(command *cobra.Command) {
	command.Flags().VarP(f, "output", "o", "Print data as json or yaml")
}

// String implements pflag.Value.
func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "format" }

// Set implements pflag.Value.
func (f *Format) Set(value string) error {
	if value != "json" && value != "yaml" {
		return errors.New("use json or yaml")
	}
	*f = Format(value)
	return nil
}

// Print writes data in the format, which is not empty.
func (f *Format) Print(out io.Writer, data any) error {
	encoded, err := json.MarshalIndent(data, "", "  ")
	if encoded = append(encoded, '\n'); err == nil && *f == "yaml" {
		encoded, err = yaml.JSONToYAML(encoded)
	}
	if err == nil {
		_, err = out.Write(encoded)
	}
	return err
}

// OneName is the argument rule of a command that takes a name.
func OneName(command *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("give one name: %s", command.UseLine())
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

// Plain makes text from an API server safe for one line of a terminal: it can move no cursor and start no line.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, text)
}
