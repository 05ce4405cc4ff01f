package clusterapi

import (
	"bytes"
	"errors"
	"net/http"
	"strings"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/node/provider"
)

// connect builds a client from the Secret alone. It does not return client-go's errors, because they quote the kubeconfig.
func connect(secret map[string][]byte) (dynamic.Interface, *http.Transport, error) {
	config, err := configOf(secret)
	if err != nil {
		return nil, nil, err
	}
	config.UserAgent, config.QPS, config.WarningHandler = names.FieldManager, -1, rest.NoWarnings{}
	trust, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, nil, errors.New("the kubeconfig's TLS settings are unusable: give certificates and keys in PEM form, and no authority along with insecure-skip-tls-verify")
	}
	transport := provider.NewTransport(trust)
	if config.Proxy != nil {
		transport.Proxy = config.Proxy
	}
	signed, err := rest.HTTPWrappersForConfig(config, transport)
	if err != nil {
		return nil, nil, errors.New("the kubeconfig's user is unusable: give it a token or a client certificate")
	}
	// Following a redirect would send the token to another host.
	noRedirects := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client, err := dynamic.NewForConfigAndClient(config, &http.Client{Transport: signed, CheckRedirect: noRedirects})
	if err != nil {
		return nil, nil, errors.New("the kubeconfig's server is unusable: write it as https://host:port")
	}
	return client, transport, nil
}

func configOf(secret map[string][]byte) (*rest.Config, error) {
	data := secret["kubeconfig"]
	if len(bytes.TrimSpace(data)) == 0 {
		data = secret["value"]
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, errors.New("the Secret's key kubeconfig (or value) is missing or empty: set it to a kubeconfig for the management cluster")
	}
	file, err := clientcmd.Load(data)
	if err != nil {
		return nil, errors.New("the Secret's kubeconfig cannot be parsed: make one with `kubectl config view --minify --flatten`")
	}
	if err := selfContained(file); err != nil {
		return nil, err
	}
	current := file.Contexts[file.CurrentContext]
	switch {
	case current == nil:
		return nil, errors.New("the kubeconfig's current-context is missing or names no context: set it")
	case file.Clusters[current.Cluster] == nil:
		return nil, errors.New("the kubeconfig lacks the cluster of its current context: add it")
	case file.AuthInfos[current.AuthInfo] == nil:
		return nil, errors.New("the kubeconfig lacks the user of its current context: add it")
	}
	server, err := provider.ParseURL("the kubeconfig's server", file.Clusters[current.Cluster].Server)
	if err != nil {
		return nil, err
	}
	if server.Scheme != "https" {
		return nil, errors.New("the kubeconfig's server has no TLS, without which its credentials would not be sent: use https")
	}
	// Unlike the deferred loader, this one never falls back to the service account of the manager's Pod.
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, file.CurrentContext, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, errors.New("the kubeconfig is not valid: try it with kubectl, which says why")
	}
	config.BearerToken = strings.TrimSpace(config.BearerToken)
	return config, nil
}

// selfContained keeps whoever writes the Secret from running programs or reading files as the manager.
func selfContained(file *clientcmdapi.Config) error {
	files := false
	for _, user := range file.AuthInfos {
		if user.Exec != nil || user.AuthProvider != nil {
			return errors.New("the kubeconfig has a user with exec or auth-provider, which are never run: give it a token or a client certificate")
		}
		files = files || user.TokenFile != "" || user.ClientCertificate != "" || user.ClientKey != ""
	}
	for _, server := range file.Clusters {
		files = files || server.CertificateAuthority != ""
	}
	if files {
		return errors.New("the kubeconfig refers to files, which are never read: use token and the fields that end in -data, as `kubectl config view --minify --flatten` does")
	}
	return nil
}
