package agent

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	authenticationv1 "k8s.io/api/authentication/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/connrotation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/kubeconfig"
)

// hubKinds maps all the kinds that an agent uses, so that it needs no discovery.
func hubKinds() meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(schema.GroupVersion(clusterv1alpha1.GroupVersion).WithKind(clusterv1alpha1.ResourceKindCluster), meta.RESTScopeRoot)
	mapper.Add(certificatesv1.SchemeGroupVersion.WithKind("CertificateSigningRequest"), meta.RESTScopeRoot)
	mapper.Add(authenticationv1.SchemeGroupVersion.WithKind("SelfSubjectReview"), meta.RESTScopeRoot)
	mapper.Add(schema.GroupVersion(workv1alpha1.GroupVersion).WithKind(workv1alpha1.ResourceKindWork), meta.RESTScopeNamespace)
	// A cache that is limited to a namespace looks up the list's own kind.
	mapper.Add(schema.GroupVersion(workv1alpha1.GroupVersion).WithKind("WorkList"), meta.RESTScopeNamespace)
	mapper.Add(schema.GroupVersionKind{Group: v1alpha1.Group, Version: "v1alpha1", Kind: "Member"}, meta.RESTScopeNamespace)
	mapper.Add(coordinationv1.SchemeGroupVersion.WithKind("Lease"), meta.RESTScopeNamespace)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Secret"), meta.RESTScopeNamespace)
	return mapper
}

// connection is a connection to the hub under one identity. Its Client gives up on a request after requestTimeout.
type connection struct {
	client.Client
	config    *rest.Config
	transport http.RoundTripper
	// certificate is nil unless the agent has enrolled. A new one is used from the next disconnect.
	certificate atomic.Pointer[tls.Certificate]
	disconnect  func()
}

func (a *Agent) readHubKubeconfig() (*rest.Config, error) {
	config, err := kubeconfig.Load(a.HubKubeconfig, "")
	if err != nil {
		return nil, unusable(err)
	}
	return config, nil
}

func unusable(err error) error {
	return fatal{fmt.Errorf("--hub-kubeconfig cannot be used: %w; give the file that `navarch join --mode pull --enrolment-out` wrote", err)}
}

// dial connects with the certificate, or with config's credentials if certificate is nil.
func dial(config *rest.Config, certificate *tls.Certificate) (*connection, error) {
	dialer := connrotation.NewDialer((&net.Dialer{Timeout: requestTimeout, KeepAlive: 30 * time.Second}).DialContext)
	c := &connection{config: rest.CopyConfig(config), disconnect: dialer.CloseAll}
	if certificate != nil {
		c.config = rest.AnonymousClientConfig(config)
	}
	c.config.Dial, c.config.QPS, c.config.Timeout, c.config.UserAgent = dialer.DialContext, -1, 0, names.FieldManager
	settings, err := c.config.TransportConfig()
	if err != nil {
		return nil, unusable(err)
	}
	if certificate != nil {
		c.certificate.Store(certificate)
		settings.TLS.GetCertHolder = &transport.GetCertHolder{GetCert: func() (*tls.Certificate, error) { return c.certificate.Load(), nil }}
	}
	if c.transport, err = transport.New(settings); err != nil {
		return nil, unusable(err)
	}
	c.Client, err = c.newClient(&http.Client{Transport: c.transport, Timeout: requestTimeout}, nil)
	return c, err
}

func (c *connection) newClient(httpClient *http.Client, cache *client.CacheOptions) (client.Client, error) {
	return hub.NewClient(c.config, client.Options{Scheme: hub.Scheme, Mapper: hubKinds(), HTTPClient: httpClient, Cache: cache})
}

// connect returns a connection with the agent's rights, enrolling if it has to.
func (a *Agent) connect(ctx context.Context) (*connection, error) {
	config, err := a.readHubKubeconfig()
	if err != nil {
		return nil, err
	}
	if bootstrap.IsToken(config.BearerToken) {
		return a.connectEnrolled(ctx, config)
	}
	c, err := a.try(ctx, config, nil)
	switch {
	case apierrors.IsUnauthorized(err):
		return nil, fatal{fmt.Errorf("the hub at %s rejects the credentials in --hub-kubeconfig: renew them", config.Host)}
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("the user in --hub-kubeconfig is not the agent of %s: check that navarch-manager runs, and run `navarch join %[1]s --mode pull --agent-kubeconfig FILE`", a.Cluster)
	}
	return c, err
}

// try dials, and checks that the hub has this member in pull mode.
func (a *Agent) try(ctx context.Context, config *rest.Config, certificate *tls.Certificate) (*connection, error) {
	c, err := dial(config, certificate)
	if err != nil {
		return nil, err
	}
	var cluster clusterv1alpha1.Cluster
	err = c.explain(client.IgnoreNotFound(c.Get(ctx, client.ObjectKey{Name: a.Cluster}, &cluster)))
	if err == nil {
		err = a.mayServe(&cluster)
	}
	if err != nil {
		c.disconnect()
		return nil, err
	}
	return c, nil
}

func (a *Agent) mayServe(cluster *clusterv1alpha1.Cluster) error {
	if !bootstrap.Pulls(cluster) {
		return fmt.Errorf("the hub has no pull member %s, so this agent does nothing: remove it, or run `navarch join %[1]s --mode pull`", a.Cluster)
	}
	if err := bootstrap.CheckMember(cluster, a.memberID); err != nil {
		return fatal{err}
	}
	return nil
}

// explain adds the remedy to an error that kept a request from reaching the hub.
func (c *connection) explain(err error) error {
	untrusted, _ := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case err == nil || answered(err):
		return err
	case errors.As(err, &x509.HostnameError{}):
		return fatal{fmt.Errorf("the hub's certificate is not for %s: %w; run `navarch join` again with a --hub-address that it lists, or add that name to it", c.config.Host, untrusted)}
	case errors.As(err, &x509.UnknownAuthorityError{}):
		return fatal{fmt.Errorf("the certificate of the hub at %s is not signed by the CA in --hub-kubeconfig: check that this is the right hub and that no proxy opens TLS on the way, "+
			"then run `navarch join --mode pull` again for an enrolment with its CA", c.config.Host)}
	}
	return fmt.Errorf("cannot reach the hub at %s: %w; check that the member can dial that address, or run `navarch join` again with --hub-address", c.config.Host, err)
}

// answered reports whether an error is a response from the hub.
func answered(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status)
}

// refused reports whether the hub has rejected the credential or denied it the right.
func refused(err error) bool { return apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) }
