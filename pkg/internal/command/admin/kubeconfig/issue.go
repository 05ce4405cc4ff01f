package kubeconfig

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/install/chart"
	"github.com/navarch-io/navarch/pkg/internal/install/pki"
)

// clusterName names the kubeconfig's cluster and context.
const clusterName = "navarch"

type issued struct {
	config  *clientcmdapi.Config
	user    string
	expires time.Time
	// forwarded is true if the address is that of a port-forward, which the user has yet to start.
	forwarded  bool
	authority  *pki.Authority
	extraNames []string
}

// group returns the group that a role's certificates name.
func group(role string) string { return "navarch:" + role + "s" }

func issue(ctx context.Context, host *server.Server, o options) (issued, error) {
	settings, err := chart.ReadSettings(ctx, host, o.release)
	if err != nil {
		return issued{}, err
	}
	if settings.Hub != chart.Dedicated {
		return issued{}, fmt.Errorf("the chart does not run this hub (hub.mode is %s), so it has no authority that the hub trusts: "+
			"use that API server's own kubeconfig, and bind others to the ClusterRoles navarch:tenant, navarch:fleet-reader and navarch:viewer", settings.Hub)
	}
	authority, err := chart.ReadAuthority(ctx, host, o.release)
	if err != nil {
		return issued{}, err
	}
	made := issued{user: cmp.Or(o.user, o.role), expires: time.Now().Add(o.ttl), authority: authority, extraNames: settings.ExtraNames}
	limit, err := pki.Expiry(authority.Cert)
	if err != nil {
		return issued{}, err
	}
	if limit.Before(made.expires) {
		return issued{}, fmt.Errorf("the hub's authority expires at %s: choose a shorter --ttl, or renew the authority", limit.UTC().Format(time.RFC3339))
	}
	address := o.address
	if address == "" {
		address, made.forwarded, err = findAddress(ctx, host, o.release)
		if err != nil {
			return issued{}, err
		}
	}
	pair, err := authority.Issue(pki.Request{User: made.user, Groups: []string{group(o.role)}, Lifetime: o.ttl})
	// The suffix avoids a collision when the user merges kubeconfigs.
	entry := made.user + "@" + clusterName
	made.config = &clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{clusterName: {
			Server: address, CertificateAuthorityData: authority.Cert, TLSServerName: serverName(address, settings.ExtraNames),
		}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{entry: {ClientCertificateData: pair.Cert, ClientKeyData: pair.Key}},
		Contexts:       map[string]*clientcmdapi.Context{clusterName: {Cluster: clusterName, AuthInfo: entry, Namespace: o.forNamespace}},
		CurrentContext: clusterName,
	}
	return made, err
}

// advice says what the kubeconfig is, and what has to happen before it works.
func (i issued) advice(o options, flags command.Flags) string {
	text := fmt.Sprintf("This kubeconfig is for %s, as %s of the hub at %s, until %s.\n",
		i.user, o.role, i.config.Clusters[clusterName].Server, i.expires.UTC().Format(time.RFC3339))
	if i.forwarded {
		text += fmt.Sprintf("\nThe hub's Service is a ClusterIP. To reach it from here, keep this running:\n\n  %s\n\n"+
			"In the host's own Pods, use --address https://%s.%s.svc instead.\n", portForward(flags, o.release), chart.APIServer, o.release)
	}
	if o.role == tenant {
		text += fmt.Sprintf("\nIt has no rights in %s until an administrator runs this on the hub:\n\n  kubectl -n %[1]s create rolebinding %s --clusterrole navarch:tenant --user %s\n",
			o.forNamespace, quote("navarch-tenant-"+strings.NewReplacer("/", "-", "%", "-").Replace(i.user)), quote(i.user))
	}
	return text
}

// portForward is the command that reaches a hub whose Service is a ClusterIP.
func portForward(flags command.Flags, release string) string {
	kubectl := "kubectl"
	if *flags.KubeConfig != "" {
		kubectl += " --kubeconfig " + quote(*flags.KubeConfig)
	}
	if *flags.Context != "" {
		kubectl += " --context " + quote(*flags.Context)
	}
	return fmt.Sprintf("%s -n %s port-forward service/%s %s:443", kubectl, release, chart.APIServer, forwardedPort)
}

var plainWord = regexp.MustCompile(`^[\w@:./-]+$`)

// quote makes one word for a shell.
func quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
