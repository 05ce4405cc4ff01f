package agent

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	authenticationv1 "k8s.io/api/authentication/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/hub/metrics"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/install/pki"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

const (
	// tokenGracePeriod is how long a token must be rejected before the agent gives up. An API server that has just started knows no tokens.
	tokenGracePeriod = 3 * time.Second
	// The wait for a certificate is logged after slowIssue, and the request is made again after longestIssue.
	slowIssue, longestIssue = 5 * time.Second, 5 * time.Minute
)

// connectEnrolled uses the stored certificate. It enrols with the token in config only if there is none, or the hub refuses it.
func (a *Agent) connectEnrolled(ctx context.Context, config *rest.Config) (*connection, error) {
	stored, err := a.loadCertificate(ctx)
	if err != nil {
		return nil, err
	}
	var forbidden bool
	if stored != nil {
		c, err := a.try(ctx, config, stored)
		if !refused(err) {
			return c, err
		}
		forbidden = apierrors.IsForbidden(err)
	}
	withToken, err := dial(config, nil)
	if err != nil {
		return nil, err
	}
	defer withToken.disconnect()
	user, err := a.applicant(ctx, withToken)
	cluster, ours := bootstrap.ClusterOf(user)
	switch {
	case forbidden && (apierrors.IsUnauthorized(err) || user == stored.Leaf.Subject.CommonName):
		return nil, fmt.Errorf("the hub gives this agent no rights, so it does nothing: if the unjoin of %s has succeeded or it is now a push member, remove it; if the unjoin stopped, run that again; else run `navarch join %[1]s --mode pull` again", a.Cluster)
	case apierrors.IsUnauthorized(err):
		return nil, fatal{fmt.Errorf("the enrolment token has expired or was revoked, and the agent has no valid certificate: run `navarch join %s --mode pull` again for a new token", a.Cluster)}
	case err != nil:
		return nil, err
	case !ours:
		return nil, unusable(errors.New("its bootstrap token is not an agent's"))
	case cluster != a.Cluster:
		return nil, fatal{fmt.Errorf("the enrolment token is for the name %s, not %s: correct --cluster-name, or run `navarch join %[2]s --mode pull` for a token of its own", cluster, a.Cluster)}
	}
	issued, err := a.obtain(ctx, withToken, user)
	if err != nil {
		return nil, err
	}
	log.FromContext(ctx).Info("Enrolled", "user", user, "until", issued.Leaf.NotAfter)
	return a.try(ctx, config, issued)
}

// applicant asks the hub whose enrolment token the connection has.
func (a *Agent) applicant(ctx context.Context, c *connection) (string, error) {
	for start := a.Clock.Now(); ; {
		var review authenticationv1.SelfSubjectReview
		err := c.Create(ctx, &review)
		if !apierrors.IsUnauthorized(err) || a.Clock.Since(start) > tokenGracePeriod || !loop.Sleep(ctx, a.Clock, 500*time.Millisecond) {
			return bootstrap.Applicant(review.Status.UserInfo.Username, review.Status.UserInfo.Groups), c.explain(err)
		}
	}
}

// obtain has the hub sign a new key, and stores the result in the member.
func (a *Agent) obtain(ctx context.Context, c *connection, user string) (*tls.Certificate, error) {
	request, key, err := bootstrap.NewRequest(user, a.memberID)
	if err != nil {
		return nil, err
	}
	if err = client.IgnoreNotFound(c.Delete(ctx, request)); err == nil {
		err = c.Create(ctx, request)
	}
	if apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("the hub does not let the agent ask for a certificate yet: check that navarch-manager runs, and that the enrolment is from the last join (%w)", err)
	} else if err != nil {
		return nil, c.explain(err)
	}
	pair := pki.Pair{Key: key}
	if pair.Cert, err = a.awaitIssue(ctx, c, request); err != nil {
		return nil, err
	}
	issued, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		return nil, fmt.Errorf("the hub's certificate cannot be used: %w", err)
	}
	return &issued, a.storeCertificate(ctx, pair)
}

func (a *Agent) awaitIssue(ctx context.Context, c *connection, request *certificatesv1.CertificateSigningRequest) ([]byte, error) {
	var logged error
	for start := a.Clock.Now(); loop.Sleep(ctx, a.Clock, min(100*time.Millisecond+a.Clock.Since(start)/10, 5*time.Second)); {
		var now certificatesv1.CertificateSigningRequest
		if err := c.Get(ctx, client.ObjectKeyFromObject(request), &now); err != nil {
			return nil, c.explain(err)
		}
		if now.UID != request.UID {
			return nil, fmt.Errorf("another agent is asking for the certificate of %s: run only one", a.Cluster)
		}
		if len(now.Status.Certificate) > 0 {
			return now.Status.Certificate, nil
		}
		pending := errors.New("the hub has not approved the certificate request: check that navarch-manager runs")
		for _, condition := range now.Status.Conditions {
			if condition.Type == certificatesv1.CertificateDenied || condition.Type == certificatesv1.CertificateFailed {
				return nil, fatal{fmt.Errorf("the hub refuses a certificate: %s", condition.Message)}
			}
			pending = fmt.Errorf("the hub has approved the certificate request and not signed it: if it signs no client certificates, run `navarch join %s --mode pull --agent-kubeconfig FILE`", a.Cluster)
		}
		if waited := a.Clock.Since(start); waited > longestIssue {
			return nil, pending
		} else if waited > slowIssue && (logged == nil || logged.Error() != pending.Error()) {
			logged = pending
			log.FromContext(ctx).Error(pending, "Waiting for a certificate")
		}
	}
	return nil, ctx.Err()
}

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
