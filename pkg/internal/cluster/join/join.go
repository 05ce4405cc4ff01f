// Package join registers a cluster as a member of a hub. It serves `navarch join` and the sandbox.
package join

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/access"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
)

// Options are join's flags. For a member that has already joined, an empty option keeps its current value.
type Options struct {
	Name, Namespace, Provider, Region string
	Zones                             []string
	Rules                             []rbacv1.PolicyRule
	TakeOver, DryRun                  bool
	Wait                              time.Duration
	Mode                              clusterv1alpha1.ClusterSyncMode
	PullOptions
}

type joining struct {
	Options
	identity
	// member is nil if a pull member is joined without its kubeconfig.
	hub, member *server.Server
	account     access.Account
	memberID    string
	settings    member.Settings
	// serviceAccount is the one that this join created. oldToken is the token that the hub used before.
	serviceAccount, oldToken string
	// before is the Cluster of a member that has already joined. If it is set, a failure must undo nothing.
	before *clusterv1alpha1.Cluster
	// undo reverses what a first join has made so far.
	undo []func(context.Context) error
	out  io.Writer
}

// Join registers a member. It may be repeated, and interrupted at any point. The Cluster is created last, so it exists only when everything
// else works.
func Join(ctx context.Context, hub, member *server.Server, o Options, out io.Writer) error {
	j := &joining{Options: o, hub: hub, member: member, out: out}
	if err := j.check(ctx); err != nil {
		return err
	}
	if o.DryRun {
		j.printPlan(ctx)
		return nil
	}
	if err := j.undelete(ctx); err != nil {
		return hub.Explain(err)
	}
	register, follow := j.register, j.awaitReady
	if j.pulls() {
		register, follow = j.registerPull, j.followAgent
	}
	err := register(ctx)
	if err == nil && j.before != nil {
		err = j.removeOtherMode(ctx)
	}
	if err == nil {
		if err = j.revokeOldTokens(ctx); err != nil {
			err = fmt.Errorf("%s is joined, but an earlier token may still work: %w; run this again", o.Name, member.Explain(err))
		}
	}
	if err != nil {
		if ctx.Err() != nil {
			err = errors.New("interrupted: run it again to finish")
		}
		return errors.Join(err, j.rollBack(ctx))
	}
	fmt.Fprintf(out, "cluster(%s) is joined successfully\n", o.Name)
	follow(ctx)
	return nil
}

func (j *joining) printPlan(ctx context.Context) {
	host := "the cluster whose agent enrols"
	if j.member != nil {
		host = j.member.Config.Host
	}
	fmt.Fprintf(j.out, "Would join %s as %s (dry run), with:\n", host, j.Name)
	if j.pulls() && !j.deploys() {
		fmt.Fprintf(j.out, "  here:          the file %s\n", j.EnrolmentOut)
	} else {
		fmt.Fprintf(j.out, "  in the member: %s\n", j.account)
	}
	for _, rule := range j.Rules {
		fmt.Fprintf(j.out, "    allowed:     %s\n", describeRule(rule))
	}
	switch {
	case !j.pulls():
		fmt.Fprintf(j.out, "  on the hub:    Secret %s/%s; Cluster %[2]s\n", j.Namespace, j.Name)
	case j.AgentKubeconfig == "":
		fmt.Fprintf(j.out, "  on the hub:    Cluster %s, in pull mode; an enrolment token in kube-system\n", j.Name)
	default:
		fmt.Fprintf(j.out, "  on the hub:    Cluster %s, in pull mode; an agent's rights for the user %s\n", j.Name, printer.Plain(j.agentUser))
	}
	if j.member == nil {
		return
	}
	if karmada, _ := j.account.FindKarmada(ctx, j.oldToken, time.Now()); karmada != nil && !karmada.InUse {
		fmt.Fprintf(j.out, "  to be revoked: %s\n", karmada.Accounts())
	}
}

// grant makes the account in the member.
func (j *joining) grant(ctx context.Context) error {
	if err := j.ensureNamespace(ctx, j.member); err != nil {
		return err
	}
	j.undo = append(j.undo, func(ctx context.Context) error {
		_, err := j.account.Revoke(ctx)
		return err
	})
	return j.member.Explain(j.account.Grant(ctx, j.Rules))
}

func (j *joining) writeCluster(ctx context.Context) (*clusterv1alpha1.Cluster, error) {
	cluster := &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: j.Name}}
	if err := write(ctx, j.hub, cluster, func() { j.describe(cluster) }); err != nil {
		return nil, j.hub.Explain(err)
	}
	j.undo = nil
	return cluster, nil
}

func (j *joining) register(ctx context.Context) error {
	if err := j.grant(ctx); err != nil {
		return err
	}
	if err := j.newToken(ctx); err != nil {
		return j.member.Explain(err)
	}

	if err := j.ensureNamespace(ctx, j.hub); err != nil {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: j.Namespace, Name: j.Name}}
	j.undo = append(j.undo, func(ctx context.Context) error { return j.hub.Delete(ctx, secret) })
	err := write(ctx, j.hub, secret, func() {
		names.Label(secret, names.SystemLabel, "true")
		names.Annotate(secret, v1alpha1.ServiceAccountAnnotation, j.Namespace+"/"+j.serviceAccount)
		_, data := member.SplitProxy(j.settings.Proxy)
		data[clusterv1alpha1.SecretTokenKey], data[clusterv1alpha1.SecretCADataKey] = []byte(j.settings.Token), []byte(j.settings.CA)
		// A kubeconfig cannot hold proxy headers, so the existing ones are kept.
		if headers, found := secret.Data[member.ProxyHeaderKey]; found && j.before != nil {
			data[member.ProxyHeaderKey] = headers
		}
		secret.Data = data
		if j.before == nil {
			// An owner reference from an earlier join would make the garbage collector delete the Secret.
			secret.OwnerReferences = nil
		}
	})
	if err != nil {
		return j.hub.Explain(err)
	}
	cluster, err := j.writeCluster(ctx)
	if err != nil {
		return err
	}
	return j.hub.Explain(write(ctx, j.hub, secret, func() {
		secret.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(cluster, schema.GroupVersion(clusterv1alpha1.GroupVersion).WithKind(clusterv1alpha1.ResourceKindCluster))}
	}))
}

func (j *joining) describe(cluster *clusterv1alpha1.Cluster) {
	spec, settings := &cluster.Spec, j.settings
	spec.ID, spec.SyncMode = cmp.Or(j.memberID, spec.ID), j.Mode
	spec.APIEndpoint, spec.InsecureSkipTLSVerification = settings.Endpoint, settings.Insecure
	spec.ProxyURL, _ = member.SplitProxy(settings.Proxy)
	spec.SecretRef = &clusterv1alpha1.LocalSecretReference{Namespace: j.Namespace, Name: j.Name}
	var agentNamespace, hubAddress string
	if j.pulls() {
		spec.SecretRef, spec.ProxyHeader = nil, nil
		agentNamespace, hubAddress = j.Namespace, j.HubAddress
	}
	names.Annotate(cluster, v1alpha1.AgentUserAnnotation, j.agentUser)
	names.Annotate(cluster, v1alpha1.AgentNamespaceAnnotation, agentNamespace)
	names.Annotate(cluster, v1alpha1.HubAddressAnnotation, hubAddress)
	spec.Provider, spec.Region = cmp.Or(j.Provider, spec.Provider), cmp.Or(j.Region, spec.Region)
	if j.Zones != nil {
		spec.Zones, spec.Zone = j.Zones, "" // The two exclude each other.
	}
	if j.TakeOver {
		// The format has a fixed width, so that times can be compared as text.
		names.Annotate(cluster, v1alpha1.TakeOverAnnotation, time.Now().UTC().Format("2006-01-02T15:04:05.000Z"))
	}
}

func describeRule(rule rbacv1.PolicyRule) string {
	text := strings.Join(rule.Verbs, ", ") + " on " + strings.Join(slices.Concat(rule.Resources, rule.NonResourceURLs), ", ")
	if len(rule.APIGroups) > 0 {
		text += fmt.Sprintf(" in the groups %q", rule.APIGroups)
	}
	if len(rule.ResourceNames) > 0 {
		text += fmt.Sprintf(" named %q", rule.ResourceNames)
	}
	return text
}

func write(ctx context.Context, hub client.Client, object client.Object, fill func()) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		_, err := controllerutil.CreateOrUpdate(ctx, hub, object, func() error { fill(); return nil })
		return err
	})
}

func (j *joining) ensureNamespace(ctx context.Context, api *server.Server, options ...client.CreateOption) error {
	namespace := &corev1.Namespace{}
	err := api.Get(ctx, client.ObjectKey{Name: j.Namespace}, namespace)
	if apierrors.IsNotFound(err) {
		namespace.ObjectMeta = metav1.ObjectMeta{Name: j.Namespace, Labels: map[string]string{names.SystemLabel: "true"}}
		// It is never deleted, not even to undo: another join may have begun to use it.
		err = client.IgnoreAlreadyExists(api.Create(ctx, namespace, options...))
	}
	if !namespace.DeletionTimestamp.IsZero() {
		return fmt.Errorf("on %s the namespace %s is being deleted: wait until it is gone, or choose another --cluster-namespace", api.Role.Name, j.Namespace)
	}
	return api.Explain(err)
}

func (j *joining) rollBack(ctx context.Context) error {
	// The failure may have been an interrupt.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	// The Cluster may exist even though creating it returned an error. In that case it needs everything that was created for it.
	if j.before != nil || len(j.undo) == 0 || j.hub.Get(ctx, client.ObjectKey{Name: j.Name}, &clusterv1alpha1.Cluster{}) == nil {
		return nil
	}
	var failures []error
	for _, undo := range j.undo {
		failures = append(failures, client.IgnoreNotFound(undo(ctx)))
	}
	if err := errors.Join(failures...); err != nil {
		return fmt.Errorf("some of the changes could not be undone (%w): join again, or run `navarch unjoin %s` with the same --cluster flags", err, j.Name)
	}
	return nil
}

// readiness is nil if the Cluster has no such condition, or cannot be read.
func (j *joining) readiness(ctx context.Context) *metav1.Condition {
	var cluster clusterv1alpha1.Cluster
	if j.hub.Get(ctx, client.ObjectKey{Name: j.Name}, &cluster) != nil {
		return nil
	}
	return meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady)
}

func (j *joining) awaitReady(ctx context.Context) {
	if j.Wait <= 0 {
		return
	}
	var ready *metav1.Condition
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, j.Wait, true, func(ctx context.Context) (bool, error) {
		ready = cmp.Or(j.readiness(ctx), ready)
		return ready != nil && ready.Status == metav1.ConditionTrue, nil
	})
	switch {
	case err == nil:
	case ready == nil:
		fmt.Fprintln(j.out, "No manager has probed the member yet. Check that navarch-manager is running.")
	default:
		fmt.Fprintf(j.out, "The manager does not find it ready yet: %s\n", printer.Plain(ready.Message))
	}
}
