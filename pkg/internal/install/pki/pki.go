// Package pki makes a certificate authority and the certificates that it signs.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// skew allows for clocks that differ.
const skew = 5 * time.Minute

// Pair is a certificate and its key, both in PEM.
type Pair struct {
	Cert, Key []byte
}

// Authority signs certificates.
type Authority struct {
	Pair
	cert *x509.Certificate
	key  crypto.Signer
}

// Request describes a certificate. Every certificate can authenticate a client. One with hosts can also serve them.
type Request struct {
	User     string
	Groups   []string
	Hosts    []string
	Lifetime time.Duration
}

// NewAuthority makes a self-signed authority.
func NewAuthority(name string) (*Authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	root, err := cert.NewSelfSignedCACert(cert.Config{CommonName: name, NotBefore: time.Now().Add(-skew)}, key)
	if err != nil {
		return nil, fmt.Errorf("making the authority %s: %w", name, err)
	}
	pair, err := encode(root.Raw, key)
	return &Authority{Pair: pair, cert: root, key: key}, err
}

// ParseAuthority reads a stored authority. Of a chain it keeps the first certificate, so that nothing else that the root signed is trusted.
func ParseAuthority(pair Pair) (*Authority, error) {
	parsed, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		return nil, err
	}
	key, signs := parsed.PrivateKey.(crypto.Signer)
	if !parsed.Leaf.IsCA || !signs {
		return nil, errors.New("the certificate is not a CA's: it lacks the basic constraint CA:TRUE")
	}
	return &Authority{Pair: Pair{Cert: encodeCert(parsed.Leaf.Raw), Key: pair.Key}, cert: parsed.Leaf, key: key}, nil
}

// Issue makes a key and signs a certificate for it.
func (a *Authority) Issue(request Request) (Pair, error) { return a.IssueAt(request, time.Now()) }

// IssueAt is Issue with the lifetime counted from now.
func (a *Authority) IssueAt(request Request, now time.Time) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: request.User, Organization: request.Groups},
		NotBefore:   now.Add(-skew),
		NotAfter:    now.Add(request.Lifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if len(request.Hosts) > 0 {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	for _, host := range request.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key)
	if err != nil {
		return Pair{}, fmt.Errorf("signing a certificate for %s: %w", request.User, err)
	}
	return encode(der, key)
}

func encode(der []byte, key *ecdsa.PrivateKey) (Pair, error) {
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return Pair{Cert: encodeCert(der), Key: keyPEM}, err
}

func encodeCert(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der})
}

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
