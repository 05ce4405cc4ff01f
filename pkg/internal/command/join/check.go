package join

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/access"
	"github.com/navarch-io/navarch/pkg/internal/install"
	"github.com/navarch-io/navarch/pkg/internal/member"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/server"
)

// check finds, without a write, all that can be known to stop the join, so that a refusal leaves nothing behind.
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

	if err := j.rehearseInMember(ctx); err != nil {
		return err
	}
	return j.rehearseOnHub(ctx)
}

func (j *joining) rehearseInMember(ctx context.Context) error {
	if err := j.account.CheckGrant(ctx, j.Rules); apierrors.IsInvalid(err) {
		return fmt.Errorf("mend the rules in the --rbac file: %w", err)
	} else if err != nil {
		return err
	}
	if err := j.readSettings(); err != nil {
		return err
	}
	if j.member.Config.ServerName != "" {
		plain := rest.CopyConfig(j.member.Config)
		plain.ServerName = ""
		if _, err := server.Connect(ctx, plain, server.Member); err != nil {
			return fmt.Errorf("a Cluster cannot hold the kubeconfig's tls-server-name: give a server address that is in the member's certificate (%w)", err)
		}
	}
	return j.ensureNamespace(ctx, j.member, client.DryRunAll)
}

func (j *joining) rehearseOnHub(ctx context.Context) error {
	if err := j.hub.Require(ctx, slices.Concat(
		server.Rights(server.Right{Group: clusterv1alpha1.GroupName, Resource: "clusters"}, "get", "create"),
		server.Rights(server.Right{Resource: "secrets", Namespace: j.Namespace}, "get", "create", "update", "delete"),
	)...); err != nil {
		return err
	}
	var secret corev1.Secret
	if err := j.hub.Get(ctx, client.ObjectKey{Namespace: j.Namespace, Name: j.Name}, &secret); client.IgnoreNotFound(err) != nil {
		return j.hub.Explain(err)
	} else if err == nil && !j.repeat && secret.Labels[names.SystemLabel] != "true" {
		return fmt.Errorf("the hub has a Secret %s/%s that is not Navarch's: choose another name or --cluster-namespace", j.Namespace, j.Name)
	}
	if err := j.ensureNamespace(ctx, j.hub, client.DryRunAll); err != nil {
		return err
	}
	cluster := &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: j.Name}}
	return j.hub.Explain(write(ctx, client.NewDryRunClient(j.hub), cluster, func() { j.describe(cluster) }))
}

// readSettings takes from the kubeconfig how the manager will dial.
func (j *joining) readSettings() error {
	config := rest.CopyConfig(j.member.Config)
	endpoint, _, err := rest.DefaultServerUrlFor(config)
	if err := cmp.Or(err, rest.LoadTLSFiles(config)); err != nil {
		return err
	}
	j.settings = member.Settings{Endpoint: endpoint.String(), CA: string(config.CAData), Insecure: config.Insecure}
	if config.Proxy != nil {
		if proxy, err := config.Proxy(&http.Request{URL: endpoint}); err == nil && proxy != nil {
			j.settings.Proxy = proxy.String()
		}
	}
	return nil
}
