package agent

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/hub/metrics"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/install/pki"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

// backdating is how far Kubernetes' signer sets a certificate's start before its signing.
const backdating = 5 * time.Minute

// loadCertificate returns nil if the member holds none that can be read.
func (a *Agent) loadCertificate(ctx context.Context) (*tls.Certificate, error) {
	secret, err := a.memberClient.CoreV1().Secrets(a.Namespace).Get(ctx, bootstrap.CredentialName(a.Cluster), metav1.GetOptions{})
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading the agent's certificate in the member: %w", err)
	}
	if stored, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey]); err == nil {
		return &stored, nil
	}
	return nil, nil
}

func (a *Agent) storeCertificate(ctx context.Context, pair pki.Pair) error {
	secrets, name := a.memberClient.CoreV1().Secrets(a.Namespace), bootstrap.CredentialName(a.Cluster)
	data := map[string][]byte{corev1.TLSCertKey: pair.Cert, corev1.TLSPrivateKeyKey: pair.Key}
	secret, err := secrets.Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		secret.Data = data
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
	} else if apierrors.IsNotFound(err) {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{names.SystemLabel: "true"}}, Data: data}
		_, err = secrets.Create(ctx, secret, metav1.CreateOptions{})
	}
	if err != nil {
		return fmt.Errorf("storing the agent's certificate in the member's Secret %s/%s: %w", a.Namespace, name, err)
	}
	return nil
}

// untilRenewal returns how long to wait before renewing a certificate. A short-lived one is renewed after a third of its life.
func untilRenewal(certificate *x509.Certificate, renewAfter time.Duration, now time.Time) time.Duration {
	signed := certificate.NotBefore.Add(backdating)
	due := signed.Add(min(renewAfter, certificate.NotAfter.Sub(signed)/3))
	// A clock that is far ahead would otherwise have each new certificate renewed at once.
	return max(due.Sub(now), min(renewAfter, time.Minute))
}

// renewCertificates renews the certificate until ctx ends. The old one stays in use for as long as that fails.
func (s *session) renewCertificates(ctx context.Context) error {
	for current := s.hub.certificate.Load(); current != nil; current = s.hub.certificate.Load() {
		metrics.TokenExpiry.WithLabelValues(s.Cluster).Set(float64(current.Leaf.NotAfter.Unix()))
		if !loop.Sleep(ctx, s.Clock, untilRenewal(current.Leaf, s.RenewAfter, s.Clock.Now())) || s.link.await(ctx) != nil {
			break
		}
		renewed, err := s.obtain(ctx, s.hub, current.Leaf.Subject.CommonName)
		if err == nil {
			s.hub.certificate.Store(renewed)
			s.hub.disconnect()
			log.FromContext(ctx).Info("Renewed the certificate", "until", renewed.Leaf.NotAfter)
		} else if ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Renewing the certificate")
			s.events.Warning("RenewCertificateFailed", fmt.Sprintf("The agent's certificate runs out at %s: %v", current.Leaf.NotAfter.UTC().Format(time.RFC3339), err),
				&clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: s.Cluster}})
		}
	}
	return nil
}
