package doctor

import (
	"context"
	"crypto/x509"
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/cluster/access"
	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
)

// expiryWarning is how long before an expiry the warning starts. For a short-lived credential it starts when a third of the lifetime is
// left.
const expiryWarning = 30 * 24 * time.Hour

// expiryCheck checks when certificates and tokens expire.
type expiryCheck struct {
	*check
	now     time.Time
	count   int
	soonest time.Time
}

func (e *examiner) checkCertificates(ctx context.Context, c *check) error {
	l := &expiryCheck{check: c, now: time.Now()}
	defer func() {
		if l.count > 0 {
			c.Summary = fmt.Sprintf("%d certificates and tokens, of which the first expires on %s", l.count, l.soonest.UTC().Format(time.DateOnly))
		}
	}()
	own := rest.CopyConfig(e.hub.Config)
	if err := rest.LoadTLSFiles(own); err != nil {
		return err
	}
	const reissue = "Get a new kubeconfig. If the chart made this hub, run `navarch kubeconfig`."
	l.bundle("your client certificate", own.CertData, reissue)
	l.bundle("the hub's CA in your kubeconfig", own.CAData, reissue)
	if err := l.serving(ctx, "the hub's serving certificate", e.hub,
		"Renew it. If the chart made this hub, renewal is automatic: to see why it fails, run `kubectl logs deployment/navarch-manager -c certificates` on the host cluster."); err != nil {
		return err
	}

	members, err := e.members()
	if err != nil {
		return err
	}
	for _, m := range members {
		l.bundle("the CA of "+m.Name, []byte(m.settings.CA), "Renew it in the member, and run "+m.rejoin()+".")
		if token, ends := access.ParseToken(m.settings.Token); ends {
			l.checkExpiry("the hub's token for "+m.Name, time.Unix(token.Issued, 0), time.Unix(token.Expires, 0), "The manager renews this token daily. The Cluster's events say why that fails. To get a new token now, run "+m.rejoin()+".")
		}
		if m.reached == nil {
			continue
		}
		if err := l.serving(ctx, "the serving certificate of "+m.Name, m.reached.Server, "Renew it in the member."); err != nil {
			c.add(warning, m.Name, "not checked: "+err.Error(), "Run doctor again.")
		}
	}
	return e.checkAgents(ctx, c, members)
}

// checkAgents uses the events that agents record, because the hub keeps no copy of their certificates.
func (e *examiner) checkAgents(ctx context.Context, c *check, members []dialledMember) error {
	var failures corev1.EventList
	if err := e.hub.List(ctx, &failures, client.InNamespace(metav1.NamespaceDefault), client.MatchingFields{"reason": "RenewCertificateFailed"}); err != nil {
		return err
	}
	for _, m := range members {
		if i := slices.IndexFunc(failures.Items, func(event corev1.Event) bool { return event.InvolvedObject.UID == m.UID }); i >= 0 {
			c.add(warning, "the certificate of "+m.Name+"'s agent", "a renewal failed recently: "+failures.Items[i].Message,
				"Check that the hub signs certificates. If the certificate expires before that is fixed, run "+m.rejoin()+".")
		}
	}
	return nil
}

func (l *expiryCheck) serving(ctx context.Context, what string, api *server.Server, remedy string) error {
	web, err := rest.HTTPClientFor(api.Config)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, api.Typed.RESTClient().Get().AbsPath("/version").URL().String(), nil)
	if err != nil {
		return err
	}
	answer, err := web.Do(request)
	if err != nil {
		return api.Explain(err)
	}
	defer answer.Body.Close()
	if answer.TLS != nil && len(answer.TLS.PeerCertificates) > 0 {
		leaf := answer.TLS.PeerCertificates[0]
		l.checkExpiry(what, leaf.NotBefore, leaf.NotAfter, remedy)
	}
	return nil
}

// bundle checks a PEM bundle. Of several CAs it checks the one that expires last, because the others are being replaced. Of a chain it
// checks the leaf.
func (l *expiryCheck) bundle(what string, pem []byte, remedy string) {
	all, err := cert.ParseCertsPEM(pem)
	if err != nil {
		return // There is none, or dialling says what is wrong with it.
	}
	chosen := all[0]
	if chosen.IsCA {
		chosen = slices.MaxFunc(all, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	}
	l.checkExpiry(what, chosen.NotBefore, chosen.NotAfter, remedy)
}

func (l *expiryCheck) checkExpiry(what string, from, until time.Time, remedy string) {
	l.count++
	if l.count == 1 || until.Before(l.soonest) {
		l.soonest = until
	}
	switch left, at := until.Sub(l.now), until.UTC().Format(time.RFC3339); {
	case left <= 0:
		l.add(failure, what, "it expired at "+at, remedy)
	case left < min(expiryWarning, until.Sub(from)/3):
		l.add(warning, what, "it expires at "+at, remedy)
	}
}

// checkCredentials finds credentials that are exposed or no longer needed, and that the manager cannot fix by itself.
func (e *examiner) checkCredentials(ctx context.Context, c *check) error {
	members, err := e.members()
	if err != nil {
		return err
	}
	for _, m := range members {
		if member.MoveProxyCredentials(m.DeepCopy(), &corev1.Secret{}) {
			c.add(warning, m.Name, "its Cluster holds a proxy's credentials, which every tenant can read",
				"Move them to the keys proxyUsername, proxyPassword and proxyHeader of its Secret, and change them at the proxy.")
		}
		if m.reached == nil {
			continue
		}
		account := access.Account{Member: m.reached.Server, Cluster: m.Name, Namespace: bootstrap.Namespace(m.Cluster)}
		// A hub with limited rights may not look for the account. In that case join has already warned about it.
		karmada, _ := account.FindKarmada(ctx, m.settings.Token, time.Now())
		switch legacy := access.ServiceAccountOf(m.settings.Token, account.Namespace) == account.LegacyName(); {
		case legacy && karmada != nil:
			c.add(warning, m.Name, "the hub uses "+karmada.String()+", whose earlier tokens are never revoked",
				"Once Karmada no longer manages this cluster, run "+m.rejoin()+". That deletes the account, and applies the rules of --rbac, if you give that.")
		case legacy:
			c.add(warning, m.Name, "the hub uses the ServiceAccount "+account.LegacyName()+", whose earlier tokens are never revoked", "Run "+m.rejoin()+".")
		case karmada != nil:
			c.add(warning, m.Name, karmada.String()+" is still there, with its tokens", karmada.Remedy())
		}
	}
	c.Summary = "proxy passwords and old accounts"
	return nil
}
