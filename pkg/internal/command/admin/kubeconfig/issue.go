package kubeconfig

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/install/chart"
	"github.com/navarch-io/navarch/pkg/internal/install/pki"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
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

// The values of --pod-security.
const (
	baseline   = "baseline"
	restricted = "restricted"
	privileged = "privileged"
	unchanged  = "unchanged"
)

// connect signs in to the hub as an administrator, with a certificate that stays in memory. It tries the kubeconfig's address,
// and then the Service's, as the first may be one that only the tenant can reach.
func (i issued) connect(ctx context.Context, host *server.Server, release string) (*server.Server, error) {
	pair, err := i.authority.Issue(pki.Request{User: "navarch:kubeconfig", Groups: []string{group(admin)}, Lifetime: 10 * time.Minute})
	if err != nil {
		return nil, err
	}
	dial := func(address string) (*server.Server, error) {
		return server.Connect(ctx, &rest.Config{Host: address, TLSClientConfig: rest.TLSClientConfig{
			CAData: i.authority.Cert, CertData: pair.Cert, KeyData: pair.Key, ServerName: serverName(address, i.extraNames),
		}}, server.Role{Name: server.Hub.Name, Flags: "--address", Oldest: server.Hub.Oldest})
	}
	given := i.config.Clusters[clusterName].Server
	hub, err := dial(given)
	if err == nil {
		return hub, nil
	}
	if found, _, findErr := findAddress(ctx, host, release); findErr == nil && found != given {
		if hub, err := dial(found); err == nil {
			return hub, nil
		}
	}
	return nil, err
}

// enforcePodSecurity sets the Pod Security level of the tenant's namespace on the hub, and returns a message for the user. If no level was
// chosen, an existing level is kept.
func enforcePodSecurity(ctx context.Context, hub *server.Server, name, chosen string) (advice string, err error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		_, err := controllerutil.CreateOrUpdate(ctx, hub, namespace, func() error {
			metav1.SetMetaDataLabel(&namespace.ObjectMeta, order.EnforceLabel, cmp.Or(chosen, namespace.Labels[order.EnforceLabel], baseline))
			return nil
		})
		return err
	})
	advice = fmt.Sprintf("The namespace %s enforces the Pod Security level %s.\n", name, namespace.Labels[order.EnforceLabel])
	if strings.EqualFold(namespace.Labels[policyv1alpha1.NamespaceSkipAutoPropagationLabel], "true") {
		advice += "Warning: it skips auto-propagation, so the level applies only in the members to which a policy sends the Namespace.\n"
	}
	return advice, hub.Explain(err)
}
