package access

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
)

const (
	// tokenLifetime is the lifetime that is requested for a token. The member may grant a shorter one.
	tokenLifetime = 90 * 24 * time.Hour
	// replacesAnnotation, on a ServiceAccount, is the UID of the one to delete once the hub has a token for this one.
	// It distinguishes the replaced account from a new one that a join is about to use.
	replacesAnnotation = "navarch.io/replaces"
)

// ServiceAccounts are the two that the hub uses in turn. Kubernetes revokes a token only by deleting its ServiceAccount or a
// Secret that it is bound to, and the right to create Secrets would let a narrowed hub get any other account's token.
func (a Account) ServiceAccounts() []string { return []string{a.Name() + "-a", a.Name() + "-b"} }

// next returns the ServiceAccount that follows current, and the other one of the pair. current may be any name.
func (a Account) next(current string) (next, other string) {
	both := a.ServiceAccounts()
	if current == both[0] {
		return both[1], both[0]
	}
	return both[0], both[1]
}

// rotationRules apply only in the account's namespace. A create rule with resource names permits only a server-side apply.
func (a Account) rotationRules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		{Verbs: []string{"get", "create", "patch", "delete"}, APIGroups: []string{""}, Resources: []string{"serviceaccounts"}, ResourceNames: a.ServiceAccounts()},
		tokenRule(a.ServiceAccounts()...),
	}
}

func (a Account) serviceAccount(name string) *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: a.Namespace, Name: name}}
}

// ResetNext deletes the ServiceAccount that follows current, so that no token from an earlier attempt stays valid.
func (a Account) ResetNext(ctx context.Context, current string) error {
	next, _ := a.next(current)
	return client.IgnoreNotFound(a.Member.Delete(ctx, a.serviceAccount(next)))
}

// CreateNext makes the ServiceAccount that follows current, and returns its name. Current works until RevokeReplaced.
func (a Account) CreateNext(ctx context.Context, current string) (string, error) {
	next, other := a.next(current)
	replaced := a.serviceAccount(other)
	if err := a.Member.Get(ctx, client.ObjectKeyFromObject(replaced), replaced); client.IgnoreNotFound(err) != nil {
		return "", err
	}
	made, err := a.Member.Typed.CoreV1().ServiceAccounts(a.Namespace).Apply(ctx, corev1apply.ServiceAccount(next, a.Namespace).
		WithLabels(map[string]string{names.SystemLabel: "true"}).
		WithAnnotations(map[string]string{v1alpha1.JoinedByAnnotation: a.HubID, replacesAnnotation: string(replaced.UID)}),
		metav1.ApplyOptions{FieldManager: names.FieldManager, Force: true})
	if err != nil {
		return "", fmt.Errorf("writing the ServiceAccount %s/%s in the member: %w", a.Namespace, next, err)
	}
	if !made.DeletionTimestamp.IsZero() {
		return "", fmt.Errorf("the member's ServiceAccount %s/%s is still being deleted: check its finalizers", a.Namespace, next)
	}
	return next, nil
}

// Token returns a new token for a ServiceAccount, once the member accepts it in place of the token in config.
func (a Account) Token(ctx context.Context, serviceAccount string, config *rest.Config) (string, error) {
	answer, err := a.Member.Typed.CoreV1().ServiceAccounts(a.Namespace).CreateToken(ctx, serviceAccount, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLifetime.Seconds()))},
	}, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("asking the member for a token: %w", err)
	}
	config = rest.CopyConfig(config)
	config.BearerToken = answer.Status.Token
	var last error
	// The member's caches take a moment to learn of a new account.
	err = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 5*time.Second, true, func(context.Context) (bool, error) {
		_, last = server.Connect(ctx, config, server.Member)
		return last == nil, nil
	})
	if err != nil {
		return "", fmt.Errorf("the new token does not work, so the manager could not dial the member: %w", cmp.Or(last, err))
	}
	return answer.Status.Token, nil
}

// RevokeReplaced deletes the ServiceAccount that current replaced, and so all of its tokens.
// It returns when current was created. Call it only once the hub has stored a token for current.
func (a Account) RevokeReplaced(ctx context.Context, current string) (created time.Time, err error) {
	own := a.serviceAccount(current)
	if err := a.Member.Get(ctx, client.ObjectKeyFromObject(own), own); err != nil {
		return created, err
	}
	name, _ := a.next(current)
	other := a.serviceAccount(name)
	err = a.Member.Get(ctx, client.ObjectKeyFromObject(other), other)
	if err == nil && other.UID == types.UID(own.Annotations[replacesAnnotation]) {
		err = a.Member.Delete(ctx, other, client.Preconditions{UID: &other.UID})
	}
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		err = nil
	}
	return own.CreationTimestamp.Time, err
}

// RevokeOwn deletes the hub's ServiceAccounts using their own rights, so it deletes the one in use last.
func (a Account) RevokeOwn(ctx context.Context, current string) error {
	if !slices.Contains(a.ServiceAccounts(), current) {
		return errors.New("the hub's token is not one that join made")
	}
	if err := a.ResetNext(ctx, current); err != nil {
		return err
	}
	return client.IgnoreNotFound(a.Member.Delete(ctx, a.serviceAccount(current)))
}

// TokenClaims are the unverified claims of a JWT. The member checks the signature. Navarch only needs the subject and the expiry.
type TokenClaims struct {
	Subject string `json:"sub"`
	Issued  int64  `json:"iat"`
	Expires int64  `json:"exp"`
}

// ParseToken returns a token's claims, and reports whether the token expires.
func ParseToken(token string) (c TokenClaims, ok bool) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return c, false
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	ok = err == nil && json.Unmarshal(payload, &c) == nil && c.Issued > 0 && c.Expires > c.Issued
	return c, ok
}

// ServiceAccountOf returns the name of a token's ServiceAccount, or "" if that is not in the given namespace.
func ServiceAccountOf(token, namespace string) string {
	c, _ := ParseToken(token)
	if name, ok := strings.CutPrefix(c.Subject, "system:serviceaccount:"+namespace+":"); ok {
		return name
	}
	return ""
}
