package bootstrap

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// Notice is the longest that a leaving member's agent may take to withdraw its Works.
const Notice = 10 * time.Minute

// NoticeEnds returns when the Notice of a leaving Cluster ends.
func NoticeEnds(cluster *clusterv1alpha1.Cluster) time.Time {
	since := cluster.DeletionTimestamp.Time
	if resumed, err := time.Parse(time.RFC3339, cluster.Annotations[v1alpha1.AgentResumedAnnotation]); err == nil && resumed.After(since) {
		since = resumed
	}
	return since.Add(Notice)
}

// Revoked reports whether an unjoin has stopped waiting for a Cluster's agent.
func Revoked(cluster *clusterv1alpha1.Cluster) bool {
	return !cluster.DeletionTimestamp.IsZero() && cluster.Annotations[v1alpha1.AgentRevokedAnnotation] != ""
}

// grant is a role and its binding, which have the same name. With no namespace they are cluster-wide.
type grant struct {
	metav1.ObjectMeta
	rules []rbacv1.PolicyRule
	// enrolment marks a right that the holder of an enrolment token also gets. Nobody gets it if the agent has a supplied kubeconfig.
	enrolment bool
}

// grants returns an agent's rights. A leaving agent gets fewer, as it needs neither a certificate nor a provider to withdraw its Works.
func grants(cluster string, leaving bool) []grant {
	rule := func(group, resource, name string, verbs ...string) rbacv1.PolicyRule {
		allowed := rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
		if name != "" {
			allowed.ResourceNames = []string{name}
		}
		return allowed
	}
	unlessLeaving := func(rules ...rbacv1.PolicyRule) []rbacv1.PolicyRule {
		if leaving {
			return nil
		}
		return rules
	}
	name := userPrefix + cluster
	return []grant{
		{ObjectMeta: metav1.ObjectMeta{Name: name}, rules: []rbacv1.PolicyRule{
			rule(clusterv1alpha1.GroupName, "clusters", cluster, "get", "list", "watch"),
			rule(clusterv1alpha1.GroupName, "clusters/status", cluster, "get", "update", "patch"),
		}},
		{ObjectMeta: metav1.ObjectMeta{Namespace: names.DefaultClusterNamespace, Name: name}, rules: []rbacv1.PolicyRule{
			rule(coordinationv1.GroupName, "leases", cluster, "get", "update", "patch"),
		}},
		{ObjectMeta: metav1.ObjectMeta{Namespace: names.ExecutionNamespace(cluster), Name: name}, rules: append([]rbacv1.PolicyRule{
			// An admission policy lets the agent change only the finalizer of a Work.
			rule(workv1alpha1.GroupName, "works", "", "get", "list", "watch", "update", "patch"),
			rule(workv1alpha1.GroupName, "works/status", "", "get", "update", "patch"),
			rule(v1alpha1.Group, "members", "", "get", "list", "watch"),
			rule(v1alpha1.Group, "members/status", "", "get", "update", "patch"),
		}, unlessLeaving(rule(corev1.GroupName, "secrets", v1alpha1.ProviderSecretName, "get"))...)},
		{ObjectMeta: metav1.ObjectMeta{Name: "navarch:enrol:" + cluster}, enrolment: true, rules: unlessLeaving(
			// An admission policy allows only one name, so that an agent cannot create many requests.
			rule(certificatesv1.GroupName, "certificatesigningrequests", "", "create"),
			rule(certificatesv1.GroupName, "certificatesigningrequests", ObjectName(cluster), "get", "delete"),
		)},
	}
}

// objects returns the role and the binding, and a function that fills them in.
func (g grant) objects() (role, binding client.Object, fill func([]rbacv1.Subject)) {
	ref := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: g.Name}
	if g.Namespace != "" {
		r, b := &rbacv1.Role{ObjectMeta: g.ObjectMeta}, &rbacv1.RoleBinding{ObjectMeta: g.ObjectMeta}
		return r, b, func(subjects []rbacv1.Subject) { r.Rules, b.RoleRef, b.Subjects = g.rules, ref, subjects }
	}
	ref.Kind = "ClusterRole"
	r, b := &rbacv1.ClusterRole{ObjectMeta: g.ObjectMeta}, &rbacv1.ClusterRoleBinding{ObjectMeta: g.ObjectMeta}
	return r, b, func(subjects []rbacv1.Subject) { r.Rules, b.RoleRef, b.Subjects = g.rules, ref, subjects }
}

func (g grant) subjects(cluster *clusterv1alpha1.Cluster) []rbacv1.Subject {
	user := rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: User(cluster)}
	switch {
	case !g.enrolment:
		return []rbacv1.Subject{user}
	case !Enrols(cluster):
		return nil
	}
	return []rbacv1.Subject{user, {APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: groupPrefix + user.Name}}
}

// Lease returns the Lease that a member's agent renews on the hub.
func Lease(cluster string) *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: names.DefaultClusterNamespace, Name: cluster}}
}

// Holder is the holder identity that an agent writes in its Lease.
func Holder(host, release string) *string { return new(host + " " + release) }

// AgentRelease returns the release of the agent that last renewed a Lease, or "" if none has.
func AgentRelease(lease *coordinationv1.Lease) string {
	_, release, _ := strings.Cut(ptr.Deref(lease.Spec.HolderIdentity, ""), " ")
	return release
}

// Grant gives a Cluster's agent its rights and its Lease, and takes them from any earlier user. The execution namespace must exist.
// If the Cluster is leaving, the agent gets only the rights that it needs to withdraw its Works.
func Grant(ctx context.Context, hub client.Client, cluster *clusterv1alpha1.Cluster) error {
	ensure := func(object client.Object, fill func()) error {
		if _, err := controllerutil.CreateOrUpdate(ctx, hub, object, func() error { fill(); return nil }); err != nil {
			return fmt.Errorf("writing %s for the agent: %w", object.GetName(), err)
		}
		return nil
	}
	space := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: names.DefaultClusterNamespace, Labels: map[string]string{names.SystemLabel: "true"}}}
	if err := ensure(space, func() {}); err != nil {
		return err
	}
	former, err := grantee(ctx, hub, cluster.Name)
	if err != nil {
		return err
	}
	// The role names the former user until its watches are ended, so that an interrupted change is finished later.
	first, _, _ := grants(cluster.Name, false)[0].objects()
	if former != "" && former != User(cluster) {
		if err := ensure(first, func() { names.Annotate(first, v1alpha1.FormerAgentAnnotation, former) }); err != nil {
			return err
		}
	}
	for i, g := range grants(cluster.Name, !cluster.DeletionTimestamp.IsZero()) {
		role, binding, fill := g.objects()
		if i == 0 {
			first = role
		}
		for _, object := range []client.Object{role, binding} {
			if err := ensure(object, func() { own(object, cluster); fill(g.subjects(cluster)) }); err != nil {
				return err
			}
		}
	}
	lease := Lease(cluster.Name)
	if err := ensure(lease, func() { own(lease, cluster) }); err != nil {
		return err
	}
	if former = first.GetAnnotations()[v1alpha1.FormerAgentAnnotation]; former == "" {
		return nil
	}
	if err := endWatches(ctx, hub, cluster.Name, former); err != nil {
		return err
	}
	names.Annotate(first, v1alpha1.FormerAgentAnnotation, "")
	return hub.Update(ctx, first)
}

// RevokeIfGranted is Revoke, but costs only one read if nothing was granted.
func RevokeIfGranted(ctx context.Context, hub client.Client, cluster string) error {
	// Grant creates this object first and Revoke deletes it last, so if it is absent all the others are too.
	first, _, _ := grants(cluster, false)[0].objects()
	if err := hub.Get(ctx, client.ObjectKeyFromObject(first), first); err != nil {
		return client.IgnoreNotFound(err)
	}
	return Revoke(ctx, hub, cluster)
}

// Revoke removes what Grant made, with the agent's tokens and its request, and ends its watches.
func Revoke(ctx context.Context, hub client.Client, cluster string) error {
	user, err := grantee(ctx, hub, cluster)
	if err != nil {
		return fmt.Errorf("revoking the agent's rights: %w", err)
	}
	var bindings, roles []client.Object
	for _, g := range grants(cluster, false) {
		role, binding, _ := g.objects()
		bindings, roles = append(bindings, binding), append(roles, role)
	}
	remove := func(objects ...client.Object) error {
		for _, object := range objects {
			if err := client.IgnoreNotFound(hub.Delete(ctx, object)); err != nil {
				return fmt.Errorf("revoking the agent's rights: %w", err)
			}
		}
		return nil
	}
	request := &certificatesv1.CertificateSigningRequest{ObjectMeta: metav1.ObjectMeta{Name: ObjectName(cluster)}}
	if err := remove(slices.Concat(bindings, roles[1:], []client.Object{Lease(cluster), request})...); err != nil {
		return err
	}
	if err := hub.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace(metav1.NamespaceSystem), client.MatchingLabels{v1alpha1.AgentOfLabel: cluster}); err != nil {
		return fmt.Errorf("deleting the agent's enrolment tokens: %w", err)
	}
	if err := endWatches(ctx, hub, cluster, user); err != nil {
		return err
	}
	return remove(roles[0])
}

// watchedCRDs are the CRDs of the kinds that an agent may watch.
var watchedCRDs = []string{"works.work.karmada.io", "members.navarch.io", "clusters.cluster.karmada.io"}

// denialTimeout bounds the wait for a revocation to take effect. A supplied user may have other rights, and is then never denied.
const denialTimeout = 3 * time.Second

// grantee returns the user that has an agent's rights now, or "".
func grantee(ctx context.Context, hub client.Client, cluster string) (string, error) {
	var binding rbacv1.ClusterRoleBinding
	if err := hub.Get(ctx, client.ObjectKey{Name: userPrefix + cluster}, &binding); err != nil || len(binding.Subjects) == 0 {
		return "", client.IgnoreNotFound(err)
	}
	return binding.Subjects[0].Name, nil
}

// endWatches closes the watches of a user that has lost an agent's rights. user is empty if that happened earlier.
//
// An API server checks rights only when a watch starts. But when a CRD's spec changes, every API server replaces that kind's
// storage, which closes all its watches. Clients that still have their rights open new ones.
func endWatches(ctx context.Context, hub client.Client, cluster, user string) error {
	if user != "" {
		if err := awaitDenial(ctx, hub, cluster, user); err != nil {
			return fmt.Errorf("checking that the agent has lost its rights: %w", err)
		}
	}
	// A schema's title has no effect, so it can change freely.
	patch := fmt.Appendf(nil, `[{"op":"add","path":"/spec/versions/0/schema/openAPIV3Schema/title","value":"revocation-%s"}]`, randomText(10))
	for _, name := range watchedCRDs {
		crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: name}}
		if err := client.IgnoreNotFound(hub.Patch(ctx, crd, client.RawPatch(types.JSONPatchType, patch))); err != nil {
			return fmt.Errorf("ending the agent's watches: %w", err)
		}
	}
	return nil
}

// awaitDenial waits until the authorizer's cache has seen the revocation. Until then the user could open a new watch.
func awaitDenial(ctx context.Context, hub client.Client, cluster, user string) error {
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, denialTimeout, true, func(context.Context) (bool, error) {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: "watch", Group: workv1alpha1.GroupName, Resource: workv1alpha1.ResourcePluralWork, Namespace: names.ExecutionNamespace(cluster),
		}}}
		err := hub.Create(ctx, review)
		return !review.Status.Allowed, err
	})
	if wait.Interrupted(err) {
		return ctx.Err()
	}
	return err
}
