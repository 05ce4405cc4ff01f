//go:build chart

package chart

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	. "github.com/navarch-io/navarch/test/harness"
)

// Outside is what a user runs beside the host cluster. One self-signed RSA certificate is its CA, its servers' and its clients'.
type Outside struct {
	IP                string
	Cert              []byte
	CertFile, KeyFile string
	key               *rsa.PrivateKey
	release           *Release
}

// NewOutside creates an Outside and its certificate.
func NewOutside(ctx context.Context, r *Release) *Outside {
	GinkgoHelper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	Expect(err).NotTo(HaveOccurred())
	o := &Outside{IP: NodeIP(ctx), key: key, release: r}
	root, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "example", Organization: []string{"system:masters"}}, key)
	Expect(err).NotTo(HaveOccurred())
	root.IPAddresses = []net.IP{net.ParseIP(o.IP)}
	der, err := x509.CreateCertificate(rand.Reader, root, root, key.Public(), key)
	Expect(err).NotTo(HaveOccurred())
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	Expect(err).NotTo(HaveOccurred())
	o.Cert = pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der})
	o.CertFile, o.KeyFile = r.Write("outside.crt", string(o.Cert)), r.Write("outside.key", string(keyPEM))
	return o
}

func (o *Outside) listen(ctx context.Context) net.Listener {
	GinkgoHelper()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(o.IP, "0"))
	Expect(err).NotTo(HaveOccurred())
	return listener
}

func (o *Outside) freeAddress(ctx context.Context) string {
	listener := o.listen(ctx)
	defer listener.Close()
	return listener.Addr().String()
}

// Etcd starts an etcd that requires client certificates, and returns its URL.
func (o *Outside) Etcd(ctx context.Context) string {
	url, peer := "https://"+o.freeAddress(ctx), "http://"+o.freeAddress(ctx)
	Run(context.WithoutCancel(ctx), nil, "etcd", "--data-dir="+o.release.Path("etcd"), "--unsafe-no-fsync", "--log-level=error",
		"--listen-client-urls="+url, "--advertise-client-urls="+url, "--listen-peer-urls="+peer,
		"--client-cert-auth", "--trusted-ca-file="+o.CertFile, "--cert-file="+o.CertFile, "--key-file="+o.KeyFile).Start()
	return url
}

// APIServer starts an API server with its own etcd, and returns an administrator's kubeconfig.
func (o *Outside) APIServer(ctx context.Context) string {
	GinkgoHelper()
	etcd, address := o.Etcd(ctx), o.freeAddress(ctx)
	_, port, _ := net.SplitHostPort(address)
	Run(context.WithoutCancel(ctx), nil, "kube-apiserver", "--bind-address="+o.IP, "--advertise-address="+o.IP, "--secure-port="+port, "--endpoint-reconciler-type=none",
		"--etcd-servers="+etcd, "--etcd-cafile="+o.CertFile, "--etcd-certfile="+o.CertFile, "--etcd-keyfile="+o.KeyFile,
		"--tls-cert-file="+o.CertFile, "--tls-private-key-file="+o.KeyFile, "--authorization-mode=RBAC",
		"--token-auth-file="+o.release.Write("tokens.csv", "test,admin,admin,system:masters\n"), "--service-cluster-ip-range=10.200.0.0/16",
		"--service-account-issuer=https://example", "--service-account-key-file="+o.KeyFile, "--service-account-signing-key-file="+o.KeyFile).Start()
	return o.release.Write("kubeconfig", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: hub,
clusters: [{name: hub, cluster: {server: "https://%s", certificate-authority-data: %s}}],
users: [{name: hub, user: {token: test}}], contexts: [{name: hub, context: {cluster: hub, user: hub}}]}`, address, base64.StdEncoding.EncodeToString(o.Cert)))
}

// Issuer starts an OIDC issuer, and returns its URL.
func (o *Outside) Issuer(ctx context.Context) string {
	listener := o.listen(ctx)
	url := "https://" + listener.Addr().String()
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		// One document serves as both its description and its keys.
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"issuer": %q, "jwks_uri": %[1]q, "keys": [{"kty": "RSA", "alg": "RS256", "e": "AQAB", "n": %q}]}`, url, base64.RawURLEncoding.EncodeToString(o.key.N.Bytes()))
	})}
	go func() { _ = server.ServeTLS(listener, o.CertFile, o.KeyFile) }()
	DeferCleanup(server.Close)
	return url
}

// Token returns a token from that issuer for the client "navarch".
func (o *Outside) Token(issuer, user, group string) string {
	GinkgoHelper()
	encode := base64.RawURLEncoding.EncodeToString
	text := encode([]byte(`{"alg":"RS256"}`)) + "." +
		encode(fmt.Appendf(nil, `{"iss":%q,"aud":"navarch","sub":%q,"groups":[%q],"exp":%d}`, issuer, user, group, time.Now().Add(time.Hour).Unix()))
	sum := sha256.Sum256([]byte(text))
	signature, err := rsa.SignPKCS1v15(rand.Reader, o.key, crypto.SHA256, sum[:])
	Expect(err).NotTo(HaveOccurred())
	return text + "." + encode(signature)
}
