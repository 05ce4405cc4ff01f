// Package kubeconfig is `navarch kubeconfig`: credentials that expire, for a hub that the chart runs.
package kubeconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/kubeconfig"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
)

// The roles. Each has a group, which crds/roles binds.
const (
	admin  = "admin"
	tenant = "tenant"
	viewer = "viewer"
)

const (
	// maxTTL limits the lifetime, because a certificate cannot be revoked.
	maxTTL = 365 * 24 * time.Hour
	// maxUser is X.509's bound on a common name.
	maxUser = 64
)

type options struct {
	role, user, forNamespace, address, out string
	podSecurity                            string
	ttl                                    time.Duration
	format                                 command.Format
	// release is the chart's namespace on the host.
	release string
}

// NewCommand returns the command.
func NewCommand(flags command.Flags) *cobra.Command {
	var o options
	c := &cobra.Command{
		Use:   "kubeconfig",
		Short: "Print a kubeconfig for the hub that the chart runs",
		Long: `Print a kubeconfig for the hub that the chart runs.

Run it against the host cluster, with -n if the chart is not in ` + v1alpha1.SystemNamespace + `. It signs a client certificate
with the hub's authority. The certificate cannot be revoked, so choose the shortest --ttl that you can.
For a tenant it also connects to the hub, and gives the tenant's namespace a Pod Security level.`,
		Example: `  navarch kubeconfig --out hub.yaml
  navarch kubeconfig --role viewer --name dashboard --ttl 720h --out viewer.yaml
  navarch kubeconfig --role tenant --name alice --for-namespace shop --out alice.yaml`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			o.release = cmp.Or(*flags.Namespace, v1alpha1.SystemNamespace)
			if err := errors.Join(o.check(), checkReplaceable(o.out)); err != nil {
				return err
			}
			host, err := flags.Host(c.Context())
			if err != nil {
				return err
			}
			made, err := issue(c.Context(), host, o)
			if err != nil {
				return host.Explain(err)
			}
			var level string
			if o.role == tenant && o.podSecurity != unchanged {
				hub, err := made.connect(c.Context(), host, o.release)
				if err != nil {
					return fmt.Errorf("%w\nA tenant's kubeconfig is issued only once their namespace on the hub has a Pod Security level. "+
						"If the hub's Service is a ClusterIP, keep this running and try again:\n\n  %s\n\nTo label the namespace yourself, add --pod-security unchanged", err, portForward(flags, o.release))
				}
				if level, err = enforcePodSecurity(c.Context(), hub, o.forNamespace, o.podSecurity); err != nil {
					return err
				}
			}
			if err := write(made.config, o, c.OutOrStdout()); err != nil {
				return err
			}
			_, err = fmt.Fprint(c.ErrOrStderr(), level, made.advice(o, flags))
			return err
		},
	}
	c.Flags().StringVar(&o.role, "role", admin, "admin, tenant or viewer")
	c.Flags().StringVar(&o.user, "name", "", "The name that RoleBindings and the audit log see. Default: the name of the role")
	c.Flags().StringVar(&o.forNamespace, "for-namespace", "", "The namespace on the hub that the kubeconfig works in")
	c.Flags().StringVar(&o.podSecurity, "pod-security", "", "For a tenant's namespace: baseline, restricted, privileged or unchanged. Default: its current level, or baseline if it has none")
	c.Flags().DurationVar(&o.ttl, "ttl", 24*time.Hour, "How long it is valid, up to 8760h")
	c.Flags().StringVar(&o.address, "address", "", "The hub's URL. Default: the address of its load balancer, its NodePort or a port-forward")
	c.Flags().StringVar(&o.out, "out", "", "Write it to this file, which only you can read")
	o.format.Add(c)
	return c
}

func (o options) check() error {
	switch {
	case !slices.Contains([]string{admin, tenant, viewer}, o.role):
		return fmt.Errorf("--role is %q: choose admin, tenant or viewer", o.role)
	case o.role == tenant && (o.user == "" || o.forNamespace == ""):
		return errors.New("a tenant's rights come from a RoleBinding: give the tenant's name with --name, and the namespace with --for-namespace")
	case strings.HasPrefix(o.user, "system:") || strings.HasPrefix(o.user, "navarch:"):
		return fmt.Errorf("the name %q could have a component's rights: choose a --name that starts with neither system: nor navarch:", o.user)
	case len(o.user) > maxUser || !utf8.ValidString(o.user) || strings.TrimSpace(printer.Plain(o.user)) != o.user:
		return fmt.Errorf("--name takes up to %d bytes of plain text, with no space at either end", maxUser)
	case o.forNamespace != "" && len(validation.IsDNS1123Label(o.forNamespace)) > 0:
		return fmt.Errorf("--for-namespace is %q, which is not a valid namespace name: use lower-case letters, digits and hyphens", o.forNamespace)
	case o.role == tenant && (names.Reserved(o.forNamespace) || names.Kubernetes(o.forNamespace)):
		return fmt.Errorf("the namespace %s belongs to the control plane, and a tenant could read its Secrets: choose another --for-namespace", o.forNamespace)
	case !slices.Contains([]string{"", baseline, restricted, privileged, unchanged}, o.podSecurity):
		return fmt.Errorf("--pod-security is %q: choose baseline, restricted, privileged or unchanged", o.podSecurity)
	case o.podSecurity != "" && o.role != tenant:
		return errors.New("--pod-security is for a tenant's namespace: add --role tenant, or leave it out")
	case o.role == tenant && o.forNamespace == metav1.NamespaceDefault && o.podSecurity != unchanged:
		return errors.New("members keep their own Pod Security labels on the namespace default: choose another --for-namespace, or label it in each member and add --pod-security unchanged")
	case o.ttl < time.Second || o.ttl > maxTTL:
		return fmt.Errorf("--ttl is %s: choose from 1s to 8760h, and use OIDC for access that lasts", o.ttl)
	}
	if parsed, err := url.Parse(o.address); o.address != "" && (err != nil || parsed.Scheme != "https" || parsed.Hostname() == "" || parsed.User != nil) {
		return errors.New("--address takes a URL such as https://hub.example.com:443")
	}
	return nil
}

// checkReplaceable allows a kubeconfig to be renewed in place, but stops a mistake such as --out ~/.kube/config from overwriting another
// file.
func checkReplaceable(path string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	if info.Mode().IsRegular() {
		old, err := clientcmd.LoadFromFile(path)
		if info.Size() == 0 || err == nil && len(old.Clusters) == 1 && len(old.AuthInfos) == 1 && old.Clusters[clusterName] != nil {
			return nil
		}
	}
	return fmt.Errorf("%s exists, and is not a file that this command wrote: choose another --out", path)
}

func write(config *clientcmdapi.Config, o options, stdout io.Writer) error {
	data, err := clientcmd.Write(*config)
	if err == nil && o.format == "json" {
		data, err = yaml.YAMLToJSON(data)
		data = append(data, '\n')
	}
	if err != nil {
		return err
	}
	if o.out == "" {
		_, err := stdout.Write(data)
		return err
	}
	if err := kubeconfig.WriteFile(o.out, data); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	return nil
}
