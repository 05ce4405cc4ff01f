package kubeconfig

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/install/pki"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
)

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
