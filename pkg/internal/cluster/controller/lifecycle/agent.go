package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

// reconcileRights gives an agent its rights, or takes them from one that the Cluster no longer has.
// Roles are not watched. An agent that has lost its rights stops reporting, so they are checked again when the member's readiness changes.
func (c *Controller) reconcileRights(ctx context.Context, cluster *clusterv1alpha1.Cluster, namespace *corev1.Namespace) (_ reconcile.Result, err error) {
	var state string
	if bootstrap.Pulls(cluster) {
		state = fmt.Sprintln(cluster.UID, cluster.Generation, namespace.UID, bootstrap.User(cluster), availability.Unreachable(cluster))
	}
	if last, known := c.rights.Get(cluster.Name); known && last == state {
		return reconcile.Result{}, nil
	}
	c.rights.Delete(cluster.Name)
	switch {
	case !bootstrap.Pulls(cluster):
		err = c.revoke(ctx, cluster.Name)
	case !namespace.DeletionTimestamp.IsZero():
		return loop.RequeueAfter(time.Second), c.cancelWithdrawals(ctx, cluster.Name)
	default:
		err = bootstrap.Grant(ctx, c.Hub.Live, cluster)
	}
	if err == nil {
		c.rights.Set(cluster.Name, state)
	}
	return reconcile.Result{}, c.warn("AgentRightsFailed", err, cluster)
}

// cancelWithdrawals is for a pull member whose execution namespace is being deleted. The agent's role is deleted too, so it could
// withdraw nothing. A deleted Work that has no withdrawal reason is created again, and can be withdrawn later.
func (c *Controller) cancelWithdrawals(ctx context.Context, cluster string) error {
	works, err := c.Hub.Works.InCluster(ctx, cluster)
	for _, work := range works {
		_, putErr := hub.PutWork(ctx, c.Hub.Client, work, func(work *workv1alpha1.Work) error {
			names.Annotate(work, v1alpha1.WithdrawAnnotation, "")
			return nil
		})
		err = errors.Join(err, client.IgnoreNotFound(putErr))
	}
	return err
}

// dismissAgent limits a leaving member's agent to withdrawing its Works, and later revokes that right too.
// This must happen before the execution namespace is deleted, because the agent's role is in it. placed is the result of stillPlaced.
func (c *Controller) dismissAgent(ctx context.Context, cluster *clusterv1alpha1.Cluster, namespace *corev1.Namespace, placed bool) (reconcile.Result, error) {
	works, err := c.Hub.Works.InCluster(ctx, cluster.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	if namespace != nil && namespace.DeletionTimestamp.IsZero() && len(works) > 0 && mayWithdraw(cluster) {
		if bootstrap.Revoked(cluster) {
			// The Works wait for a repeat of the unjoin, as those of a push member wait for it to answer.
			c.Events.Warning("UnjoinStopped", fmt.Sprintf("Its agent has lost its rights with Works still to withdraw: run `navarch unjoin %s` again, "+
				"or add --force --wait 0s to leave their objects", cluster.Name), cluster)
			return loop.RequeueAfter(10 * time.Second), c.revoke(ctx, cluster.Name)
		}
		ends := bootstrap.NoticeEnds(cluster)
		if cluster.Annotations[v1alpha1.UnjoinAnnotation] == "" {
			ends = ends.Add(c.Brake.Period)
		}
		if c.Hub.Clock.Now().Before(ends) {
			err := c.giveNotice(ctx, cluster)
			if !placed && slices.ContainsFunc(works, func(work *workv1alpha1.Work) bool { return work.DeletionTimestamp.IsZero() }) {
				err = errors.Join(err, c.Hub.Live.DeleteAllOf(ctx, &workv1alpha1.Work{}, client.InNamespace(namespace.Name)))
			}
			return loop.RequeueAfter(250 * time.Millisecond), err
		}
		c.Events.Warning("AgentDismissed", fmt.Sprintf("Its agent has not withdrawn %d Works in %s, so it loses its rights and their objects stay", len(works), bootstrap.Notice), cluster)
	}
	if err := c.revoke(ctx, cluster.Name); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, c.abandonWorks(ctx, cluster.Name)
}

// giveNotice writes the limited rights again at each change of the Cluster, because an unjoin may have been stopped and repeated between two reconciles.
func (c *Controller) giveNotice(ctx context.Context, cluster *clusterv1alpha1.Cluster) error {
	if version, _ := c.notices.Get(cluster.Name); version == cluster.ResourceVersion {
		return nil
	}
	c.notices.Set(cluster.Name, "")
	err := bootstrap.Grant(ctx, c.Hub.Live, cluster)
	if err == nil {
		c.notices.Set(cluster.Name, cluster.ResourceVersion)
	}
	return c.warn("AgentRightsFailed", err, cluster)
}

// revoke removes an agent's rights. After giveNotice it deletes every object without a check, as that write may have raced with the CLI's deletions.
func (c *Controller) revoke(ctx context.Context, cluster string) error {
	if _, given := c.notices.Get(cluster); !given {
		return bootstrap.RevokeIfGranted(ctx, c.Hub.Live, cluster)
	}
	err := bootstrap.Revoke(ctx, c.Hub.Live, cluster)
	if err == nil {
		c.notices.Delete(cluster)
	}
	return err
}
