package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/internal/enrol"
	"github.com/navarch-io/navarch/pkg/internal/pki"
)

const (
	// tokenPatience is how long a token must be rejected to be given up. An API server that has just started knows none.
	tokenPatience = 3 * time.Second
	// slowIssue is when the wait for a certificate is first explained, and longestIssue when it is asked for anew.
	slowIssue, longestIssue = 5 * time.Second, 5 * time.Minute
)

// connectEnrolled uses the stored certificate. Only if the hub turns that away does the token in config count.
func (a *Agent) connectEnrolled(ctx context.Context, config *rest.Config) (*connection, error) {
	stored, err := a.loadCertificate(ctx)
	if err != nil {
		return nil, err
	}
	var rightless bool
	if stored != nil {
		c, err := a.try(ctx, config, stored)
		if !refused(err) {
			return c, err
		}
		rightless = apierrors.IsForbidden(err)
	}
	withToken, err := dial(config, nil)
	if err != nil {
		return nil, err
	}
	defer withToken.hangUp()
	user, err := applicant(ctx, withToken)
	cluster, ours := enrol.ClusterOf(user)
	switch {
	case rightless && (apierrors.IsUnauthorized(err) || user == stored.Leaf.Subject.CommonName):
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
func applicant(ctx context.Context, c *connection) (string, error) {
	for start := time.Now(); ; {
		var review authenticationv1.SelfSubjectReview
		err := c.Create(ctx, &review)
		if !apierrors.IsUnauthorized(err) || time.Since(start) > tokenPatience || !rested(ctx, 500*time.Millisecond) {
			return enrol.Applicant(review.Status.UserInfo.Username, review.Status.UserInfo.Groups), c.explain(err)
		}
	}
}

// obtain has the hub sign a new key, and stores the result in the member.
func (a *Agent) obtain(ctx context.Context, c *connection, user string) (*tls.Certificate, error) {
	request, key, err := enrol.NewRequest(user, a.memberID)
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
	var said error
	for start := time.Now(); rested(ctx, min(100*time.Millisecond+time.Since(start)/10, 5*time.Second)); {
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
		holdUp := errors.New("the hub has not approved the certificate request: check that navarch-manager runs")
		for _, condition := range now.Status.Conditions {
			if condition.Type == certificatesv1.CertificateDenied || condition.Type == certificatesv1.CertificateFailed {
				return nil, fatal{fmt.Errorf("the hub refuses a certificate: %s", condition.Message)}
			}
			holdUp = fmt.Errorf("the hub has approved the certificate request and not signed it: if it signs no client certificates, run `navarch join %s --mode pull --agent-kubeconfig FILE`", a.Cluster)
		}
		if waited := time.Since(start); waited > longestIssue {
			return nil, holdUp
		} else if waited > slowIssue && (said == nil || said.Error() != holdUp.Error()) {
			said = holdUp
			log.FromContext(ctx).Error(holdUp, "Waiting for a certificate")
		}
	}
	return nil, ctx.Err()
}
