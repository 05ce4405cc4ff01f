package pki

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/cert"
)

// due is true when a quarter of the lifetime has passed. Even with the shortest lifetime, ten minutes, the rest is enough for the kubelet
// to refresh a mounted Secret (90 s) and for client-go to reload a certificate file (5 min).
func due(expiry time.Time, lifetime time.Duration, now time.Time) bool {
	return expiry.Sub(now) < lifetime/4*3
}

// Satisfies reports whether a pair is what this authority would issue for the request, and is not yet due for renewal.
func (a *Authority) Satisfies(pair Pair, request Request, now time.Time) bool {
	parsed, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		return false
	}
	leaf := parsed.Leaf
	has, wants := sets.New(leaf.DNSNames...), sets.New[string]()
	for _, ip := range leaf.IPAddresses {
		has.Insert(ip.String())
	}
	for _, host := range request.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			host = ip.String()
		}
		wants.Insert(host)
	}
	return has.Equal(wants) && leaf.Subject.CommonName == request.User && sets.New(leaf.Subject.Organization...).Equal(sets.New(request.Groups...)) &&
		leaf.Issuer.String() == a.cert.Subject.String() && leaf.CheckSignatureFrom(a.cert) == nil &&
		!now.Before(leaf.NotBefore) && leaf.NotAfter.Sub(now) <= request.Lifetime+skew && !due(leaf.NotAfter, request.Lifetime, now)
}

// Name is the authority's common name.
func (a *Authority) Name() string { return a.cert.Subject.CommonName }

// Renewed returns a self-signed authority as it is, or with a new certificate if that is due.
// The name and key stay, so those who trust the old certificate and the new accept the same signatures.
func (a *Authority) Renewed(now time.Time) (*Authority, error) {
	lifetime := a.cert.NotAfter.Sub(a.cert.NotBefore)
	if !due(a.cert.NotAfter, lifetime, now) {
		return a, nil
	}
	template := *a.cert
	template.SerialNumber, template.NotBefore, template.NotAfter = nil, now.Add(-skew), now.Add(lifetime-skew)
	der, err := x509.CreateCertificate(rand.Reader, &template, &template, a.key.Public(), a.key)
	if err != nil {
		return nil, fmt.Errorf("renewing the authority %s: %w", a.Name(), err)
	}
	return ParseAuthority(Pair{Cert: encodeCert(der), Key: a.Key})
}

// Expiry is when the first certificate in some PEM runs out.
func Expiry(certificate []byte) (time.Time, error) {
	parsed, err := cert.ParseCertsPEM(certificate)
	if err != nil {
		return time.Time{}, err
	}
	return parsed[0].NotAfter, nil
}
