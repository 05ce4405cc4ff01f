// Package token replaces the hub's token for a member before it runs out, and revokes the one that it replaced.
package token

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/access"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/metrics"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

const (
	// retryAfter is the wait after a failure to replace or revoke an account.
	retryAfter = 10 * time.Second
	// retryLegacyAfter is longer, as an earlier release's narrowed account fails until the member is joined again.
	retryLegacyAfter = 10 * time.Minute
)

// Options say how old a token gets before it is renewed. One that is short-lived is renewed at a third of its life.
type Options struct {
	RenewAfter time.Duration
}

// Run is a member.Controller.
func (o Options) Run(ctx context.Context, m *member.Member) error {
	if m.Settings.Own != nil {
		return nil // An agent renews its own certificate.
	}
	r, queue := &renewer{Options: o, member: m}, loop.New[string]("token", 1, m.Clock)
	wake := func() { queue.Enqueue(m.Name) }
	m.OnOnline(wake)
	m.OnPause(wake)
	m.OnToken(wake)
	wake()
	return queue.Run(ctx, func(ctx context.Context, _ string) (reconcile.Result, error) { return r.reconcile(ctx, m.Clock.Now()) })
}

func (o Options) due(token access.TokenClaims, now time.Time) time.Time {
	issued, expires := time.Unix(token.Issued, 0), time.Unix(token.Expires, 0)
	// A member whose clock is far behind would otherwise have each new token renewed at once.
	soonest := now.Add(min(o.RenewAfter, time.Minute))
	if now.Before(expires) && expires.Before(soonest) {
		return now
	}
	if due := issued.Add(min(o.RenewAfter, expires.Sub(issued)/3)); due.After(soonest) {
		return due
	}
	return soonest
}

type renewer struct {
	Options
	member *member.Member
	// token is the token in use, and seen is when it was first seen.
	token string
	seen  time.Time
	// legacyToken is a token of an earlier release's account. It is kept from when that account is replaced until it is revoked.
	legacyToken string
}

// credential is a token that the manager must renew.
type credential struct {
	cluster *clusterv1alpha1.Cluster
	secret  *corev1.Secret
	account access.Account
	// serviceAccount is the token's ServiceAccount. legacy is set if it is not one of the account's pair.
	serviceAccount string
	legacy         bool
}

func (r *renewer) reconcile(ctx context.Context, now time.Time) (reconcile.Result, error) {
	m := r.member
	if token := m.Token(); token != r.token {
		r.token, r.seen = token, now
	}
	token, ends := access.ParseToken(r.token)
	if ends {
		metrics.TokenExpiry.WithLabelValues(m.Name).Set(float64(token.Expires))
		metrics.TokenLifetime.WithLabelValues(m.Name).Set(float64(token.Expires - token.Issued))
	} else {
		// The expiry of an earlier token would raise a false alarm.
		metrics.ForgetToken(m.Name)
	}
	if token.Subject == "" || !m.Online() {
		return reconcile.Result{}, nil
	}
	c, err := r.read(ctx)
	if c == nil || !ends && !c.legacy {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if c.account.Member, err = r.connect(ctx, r.token); err != nil {
		return reconcile.Result{}, err
	}

	next := now.Add(r.RenewAfter)
	if !m.Paused() {
		due, err := r.rotate(ctx, c, token, now)
		switch {
		case err == nil && due.IsZero(), loop.IsConflict(err):
			return reconcile.Result{}, err
		case err == nil:
			next = due
		case c.legacy:
			m.Hub.Events.Warning("RevokeTokenFailed", fmt.Sprintf("Earlier tokens stay valid until you run `navarch join %s` again: %v", m.Name, err), c.cluster)
			next = now.Add(retryLegacyAfter)
		default:
			m.Hub.Events.Warning("RevokeTokenFailed", fmt.Sprintf("An earlier token stays valid: %v", err), c.cluster)
			next = now.Add(retryAfter)
		}
	}
	if !ends {
		return loop.RequeueAfter(next.Sub(now)), nil
	}
	if due := r.due(token, r.seen); due.After(now) {
		return loop.RequeueAfter(min(due.Sub(now), next.Sub(now))), nil
	}
	// The account cannot be replaced now, but the token must not run out. Asking for one stores nothing in the member.
	if err = r.store(ctx, c, c.serviceAccount); err != nil && !loop.IsConflict(err) {
		m.Hub.Events.Warning("RenewTokenFailed", fmt.Sprintf("The token runs out at %s: %v", time.Unix(token.Expires, 0).UTC().Format(time.RFC3339), err), c.cluster)
	}
	return reconcile.Result{}, err
}

// read returns nil for a token that its supplier renews, and for one that has just been replaced.
func (r *renewer) read(ctx context.Context) (*credential, error) {
	m := r.member
	cluster, err := m.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	secret, err := member.SecretOf(ctx, m.Hub.Live, cluster)
	if secret == nil {
		return nil, err
	}
	namespace, recorded, _ := strings.Cut(secret.Annotations[v1alpha1.ServiceAccountAnnotation], "/")
	c := &credential{
		cluster: cluster, secret: secret, serviceAccount: access.ServiceAccountOf(r.token, namespace),
		account: access.Account{HubID: m.Hub.ID, Cluster: m.Name, Namespace: namespace},
	}
	c.legacy = !slices.Contains(c.account.ServiceAccounts(), c.serviceAccount)
	if c.serviceAccount == "" || c.legacy && c.serviceAccount != recorded || member.SettingsOf(cluster, secret).Token != r.token {
		return nil, nil
	}
	return c, nil
}

func (r *renewer) connect(ctx context.Context, token string) (*server.Server, error) {
	return server.Connect(ctx, r.member.ConfigWith(token), server.Role{Name: r.member.Name, Flags: "the hub's token for it", Oldest: server.Member.Oldest})
}

// rotate revokes what the token in use replaced, and moves to the next ServiceAccount if that is due.
// It returns when the next move is due, or zero if it has just moved.
func (r *renewer) rotate(ctx context.Context, c *credential, token access.TokenClaims, now time.Time) (due time.Time, err error) {
	if c.legacy {
		if err := c.account.CheckGrant(ctx, nil); err != nil {
			return due, fmt.Errorf("the hub cannot replace its ServiceAccount %s: %w", c.serviceAccount, err)
		}
		if err := c.account.CheckKeepsRights(ctx); err != nil {
			return due, err
		}
		if err := c.account.Grant(ctx, nil); err != nil {
			return due, err
		}
		if c.serviceAccount == c.account.LegacyName() {
			r.legacyToken = r.token
		}
	} else {
		created, err := c.account.RevokeReplaced(ctx, c.serviceAccount)
		if err != nil {
			return due, err
		}
		failure := r.revokeLegacy(ctx, c.account)
		// The account's age counts, and not the token's, which may have been renewed during a pause.
		age := access.TokenClaims{Issued: created.Unix(), Expires: created.Unix() + token.Expires - token.Issued}
		if due := r.due(age, r.seen); due.After(now) {
			return due, failure
		}
	}
	next, err := c.account.CreateNext(ctx, c.serviceAccount)
	if err != nil {
		return due, err
	}
	return due, r.store(ctx, c, next)
}

// revokeLegacy removes the account that an earlier release made. One that Karmada made is left to join and unjoin,
// as the manager cannot know whether Karmada still uses it.
func (r *renewer) revokeLegacy(ctx context.Context, account access.Account) error {
	_, err := account.RevokeLegacy(ctx)
	if apierrors.IsForbidden(err) {
		// The role is narrowed. Either join has removed the old account, or that has the rights to remove itself.
		if r.legacyToken == "" {
			return nil
		}
		if account.Member, err = r.connect(ctx, r.legacyToken); err == nil {
			_, err = account.RevokeLegacy(ctx)
		}
	}
	// If the member refuses the old token, there is nothing left to revoke.
	if err != nil && !apierrors.IsUnauthorized(err) {
		return err
	}
	r.legacyToken = ""
	return nil
}

// store puts a new token in the hub's Secret, unless the Secret has changed since it was read. The connection switches to it from there.
func (r *renewer) store(ctx context.Context, c *credential, serviceAccount string) error {
	token, err := c.account.Token(ctx, serviceAccount, r.member.ConfigWith(r.token))
	if err != nil {
		return err
	}
	c.secret.Data[clusterv1alpha1.SecretTokenKey] = []byte(token)
	c.secret.Annotations[v1alpha1.ServiceAccountAnnotation] = c.account.Namespace + "/" + serviceAccount
	r.member.ExpectToken(token)
	return r.member.Hub.Live.Update(ctx, c.secret)
}
