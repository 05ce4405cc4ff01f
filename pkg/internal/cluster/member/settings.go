package member

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// ErrUnusable is in the error of every request to a member whose Cluster or Secret gives no way to dial it.
var ErrUnusable = errors.New("no client can be built")

// Settings is all that a running Member was made from. When it changes, other than by a renewal of the token, the Member is replaced.
type Settings struct {
	Endpoint, CA, Token string
	Insecure            bool
	Proxy               string
	ProxyHeader         map[string]string
	TakeOver            string
	// Fault says why the other fields are incomplete.
	Fault string
	// Own is an agent's connection to the member that it runs in. If it is set, the fields above other than TakeOver are used only in messages.
	Own *rest.Config
}

// SecretOf reads a Cluster's Secret. It returns nil if the Cluster names none, or it does not exist.
func SecretOf(ctx context.Context, hub client.Reader, cluster *clusterv1alpha1.Cluster) (*corev1.Secret, error) {
	ref := cluster.Spec.SecretRef
	if ref == nil {
		return nil, nil
	}
	var secret corev1.Secret
	if err := hub.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &secret); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return &secret, nil
}

// SettingsOf reads a Cluster and its Secret, which is nil if it does not exist.
func SettingsOf(cluster *clusterv1alpha1.Cluster, secret *corev1.Secret) Settings {
	s := Settings{
		Endpoint: cluster.Spec.APIEndpoint, Insecure: cluster.Spec.InsecureSkipTLSVerification,
		Proxy: cluster.Spec.ProxyURL, ProxyHeader: maps.Clone(cluster.Spec.ProxyHeader),
		TakeOver: cluster.Annotations[v1alpha1.TakeOverAnnotation],
	}
	var headerErr error
	if secret != nil {
		headerErr = s.addProxyCredentials(secret)
		s.CA = string(secret.Data[clusterv1alpha1.SecretCADataKey])
		s.Token = strings.TrimSpace(string(secret.Data[clusterv1alpha1.SecretTokenKey]))
	}
	switch ref := cluster.Spec.SecretRef; {
	case s.Endpoint == "" || ref == nil:
		s.Fault = "the Cluster needs spec.apiEndpoint and spec.secretRef"
	case secret == nil:
		s.Fault = fmt.Sprintf("the Secret %s/%s does not exist", ref.Namespace, ref.Name)
	case s.Token == "":
		s.Fault = fmt.Sprintf("the Secret %s/%s has no token", ref.Namespace, ref.Name)
	case strings.ContainsAny(s.Token, "\r\n"):
		s.Fault = fmt.Sprintf("the token in the Secret %s/%s is not one line", ref.Namespace, ref.Name)
	case headerErr != nil:
		s.Fault = fmt.Sprintf("%s in the Secret %s/%s %v", ProxyHeaderKey, ref.Namespace, ref.Name, headerErr)
	}
	return s
}

// Config returns how to dial, and a function that drops every open connection.
// Settings that cannot work give a config whose requests fail with ErrUnusable, so that one path reports all faults.
func (s Settings) Config() (config *rest.Config, disconnect func()) {
	dialer := connrotation.NewDialer((&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 30 * time.Second}).DialContext)
	if s.Own != nil {
		config = rest.CopyConfig(s.Own)
		config.Dial, config.UserAgent, config.QPS, config.Timeout, config.WarningHandler = dialer.DialContext, names.FieldManager, -1, 0, rest.NoWarnings{}
		return config, dialer.CloseAll
	}
	config = &rest.Config{Host: s.Endpoint, BearerToken: s.Token, UserAgent: names.FieldManager, QPS: -1, WarningHandler: rest.NoWarnings{}}
	transport, err := s.transport(dialer)
	if err != nil {
		config.Host, config.BearerToken = "https://unusable.invalid", ""
		transport = failing{fmt.Errorf("%w: %w; run `navarch join` again", ErrUnusable, err)}
	}
	config.Transport = transport
	return config, dialer.CloseAll
}

func (s Settings) transport(dialer *connrotation.Dialer) (http.RoundTripper, error) {
	if s.Fault != "" {
		return nil, errors.New(s.Fault)
	}
	if _, _, err := rest.DefaultServerUrlFor(&rest.Config{Host: s.Endpoint}); err != nil {
		return nil, fmt.Errorf("spec.apiEndpoint: %w", err)
	}
	trust := rest.TLSClientConfig{Insecure: s.Insecure}
	if !s.Insecure {
		trust.CAData = []byte(s.CA)
	}
	tlsConfig, err := rest.TLSConfigFor(&rest.Config{TLSClientConfig: trust})
	if err != nil {
		return nil, fmt.Errorf("the Secret's caBundle: %w", err)
	}
	transport := &http.Transport{TLSClientConfig: tlsConfig, DialContext: dialer.DialContext, MaxIdleConnsPerHost: 25, ProxyConnectHeader: http.Header{}}
	for key, value := range s.ProxyHeader {
		transport.ProxyConnectHeader.Set(key, value)
	}
	if s.Proxy != "" {
		proxy, err := url.Parse(s.Proxy)
		if err != nil {
			// The parser's error would quote the URL, and any password in it.
			return nil, errors.New("spec.proxyURL is not a URL")
		}
		transport.Proxy = http.ProxyURL(proxy)
	}
	return utilnet.SetTransportDefaults(transport), nil
}

type failing struct{ err error }

func (f failing) RoundTrip(*http.Request) (*http.Response, error) { return nil, f.err }
