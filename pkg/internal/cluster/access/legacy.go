package access

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// karmadaImpersonator is shared by all of Karmada's accounts in a namespace.
	karmadaImpersonator = "karmada-impersonator"
	// lastUsedLabel is the day, in UTC, on which the API server last accepted a token Secret's token.
	lastUsedLabel = "kubernetes.io/legacy-token-last-used"
)

// LegacyName is the ServiceAccount that Karmada makes for a member, as earlier releases of Navarch did.
func (a Account) LegacyName() string { return "karmada-" + a.Cluster }

// legacyTokenRule was in a narrowed role. It would let the hub get a token for Karmada's account, which may do anything.
func (a Account) legacyTokenRule() rbacv1.PolicyRule { return tokenRule(a.LegacyName()) }

// legacyShared reports whether another hub still uses the account that an earlier release made.
func (a Account) legacyShared(ctx context.Context) (bool, error) {
	if a.Agent {
		return false, nil
	}
	account := a.serviceAccount(a.LegacyName())
	err := a.Member.Get(ctx, client.ObjectKeyFromObject(account), account)
	return slices.ContainsFunc(users(account), func(id string) bool { return id != a.HubID }), client.IgnoreNotFound(err)
}

// CheckKeepsRights fails if the hub would lose rights by leaving the legacy account. An earlier release's
// --rbac had no effect on an account that Karmada made, which may do anything.
func (a Account) CheckKeepsRights(ctx context.Context) error {
	karmada, err := a.FindKarmada(ctx, "", time.Time{})
	if karmada == nil {
		return err
	}
	rules, err := a.Rules(ctx)
	if rules == nil {
		return err
	}
	return fmt.Errorf("the hub has the full rights of %s, and a new account would have only those of --rbac: check that they allow every kind that you deliver", karmada)
}

func (a Account) legacyParts() []client.Object {
	return []client.Object{
		&corev1.Secret{ObjectMeta: a.serviceAccount(a.LegacyName()).ObjectMeta},
		a.serviceAccount(a.LegacyName()),
		&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: a.RoleName()}},
	}
}

// RevokeLegacy removes the account that an earlier release made, unless another hub still uses it. It returns what it deleted.
func (a Account) RevokeLegacy(ctx context.Context) ([]string, error) {
	return a.release(ctx, a.legacyParts())
}

// Karmada is the account that Karmada's join left in a member.
type Karmada struct {
	account Account
	// InUse is set if Karmada may still manage the member. Without its account it would fail the member's workloads over.
	InUse bool
}

// FindKarmada returns nil if the member has no such account. hubToken is the one that this hub holds or last held.
func (a Account) FindKarmada(ctx context.Context, hubToken string, now time.Time) (*Karmada, error) {
	account := a.serviceAccount(a.LegacyName())
	if err := a.Member.Get(ctx, client.ObjectKeyFromObject(account), account); err != nil || len(users(account)) > 0 {
		return nil, client.IgnoreNotFound(err)
	}
	var secret corev1.Secret
	if err := a.Member.Get(ctx, client.ObjectKeyFromObject(account), &secret); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	return &Karmada{account: a, InUse: usedByAnother(&secret, hubToken, now)}, nil
}

// usedByAnother reports whether a token Secret was used today or yesterday, and is not the hub's own, as it is after a migration.
func usedByAnother(secret *corev1.Secret, hubToken string, now time.Time) bool {
	return secret.Labels[lastUsedLabel] >= now.UTC().AddDate(0, 0, -1).Format(time.DateOnly) && string(secret.Data[corev1.ServiceAccountTokenKey]) != hubToken
}

// String returns the account's name, for messages.
func (k *Karmada) String() string {
	return fmt.Sprintf("Karmada's ServiceAccount %s/%s", k.account.Namespace, k.account.LegacyName())
}

// Accounts names the ServiceAccounts that RevokeKarmada deletes.
func (k *Karmada) Accounts() string {
	return fmt.Sprintf("%s, and %s unless Karmada has another account there", k, karmadaImpersonator)
}

// Remedy says how to revoke the account by hand.
func (k *Karmada) Remedy() string {
	return fmt.Sprintf("Once Karmada no longer manages this cluster, run there: kubectl -n %s delete serviceaccount %s %s --ignore-not-found",
		k.account.Namespace, k.account.LegacyName(), karmadaImpersonator)
}

// RevokeKarmada deletes Karmada's account unless it is in use, and returns what to tell the user, if anything.
func (a Account) RevokeKarmada(ctx context.Context, hubToken string, now time.Time) (string, error) {
	karmada, err := a.FindKarmada(ctx, hubToken, now)
	if karmada == nil {
		return "", err
	}
	if karmada.InUse {
		return fmt.Sprintf("Warning: %s was used today or yesterday, so it keeps its rights.\n%s\n", karmada, karmada.Remedy()), nil
	}
	var accounts corev1.ServiceAccountList
	if err := a.Member.List(ctx, &accounts, client.InNamespace(a.Namespace)); err != nil {
		return "", err
	}
	// The binding is deleted last, because the caller's own rights may come from it.
	objects := []client.Object{
		a.serviceAccount(karmadaImpersonator), a.serviceAccount(a.LegacyName()),
		&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "karmada-controller-manager:" + a.LegacyName()}},
	}
	if slices.ContainsFunc(accounts.Items, func(other corev1.ServiceAccount) bool {
		return strings.HasPrefix(other.Name, "karmada-") && other.Name != a.LegacyName() && other.Name != karmadaImpersonator && len(users(&other)) == 0
	}) {
		objects = objects[1:]
	}
	for _, object := range objects {
		if err := a.Member.Get(ctx, client.ObjectKeyFromObject(object), object); client.IgnoreNotFound(err) != nil {
			return "", err
		} else if err != nil || !a.bindsOnlyLegacy(object) {
			continue
		}
		if err := a.Member.Delete(ctx, object); client.IgnoreNotFound(err) != nil {
			return "", fmt.Errorf("revoking %s: %w", karmada, err)
		}
	}
	return fmt.Sprintf("Removed from the member, with its tokens: %s\n", karmada), nil
}

// bindsOnlyLegacy is false for a binding with another subject, such as the account of the same name in another namespace.
func (a Account) bindsOnlyLegacy(object client.Object) bool {
	binding, ok := object.(*rbacv1.ClusterRoleBinding)
	return !ok || slices.Equal(binding.Subjects, a.subjects(a.LegacyName()))
}
