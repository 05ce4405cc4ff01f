package member

import (
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"regexp"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
)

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
