// Package httpprovider asks an HTTP service that the user runs about machines.
package httpprovider

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"net/url"

	"sigs.k8s.io/json"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/node/provider"
)

const displayName = "the HTTP provider"

type service struct {
	url           url.URL
	member, token string
	transport     *http.Transport
}

// New makes the provider for one member.
func New(spec v1alpha1.HTTPProvider, member string, secret map[string][]byte) (provider.Provider, error) {
	address, err := provider.ParseURL("http.url", spec.URL)
	if err != nil {
		return nil, err
	}
	// If a parameter appeared twice, the service might answer about the wrong machine.
	if own := address.Query(); own.Has("providerID") || own.Has("cluster") {
		return nil, errors.New("http.url has providerID or cluster in its query: take that out, since each request adds both")
	}
	s := &service{url: *address, member: member}

	_, hasToken := secret["token"]
	bundle, hasBundle := secret["caBundle"]
	if spec.SecretRef != nil && !hasToken && !hasBundle {
		return nil, errors.New("the Secret has neither of the keys token and caBundle: set one, or remove http.secretRef")
	}
	if hasToken {
		s.token, err = provider.Credential(secret, "token")
		if err != nil {
			return nil, err
		}
	}
	var trust *tls.Config
	if hasBundle {
		if address.Scheme != "https" {
			return nil, errors.New("the Secret has a caBundle, but http.url does not use TLS: use https, or remove the key")
		}
		trust = &tls.Config{RootCAs: x509.NewCertPool()}
		if !trust.RootCAs.AppendCertsFromPEM(bundle) {
			return nil, errors.New("the Secret's key caBundle holds no certificate: set it to certificates in PEM form")
		}
	}
	s.transport = provider.NewTransport(trust)
	return s, nil
}

// Scope leaves out the query, which may hold a key.
func (s *service) Scope() string          { return "http/" + s.url.Host + s.url.EscapedPath() }
func (s *service) Region() string         { return "" }
func (s *service) Recognises(string) bool { return true }
func (s *service) Round() provider.Ask    { return s.ask }
func (s *service) Close()                 { s.transport.CloseIdleConnections() }

func (s *service) ask(ctx context.Context, machine provider.Machine) provider.Verdict {
	if machine.ProviderID == "" {
		return provider.Unknownf("the Node has no provider ID")
	}
	address := s.url
	if address.RawQuery != "" {
		address.RawQuery += "&"
	}
	address.RawQuery += "providerID=" + url.QueryEscape(machine.ProviderID) + "&cluster=" + url.QueryEscape(s.member)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return provider.Failed(ctx, displayName, err)
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", names.FieldManager)
	// A cached answer must not count as several confirmations.
	request.Header.Set("Cache-Control", "no-cache")
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	response, err := provider.Fetch(s.transport, request)
	if err != nil {
		return provider.Failed(ctx, displayName, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return provider.Refused(displayName, response.StatusCode, "")
	}
	body, _ := io.ReadAll(response.Body) // Fetch has already read it into memory.
	return verdictOf(body)
}

func verdictOf(body []byte) provider.Verdict {
	var answer struct {
		State string `json:"state"`
	}
	// Unlike encoding/json, this decoder is case-sensitive and reports duplicate keys.
	if duplicates, err := json.UnmarshalStrict(body, &answer, json.DisallowDuplicateFields); err == nil && len(duplicates) == 0 {
		for _, state := range []provider.State{provider.Exists, provider.Stopped, provider.Gone} {
			// Gone is never Stated, because a service with an empty database would answer Gone for every machine.
			if answer.State == state.String() {
				return provider.Verdict{State: state, Cause: displayName + " answered " + answer.State}
			}
		}
	}
	return provider.Unknownf(`%s answered HTTP 200, but not with {"state": "Exists" | "Stopped" | "Gone"}`, displayName)
}
