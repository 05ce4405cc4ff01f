// Package access grants a hub or its agent an account in a member, and takes it away again.
package access

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
)

// Account is one hub's account in one member. Hubs that join a member under the same name share its ClusterRole,
// and the last to leave removes it.
type Account struct {
	Member                    *server.Server
	HubID, Cluster, Namespace string
	// Agent is set for the account of a pull member's agent. It differs from the hub's account, whose tokens must be revoked when the mode changes.
	Agent bool
}

// Other returns the account of the other sync mode.
func (a Account) Other() Account {
	a.Agent = !a.Agent
	return a
}

// Name is the name of the account's Role and RoleBinding, and of an agent's ServiceAccount.
func (a Account) Name() string {
	if a.Agent {
		return bootstrap.ObjectName(a.Cluster)
	}
	return "navarch-" + a.Cluster + "-" + a.hubHash()
}

// hubHash keeps hubs' ServiceAccounts apart, so that none revokes another's token.
func (a Account) hubHash() string { return fmt.Sprintf("%.3x", sha256.Sum256([]byte(a.HubID))) }

func (a Account) bindingName() string {
	if a.Agent {
		return a.RoleName()
	}
	return a.RoleName() + ":" + a.hubHash()
}

func (a Account) subjects(serviceAccounts ...string) (subjects []rbacv1.Subject) {
	for _, name := range serviceAccounts {
		subjects = append(subjects, rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: a.Namespace, Name: name})
	}
	return subjects
}

// RoleName is the name of the ClusterRole.
func (a Account) RoleName() string {
	if a.Agent {
		return "navarch:" + a.Namespace + ":" + a.Cluster + ":agent"
	}
	return "navarch:" + a.Namespace + ":" + a.Cluster
}

// ClusterID identifies a cluster, whatever it is called: the UID of its kube-system namespace.
func ClusterID(ctx context.Context, cluster *server.Server) (string, error) {
	var system corev1.Namespace
	err := cluster.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system)
	return string(system.UID), cluster.Explain(err)
}

// CheckGrant fails if Grant or Token would fail, or if Revoke could not undo them. It changes nothing.
func (a Account) CheckGrant(ctx context.Context, rules []rbacv1.PolicyRule) error {
	rights := a.rights("get", "create", "delete")
	if !a.Agent {
		rights = append(rights, server.Right{Verb: "create", Resource: "serviceaccounts", Subresource: "token", Namespace: a.Namespace},
			server.Right{Verb: "patch", Resource: "serviceaccounts", Namespace: a.Namespace})
	}
	if err := a.Member.Require(ctx, rights...); err != nil {
		return err
	}
	// Only the member knows whether the rules are valid, and whether the user may hand them out.
	trial := *a.Member
	trial.Client = client.NewDryRunClient(trial.Client)
	a.Member = &trial
	return a.Member.Explain(a.ensureRole(ctx, rules))
}

// CheckRevoke fails if Revoke would fail. It changes nothing.
func (a Account) CheckRevoke(ctx context.Context) error {
	return a.Member.Require(ctx, a.rights("get", "delete")...)
}

func (a Account) rights(verbs ...string) []server.Right {
	rights := slices.Concat(
		server.Rights(server.Right{Resource: "serviceaccounts", Namespace: a.Namespace}, verbs...),
		server.Rights(server.Right{Resource: "secrets", Namespace: a.Namespace}, verbs...),
		server.Rights(server.Right{Group: rbacv1.GroupName, Resource: "roles", Namespace: a.Namespace}, verbs...),
		server.Rights(server.Right{Group: rbacv1.GroupName, Resource: "rolebindings", Namespace: a.Namespace}, verbs...),
		server.Rights(server.Right{Group: rbacv1.GroupName, Resource: "clusterroles"}, verbs...),
		server.Rights(server.Right{Group: rbacv1.GroupName, Resource: "clusterrolebindings"}, verbs...))
	if a.Agent {
		for _, kind := range [][2]string{{appsv1.GroupName, "deployments"}, {coordinationv1.GroupName, "leases"}} {
			rights = append(rights, server.Rights(server.Right{Group: kind[0], Resource: kind[1], Namespace: a.Namespace}, verbs...)...)
		}
	}
	return rights
}

// String lists what Grant makes.
func (a Account) String() string {
	if a.Agent {
		return fmt.Sprintf("Deployment %s/%s, with its ServiceAccount, Role, Secrets and Lease; ClusterRole and ClusterRoleBinding %s", a.Namespace, a.Name(), a.RoleName())
	}
	return fmt.Sprintf("ServiceAccount %s/%s-a or -b, with a Role and RoleBinding; ClusterRole %s, with a ClusterRoleBinding", a.Namespace, a.Name(), a.RoleName())
}

// Grant gives the account its rights. If rules is empty, it keeps the rules of an earlier Grant, or else allows everything.
// It makes an agent's ServiceAccount, and leaves the hub's to CreateNext.
func (a Account) Grant(ctx context.Context, rules []rbacv1.PolicyRule) (err error) {
	subjects := a.subjects(a.ServiceAccounts()...)
	if a.Agent {
		subjects = a.subjects(a.Name())
		err = a.ensure(ctx, a.serviceAccount(a.Name()), func() {})
	} else {
		err = a.grantInNamespace(ctx, a.rotationRules(), subjects)
	}
	if err != nil {
		return err
	}
	if err := a.ensureRole(ctx, rules); err != nil {
		return err
	}
	binding := &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: a.bindingName()}}
	return a.ensure(ctx, binding, func() {
		binding.RoleRef, binding.Subjects = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: a.RoleName()}, subjects
	})
}

func (a Account) grantInNamespace(ctx context.Context, rules []rbacv1.PolicyRule, subjects []rbacv1.Subject) error {
	role, binding := &rbacv1.Role{ObjectMeta: a.meta()}, &rbacv1.RoleBinding{ObjectMeta: a.meta()}
	if err := a.ensure(ctx, role, func() { role.Rules = rules }); err != nil {
		return err
	}
	return a.ensure(ctx, binding, func() {
		binding.RoleRef, binding.Subjects = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: role.Name}, subjects
	})
}

func (a Account) ensureRole(ctx context.Context, rules []rbacv1.PolicyRule) error {
	shared, err := a.legacyShared(ctx)
	if err != nil {
		return err
	}
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: a.RoleName()}}
	return a.ensure(ctx, role, func() {
		switch {
		case rules != nil:
			// The user's rules come first, so that the indexes in the member's error messages match those in the user's file.
			role.Rules = slices.Concat(rules, a.leastRules())
			if shared {
				// The other hub renews its token with this rule.
				role.Rules = append(role.Rules, a.legacyTokenRule())
			}
		case role.Rules == nil:
			role.Rules = everything()
		case !shared:
			role.Rules = without(role.Rules, a.legacyTokenRule())
		}
	})
}

func everything() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		{Verbs: []string{"*"}, APIGroups: []string{"*"}, Resources: []string{"*"}},
		{Verbs: []string{"get"}, NonResourceURLs: []string{"*"}},
	}
}

// Rules returns the rules that the account was narrowed to, or nil.
func (a Account) Rules(ctx context.Context) ([]rbacv1.PolicyRule, error) {
	var role rbacv1.ClusterRole
	if err := a.Member.Get(ctx, client.ObjectKey{Name: a.RoleName()}, &role); err != nil || equality.Semantic.DeepEqual(role.Rules, everything()) {
		return nil, a.Member.Explain(client.IgnoreNotFound(err))
	}
	return without(role.Rules, append(a.leastRules(), a.legacyTokenRule())...), nil
}

func without(rules []rbacv1.PolicyRule, unwanted ...rbacv1.PolicyRule) []rbacv1.PolicyRule {
	return slices.DeleteFunc(rules, func(rule rbacv1.PolicyRule) bool {
		return slices.ContainsFunc(unwanted, func(other rbacv1.PolicyRule) bool { return equality.Semantic.DeepEqual(rule, other) })
	})
}

// leastRules are what health, capacity and the causes of unhealthy copies need. Every member has Works for Namespaces,
// and could not be unjoined if the hub were unable to see that none of those is its own.
func (a Account) leastRules() []rbacv1.PolicyRule {
	rules := []rbacv1.PolicyRule{
		{Verbs: []string{"get"}, NonResourceURLs: []string{"/readyz", "/healthz", "/version", "/api", "/api/*", "/apis", "/apis/*"}},
		{Verbs: []string{"list", "watch"}, APIGroups: []string{""}, Resources: []string{"nodes", "pods", "resourcequotas"}},
		{Verbs: []string{"get", "list", "watch"}, APIGroups: []string{""}, Resources: []string{"namespaces"}},
		// This is a rule of its own, so that Rules still recognises those above in a role from an earlier release.
		{Verbs: []string{"list", "watch"}, APIGroups: []string{""}, Resources: []string{"events"}},
	}
	if a.Agent {
		rules = append(rules, tokenRule(a.Name()))
	}
	return rules
}

func tokenRule(serviceAccounts ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: []string{"create"}, APIGroups: []string{""}, Resources: []string{"serviceaccounts/token"}, ResourceNames: serviceAccounts}
}

// Revoke removes what Grant, CreateNext and Deploy made, unless another hub uses it. It returns what it deleted.
func (a Account) Revoke(ctx context.Context) (deleted []string, err error) {
	var parts []client.Object
	if a.Agent {
		parts = []client.Object{
			&appsv1.Deployment{ObjectMeta: a.meta()},
			a.credential(),
			&corev1.Secret{ObjectMeta: a.meta()},
			a.serviceAccount(a.Name()),
		}
	} else {
		parts = a.legacyParts()
		for _, name := range a.ServiceAccounts() {
			parts = append(parts, a.serviceAccount(name))
		}
	}
	parts = append(parts,
		&rbacv1.RoleBinding{ObjectMeta: a.meta()},
		&rbacv1.Role{ObjectMeta: a.meta()},
		&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: a.bindingName()}},
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: a.RoleName()}},
	)
	if a.Agent {
		// This is deleted after the agent's rights. Otherwise an agent that is still running would create it again.
		parts = append(parts, &coordinationv1.Lease{ObjectMeta: a.meta()})
	}
	return a.release(ctx, parts)
}

// release removes this hub from the users of each part, and deletes the parts that have no other user.
func (a Account) release(ctx context.Context, parts []client.Object) (deleted []string, err error) {
	for _, object := range parts {
		// Every part is of a built-in kind, which the scheme knows.
		kind, _ := a.Member.GroupVersionKindFor(object)
		err = errors.Join(err, client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultRetry, func() error {
			if err := a.Member.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil || !slices.Contains(users(object), a.HubID) {
				return err
			}
			if others := slices.DeleteFunc(users(object), func(id string) bool { return id == a.HubID }); len(others) > 0 {
				names.Annotate(object, v1alpha1.JoinedByAnnotation, strings.Join(others, ","))
				return a.Member.Update(ctx, object)
			}
			err := a.Member.Delete(ctx, object, client.Preconditions{ResourceVersion: new(object.GetResourceVersion())})
			if err == nil {
				deleted = append(deleted, names.Ref{Kind: kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}.String())
			}
			return err
		})))
	}
	return deleted, err
}

func (a Account) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: a.Namespace, Name: a.Name()}
}

// ensure records this hub as a user of an object that it, or another of Navarch's hubs, made.
// An object that existed before the join is used, but never removed.
func (a Account) ensure(ctx context.Context, object client.Object, fill func()) error {
	_, err := controllerutil.CreateOrUpdate(ctx, a.Member, object, func() error {
		fill()
		if hubs := users(object); !slices.Contains(hubs, a.HubID) && (len(hubs) > 0 || object.GetResourceVersion() == "") {
			names.Label(object, names.SystemLabel, "true")
			names.Annotate(object, v1alpha1.JoinedByAnnotation, strings.Join(append(hubs, a.HubID), ","))
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("writing %s in the member: %w", object.GetName(), err)
	}
	return nil
}

func users(object client.Object) []string {
	return strings.FieldsFunc(object.GetAnnotations()[v1alpha1.JoinedByAnnotation], func(r rune) bool { return r == ',' })
}
