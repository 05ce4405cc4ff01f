package bootstrap

import (
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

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
