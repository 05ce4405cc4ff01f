package member

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"regexp"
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

// A proxy's credentials are kept in the member's Secret, because every tenant reads the Cluster.
const (
	proxyUsernameKey = "proxyUsername"
	proxyPasswordKey = "proxyPassword"
	// ProxyHeaderKey holds more headers for the proxy, as a JSON object.
	ProxyHeaderKey = "proxyHeader"
)

// secretHeader matches the names of headers that carry credentials. crds/admission/clusters.yaml repeats it.
var secretHeader = regexp.MustCompile(`(?i)auth|cookie|token|secret|key|passw`)

// SplitProxy returns a proxy's URL without its user and password, and returns these two as the data of a Secret.
func SplitProxy(proxy string) (public string, data map[string][]byte) {
	data = map[string][]byte{}
	parsed, err := url.Parse(proxy)
	if err != nil || parsed.User == nil {
		return proxy, data
	}
	password, _ := parsed.User.Password()
	data[proxyUsernameKey], data[proxyPasswordKey] = []byte(parsed.User.Username()), []byte(password)
	parsed.User = nil
	return parsed.String(), data
}

// MoveProxyCredentials moves a proxy's credentials from a Cluster to its Secret. It reports whether there were any.
func MoveProxyCredentials(cluster *clusterv1alpha1.Cluster, secret *corev1.Secret) bool {
	public, data := SplitProxy(cluster.Spec.ProxyURL)
	cluster.Spec.ProxyURL = public
	// Headers that cannot be parsed were never sent, so nothing is lost by dropping them.
	headers, _ := secretHeaders(secret)
	for name, value := range cluster.Spec.ProxyHeader {
		if secretHeader.MatchString(name) {
			headers[name] = value
			delete(cluster.Spec.ProxyHeader, name)
			data[ProxyHeaderKey], _ = json.Marshal(headers) // Strings always encode.
		}
	}
	if len(data) == 0 {
		return false
	}
	// kubectl's last-applied annotation contains the credentials too.
	delete(cluster.Annotations, corev1.LastAppliedConfigAnnotation)
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	maps.Copy(secret.Data, data)
	return true
}

func secretHeaders(secret *corev1.Secret) (map[string]string, error) {
	headers := map[string]string{}
	if data := secret.Data[ProxyHeaderKey]; len(data) > 0 && (json.Unmarshal(data, &headers) != nil || headers == nil) {
		// The decoder's error could quote a credential.
		return map[string]string{}, errors.New("is not a JSON object of strings")
	}
	return headers, nil
}

// addProxyCredentials adds the proxy's credentials from a Secret to the settings from the Cluster.
func (s *Settings) addProxyCredentials(secret *corev1.Secret) error {
	if user, found := secret.Data[proxyUsernameKey]; found && s.Proxy != "" {
		if proxy, err := url.Parse(s.Proxy); err == nil && proxy.User == nil {
			proxy.User = url.UserPassword(string(user), string(secret.Data[proxyPasswordKey]))
			s.Proxy = proxy.String()
		}
	}
	headers, err := secretHeaders(secret)
	if len(headers) > 0 {
		maps.Copy(headers, s.ProxyHeader)
		s.ProxyHeader = headers
	}
	return err
}
