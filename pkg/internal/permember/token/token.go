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
	if m.Settings.Own != nil {
		return nil // An agent renews its own certificate.
	}
	token, ok := parse(m.Settings.Token)
	if !ok {
		// An earlier token's time would raise a false alarm.
		metrics.TokenExpiry.DeleteLabelValues(m.Name)
		return nil
	}
	metrics.TokenExpiry.WithLabelValues(m.Name).Set(float64(token.Expires))
	due := o.due(token, time.Now())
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
		if err = renew(ctx, m, cluster.Spec.SecretRef, token.Subject); err != nil && !loop.Raced(err) {
			m.Hub.Events.Warning("RenewTokenFailed", fmt.Sprintf("The token runs out at %s: %v", time.Unix(token.Expires, 0).UTC().Format(time.RFC3339), err), cluster)
		}
		return err
	})
}

func (o Options) due(token claims, now time.Time) time.Time {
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

func renew(ctx context.Context, m *member.Member, ref *clusterv1alpha1.LocalSecretReference, subject string) error {
	var secret corev1.Secret
	if err := m.Hub.Live.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &secret); err != nil {
		return err
	}
	// A token for another account than join's is its supplier's to renew. One that was just replaced is the next Member's.
	namespace, account, _ := strings.Cut(secret.Annotations[v1alpha1.ServiceAccountAnnotation], "/")
	if subject != "system:serviceaccount:"+namespace+":"+account || strings.TrimSpace(string(secret.Data[clusterv1alpha1.SecretTokenKey])) != m.Settings.Token {
		return nil
	}
	answer, err := m.Client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, account, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(member.TokenLifetime.Seconds()))},
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("asking the member for a new one: %w", err)
	}
	secret.Data[clusterv1alpha1.SecretTokenKey] = []byte(answer.Status.Token)
	return m.Hub.Live.Update(ctx, &secret)
}

// claims are what a JWT says of itself. The member checks its signature; we only need to know whose it is and when it ends.
type claims struct {
	Subject string `json:"sub"`
	Issued  int64  `json:"iat"`
	Expires int64  `json:"exp"`
}

// parse reports whether a token is one that ends.
func parse(token string) (c claims, ok bool) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return c, false
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	ok = err == nil && json.Unmarshal(payload, &c) == nil && c.Issued > 0 && c.Expires > c.Issued
	return c, ok
}
