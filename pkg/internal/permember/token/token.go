// Package token renews the hub's token for a member, so that it never runs out while the hub runs.
package token

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/member"
	"github.com/navarch-io/navarch/pkg/internal/metrics"
)

// Options say how old a token gets before it is renewed. One that is short-lived is renewed at a third of its life.
type Options struct {
	RenewAfter time.Duration
}

// Run is a member.Controller. A renewed token changes the member's settings, which starts it afresh.
func (o Options) Run(ctx context.Context, m *member.Member) error {
	issued, expires, ok := validity(m.Settings.Token)
	if !ok {
		return nil
	}
	metrics.TokenExpiry.WithLabelValues(m.Name).Set(float64(expires.Unix()))
	lifetime := expires.Sub(issued)
	// A member whose clock is far behind would otherwise have each new token renewed at once.
	due := issued.Add(min(o.RenewAfter, lifetime/3))
	if soonest := time.Now().Add(min(o.RenewAfter, time.Minute)); due.Before(soonest) && soonest.Before(expires) {
		due = soonest
	}
	queue := loop.New[string]("token", 1)
	m.OnOnline(func() { queue.Add(m.Name) })
	return queue.Run(ctx, func(ctx context.Context, _ string) error {
		if wait := time.Until(due); wait > 0 {
			return loop.After(wait)
		}
		cluster, err := m.Cluster(ctx)
		if err != nil || !m.Online() || cluster.Spec.SecretRef == nil {
			return client.IgnoreNotFound(err)
		}
		if err = renew(ctx, m, cluster.Spec.SecretRef, lifetime); err != nil && !loop.Raced(err) {
			m.Hub.Events.Warning("RenewTokenFailed", fmt.Sprintf("The token runs out at %s: %v", expires.UTC().Format(time.RFC3339), err), cluster)
		}
		return err
	})
}

func renew(ctx context.Context, m *member.Member, ref *clusterv1alpha1.LocalSecretReference, lifetime time.Duration) error {
	var secret corev1.Secret
	if err := m.Hub.Live.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &secret); err != nil {
		return err
	}
	// A token that someone else supplied, or has just replaced, is theirs to renew.
	namespace, account, ours := strings.Cut(secret.Annotations[v1alpha1.ServiceAccountAnnotation], "/")
	if !ours || string(secret.Data[clusterv1alpha1.SecretTokenKey]) != m.Settings.Token {
		return nil
	}
	answer, err := m.Client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, account, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(lifetime.Seconds()))},
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("asking the member for a new one: %w", err)
	}
	secret.Data[clusterv1alpha1.SecretTokenKey] = []byte(answer.Status.Token)
	return m.Hub.Live.Update(ctx, &secret)
}

// validity reads a JWT's times. The member checks its signature; we only need to know when it ends.
func validity(token string) (issued, expires time.Time, ok bool) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return issued, expires, false
	}
	var claims struct{ Iat, Exp int64 }
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	ok = err == nil && json.Unmarshal(payload, &claims) == nil && claims.Iat > 0 && claims.Exp > claims.Iat
	return time.Unix(claims.Iat, 0), time.Unix(claims.Exp, 0), ok
}
