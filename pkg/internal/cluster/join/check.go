package join

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/cluster/access"
	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/install"
)

// check runs every check that needs no write, so that a refused join leaves nothing behind.
func (j *joining) check(ctx context.Context) error {
	identity, err := install.Verify(ctx, j.hub)
	if err != nil {
		return err
	}
	if err := j.identifyMember(ctx); err != nil {
		return err
	}
	var fleet clusterv1alpha1.ClusterList
	if err := j.hub.List(ctx, &fleet); err != nil {
		return j.hub.Explain(err)
	}
	if err := j.findExisting(fleet.Items); err != nil {
		return err
	}
	j.Mode, j.Namespace = cmp.Or(j.Mode, clusterv1alpha1.Push), cmp.Or(j.Namespace, names.DefaultClusterNamespace)
	if !j.pulls() && j.PullOptions != (PullOptions{}) {
		return errors.New("--enrolment-out, --enrolment-ttl, --hub-address, --agent-image, --agent-kubeconfig and --new-identity apply only to pull mode: add --mode pull, or leave them out")
	}
	j.account = access.Account{Member: j.member, HubID: identity.ID, Cluster: j.Name, Namespace: j.Namespace, Agent: j.pulls()}
	if j.before != nil && j.before.Spec.SyncMode != j.Mode && j.Rules == nil {
		// A change of mode must keep the limits of an earlier --rbac.
		j.Rules, err = j.account.Other().Rules(ctx)
		if err != nil {
			return err
		}
	}
	if j.before != nil {
		old, err := HubCredential(ctx, j.hub, j.before)
		if err != nil {
			return j.hub.Explain(err)
		}
		j.oldToken = old.Token
	}
	if j.pulls() {
		return j.checkPull(ctx, fleet.Items)
	}
	if err := j.dryRunInMember(ctx); err != nil {
		return err
	}
	return j.dryRunOnHub(ctx)
}

// identifyMember reads the member's ID, and refuses the hub itself. Without the member's kubeconfig it does nothing: the manager makes the
// same check when the agent enrols.
func (j *joining) identifyMember(ctx context.Context) (err error) {
	if j.member == nil {
		return nil
	}
	j.memberID, err = access.ClusterID(ctx, j.member)
	if err != nil {
		return err
	}
	hubID, err := access.ClusterID(ctx, j.hub)
	if err == nil && hubID == j.memberID {
		return fmt.Errorf("%s is the hub itself, and joining it would overwrite its templates with their own copies: choose another cluster with %s", j.member.Config.Host, server.Member.Flags)
	}
	return err
}

// findExisting finds the member's existing Cluster, if any, and uses its values for the flags that were not given.
func (j *joining) findExisting(fleet []clusterv1alpha1.Cluster) error {
	for _, cluster := range fleet {
		sameName, sameID := cluster.Name == j.Name, j.member != nil && cluster.Spec.ID == j.memberID
		unidentified := bootstrap.Pulls(&cluster) && (j.member == nil || cluster.Spec.ID == "")
		switch {
		case sameID && !sameName:
			return fmt.Errorf("this cluster is already joined as %s: use that name, or run `navarch unjoin %[1]s` first", cluster.Name)
		case !sameName:
		case j.member == nil && !unidentified:
			return fmt.Errorf("the name %s is taken by a push member: choose another name, or give that member's --cluster-kubeconfig to change its mode", j.Name)
		case !sameID && !unidentified:
			return fmt.Errorf("the name %s is taken by another cluster (%s): choose another name, or run `navarch unjoin %[1]s` first", j.Name, cmp.Or(cluster.Spec.APIEndpoint, "ID "+cluster.Spec.ID))
		case !cluster.DeletionTimestamp.IsZero() && !braked(&cluster):
			return fmt.Errorf("%s is being unjoined: finish that with `navarch unjoin %[1]s`, then join it again", j.Name)
		default:
			j.before, j.Mode = &cluster, cmp.Or(j.Mode, cluster.Spec.SyncMode)
			if joined := bootstrap.Namespace(&cluster); joined != "" {
				j.Namespace = cmp.Or(j.Namespace, joined)
				if j.Namespace != joined {
					return fmt.Errorf("%s was joined with --cluster-namespace %s: keep that, or unjoin it first", j.Name, joined)
				}
			}
		}
	}
	return nil
}

func (j *joining) dryRunAccount(ctx context.Context) error {
	if err := j.account.CheckGrant(ctx, j.Rules); apierrors.IsInvalid(err) {
		return fmt.Errorf("correct the rules in the --rbac file: %w", err)
	} else if err != nil {
		return err
	}
	return j.ensureNamespace(ctx, j.member, client.DryRunAll)
}

func (j *joining) dryRunInMember(ctx context.Context) error {
	if err := j.dryRunAccount(ctx); err != nil {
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
	return nil
}

func (j *joining) dryRunOnHub(ctx context.Context) error {
	if err := j.hub.Require(ctx, slices.Concat(
		server.Rights(server.Right{Group: clusterv1alpha1.GroupName, Resource: "clusters"}, "get", "create"),
		server.Rights(server.Right{Resource: "secrets", Namespace: j.Namespace}, "get", "create", "update", "delete"),
	)...); err != nil {
		return err
	}
	var secret corev1.Secret
	if err := j.hub.Get(ctx, client.ObjectKey{Namespace: j.Namespace, Name: j.Name}, &secret); client.IgnoreNotFound(err) != nil {
		return j.hub.Explain(err)
	} else if err == nil && (j.before == nil || j.before.Spec.SecretRef == nil) && secret.Labels[names.SystemLabel] != "true" {
		return fmt.Errorf("the hub has a Secret %s/%s that is not Navarch's: choose another name or --cluster-namespace", j.Namespace, j.Name)
	}
	if err := j.ensureNamespace(ctx, j.hub, client.DryRunAll); err != nil {
		return err
	}
	return j.dryRunCluster(ctx)
}

func (j *joining) dryRunCluster(ctx context.Context) error {
	cluster := &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: j.Name}}
	return j.hub.Explain(write(ctx, client.NewDryRunClient(j.hub), cluster, func() { j.describe(cluster) }))
}

// readSettings copies from the kubeconfig the settings with which the manager will connect.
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
