package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/aggregate"
	"github.com/navarch-io/navarch/pkg/internal/enrol"
	"github.com/navarch-io/navarch/pkg/internal/loop"
)

// settleRights gives an agent its rights, or takes them from one that the Cluster no longer has.
// Roles are not watched. An agent that has lost them falls silent, and so they are looked at again when readiness changes.
func (c *Controller) settleRights(ctx context.Context, cluster *clusterv1alpha1.Cluster, space *corev1.Namespace) (err error) {
	var state string
	if enrol.Pulls(cluster) {
		state = fmt.Sprintln(cluster.UID, cluster.Generation, space.UID, enrol.User(cluster), aggregate.Unreachable(cluster))
	}
	if last, known := c.rights.Load(cluster.Name); known && last == state {
		return nil
	}
	c.rights.Delete(cluster.Name)
	switch {
	case !enrol.Pulls(cluster):
		err = enrol.Revoke(ctx, c.Hub.Live, cluster.Name)
	case !space.DeletionTimestamp.IsZero():
		// The agent's role goes with the namespace, so it could never let the Works go. They are made anew, and take up their objects.
		if err := c.abandonWorks(ctx, cluster.Name); err != nil {
			return err
		}
		return loop.After(time.Second)
	default:
		err = enrol.Grant(ctx, c.Hub.Live, cluster)
	}
	if err == nil {
		c.rights.Store(cluster.Name, state)
	} else if !loop.Raced(err) {
		c.Hub.Events.Warning("AgentRightsFailed", err.Error(), cluster)
	}
	return err
}

// dismissAgent lets a leaving member's agent withdraw its Works, and then revokes its rights.
// That comes before the execution namespace is deleted, which holds the agent's role.
func (c *Controller) dismissAgent(ctx context.Context, cluster *clusterv1alpha1.Cluster, space *corev1.Namespace) error {
	works, err := c.Hub.WorksFor(ctx, cluster.Name)
	if err != nil {
		return err
	}
	waits := space != nil && space.DeletionTimestamp.IsZero() && len(works) > 0 && mayWithdraw(cluster)
	if waits && time.Since(cluster.DeletionTimestamp.Time) > enrol.Notice {
		c.Hub.Events.Warning("AgentDismissed", fmt.Sprintf("Its agent has not withdrawn %d Works in %s, so it loses its rights and their objects stay", len(works), enrol.Notice), cluster)
	} else if waits {
		if slices.ContainsFunc(works, func(work *workv1alpha1.Work) bool { return work.DeletionTimestamp.IsZero() }) {
			if err := c.Hub.Live.DeleteAllOf(ctx, &workv1alpha1.Work{}, client.InNamespace(space.Name)); err != nil {
				return err
			}
		}
		return loop.After(250 * time.Millisecond)
	}
	if err := enrol.Revoke(ctx, c.Hub.Live, cluster.Name); err != nil {
		return err
	}
	return c.abandonWorks(ctx, cluster.Name)
}
