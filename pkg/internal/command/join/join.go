package join

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/access"
	"github.com/navarch-io/navarch/pkg/internal/install"
	"github.com/navarch-io/navarch/pkg/internal/member"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/server"
)

// Options are join's flags. On a repeat, what is left empty keeps its value.
type Options struct {
	Name, Namespace, Provider, Region string
	Zones                             []string
	Rules                             []rbacv1.PolicyRule
	TakeOver, DryRun                  bool
	Wait                              time.Duration
}

type joining struct {
	Options
	hub, member *server.Server
	account     access.Account
	memberID    string
	// repeat is set if the member is joined already, so that a failure must undo nothing.
	repeat bool
	// undo reverses what a first join has made so far.
	undo []func(context.Context) error
	out  io.Writer
}

// Join may be repeated, and interrupted at any point. The Cluster comes last, so there is none until all else works.
func Join(ctx context.Context, hub, member *server.Server, o Options, out io.Writer) error {
	j := &joining{Options: o, hub: hub, member: member, out: out}
	if err := j.check(ctx); err != nil {
		return err
	}
	if o.DryRun {
		fmt.Fprintf(out, "Would join %s as %s (dry run), with:\n", member.Config.Host, o.Name)
		fmt.Fprintf(out, "  in the member: ServiceAccount %s/%s; ClusterRole and ClusterRoleBinding %s\n", j.Namespace, j.account.Name(), j.account.RoleName())
		fmt.Fprintf(out, "  on the hub:    Secret %s/%s; Cluster %[2]s\n", j.Namespace, o.Name)
		return nil
	}
	if err := j.register(ctx); err != nil {
		return errors.Join(err, j.rollBack(ctx))
	}
	fmt.Fprintf(out, "cluster(%s) is joined successfully\n", o.Name)
	j.awaitReady(ctx)
	return nil
}

func (j *joining) check(ctx context.Context) error {
	identity, err := install.Verify(ctx, j.hub)
	if err != nil {
		return err
	}
	if j.memberID, err = access.ClusterID(ctx, j.member); err != nil {
		return err
	}
	if hubID, err := access.ClusterID(ctx, j.hub); err != nil {
		return err
	} else if hubID == j.memberID {
		return fmt.Errorf("%s is the hub itself, whose templates would be overwritten by their own copies: choose another cluster with %s", j.member.Config.Host, server.Member.Flags)
	}

	var fleet clusterv1alpha1.ClusterList
	if err := j.hub.List(ctx, &fleet); err != nil {
		return j.hub.Explain(err)
	}
	for _, cluster := range fleet.Items {
		sameName, sameID := cluster.Name == j.Name, cluster.Spec.ID == j.memberID
		switch {
		case sameID && !sameName:
			return fmt.Errorf("this cluster is already joined as %s: use that name, or run `navarch unjoin %[1]s` first", cluster.Name)
		case sameName && !sameID:
			return fmt.Errorf("the name %s is taken by another cluster (%s): choose another name, or run `navarch unjoin %[1]s` first", j.Name, cluster.Spec.APIEndpoint)
		case sameName && !cluster.DeletionTimestamp.IsZero():
			return fmt.Errorf("%s is being unjoined: finish that with `navarch unjoin %[1]s`, then join it again", j.Name)
		case sameName:
			j.repeat = true
			if ref := cluster.Spec.SecretRef; ref != nil {
				if j.Namespace = cmp.Or(j.Namespace, ref.Namespace); j.Namespace != ref.Namespace {
					return fmt.Errorf("%s was joined with --cluster-namespace %s: keep that, or unjoin it first", j.Name, ref.Namespace)
				}
			}
		}
	}
	j.Namespace = cmp.Or(j.Namespace, names.DefaultClusterNamespace)
	j.account = access.Account{Member: j.member, HubID: identity.ID, Cluster: j.Name, Namespace: j.Namespace}

	if err := cmp.Or(j.member.Require(ctx, j.account.Rights()...), j.hub.Require(ctx,
		server.Right{Verb: "create", Group: clusterv1alpha1.GroupName, Resource: "clusters"},
		server.Right{Verb: "create", Resource: "secrets", Namespace: j.Namespace},
	)); err != nil {
		return err
	}
	var secret corev1.Secret
	err = j.hub.Get(ctx, client.ObjectKey{Namespace: j.Namespace, Name: j.Name}, &secret)
	if err == nil && !j.repeat && secret.Labels[names.SystemLabel] != "true" {
		return fmt.Errorf("the hub has a Secret %s/%s that is not Navarch's: choose another name or --cluster-namespace", j.Namespace, j.Name)
	}
	return j.hub.Explain(client.IgnoreNotFound(err))
}

func (j *joining) register(ctx context.Context) error {
	if err := j.ensureNamespace(ctx, j.member); err != nil {
		return err
	}
	j.undo = append(j.undo, func(ctx context.Context) error {
		_, err := j.account.Revoke(ctx)
		return err
	})
	if err := j.account.Grant(ctx, j.Rules); err != nil {
		return j.member.Explain(err)
	}
	token, expires, err := j.account.Token(ctx)
	if err != nil {
		return j.member.Explain(err)
	}
	if !expires {
		fmt.Fprintf(j.out, "The member grants no 90-day token, so the hub uses its token Secret %s/%s, which does not expire.\n", j.Namespace, j.account.Name())
	}
	settings, err := j.settings(ctx, token)
	if err != nil {
		return err
	}

	if err := j.ensureNamespace(ctx, j.hub); err != nil {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: j.Namespace, Name: j.Name}}
	j.undo = append(j.undo, func(ctx context.Context) error { return j.hub.Delete(ctx, secret) })
	err = j.write(ctx, secret, func() {
		render.Label(secret, names.SystemLabel, "true")
		render.Annotate(secret, v1alpha1.ServiceAccountAnnotation, j.Namespace+"/"+j.account.Name())
		secret.Data = map[string][]byte{clusterv1alpha1.SecretTokenKey: []byte(token), clusterv1alpha1.SecretCADataKey: []byte(settings.CA)}
		if !j.repeat {
			// An owner left from an earlier join would have the Secret collected.
			secret.OwnerReferences = nil
		}
	})
	if err != nil {
		return err
	}
	cluster := &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: j.Name}}
	if err := j.write(ctx, cluster, func() { j.describe(cluster, settings) }); err != nil {
		return err
	}
	j.undo = nil
	return j.write(ctx, secret, func() {
		secret.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(cluster, clusterv1alpha1.SchemeGroupVersion.WithKind(clusterv1alpha1.ResourceKindCluster))}
	})
}

// settings are how the manager will dial. They are tried here, where a mistake can still be put to the user.
func (j *joining) settings(ctx context.Context, token string) (member.Settings, error) {
	config := j.member.Config
	endpoint, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return member.Settings{}, err
	}
	s := member.Settings{Endpoint: endpoint.String(), Token: token, CA: string(config.CAData), Insecure: config.Insecure}
	if s.CA == "" && config.CAFile != "" {
		data, err := os.ReadFile(config.CAFile)
		if err != nil {
			return s, err
		}
		s.CA = string(data)
	}
	if config.Proxy != nil {
		if proxy, err := config.Proxy(&http.Request{URL: endpoint}); err == nil && proxy != nil {
			s.Proxy = proxy.String()
		}
	}
	dial, hangUp := s.Config()
	defer hangUp()
	// The member's caches take a moment to learn of the new account.
	err = retry.OnError(wait.Backoff{Duration: 200 * time.Millisecond, Steps: 10}, func(error) bool { return config.ServerName == "" && ctx.Err() == nil }, func() error {
		_, err := server.Connect(ctx, dial, server.Member)
		return err
	})
	if err != nil && config.ServerName != "" {
		return s, fmt.Errorf("a Cluster cannot hold the kubeconfig's tls-server-name: give a server address that is in the member's certificate (%w)", err)
	}
	if err != nil {
		return s, fmt.Errorf("the new account's token does not work: %w", err)
	}
	return s, nil
}

func (j *joining) describe(cluster *clusterv1alpha1.Cluster, settings member.Settings) {
	spec := &cluster.Spec
	spec.ID, spec.SyncMode = j.memberID, clusterv1alpha1.Push
	spec.APIEndpoint, spec.InsecureSkipTLSVerification, spec.ProxyURL = settings.Endpoint, settings.Insecure, settings.Proxy
	spec.SecretRef = &clusterv1alpha1.LocalSecretReference{Namespace: j.Namespace, Name: j.Name}
	spec.Provider, spec.Region = cmp.Or(j.Provider, spec.Provider), cmp.Or(j.Region, spec.Region)
	if j.Zones != nil {
		spec.Zones, spec.Zone = j.Zones, "" //nolint:staticcheck // The two exclude each other.
	}
	if j.TakeOver {
		// Of fixed width, so that times compare as text.
		render.Annotate(cluster, v1alpha1.TakeOverAnnotation, time.Now().UTC().Format("2006-01-02T15:04:05.000Z"))
	}
}

func (j *joining) write(ctx context.Context, object client.Object, fill func()) error {
	return j.hub.Explain(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		_, err := controllerutil.CreateOrUpdate(ctx, j.hub, object, func() error { fill(); return nil })
		return err
	}))
}

func (j *joining) ensureNamespace(ctx context.Context, api *server.Server) error {
	namespace := &corev1.Namespace{}
	err := api.Get(ctx, client.ObjectKey{Name: j.Namespace}, namespace)
	if apierrors.IsNotFound(err) {
		namespace.ObjectMeta = metav1.ObjectMeta{Name: j.Namespace, Labels: map[string]string{names.SystemLabel: "true"}}
		// It is never deleted, not even to undo: another join may have begun to use it.
		err = client.IgnoreAlreadyExists(api.Create(ctx, namespace))
	}
	return api.Explain(err)
}

func (j *joining) rollBack(ctx context.Context) error {
	// The failure may have been an interrupt.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	// A Cluster whose creation was not acknowledged may exist all the same, and needs what was made for it.
	if j.repeat || len(j.undo) == 0 || j.hub.Get(ctx, client.ObjectKey{Name: j.Name}, &clusterv1alpha1.Cluster{}) == nil {
		return nil
	}
	var failures []error
	for _, undo := range j.undo {
		failures = append(failures, client.IgnoreNotFound(undo(ctx)))
	}
	if err := errors.Join(failures...); err != nil {
		return fmt.Errorf("not all could be undone (%w): join again, or run `navarch unjoin %s` with the same --cluster flags", err, j.Name)
	}
	return nil
}

func (j *joining) awaitReady(ctx context.Context) {
	if j.Wait <= 0 {
		return
	}
	var ready *metav1.Condition
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, j.Wait, true, func(ctx context.Context) (bool, error) {
		var cluster clusterv1alpha1.Cluster
		if j.hub.Get(ctx, client.ObjectKey{Name: j.Name}, &cluster) == nil {
			ready = meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady)
		}
		return ready != nil && ready.Status == metav1.ConditionTrue, nil
	})
	switch {
	case err == nil:
	case ready == nil:
		fmt.Fprintln(j.out, "No manager has looked at it yet. Is navarch-manager running?")
	default:
		fmt.Fprintf(j.out, "The manager does not find it ready yet: %s\n", ready.Message)
	}
}
