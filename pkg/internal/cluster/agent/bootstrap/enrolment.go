package bootstrap

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// Lifetime is how long an agent's certificate is valid.
const Lifetime = 90 * 24 * time.Hour

var usages = []certificatesv1.KeyUsage{certificatesv1.UsageClientAuth, certificatesv1.UsageDigitalSignature, certificatesv1.UsageKeyEncipherment}

// NewRequest makes a key, in PEM, and a request for a user's certificate. memberID identifies the cluster in which the agent runs.
func NewRequest(user, memberID string) (*certificatesv1.CertificateSigningRequest, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	request, requestErr := cert.MakeCSR(key, &pkix.Name{CommonName: user}, nil, nil)
	keyPEM, keyErr := keyutil.MarshalPrivateKeyToPEM(key)
	cluster, _ := ClusterOf(user)
	return &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{Name: ObjectName(cluster), Annotations: map[string]string{v1alpha1.ClusterIDAnnotation: memberID}},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: request, SignerName: certificatesv1.KubeAPIServerClientSignerName,
			ExpirationSeconds: new(int32(Lifetime.Seconds())), Usages: slices.Clone(usages[:2]),
		},
	}, keyPEM, errors.Join(requestErr, keyErr)
}

// Check returns why a request must be denied, or nil if it asks for exactly what the cluster's agent should have. cluster may be nil.
func Check(request *certificatesv1.CertificateSigningRequest, cluster *clusterv1alpha1.Cluster) error {
	spec := request.Spec
	switch {
	case !Pulls(cluster) || !cluster.DeletionTimestamp.IsZero():
		return errors.New("the hub has no such pull member: run `navarch join --mode pull`")
	case !Enrols(cluster) || Applicant(spec.Username, spec.Groups) != User(cluster):
		return fmt.Errorf("the credential is from an earlier join of %s: use the enrolment of the last `navarch join %[1]s --mode pull`", cluster.Name)
	case spec.SignerName != certificatesv1.KubeAPIServerClientSignerName:
		return fmt.Errorf("the signer must be %s", certificatesv1.KubeAPIServerClientSignerName)
	case !slices.Contains(spec.Usages, usages[0]) || slices.ContainsFunc(spec.Usages, func(u certificatesv1.KeyUsage) bool { return !slices.Contains(usages, u) }):
		return errors.New("the certificate must be for client authentication alone")
	case spec.ExpirationSeconds == nil || float64(*spec.ExpirationSeconds) > Lifetime.Seconds():
		return errors.New("expirationSeconds must be given, and be at most 90 days")
	}
	if err := checkContent(spec.Request, User(cluster)); err != nil {
		return err
	}
	return CheckMember(cluster, request.Annotations[v1alpha1.ClusterIDAnnotation])
}

// CheckMember fails if an agent runs in a different cluster from the one that was joined.
// It only guards against mistakes, because the agent reports the ID itself.
func CheckMember(cluster *clusterv1alpha1.Cluster, memberID string) error {
	if cluster.Spec.ID == "" || cluster.Spec.ID == memberID {
		return nil
	}
	return fmt.Errorf("the name %s is taken by another cluster, with the ID %s: run the agent in that one, join this one under another name, or run `navarch unjoin %[1]s` first",
		cluster.Name, cluster.Spec.ID)
}

func checkContent(encoded []byte, user string) error {
	block, _ := pem.Decode(encoded)
	if block == nil {
		return errors.New("the request is not in PEM")
	}
	parsed, err := x509.ParseCertificateRequest(block.Bytes)
	switch {
	case err != nil || parsed.CheckSignature() != nil:
		return errors.New("the request is damaged, or not signed with its own key")
	case parsed.Subject.CommonName != user || len(parsed.Subject.Names) != 1:
		return fmt.Errorf("the subject must be the common name %s, with no groups", user)
	case len(parsed.Extensions) > 0:
		return errors.New("the request must have no other names, and no extensions")
	case !strong(parsed.PublicKey):
		return errors.New("the key must be Ed25519, ECDSA of 256 bits or more, or RSA of 2048 or more")
	}
	return nil
}

func strong(key any) bool {
	switch key := key.(type) {
	case *ecdsa.PublicKey:
		return key.Params().BitSize >= 256
	case *rsa.PublicKey:
		return key.N.BitLen() >= 2048
	case ed25519.PublicKey:
		return true
	}
	return false
}

var tokenForm = regexp.MustCompile(`^[a-z0-9]{6}\.[a-z0-9]{16}$`)

// IsToken reports whether a bearer token is a bootstrap token, which can be used only to enrol.
func IsToken(token string) bool { return tokenForm.MatchString(token) }

// NewToken returns a bootstrap token with which a Cluster's agent can ask for its certificate, and the hub Secret that makes it valid.
func NewToken(cluster, user string, expires time.Time) (string, *corev1.Secret) {
	id, key := randomText(6), randomText(16)
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "bootstrap-token-" + id, Labels: labels(cluster)},
		Type:       corev1.SecretTypeBootstrapToken,
		StringData: map[string]string{
			"description": "Enrols the agent of " + cluster, "token-id": id, "token-secret": key,
			"expiration": expires.UTC().Format(time.RFC3339), "usage-bootstrap-authentication": "true", "auth-extra-groups": groupPrefix + user,
		},
	}
	return id + "." + key, secret
}
